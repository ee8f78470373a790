package offsets

import (
	"fmt"
	"slices"
)

// Skip is a kind of change that a table's topic goes without. Each is spelt as under table-settings.
type Skip string

// The kinds of change. An update of the key counts as a delete and a create.
const (
	SkipCreate Skip = "create"
	SkipUpdate Skip = "update"
	SkipDelete Skip = "delete"
	// SkipUnchanged is an update after which the published row is what it was. A topic
	// without those still equals its table.
	SkipUnchanged Skip = "unchanged"
)

// Skips returns every kind.
func Skips() []Skip { return []Skip{SkipCreate, SkipUpdate, SkipDelete, SkipUnchanged} }

// Lacks reports whether the topic may lack changes of a kind.
func (t *Table) Lacks(kind Skip) bool { return slices.Contains(t.Skipped, kind) }

// CheckComplete fails if the table cannot be rebuilt from its topic, as that lacks some changes.
func (t *Table) CheckComplete() error {
	if len(t.Skipped) == 0 {
		return nil
	}
	return fmt.Errorf("topic %s does not have the table's exact rows, as `skip` under table-settings leaves out the operations %q; "+
		"leave the table out with --tables, or remove them from `skip` and run `ctcast snapshot --accept-schema` for it", t.Topic, t.Skipped)
}
