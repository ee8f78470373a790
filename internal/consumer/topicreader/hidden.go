package topicreader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Hides reports whether the pipeline keeps a column out of the topic on purpose.
func (t *Table) Hides(name string) bool {
	published := slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == name })
	return !published && (containsFold(t.Excluded, name) || containsFold(t.Unlisted, name))
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// StartOf returns a text that sorts between the positions of earlier generations and those of this one.
func StartOf(generation uint32) string {
	return string(schema.PositionPrefix(generation, source.Position{}))
}

// PublishedLimit returns a text that sorts after the position of every event that was
// published before the table's record was read. A later event may have newer columns
// and settings.
func (t *Table) PublishedLimit() string {
	// Such a table's position is not that of its last event.
	if t.Unstarted || t.Lost || t.Published.IsZero() {
		return StartOf(t.Generation + 1)
	}
	return string(schema.PositionPrefix(t.Generation, t.Published)) + afterAll
}

// withoutHidden wraps each so that older events do not leak what the pipeline now
// hides. It removes the columns that are now left out, and those that are now masked
// if the event has them in the clear. The result is not safe for concurrent use.
func withoutHidden(each func(*Event) error) func(*Event) error {
	type version struct {
		table *Table
		first *schema.Column
	}
	filters := map[version]*columnFilter{}
	return func(event *Event) error {
		t := event.Table
		if len(t.Excluded)+len(t.Unlisted)+len(t.Hashed)+len(t.Masked) == 0 {
			return each(event)
		}
		v := version{t, &event.Columns[0]}
		if filters[v] == nil {
			filters[v] = newColumnFilter(t, event.Columns)
		}
		filters[v].apply(event)
		return each(event)
	}
}

// columnFilter takes hidden columns out of the events of one schema version.
type columnFilter struct {
	// limit is the table's PublishedLimit. Later events pass unchanged.
	limit string
	// hidden are the columns that are left out or masked now.
	hidden []hiddenColumn
	// narrowed caches the columns that remain for each set that was removed, because
	// readers recognise a schema version by the address of its columns.
	narrowed map[string][]schema.Column
}

type hiddenColumn struct {
	index int
	mask  offsets.Mask
	// maskedFrom is the position from which the column has that mask. It is empty if
	// this version cannot have it, so that the column is always removed.
	maskedFrom string
}

func newColumnFilter(t *Table, columns []schema.Column) *columnFilter {
	f, masks := &columnFilter{limit: t.PublishedLimit(), narrowed: map[string][]schema.Column{}}, t.Masks()
	for i, column := range columns {
		switch mask, masked := masks[column.Name]; {
		case masked && pseudonym.MayHold(column.Column, mask):
			f.hidden = append(f.hidden, hiddenColumn{index: i, mask: mask, maskedFrom: StartOf(t.Since.Hashed[column.Name])})
		case masked, t.Hides(column.Name), t.masksInOtherCase(column.Name):
			f.hidden = append(f.hidden, hiddenColumn{index: i})
		}
	}
	return f
}

// masksInOtherCase reports whether a former column was renamed only in letter case, and is masked now.
func (t *Table) masksInOtherCase(name string) bool {
	return containsFold(t.MaskedColumns(), name) && !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == name })
}

// exposed reports whether an event may have the column in the clear. It also looks at the
// values, because neither a connector nor an earlier release has said when masking began.
func (c hiddenColumn) exposed(event *Event) bool {
	inClear := func(row source.Row) bool {
		return row != nil && row[c.index].State == source.Present && !pseudonym.MayHaveMade(c.mask, event.Columns[c.index].Kind, row[c.index].Bytes)
	}
	beforeMasking := c.maskedFrom == "" || event.Source.Position < c.maskedFrom
	return beforeMasking || inClear(event.Before) || inClear(event.After)
}

func (f *columnFilter) apply(event *Event) {
	if event.Source.Position >= f.limit {
		return
	}
	var out []int
	for _, c := range f.hidden {
		if c.exposed(event) {
			out = append(out, c.index)
		}
	}
	if out == nil {
		return
	}
	set := fmt.Sprint(out)
	if f.narrowed[set] == nil {
		f.narrowed[set] = without(event.Columns, out)
	}
	event.Columns = f.narrowed[set]
	event.Before = without(event.Before, out)
	event.After = without(event.After, out)
	var changed []int
	for _, i := range event.Changed {
		if before, hidden := slices.BinarySearch(out, i); !hidden {
			changed = append(changed, i-before)
		}
	}
	event.Changed = changed
}

// without returns a copy that lacks the elements at some indexes. It returns nil for nil.
func without[T any](all []T, indexes []int) []T {
	if all == nil {
		return nil
	}
	kept := make([]T, 0, len(all)-len(indexes))
	for i := range all {
		if !slices.Contains(indexes, i) {
			kept = append(kept, all[i])
		}
	}
	return kept
}
