package producer

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// screen looks at a change that has just been written as one or two events, for
// the signs that those may leave the topic with a wrong row.
func (s *session) screen(t *table, change *source.Change, events int64) {
	s.noteOverlap(t, change)
	// The second event of an update is its new key, after the delete of the old.
	deletes := change.Op == source.Delete || events > 1
	if t.Doubt == offsets.DoubtKey && deletes {
		s.doubt(t, offsets.DoubtRows, "a key was deleted while its unique index may have been missing")
	}
	if t.feed.capture.Unordered && t.feed.keyed() {
		s.screenOrder(t, change)
	}
	if len(t.feed.capture.Garbled) > 0 {
		s.screenText(t, change.After)
	}
}

// screenOrder finds a delete after a moved key in one transaction. If one statement
// moved several keys, the delete may belong before the row that took its key.
func (s *session) screenOrder(t *table, change *source.Change) {
	const secondRow = 2 // the insert of a delete and insert that stand for one update
	switch {
	case change.Op == source.Create && s.writer.event.Serial == secondRow:
		t.keyMovedAt = change.Position
	case change.Op == source.Delete && change.Position.SameCommit(t.keyMovedAt):
		s.doubtAnew(t, "keys were moved by one transaction, whose order the change table does not record")
	}
}

// screenText has a row read from the table if capture may have put '?' in the
// place of its characters.
func (s *session) screenText(t *table, row source.Row) {
	f := t.feed
	garbled, inKey := false, false
	for i, value := range row {
		if name := f.capture.Columns[i].Name; slices.Contains(f.capture.Garbled, name) && bytes.IndexByte(value.Bytes, '?') >= 0 {
			garbled, inKey = true, inKey || slices.Contains(keyNames(f.key), name)
		}
	}
	if !garbled {
		return
	}
	const mostKeys = 200
	if inKey || !f.findsRows() || len(t.waitingRepair()) >= mostKeys {
		s.doubtAnew(t, "capture may have damaged text that is in another code page than the database's")
		return
	}
	t.Load = cmp.Or(t.Load, &offsets.Load{})
	t.Load.Repair, s.touched[t] = append(t.Load.Repair, bytes.Clone(s.writer.key)), true
	s.unsettle(t)
}
