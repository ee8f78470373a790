// Package side looks after Debezium's heartbeat, transaction and schema change topics, which
// are written beside the tables' and speak for all of them.
package side

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/schema"
)

// Options are the settings that concern side topics.
type Options struct {
	Format            schema.Format
	TopicPrefix       string
	ReplicationFactor int
	KeepHistory       time.Duration
}

// HeartbeatTopic returns "" if there is none.
func (o Options) HeartbeatTopic() string {
	if d := o.Format.Debezium; d.Heartbeat > 0 {
		return cmp.Or(d.HeartbeatTopic, kafka.TopicName("__debezium-heartbeat", o.TopicPrefix))
	}
	return ""
}

// TransactionTopic returns "" if there is none.
func (o Options) TransactionTopic() string {
	if d := o.Format.Debezium; d.Transactions {
		return cmp.Or(d.TransactionTopic, kafka.TopicName(o.TopicPrefix, "transaction"))
	}
	return ""
}

// Names returns the side topics that there are.
func (o Options) Names() []string {
	return slices.DeleteFunc([]string{o.HeartbeatTopic(), o.TransactionTopic(), o.SchemaChangeTopic()}, func(name string) bool { return name == "" })
}

// Validate refuses a name that Kafka would not take, or that is among those taken.
func (o Options) Validate(taken []string) error {
	for _, name := range o.Names() {
		if err := kafka.CheckTopicName(name); err != nil {
			return fmt.Errorf("--heartbeat-topic, --transaction-topic or --schema-change-topic: %w", err)
		}
		if slices.Contains(taken, name) {
			return fmt.Errorf("topic %s has another use; choose another --heartbeat-topic, --transaction-topic or --schema-change-topic", name)
		}
		taken = append(taken, name)
	}
	return nil
}

// Spec returns how a side topic is created.
func (o Options) Spec(name string) kafka.TopicSpec {
	keep := strconv.FormatInt(o.KeepHistory.Milliseconds(), 10)
	return kafka.TopicSpec{
		Name: name, Partitions: 1, ReplicationFactor: o.ReplicationFactor,
		Configs: map[string]string{"cleanup.policy": "delete"},
		Tuning:  []kafka.Tuning{{Name: "retention.ms", Value: keep, Cost: "its records expire before the tables' history does"}},
	}
}

// Topics are the side topics of one session.
type Topics struct {
	opts      Options
	client    *kgo.Client
	plan      *tables.Plan
	registrar schemas.Registrar

	// These are nil until Prepare has made them ready.
	heartbeats, transactions, schemaChanges *event.SideTopic
	// held says that their schema ids are in doubt.
	held          bool
	nextHeartbeat time.Time
}

// New returns topics that are not prepared yet.
func New(opts Options, client *kgo.Client, plan *tables.Plan, registrar schemas.Registrar) *Topics {
	return &Topics{opts: opts, client: client, plan: plan, registrar: registrar}
}

// Transactions returns nil if that topic is not written.
func (s *Topics) Transactions() *event.SideTopic { return s.transactions }

// Prepare creates the topics and registers their schemas, unless that is done or they are held.
func (s *Topics) Prepare(ctx context.Context) (err error) {
	if s.held {
		return nil
	}
	if name := s.opts.HeartbeatTopic(); name != "" && s.heartbeats == nil {
		s.heartbeats, err = s.prepare(ctx, name, codec.NewHeartbeatEncoder(s.opts.Format))
		if err != nil {
			return err
		}
		s.heartbeats.Partitions = 1
	}
	if name := s.opts.SchemaChangeTopic(); name != "" && s.schemaChanges == nil {
		s.schemaChanges, err = s.prepare(ctx, name, codec.NewSchemaChangeEncoder(s.opts.Format, s.plan.Database().Connector))
		if err != nil {
			return err
		}
	}
	if name := s.opts.TransactionTopic(); name != "" && s.transactions == nil {
		s.transactions, err = s.prepare(ctx, name, codec.NewTransactionEncoder(s.opts.Format))
	}
	return err
}

func (s *Topics) prepare(ctx context.Context, name string, encoder *codec.SideEncoder) (*event.SideTopic, error) {
	created, err := kafka.Ensure(ctx, s.client, s.opts.Spec(name))
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	topic := &event.SideTopic{Name: name, Encoder: encoder, Partitions: created.Partitions}
	registersKey, registersValue := codec.SideKeyEncoding(s.opts.Format).NeedsRegistry(), s.opts.Format.Encoding.NeedsRegistry()
	if !registersKey && !registersValue {
		return topic, nil
	}
	key, value := encoder.Schemas()
	evidence := s.plan.Pipeline().SideSchemas[name]
	if registersKey {
		topic.KeyID, err = s.registrar.Register(ctx, &evidence, name+"-key", key)
	}
	if err == nil && registersValue {
		topic.ValueID, err = s.registrar.Register(ctx, &evidence, name+"-value", value)
	}
	if errors.Is(err, schema.ErrUnavailable) {
		return nil, fault.FromKafka(err) // which tries again in a new session
	}
	if err != nil {
		return nil, err
	}
	s.plan.SetSideSchemas(name, evidence)
	return topic, nil
}

// HeartbeatStep returns the step that publishes a heartbeat when one is due.
func (s *Topics) HeartbeatStep(w *event.Writer) commit.Step {
	return func(_ context.Context, b *commit.Batch) (busy bool, _ error) {
		if s.heartbeats == nil || time.Now().Before(s.nextHeartbeat) {
			return false, nil
		}
		s.nextHeartbeat = b.Time().Add(s.opts.Format.Debezium.Heartbeat)
		return false, w.WriteHeartbeat(b, s.heartbeats, s.opts.TopicPrefix, s.plan.Watermark())
	}
}

// NextHeartbeat returns when one is due, or the zero time if none is planned.
func (s *Topics) NextHeartbeat() time.Time {
	if s.heartbeats == nil || s.plan.History().Diverged() {
		return time.Time{}
	}
	return s.nextHeartbeat
}

// Records implements schemas.SideTopics.
func (s *Topics) Records() (records []offsets.Table) {
	for _, name := range s.opts.Names() {
		if evidence, written := s.plan.Pipeline().SideSchemas[name]; written {
			records = append(records, offsets.Table{Topic: name, Schemas: evidence})
		}
	}
	return records
}

// Verify implements schemas.SideTopics.
func (s *Topics) Verify(ctx context.Context, suspect bool) (hold, err error) {
	if suspect {
		s.heartbeats, s.transactions, s.schemaChanges = nil, nil, nil
	}
	if s.heartbeats != nil || s.transactions != nil || s.schemaChanges != nil {
		return nil, nil
	}
	for _, record := range s.Records() {
		hold, err = s.verify(ctx, &record)
		if hold != nil || err != nil {
			break
		}
	}
	s.held = hold != nil
	return hold, err
}

func (s *Topics) verify(ctx context.Context, record *offsets.Table) (hold, err error) {
	lost := s.registrar.CheckIDs(ctx, record)
	switch {
	case lost == nil:
		return nil, nil
	case !errors.Is(lost, schema.ErrNotFound):
		return fault.Holdf("%w", lost), nil
	}
	described, err := kafka.Describe(ctx, s.client, record.Topic)
	if err := errors.Join(err, described[record.Topic].Err); err != nil {
		return nil, fault.FromKafka(err)
	}
	used, err := topics.FirstWithRecords(ctx, s.client, record.Topic)
	switch {
	case err != nil:
		return nil, fault.FromKafka(err)
	case used != "":
		return fault.Holdf("%w. If it is, restore it from a backup; or else delete topic %s, which ctcast then creates again", lost, record.Topic), nil
	}
	s.plan.ForgetSideSchemas(record.Topic)
	return nil, nil
}
