package statelog

import (
	"strings"

	"github.com/ctcast/ctcast/offsets"
)

// SameName reports whether two databases are of one kind, and have one name.
func SameName(a, b offsets.Identity) bool {
	return a.Connector == b.Connector && strings.EqualFold(a.Database, b.Database)
}

// SameLineage reports whether a database may be the other, or a restored copy of it.
func SameLineage(a, b offsets.Identity) bool {
	return a.Lineage == "" || b.Lineage == "" || a.Lineage == b.Lineage
}
