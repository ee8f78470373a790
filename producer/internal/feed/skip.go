package feed

import (
	"bytes"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/source"
)

// Skips reports whether the topic goes without the events of an operation.
func (s *Shape) Skips(op source.Op) bool {
	switch op {
	case source.Create:
		return slices.Contains(s.settings.Skip, offsets.SkipCreate)
	case source.Update:
		return slices.Contains(s.settings.Skip, offsets.SkipUpdate)
	case source.Delete:
		return slices.Contains(s.settings.Skip, offsets.SkipDelete)
	default:
		return false
	}
}

// SkipsSomeUpdates reports whether an update of a published row may have no event.
func (s *Shape) SkipsSomeUpdates() bool {
	return s.Skips(source.Update) || slices.Contains(s.settings.Skip, offsets.SkipUnchanged)
}

// SkipsUnchanged reports whether a change is left out because it leaves the published row as
// it was. The images are those of the change with their masks applied.
func (f *Feed) SkipsUnchanged(change *source.Change, before, after source.Row) bool {
	if change.Op != source.Update || before == nil || !slices.Contains(f.settings.Skip, offsets.SkipUnchanged) {
		return false
	}
	for i := range after {
		was, is := &before[i], &after[i]
		// Of a value that is withheld or was too long to read, only the source knows whether it was set.
		unknown := was.State == source.Unavailable || is.State == source.Unavailable || f.MaxBytes > 0 && len(is.Bytes) > f.MaxBytes
		switch {
		case unknown && slices.Contains(change.Changed, i):
			return false
		case !unknown && !sameValue(was, is):
			return false
		}
	}
	return true
}

func sameValue(a, b *source.Value) bool {
	return a.State == b.State && a.Int == b.Int && a.Nanos == b.Nanos && a.Offset == b.Offset && bytes.Equal(a.Bytes, b.Bytes)
}

// PinSkipped stores in a record which operations its topic lacks. It holds a table that
// would publish one of them again, until a load is to make up for those that were left out.
func (f *Feed) PinSkipped(record *offsets.Table) error {
	if record.IsOutbox() {
		return nil // it drops updates and deletes in any case
	}
	for _, kind := range record.Skipped {
		if !record.AcceptSchema && !slices.Contains(f.settings.Skip, kind) {
			return fault.Holdf("`skip` has left the operation %q out of topic %s, and the settings would now publish it; undo that, "+
				"or run %s to bring the topic up to date", kind, record.Topic, fault.Command("snapshot --accept-schema", record.Name))
		}
	}
	record.Skipped = nil
	for _, kind := range offsets.Skips() {
		if kind != offsets.SkipUnchanged && slices.Contains(f.settings.Skip, kind) {
			record.Skipped = append(record.Skipped, kind)
		}
	}
	return nil
}
