package event

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// WriteSurvivor adds a row that the table has under a key which a change has just deleted.
// That change's records are the batch's from first on. The key lives, so it takes back
// their tombstone, and if it fails, all of them.
func (w *Writer) WriteSurvivor(b *commit.Batch, first int, t *tables.Table, at source.Position, row source.Row) error {
	b.Drop(first, func(record *kgo.Record) bool { return record.Value == nil })
	w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], at)
	w.event = codec.Event{Op: source.Read, After: t.Feed().MaskAfter.Apply(row), CommitMillis: b.Time().UnixMilli(), CommitLSN: w.commitLSN}
	err := w.write(b, t, &at, schema.PartLoadedRow)
	if err != nil {
		b.Truncate(first)
	}
	return err
}
