package producer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/source"
)

// The last byte of an event's position orders events that share a place in the log.
const (
	partChange   = iota
	partNewKey   // the create that follows the delete of a changed key
	partSnapshot // a row read after every change up to this commit
	partStaleKey // the delete of a key that a load did not find
)

const generationBytes = 4

// eventWriter encodes events into batches, through buffers that it reuses.
type eventWriter struct {
	*pipeline
	partitioner kgo.TopicPartitioner
	// endOfCommit stands for the row in positions that follow a whole commit.
	endOfCommit []byte

	event                                       codec.Event
	key, newKey, value                          []byte
	position, commitLSN, changeLSN, rawPosition []byte
	hashed                                      kgo.Record
	headers                                     codec.Headers
	// deleted is where the last change was, if it was a delete.
	deleted struct {
		table     *table
		at        source.Position
		changeLSN []byte
	}
}

func newEventWriter(p *pipeline) eventWriter {
	return eventWriter{
		pipeline:    p,
		partitioner: kgo.StickyKeyPartitioner(nil).ForTopic(""), // Java's murmur2
		endOfCommit: bytes.Repeat([]byte{0xFF}, p.db.RowBytes),
	}
}

// writeChange adds a change's events, all or none, and returns their number.
// They are numbered on from total and own. Its errors hold the table.
func (w *eventWriter) writeChange(b *batch, t *table, change *source.Change, total, own int64) (events int64, err error) {
	w.commitLSN = w.src.AppendCommitLSN(w.commitLSN[:0], change.Position)
	w.changeLSN = w.src.AppendChangeLSN(w.changeLSN[:0], change.Position)
	old, row := t.feed.hashBefore.Apply(change.Before), t.feed.hashAfter.Apply(change.After)
	w.event = codec.Event{
		Op: change.Op, Before: old, After: row, Changed: change.Changed,
		CommitMillis: change.CommitTime.UnixMilli(), CommitLSN: w.commitLSN, ChangeLSN: w.changeLSN,
		TotalOrder: total + 1, TableOrder: own + 1, Serial: w.serial(t, change),
	}
	if w.sequences != nil {
		w.event.TransactionID, w.event.TotalOrder, w.event.TableOrder = change.Transaction, 0, 0
		if len(change.Transaction) == 0 {
			w.event.TransactionID = w.commitLSN
		}
	}
	keyChanged, err := w.changesKey(t.feed, change)
	if err != nil {
		return 0, w.explain(change.Position, err)
	}
	if !keyChanged {
		return 1, w.write(b, t, change.Position, partChange)
	}
	before := len(b.records)
	w.event.Op, w.event.After, w.event.Changed, w.event.OtherKey = source.Delete, nil, nil, row
	if err = w.write(b, t, change.Position, partChange); err == nil {
		w.event.Op, w.event.Before, w.event.After, w.event.OtherKey = source.Create, nil, row, old
		if w.sequences == nil {
			w.event.TotalOrder, w.event.TableOrder = total+2, own+2
		}
		err = w.write(b, t, change.Position, partNewKey)
	}
	if err != nil {
		b.truncate(before)
	}
	return 2, err
}

// serial counts the change table's rows at a change's LSNs. An update has two,
// and so has a changed key, which is logged as a delete and an insert.
func (w *eventWriter) serial(t *table, change *source.Change) int64 {
	last := &w.deleted
	second := change.Op == source.Update ||
		change.Op == source.Create && last.table == t && last.at.SameCommit(change.Position) && bytes.Equal(last.changeLSN, w.changeLSN)
	if last.table = nil; change.Op == source.Delete {
		last.table, last.at, last.changeLSN = t, change.Position, append(last.changeLSN[:0], w.changeLSN...)
	}
	if second {
		return 2
	}
	return 1
}

func (w *eventWriter) changesKey(f *feed, change *source.Change) (changed bool, err error) {
	if change.Op != source.Update || change.Before == nil || !f.keyed() {
		return false, nil
	}
	if w.key, err = f.encoder.AppendKey(w.key[:0], f.keyID, change.Before); err != nil {
		return false, err
	}
	w.newKey, err = f.encoder.AppendKey(w.newKey[:0], f.keyID, change.After)
	return !bytes.Equal(w.key, w.newKey), err
}

// writeRows adds rows that were read from the table itself, all or none: as
// snapshot rows, or as deletes if only their keys are known to be gone.
func (w *eventWriter) writeRows(b *batch, t *table, op source.Op, rows []source.Row, bound source.Position) error {
	w.commitLSN = w.src.AppendCommitLSN(w.commitLSN[:0], bound)
	before := len(b.records)
	first := t.Load != nil && t.Load.Generation == 1 && !t.Load.Sweep && len(t.Load.Filled) == 0
	for _, row := range rows {
		row = t.feed.hashAfter.Apply(row)
		w.event = codec.Event{Op: op, After: row, CommitMillis: b.published.UnixMilli(), CommitLSN: w.commitLSN, FirstLoad: first}
		part := byte(partSnapshot)
		if op == source.Delete {
			w.event.Before, w.event.After, part = row, nil, partStaleKey
		}
		if err := w.write(b, t, bound, part); err != nil {
			b.truncate(before)
			return err
		}
	}
	return nil
}

// write adds w.event, and the tombstone that follows a delete.
func (w *eventWriter) write(b *batch, t *table, at source.Position, part byte) (err error) {
	f := t.feed
	w.event.Position, w.event.PublishMillis = w.formatPosition(t.Generation, &at, part), b.published.UnixMilli()
	row := w.event.After
	if row == nil {
		row = w.event.Before
	}
	event, tombstone := true, false
	if w.event.Op == source.Delete {
		event, tombstone = codec.Deletes(w.cfg.Format)
	}
	if w.key, err = f.encoder.AppendKey(w.key[:0], f.keyID, row); err == nil && event {
		err = w.encodeValue(b, t)
	} else if err == nil {
		err = f.encoder.SetHeaders(&w.headers, &w.event)
	}
	if err != nil {
		return w.explain(at, err)
	}
	// Without a key, a source transaction at least stays in one partition.
	var key []byte
	if w.hashed.Key = w.commitLSN; f.keyed() {
		key, w.hashed.Key = w.key, w.key
	}
	partition := int32(w.partitioner.Partition(&w.hashed, f.partitions))
	if event {
		b.add(f.topic, partition, key, w.value, w.headers.List)
	}
	// A tombstone without a key is of use only as the sole trace of a delete.
	if tombstone && (f.keyed() || !event) {
		b.add(f.topic, partition, key, nil, w.headers.List)
	}
	return nil
}

func (w *eventWriter) formatPosition(generation uint32, at *source.Position, part byte) []byte {
	raw := append(binary.BigEndian.AppendUint32(w.rawPosition[:0], generation), at.Commit()...)
	if at.InsideCommit() {
		raw = append(raw, at.Row()...)
	} else {
		raw = append(raw, w.endOfCommit...)
	}
	w.rawPosition = append(raw, part)
	w.position = hex.AppendEncode(w.position[:0], w.rawPosition)
	return w.position
}

// generationOf returns zero for a record that ctcast did not write.
func generationOf(record *kgo.Record) uint32 {
	var raw [generationBytes]byte
	position := codec.PositionOf(record)
	if len(position) < 2*generationBytes {
		return 0
	}
	if _, err := hex.Decode(raw[:], position[:2*generationBytes]); err != nil {
		return 0
	}
	return binary.BigEndian.Uint32(raw[:])
}

func (w *eventWriter) explain(at source.Position, cause error) error {
	if !at.InsideCommit() {
		return holdf("a row of the table cannot be published: %w", cause)
	}
	return holdf("the change at LSN %s (position %s) cannot be published: %w", w.commitLSN, at, cause)
}
