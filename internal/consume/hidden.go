package consume

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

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

// StartOf returns what sorts after the positions of earlier generations, and before the others.
func StartOf(generation uint32) string {
	return string(schema.PositionPrefix(generation, source.Position{}))
}

// Horizon returns what sorts after the position of every event that was published
// before the table's record was read. A later event may have newer columns and settings.
func (t *Table) Horizon() string {
	if t.Unstarted || t.Lost || t.Published.IsZero() { // its position is not that of its last event
		return StartOf(t.Generation + 1)
	}
	return string(schema.PositionPrefix(t.Generation, t.Published)) + afterAll
}

// withoutHidden returns a function that hands on events without the columns that
// the pipeline has since hidden: those it leaves out, and those it hashes where an
// event has them in the clear. One goroutine calls it at a time.
func withoutHidden(each func(*Event) error) func(*Event) error {
	type version struct {
		table *Table
		first *schema.Column
	}
	screens := map[version]*screen{}
	return func(event *Event) error {
		t := event.Table
		if len(t.Excluded)+len(t.Unlisted)+len(t.Hashed) == 0 {
			return each(event)
		}
		v := version{t, &event.Columns[0]}
		if screens[v] == nil {
			screens[v] = newScreen(t, event.Columns)
		}
		screens[v].apply(event)
		return each(event)
	}
}

// screen takes hidden columns out of the events of one schema version.
type screen struct {
	horizon string
	// suspects are the columns that are hidden or hashed now.
	suspects []suspect
	// narrowed has the remaining columns for each set that was taken out, since
	// events of one shape must share their columns.
	narrowed map[string][]schema.Column
}

type suspect struct {
	index int
	// hashedFrom is empty unless the version's type is that of a hash.
	hashedFrom string
}

const (
	hashType   = "char(64)"
	hashDigits = 64
)

func newScreen(t *Table, columns []schema.Column) *screen {
	s := &screen{horizon: t.Horizon(), narrowed: map[string][]schema.Column{}}
	for i, column := range columns {
		switch hashed := slices.Contains(t.Hashed, column.Name); {
		case hashed && column.SQLType == hashType:
			s.suspects = append(s.suspects, suspect{index: i, hashedFrom: StartOf(t.Since.Hashed[column.Name])})
		case hashed, t.Hides(column.Name), t.hashesNamesake(column.Name):
			s.suspects = append(s.suspects, suspect{index: i})
		}
	}
	return s
}

// hashesNamesake reports whether a former column is now hashed under a name in another letter case.
func (t *Table) hashesNamesake(name string) bool {
	return containsFold(t.Hashed, name) && !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == name })
}

// exposed also looks at the values, as an older state does not say when hashing began.
func (c suspect) exposed(event *Event) bool {
	inClear := func(row source.Row) bool {
		if row == nil || row[c.index].State != source.Present {
			return false
		}
		text := row[c.index].Bytes
		return len(text) != hashDigits || len(bytes.TrimLeft(text, "0123456789abcdef")) > 0
	}
	return c.hashedFrom == "" || event.Source.Position < c.hashedFrom || inClear(event.Before) || inClear(event.After)
}

func (s *screen) apply(event *Event) {
	if event.Source.Position >= s.horizon {
		return
	}
	var out []int
	for _, c := range s.suspects {
		if c.exposed(event) {
			out = append(out, c.index)
		}
	}
	if out == nil {
		return
	}
	set := fmt.Sprint(out)
	if s.narrowed[set] == nil {
		s.narrowed[set] = without(event.Columns, out)
	}
	event.Columns, event.Before, event.After = s.narrowed[set], without(event.Before, out), without(event.After, out)
	var changed []int
	for _, i := range event.Changed {
		if before, hidden := slices.BinarySearch(out, i); !hidden {
			changed = append(changed, i-before)
		}
	}
	event.Changed = changed
}

// without returns a copy that lacks the elements at some indexes. That of nil is nil.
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
