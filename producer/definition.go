package producer

import (
	"cmp"
	"context"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// verifyDefinitions finds the changes of a table's definition that can change
// its rows without change rows.
func (s *session) verifyDefinitions(_ context.Context, chosen []choice) (mismatches, error) {
	found := mismatches{}
	for _, c := range chosen {
		t, was := c.table, c.table.Definition
		if was != nil && was.Version == c.capture.Version && slices.Equal(was.Storage, c.capture.Storage) {
			continue
		}
		t.Definition = definitionOf(c)
		switch {
		case t.Columns == nil:
			// Nothing has been published that could be out of date.
		case was == nil:
			s.doubtUnrecorded(c)
		default:
			s.doubtKey(c)
			if !slices.Equal(was.Storage, c.capture.Storage) {
				s.doubtAnew(t, "a partition was rebuilt, or switched with another table's")
			}
			found[t] = checkTypes(c, was)
		}
	}
	return found, nil
}

func definitionOf(c choice) *offsets.Definition {
	d := &offsets.Definition{Version: c.capture.Version, Types: make(map[string]source.Type, len(c.capture.Columns)), Storage: c.capture.Storage}
	for _, column := range c.capture.Columns {
		d.Types[column.Name] = c.capture.TypeOf(column)
	}
	for _, retyping := range c.table.retypings() {
		d.Retyped = later(d.Retyped, retyping.At)
	}
	return d
}

// retypings are those of all captures, as a new one knows none from before its start.
func (t *table) retypings() (all []source.Retyping) {
	for i := range t.origin.Captures {
		all = append(all, t.origin.Captures[i].Retypings...)
	}
	return all
}

// checkTypes compares a published column's recorded type with each that it has had since.
func checkTypes(c choice, was *offsets.Definition) error {
	since := slices.DeleteFunc(c.table.retypings(), func(r source.Retyping) bool { return !was.Retyped.Before(r.At) })
	for _, column := range c.capture.Columns {
		since = append(since, source.Retyping{Column: column.Name, To: c.capture.TypeOf(column)})
	}
	for _, r := range since {
		from, known := was.Types[r.Column]
		if known && !r.To.KeepsValuesOf(from) && c.table.publishes(c.capture, r.Column) {
			return source.Errorf(source.ErrStale, "column %q was changed from %s to %s, which may have changed its values", r.Column, from, r.To)
		}
	}
	return nil
}

func (t *table) publishes(capture *source.Capture, column string) bool {
	return slices.Contains(t.Columns, column) && !slices.Contains(capture.Dropped, column)
}

// doubtUnrecorded judges a published table whose earlier types are not on record.
func (s *session) doubtUnrecorded(c choice) {
	at := s.positionOf(c.table)
	for _, r := range c.table.retypings() {
		if at.Before(r.At) && c.table.publishes(c.capture, r.Column) {
			s.doubt(c.table, offsets.DoubtRows, "a column's type was changed")
		}
	}
	s.doubtKey(c)
}

// doubtKey allows for a unique index that was dropped and made again between two
// listings, which leaves no trace but a new version.
func (s *session) doubtKey(c choice) {
	t := c.table
	if len(t.Key) == 0 {
		return
	}
	key := slices.Sorted(slices.Values(keyNames(t.Key)))
	unique, protected := false, false
	for _, index := range c.capture.Keys {
		if slices.Equal(slices.Sorted(slices.Values(index.Columns)), key) {
			unique, protected = true, protected || index.Protected
		}
	}
	switch {
	case !unique:
		s.doubt(t, offsets.DoubtRows, "its key is no longer unique")
	case !protected:
		t.Doubt = cmp.Or(t.Doubt, offsets.DoubtKey)
	}
}

// doubtNewKey allows for a unique index that was made just before a table's first
// event: capture lags, so the deletes of its duplicates may still come.
func (s *session) doubtNewKey(t *table) {
	if s.oneLog != nil && t.feed.keyed() && !t.feed.index.Protected {
		t.Doubt = cmp.Or(t.Doubt, offsets.DoubtKey)
	}
}
