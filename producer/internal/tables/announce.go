package tables

import (
	"slices"

	"github.com/ctcast/ctcast/offsets"
)

// News is what the topic of schema changes has yet to be told of a table.
type News int

// There is no news, or the table is new to the topic, or it was described otherwise.
const (
	NoNews News = iota
	Created
	Altered
)

// Describe records that a topic of schema changes has the description with some digest. Unless
// it returns NoNews, the caller must add that description to the present batch.
func (t *Table) Describe(topic, digest string) News {
	told := t.record.Announced
	i := slices.Index(told.Digests, digest)
	switch {
	case told.Topic == topic && i == 0:
		return NoNews
	case told.Topic == topic && i > 0:
		t.edit().Announced = offsets.Announced{Topic: topic, Digests: told.Digests[i:]}
		return NoNews
	}
	t.edit().Announced = offsets.Announced{Topic: topic, Digests: []string{digest}}
	if told.Topic == topic {
		return Altered
	}
	return Created
}

// InheritDescriptions records what a connector has told its topic of schema changes.
func (t *Table) InheritDescriptions(told offsets.Announced) { t.edit().Announced = told }
