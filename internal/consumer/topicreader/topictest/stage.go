// Package topictest is a pipeline that tests and examples work by hand: an embedded
// Kafka whose topics and state hold exactly what they put there.
package topictest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Name is the pipeline's name.
const Name = "ctcast"

// Stage is the cluster, and also the registry of its schemas.
type Stage struct {
	Kafka  []kgo.Opt
	Client *kgo.Client

	cluster *kfake.Cluster
	fail    func(...any)
	schemas []string
	tables  []*Table
}

// New starts a stage, whose methods call fail, such as t.Fatal, on an error.
func New(fail func(...any)) *Stage {
	s := &Stage{fail: fail}
	var err error
	s.cluster, err = kfake.NewCluster(kfake.NumBrokers(1))
	s.must(err)
	s.Kafka = []kgo.Opt{kgo.SeedBrokers(s.cluster.ListenAddrs()...)}
	s.Client, err = kafka.Connect(context.Background(), s.Kafka, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	s.must(err)
	_, err = statelog.CreateTopics(context.Background(), s.Client, Name, 0)
	s.must(err)
	return s
}

func (s *Stage) must(err error) {
	if err != nil {
		s.fail(err)
	}
}

// Close stops the cluster.
func (s *Stage) Close() {
	s.Client.Close()
	s.cluster.Close()
}

// Compact runs the cleaner, which ignores min.compaction.lag.ms here.
func (s *Stage) Compact() { s.cluster.Compact() }

// Schema implements schema.Schemas.
func (s *Stage) Schema(_ context.Context, id int) (string, error) {
	if id < 1 || id > len(s.schemas) {
		return "", schema.ErrNotFound
	}
	return s.schemas[id-1], nil
}

func (s *Stage) register(text string) (id int) {
	s.schemas = append(s.schemas, text)
	return len(s.schemas)
}

// Produce writes records as they are.
func (s *Stage) Produce(records ...*kgo.Record) {
	s.must(s.Client.ProduceSync(context.Background(), records...).FirstErr())
}

// At returns the position at the end of a commit.
func At(commit byte) source.Position { return source.NewPosition([]byte{commit}, nil) }

// Publish stores the tables' records and a watermark, after the planned events
// that they cover.
func (s *Stage) Publish(watermark source.Position) {
	state := offsets.State{Pipeline: offsets.Pipeline{Watermark: watermark}}
	for _, t := range s.tables {
		published := state.PositionOf(&t.Table)
		for len(t.planned) > 0 && t.planned[0].commit <= published.Commit()[0] {
			s.Produce(t.planned[0].records...)
			t.planned = t.planned[1:]
		}
		record, err := statelog.TableRecord(Name, t.Table)
		s.must(err)
		s.Produce(record)
	}
	record, err := statelog.PipelineRecord(Name, offsets.Pipeline{Owner: "stage", Watermark: watermark, Tables: len(s.tables)})
	s.must(err)
	s.Produce(record)
}

// Table has an int column id, and columns of text. Publish stores its record.
type Table struct {
	offsets.Table
	// Now is the commit and publish time of the next event.
	Now time.Time
	// Writer, unless empty, is the pipeline that events name after the next Reshape.
	Writer string

	stage   *Stage
	key     []schema.KeyField
	encoder *codec.Encoder
	rows    int
	planned []plannedEvent
}

type plannedEvent struct {
	commit  byte
	records []*kgo.Record
}

// Table creates dbo.name, keyed by id and settled at commit 1, on a topic of two
// partitions that keeps an hour of history.
func (s *Stage) Table(name string, columns ...string) *Table {
	const hour = "3600000"
	configs := map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": hour, "delete.retention.ms": hour}
	t := s.newTable(kafka.TopicSpec{Name: name, Partitions: 2, Configs: configs})
	t.key = []schema.KeyField{{Column: 0}}
	t.Reshape(columns...)
	t.KeySchemaID = s.register(t.encoder.KeySchema())
	return t
}

// Keyless is Table without a key, on one partition that keeps everything.
func (s *Stage) Keyless(name string, columns ...string) *Table {
	t := s.newTable(kafka.TopicSpec{Name: name, Partitions: 1, Configs: kafka.KeepForever()})
	t.Reshape(columns...)
	return t
}

func (s *Stage) newTable(spec kafka.TopicSpec) *Table {
	topic, err := kafka.Ensure(context.Background(), s.Client, spec)
	s.must(err)
	t := &Table{stage: s, Now: time.Now(), Table: offsets.Table{
		Name: "dbo." + spec.Name, FirstSchema: "dbo", Topic: spec.Name, TopicID: topic.ID, Generation: 1, Partitions: spec.Partitions,
		Settled: &offsets.Settled{Position: At(1), Time: time.Now().Add(-24 * time.Hour)},
	}}
	s.tables = append(s.tables, t)
	return t
}

// Reshape starts a schema version with other columns of text.
func (t *Table) Reshape(names ...string) {
	columns := []source.Column{{Name: "id", SQLType: "int", Kind: source.Int32}}
	for _, name := range names {
		columns = append(columns, source.Column{Name: name, SQLType: "nvarchar(max)", Kind: source.Text, Nullable: true})
	}
	var err error
	t.encoder, err = codec.NewEncoder(schema.Table{
		Connector: "stage", Pipeline: cmp.Or(t.Writer, Name), Database: "shop", Schema: "dbo", Name: t.Topic, Topic: t.Topic,
		Columns: columns, Fields: codec.FieldNames(columns, nil), Key: t.key,
	})
	t.stage.must(err)
	t.ValueSchemaID = t.stage.register(t.encoder.ValueSchema())
}

// Unavailable stands for a value that the source did not supply.
const Unavailable = "?"

// Write publishes an event to the partition of its id, and after a delete its tombstone.
func (t *Table) Write(commit byte, op source.Op, id int, values ...string) {
	t.stage.Produce(t.Records(commit, op, id, values...)...)
}

// Plan is Write for an event that waits until Publish has reached its commit.
func (t *Table) Plan(commit byte, op source.Op, id int, values ...string) {
	t.planned = append(t.planned, plannedEvent{commit, t.Records(commit, op, id, values...)})
}

// Records returns what Write would publish.
func (t *Table) Records(commit byte, op source.Op, id int, values ...string) []*kgo.Record {
	row := source.Row{{State: source.Present, Int: int64(id)}}
	for _, text := range values {
		if text == Unavailable {
			row = append(row, source.Value{State: source.Unavailable})
		} else {
			row = append(row, source.Value{State: source.Present, Bytes: []byte(text)})
		}
	}
	t.rows++
	place, part := t.rows, 0
	if op == source.Read {
		place, part = math.MaxInt32, 2
	}
	event := codec.Event{
		Op: op, After: row, CommitMillis: t.Now.UnixMilli(), PublishMillis: t.Now.UnixMilli(),
		CommitLSN: fmt.Appendf(nil, "%02x", commit), Position: fmt.Appendf(nil, "%08x%02x%08x%02x", t.Generation, commit, place, part),
	}
	if op != source.Read {
		event.TotalOrder, event.TableOrder = 1, 1
	}
	if op == source.Delete {
		event.Before, event.After = row, nil
	}
	key, err := t.encoder.AppendKey(nil, t.KeySchemaID, row)
	t.stage.must(err)
	value, err := t.encoder.AppendValue(nil, t.ValueSchemaID, &event)
	t.stage.must(err)
	tombstone := kgo.Record{Topic: t.Topic, Partition: int32(id % t.Partitions), Key: key, Timestamp: t.Now,
		Headers: []kgo.RecordHeader{{Key: codec.PositionHeader, Value: event.Position}}}
	record := tombstone
	record.Value = value
	if op == source.Delete {
		return []*kgo.Record{&record, &tombstone}
	}
	return []*kgo.Record{&record}
}
