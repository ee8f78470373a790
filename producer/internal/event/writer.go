// Package event turns changes and rows into Kafka records, and adds them to a batch.
package event

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// LSNs writes positions as the database prints them, on any goroutine. A source.Source implements it.
type LSNs interface {
	AppendCommitLSN(dst []byte, at source.Position) []byte
	AppendChangeLSN(dst []byte, at source.Position) []byte
}

// Options are the settings that decide which records an event becomes.
type Options struct {
	Format schema.Format
	// OmitOversized leaves out the largest values of an event that its topic would not take.
	OmitOversized bool
	// Workers is the most goroutines that make drafts at once. Below two, none are made.
	Workers int
}

// Writer encodes events through buffers that it reuses, so only one goroutine may use it.
type Writer struct {
	opts     Options
	lsns     LSNs
	rowBytes int

	event                          codec.Event
	key, newKey, value, facts      []byte
	position, commitLSN, changeLSN []byte
	headers                        codec.Headers
	message                        codec.Message
	// workers make drafts. They are made when they are first needed.
	workers []*Writer
	// partitionBy only carries a key to the partitioner.
	partitionBy kgo.Record
	// lastDelete is where the last change was, if it was a delete.
	lastDelete struct {
		table     *tables.Table
		at        source.Position
		changeLSN []byte
	}
}

// NewWriter returns a writer for the positions of one database.
func NewWriter(opts Options, lsns LSNs, db source.Database) *Writer {
	return &Writer{
		opts: opts, lsns: lsns, rowBytes: db.RowBytes,
		key: []byte{}, // an empty key is not a null one
	}
}

// Ordinals are the numbers of events that came before one in its source transaction: in
// all, and of its own table.
type Ordinals struct{ Total, OfTable int64 }

// Written describes the events of one change.
type Written struct {
	// Events is two for an update that changes the key, which is a delete and a create. It
	// does not count those that are skipped.
	Events int64
	// MovedKey says that the change is the insert of a delete and an insert that stand for one update.
	MovedKey bool
}

// WriteChange adds a change's events, all or none. The order is nil for a source that
// records none, and the draft is nil if the change has none. Its errors hold the table.
func (w *Writer) WriteChange(b *commit.Batch, t *tables.Table, change *source.Change, order *Ordinals, draft *Draft) (written Written, err error) {
	f, first := t.Feed(), b.Len()
	if f.Outbox != nil {
		return w.writeOutboxChange(b, t, change)
	}
	movedKey := w.followsItsDelete(t, change)
	if draft.fits(order, movedKey) {
		draft.records.addTo(b)
		written = draft.written
	} else {
		written, err = w.encodeChange(b, t, change, order, movedKey)
	}
	if seam := t.Stream().Seam(); seam != nil {
		dropPublished(b, first, seam, f.Keyed(), change.Position)
	}
	return written, err
}

// encodeChange adds a change's events, all or none. It only reads the table.
func (w *Writer) encodeChange(b *commit.Batch, t *tables.Table, change *source.Change, order *Ordinals, movedKey bool) (Written, error) {
	f, first := t.Feed(), b.Len()
	w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], change.Position)
	w.changeLSN = w.lsns.AppendChangeLSN(w.changeLSN[:0], change.Position)
	written := Written{MovedKey: movedKey}
	w.event = codec.Event{
		Op: change.Op, Before: f.MaskBefore.Apply(change.Before), After: f.MaskAfter.Apply(change.After), Changed: change.Changed,
		CommitMillis: change.CommitTime.UnixMilli(), CommitLSN: w.commitLSN, ChangeLSN: w.changeLSN, Serial: 1,
	}
	// Debezium counts the change table's rows at one LSN. An update has two, and a skipped row is not read.
	if change.Op == source.Update || written.MovedKey && !f.Skips(source.Delete) {
		w.event.Serial = 2
	}
	switch {
	case order != nil:
		w.event.TotalOrder, w.event.TableOrder = order.Total+1, order.OfTable+1
	case len(change.Transaction) > 0:
		w.event.TransactionID = change.Transaction
	default:
		w.event.TransactionID = w.commitLSN
	}

	keyChanged, err := w.changesKey(f, change)
	switch {
	case err != nil:
		err = w.explain(change.Position, err)
	case keyChanged:
		written.Events, err = w.writeDeleteAndCreate(b, t, &change.Position)
	case f.Skips(change.Op), f.SkipsUnchanged(change, w.event.Before, w.event.After):
	default:
		written.Events = 1
		err = w.write(b, t, &change.Position, schema.PartChange)
	}
	if err != nil {
		b.Truncate(first)
		return Written{}, err
	}
	return written, nil
}

// followsItsDelete reports whether a change is an insert at the LSNs of the delete
// just before it, which is how the log has a changed key.
func (w *Writer) followsItsDelete(t *tables.Table, change *source.Change) bool {
	last := &w.lastDelete
	follows := change.Op == source.Create && last.table == t && last.at.SameCommit(change.Position)
	if follows {
		last.changeLSN = w.lsns.AppendChangeLSN(last.changeLSN[:0], last.at)
		w.changeLSN = w.lsns.AppendChangeLSN(w.changeLSN[:0], change.Position)
		follows = bytes.Equal(last.changeLSN, w.changeLSN)
	}
	last.table = nil
	if change.Op == source.Delete {
		last.table, last.at = t, change.Position
	}
	return follows
}

func (w *Writer) changesKey(f *feed.Feed, change *source.Change) (changed bool, err error) {
	if change.Op != source.Update || change.Before == nil || !f.Keyed() {
		return false, nil
	}
	w.key, err = f.Encoder.AppendRowKey(w.key[:0], f.KeyID, change.Before)
	if err != nil {
		return false, err
	}
	w.newKey, err = f.Encoder.AppendRowKey(w.newKey[:0], f.KeyID, change.After)
	return !bytes.Equal(w.key, w.newKey), err
}

// writeDeleteAndCreate adds w.event, an update, as a delete of the old key and a create of
// the new. It returns the number of those that are not skipped.
func (w *Writer) writeDeleteAndCreate(b *commit.Batch, t *tables.Table, at *source.Position) (events int64, _ error) {
	e := &w.event
	before, after := e.Before, e.After
	e.Op, e.Changed = source.Delete, nil
	e.After, e.OtherKey = nil, after
	if !t.Feed().Skips(source.Delete) {
		if err := w.write(b, t, at, schema.PartChange); err != nil {
			return 0, err
		}
		events++
	}
	if t.Feed().Skips(source.Create) {
		return events, nil
	}
	e.Op, e.Before = source.Create, nil
	e.After, e.OtherKey = after, before
	if e.TotalOrder > 0 {
		e.TotalOrder += events
		e.TableOrder += events
	}
	return events + 1, w.write(b, t, at, schema.PartNewKey)
}

// WriteRows adds rows that were read from the table itself at its position, all or
// none. Op is source.Read, or source.Delete for rows of which only the key is known.
func (w *Writer) WriteRows(b *commit.Batch, t *tables.Table, op source.Op, rows []source.Row) error {
	if t.Feed().Skips(op) {
		return nil
	}
	if t.IsOutbox() {
		w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], t.Position())
		return w.writeOldRows(b, t, rows)
	}
	first := b.Len()
	drafted := w.draftRows(b, t, op, rows)
	err := w.encodeRows(b, t, op, rows[drafted:])
	if err != nil {
		b.Truncate(first)
	}
	return err
}

// encodeRows only reads the table. The events differ in nothing but their rows.
func (w *Writer) encodeRows(b *commit.Batch, t *tables.Table, op source.Op, rows []source.Row) error {
	f, at := t.Feed(), t.Position()
	w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], at)
	w.event = codec.Event{Op: op, CommitMillis: b.Time().UnixMilli(), CommitLSN: w.commitLSN, FirstLoad: t.Load().IsFirst()}
	image, part := &w.event.After, schema.PartLoadedRow
	if op == source.Delete {
		image, part = &w.event.Before, schema.PartSweptKey
	}
	w.stamp(b, t, &at, part)
	w.facts = f.Encoder.AppendFacts(w.facts[:0], &w.event)
	w.event.Facts = w.facts
	for _, row := range rows {
		*image = f.MaskAfter.Apply(row)
		if err := w.add(b, t, &at); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) write(b *commit.Batch, t *tables.Table, at *source.Position, part schema.Part) error {
	w.stamp(b, t, at, part)
	return w.add(b, t, at)
}

// stamp gives w.event its position and its time.
func (w *Writer) stamp(b *commit.Batch, t *tables.Table, at *source.Position, part schema.Part) {
	w.position = schema.AppendPosition(w.position[:0], t.Generation(), at, w.rowBytes, part)
	w.event.Position, w.event.PublishMillis = w.position, b.Time().UnixMilli()
}

// add adds w.event, and the tombstone that follows a delete.
func (w *Writer) add(b *commit.Batch, t *tables.Table, at *source.Position) error {
	hasValue, hasTombstone := true, false
	if w.event.Op == source.Delete {
		hasValue, hasTombstone = codec.Deletes(w.opts.Format)
	}
	if err := w.encode(b, t, hasValue); err != nil {
		return w.explain(*at, err)
	}
	f := t.Feed()
	// Without a key, a source transaction at least stays in one partition.
	key, partitionKey := []byte(nil), w.commitLSN
	if f.Keyed() {
		key, partitionKey = w.key, w.key
	}
	if f.SharesKey() && f.Encoder.HasNullKey(w.event.Row()) {
		key = nil
	}
	partition := w.partitionOf(partitionKey, f.Partitions)
	if hasValue {
		b.Add(f.Topic, partition, key, w.value, w.headers.List)
	}
	// A tombstone without a key is of use only as the sole trace of a delete.
	if hasTombstone && (key != nil || !hasValue) {
		b.Add(f.Topic, partition, key, nil, w.headers.List)
	}
	return nil
}

// encode fills w.key, w.headers and, if the event has one, w.value.
func (w *Writer) encode(b *commit.Batch, t *tables.Table, hasValue bool) (err error) {
	f, row := t.Feed(), w.event.After
	if row == nil {
		row = w.event.Before
	}
	w.key, err = f.Encoder.AppendKey(w.key[:0], f.KeyID, row)
	switch {
	case err != nil:
		return err
	case hasValue:
		return w.encodeValue(b, t)
	}
	return f.Encoder.SetHeaders(&w.headers, &w.event)
}

// byKey keeps no state for a key that is not nil. All writers share it, as it takes 5 kB.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

// partitionOf is codec.PartitionOf without its allocations.
func (w *Writer) partitionOf(key []byte, partitions int) int32 {
	w.partitionBy.Key = key
	if key == nil {
		w.partitionBy.Key = []byte{}
	}
	return int32(byKey.Partition(&w.partitionBy, partitions))
}

func (w *Writer) explain(at source.Position, cause error) error {
	if !at.InsideCommit() {
		return fault.Holdf("a row of the table cannot be published: %w", cause)
	}
	return fault.Holdf("the change at LSN %s (position %s) cannot be published: %w", w.commitLSN, at, cause)
}
