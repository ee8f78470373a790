package producer

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/pseudonym"
	"github.com/ctcast/ctcast/schema"
)

func (s *session) applyBinding(b *binding) {
	t := b.table
	if b.err != nil {
		s.hold(t, b.err)
		return
	}
	if t.ValueSchemaID != 0 && t.ValueSchemaID != b.record.ValueSchemaID {
		s.announce(slog.LevelInfo, t, "table has a new schema", slog.Int("id", b.record.ValueSchemaID))
	}
	everPublished, wasHashed := slices.Collect(maps.Keys(t.Fields)), t.Hashed
	t.Table, t.feed, t.rebind = b.record, b.feed, false
	if t.Load != nil {
		s.unsettle(t)
	}
	columns := t.feed.columnNames()
	if t.Columns == nil {
		s.doubtNewKey(t)
	} else {
		added := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(t.Columns, name) })
		// Most targets take a name in another letter case for the same column.
		s.backfill(t, added, slices.ContainsFunc(added, func(name string) bool { return containsFold(everPublished, name) }))
	}
	t.Since.NoteHashed(wasHashed, t.Hashed, t.Generation)
	t.Columns = columns
	// A table that is behind stays held until it has shown that it can advance.
	if s.sequences == nil && !t.Position.Before(s.state.Watermark) {
		s.release(t)
	}
	s.rejoin(t)
	s.regroup()
}

// feed is everything needed to publish a table. It is replaced, never changed.
type feed struct {
	shape
	// firstRevision is where numbering starts if the state has no revisions.
	firstRevision  int
	described      schema.Table
	encoder        *codec.Encoder
	keyID, valueID int
	// hashBefore and hashAfter belong to the planning goroutine.
	hashBefore, hashAfter *pseudonym.Hasher
	topic                 string
	partitions            int
	// maxBytes is the most that a record's key and value may have together.
	maxBytes int
}
