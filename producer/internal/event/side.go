package event

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// SideTopic is Debezium's heartbeat, transaction or schema change topic, ready to be written.
type SideTopic struct {
	Name           string
	Encoder        *codec.SideEncoder
	KeyID, ValueID int
	Partitions     int
}

// WriteHeartbeat adds one, with a key that is the topic prefix.
func (w *Writer) WriteHeartbeat(b *commit.Batch, topic *SideTopic, prefix string, at source.Position) error {
	_, err := w.writeSignal(b, topic, []byte(prefix), codec.Signal{Millis: b.Time().UnixMilli()}, at)
	return err
}

// WriteTransaction adds the beginning of a source transaction or, with counts, its end.
// It returns the record's partition.
func (w *Writer) WriteTransaction(b *commit.Batch, topic *SideTopic, at source.Position, millis int64, counts []codec.TableCount) (int32, error) {
	w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], at)
	return w.writeSignal(b, topic, w.commitLSN, codec.Signal{Millis: millis, ID: w.commitLSN, Counts: counts}, at)
}

// WriteSchemaChange adds a description of a table's columns, as of its position.
func (w *Writer) WriteSchemaChange(b *commit.Batch, topic *SideTopic, t *tables.Table, columns []source.Declaration, altered bool) (err error) {
	f, at := t.Feed(), t.Position()
	w.key, err = topic.Encoder.AppendKey(w.key[:0], topic.KeyID, []byte(f.Described.Database))
	if err != nil {
		return err
	}
	w.commitLSN = w.lsns.AppendCommitLSN(w.commitLSN[:0], at)
	change := codec.SchemaChange{Altered: altered, Columns: columns, Millis: b.Time().UnixMilli(), CommitLSN: w.commitLSN}
	w.value, err = f.Encoder.AppendSchemaChange(w.value[:0], &w.headers, topic.ValueID, change)
	if err != nil {
		return err
	}
	w.position = schema.AppendPosition(w.position[:0], 0, &at, w.rowBytes, schema.PartChange)
	b.Add(topic.Name, 0, w.key, w.value, append(w.headers.List, kgo.RecordHeader{Key: codec.PositionHeader, Value: w.position}))
	return nil
}

func (w *Writer) writeSignal(b *commit.Batch, topic *SideTopic, key []byte, signal codec.Signal, at source.Position) (partition int32, err error) {
	w.key, err = topic.Encoder.AppendKey(w.key[:0], topic.KeyID, key)
	if err != nil {
		return 0, err
	}
	w.value, err = topic.Encoder.AppendValue(w.value[:0], topic.ValueID, signal)
	if err != nil {
		return 0, err
	}
	w.position = schema.AppendPosition(w.position[:0], 0, &at, w.rowBytes, schema.PartChange)
	headers := [...]kgo.RecordHeader{{Key: codec.PositionHeader, Value: w.position}}
	partition = w.partitionOf(w.key, topic.Partitions)
	b.Add(topic.Name, partition, w.key, w.value, headers[:])
	return partition, nil
}
