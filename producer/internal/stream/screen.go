package stream

import (
	"bytes"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// screen looks at a change that has just been written, for signs that its events may
// leave the topic with a wrong row.
func (p *Publisher) screen(t *tables.Table, change *source.Change, written event.Written) {
	if deletesKey(change, written.Events) && t.Doubt().Kind() == offsets.DoubtKey {
		t.Doubt().Raise(offsets.DoubtRows, deletedWithoutIndex)
	}
	f := t.Feed()
	if f.Capture.Unordered && f.IdentifiesRows() {
		p.screenOrder(t, change, written)
	}
	if len(f.Capture.Garbled) > 0 {
		screenText(t, change.After)
	}
}

const deletedWithoutIndex = "a key was deleted while its unique index may have been missing"

func deletesKey(change *source.Change, events int64) bool {
	return change.Op == source.Delete || events > 1
}

// screenAltered looks at a change of a table that was altered after the last refresh,
// which therefore could not doubt its key.
func screenAltered(t *tables.Table, change *source.Change, events int64) {
	if deletesKey(change, events) && t.Feed().TrustsIndex() {
		t.Doubt().RaiseAnew(deletedWithoutIndex)
	}
}

// screenOrder finds a delete after a moved key in one transaction. If one statement
// moved several keys, the delete may belong before the row that took its key.
func (p *Publisher) screenOrder(t *tables.Table, change *source.Change, written event.Written) {
	switch {
	case written.MovedKey:
		p.keyMovedAt[t] = change.Position
	case change.Op == source.Delete && change.Position.SameCommit(p.keyMovedAt[t]):
		t.Doubt().RaiseAnew("keys were moved by one transaction, whose order the change table does not record")
	}
}

// screenText has a row read from the table if capture may have put '?' in the place of its characters.
func screenText(t *tables.Table, row source.Row) {
	const mostQueuedKeys = 200
	f := t.Feed()
	garbled, inKey := false, false
	for i, value := range row {
		if name := f.Capture.Columns[i].Name; bytes.IndexByte(value.Bytes, '?') >= 0 && slices.Contains(f.Capture.Garbled, name) {
			garbled = true
			inKey = inKey || f.InKey(name)
		}
	}
	switch {
	case !garbled:
	case inKey || !f.FindsRows() || len(t.Load().Record().Repair) >= mostQueuedKeys:
		t.Doubt().RaiseAnew("capture may have damaged text that is in another code page than the database's")
	default:
		key, _ := f.Encoder.AppendRowKey(nil, f.KeyID, row) // the row has just been written
		t.Load().QueueRepair(key)
	}
}
