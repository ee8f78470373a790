package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// sideTopic is Debezium's heartbeat or transaction topic.
type sideTopic struct {
	name           string
	encoder        *codec.SideEncoder
	keyID, valueID int
	partitions     int
}

// sideTopics are nil where the format has none.
type sideTopics struct {
	heartbeats, transactions *sideTopic
	beatAt                   time.Time
	// fault says why they cannot be written, which holds every table.
	fault error
}

// heartbeatTopic and transactionTopic return "" if there is none.
func (c Config) heartbeatTopic() string {
	if d := c.Format.Debezium; d.Heartbeat > 0 {
		return cmp.Or(d.HeartbeatTopic, kafka.TopicName("__debezium-heartbeat", c.TopicPrefix))
	}
	return ""
}

func (c Config) transactionTopic() string {
	if d := c.Format.Debezium; d.Transactions {
		return cmp.Or(d.TransactionTopic, kafka.TopicName(c.TopicPrefix, "transaction"))
	}
	return ""
}

func (c Config) checkSideTopics() error {
	taken := []string{c.Name + ".offsets", c.Name + ".requests"}
	for _, settings := range c.TableSettings {
		taken = append(taken, settings.Topic)
	}
	for _, name := range []string{c.heartbeatTopic(), c.transactionTopic()} {
		if name == "" {
			continue
		}
		if err := kafka.CheckTopicName(name); err != nil {
			return fmt.Errorf("--heartbeat-topic or --transaction-topic: %w", err)
		}
		if slices.Contains(taken, name) {
			return fmt.Errorf("topic %s has another use; choose another --heartbeat-topic or --transaction-topic", name)
		}
		taken = append(taken, name)
	}
	return nil
}

func (s *session) bindSideTopics(ctx context.Context) (err error) {
	if s.side.fault != nil {
		return nil
	}
	if name := s.cfg.heartbeatTopic(); name != "" && s.side.heartbeats == nil {
		if s.side.heartbeats, err = s.bindSideTopic(ctx, name, codec.NewHeartbeatEncoder(s.cfg.Format)); err != nil {
			return err
		}
		s.side.heartbeats.partitions = 1
	}
	if name := s.cfg.transactionTopic(); name != "" && s.side.transactions == nil {
		s.side.transactions, err = s.bindSideTopic(ctx, name, codec.NewTransactionEncoder(s.cfg.Format))
	}
	return err
}

func (c Config) sideTopicSpec(name string) kafka.TopicSpec {
	return kafka.TopicSpec{
		Name: name, Partitions: 1, ReplicationFactor: c.ReplicationFactor,
		Configs: map[string]string{"cleanup.policy": "delete", "retention.ms": strconv.FormatInt(c.KeepHistory.Milliseconds(), 10)},
	}
}

func (s *session) bindSideTopic(ctx context.Context, name string, encoder *codec.SideEncoder) (*sideTopic, error) {
	topic, err := kafka.Ensure(ctx, s.client, s.cfg.sideTopicSpec(name))
	if err != nil {
		return nil, fromKafka(err)
	}
	side := &sideTopic{name: name, encoder: encoder, partitions: topic.Partitions}
	if !s.cfg.Format.NeedsRegistry() {
		return side, nil
	}
	key, value := encoder.Schemas()
	schemas := s.state.SideSchemas[name]
	if side.keyID, err = register(ctx, s.cfg.Registry, &schemas, name+"-key", key); err == nil {
		side.valueID, err = register(ctx, s.cfg.Registry, &schemas, name+"-value", value)
	}
	if errors.Is(err, schema.ErrUnavailable) {
		return nil, fromKafka(err) // which tries again in a new session
	}
	if s.state.SideSchemas == nil {
		s.state.SideSchemas = map[string]offsets.Schemas{}
	}
	s.state.SideSchemas[name] = schemas
	return side, err
}

func (w *eventWriter) writeSignal(b *batch, topic *sideTopic, key []byte, signal codec.Signal, at source.Position) (err error) {
	if w.key, err = topic.encoder.AppendKey(w.key[:0], topic.keyID, key); err != nil {
		return err
	}
	if w.value, err = topic.encoder.AppendValue(w.value[:0], topic.valueID, signal); err != nil {
		return err
	}
	w.hashed.Key = w.key
	headers := [...]kgo.RecordHeader{{Key: codec.PositionHeader, Value: w.formatPosition(0, &at, partChange)}}
	b.add(topic.name, int32(w.partitioner.Partition(&w.hashed, topic.partitions)), w.key, w.value, headers[:])
	return nil
}

// heartbeat publishes one if it is due.
func (s *session) heartbeat(ctx context.Context) (more bool, err error) {
	if s.side.heartbeats == nil || time.Now().Before(s.side.beatAt) {
		return false, nil
	}
	b := s.committer.newBatch()
	s.side.beatAt = b.published.Add(s.cfg.Format.Debezium.Heartbeat)
	err = s.writer.writeSignal(b, s.side.heartbeats, []byte(s.cfg.TopicPrefix), codec.Signal{Millis: b.published.UnixMilli()}, s.state.Watermark)
	if err != nil {
		return false, err
	}
	return false, s.submit(ctx, b)
}

// bounds publishes the beginnings and ends of transactions in one batch. Only
// the main lane has them, as it alone passes each commit once.
type bounds struct {
	*session
	batch *batch
	tally *tally
	topic *sideTopic
	// open says that the tally's transaction has events, and no end yet.
	open   bool
	millis int64
}

func (s *session) newBounds(b *batch, l *lane) bounds {
	if !l.follows || s.side.transactions == nil {
		return bounds{}
	}
	open := l.at.InsideCommit() && l.at.SameCommit(l.tally.commit) && l.tally.total > 0
	return bounds{session: s, batch: b, tally: &l.tally, topic: s.side.transactions, open: open, millis: b.published.UnixMilli()}
}

// note follows a change that came after the given number of its transaction's events.
func (b *bounds) note(change *source.Change, before int64) error {
	if b.topic == nil {
		return nil
	}
	if b.open, b.millis = true, change.CommitTime.UnixMilli(); before > 0 {
		return nil
	}
	return b.write(change.Position, nil)
}

// pass ends the open transaction, if a position is past it.
func (b *bounds) pass(at source.Position) error {
	if !b.open || at.InsideCommit() && at.SameCommit(b.tally.commit) {
		return nil
	}
	b.open = false
	var counts []codec.TableCount
	for _, topic := range slices.Sorted(maps.Keys(b.tally.byTopic)) {
		if t, err := b.tableWithTopic(topic); err == nil && b.tally.byTopic[topic] > 0 {
			counts = append(counts, codec.TableCount{Table: b.db.Name + "." + t.Name, Events: b.tally.byTopic[topic]})
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return b.write(endOfCommit(b.tally.commit), counts)
}

func (b *bounds) write(at source.Position, counts []codec.TableCount) error {
	w := &b.writer
	w.commitLSN = b.src.AppendCommitLSN(w.commitLSN[:0], at)
	n := len(b.batch.records)
	err := w.writeSignal(b.batch, b.topic, w.commitLSN, codec.Signal{Millis: b.millis, ID: w.commitLSN, Counts: counts}, at)
	if err == nil && b.hasBound(b.batch.records[n].Partition, at, counts != nil) {
		b.batch.truncate(n)
	}
	return err
}
