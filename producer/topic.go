package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
)

const (
	// defaultMessageBytes is the client's own limit, used for the offsets topic.
	defaultMessageBytes = 1_000_012
	// mostMessageBytes stays under what a broker takes in one request by default.
	mostMessageBytes = 96 << 20
	// recordOverhead covers a batch's and a record's own fields, and the header.
	recordOverhead = 256
)

// topicLimits tells the client each topic's largest batch. The client asks only
// once, from its own goroutines.
type topicLimits struct {
	mu    sync.Mutex
	known map[string]topicLimit
}

type topicLimit struct {
	topicID string
	bytes   int
}

func (l *topicLimits) of(topic string) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int32(cmp.Or(l.known[topic].bytes, defaultMessageBytes))
}

// set fails with errNewClient if the client may remember otherwise.
func (l *topicLimits) set(topic string, limit topicLimit) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, ok := l.known[topic]; ok && known != limit {
		return errNewClient
	}
	if l.known == nil {
		l.known = map[string]topicLimit{}
	}
	l.known[topic] = limit
	return nil
}

// topicFacts is what a session knows of a table's topic besides its record.
type topicFacts struct {
	// Topic is as of the last refresh. It may have more partitions than are used.
	kafka.Topic
	// uncontested is a topic that no neighbour had once this table's record named it.
	uncontested string
}

func (s *session) verifyTopics(ctx context.Context, chosen []choice) (mismatches, error) {
	tables := tablesIn(chosen)
	topics, err := describeTopics(ctx, s.client, tables)
	if err != nil {
		return nil, fromKafka(err)
	}
	found := mismatches{}
	for _, t := range tables {
		t.topic.Topic = topics[t.Topic]
		found[t] = errors.Join(checkTopic(&t.Table, t.topic.Topic), s.refusedLately(t.Topic))
	}
	return found, nil
}

// checkTopic holds a table whose topic is not the one that it was published to.
func checkTopic(record *offsets.Table, topic kafka.Topic) error {
	switch {
	case topic.Err != nil:
		return holdf("%w; the Kafka login needs to describe, read and write it", topic.Err)
	case record.TopicID == "" || record.TopicID == topic.ID:
		return nil
	case topic.Exists:
		return gapf("topic %s was deleted and created again, so the events published to it are gone", record.Topic)
	}
	return gapf("topic %s was deleted, so the events published to it are gone", record.Topic)
}

// topicError confines an error to one table if its topic is the cause.
func topicError(err error) error {
	if kafka.RefusedByTopic(err) {
		return holdf("%w", err)
	}
	return fromKafka(err)
}

// inspectTopic reports whether a topic has records. An empty one frees the
// table from what it had pinned.
func (s *session) inspectTopic(ctx context.Context, b *binding) (used bool, err error) {
	if b.record.TopicID != "" {
		return true, nil
	}
	if b.topic.Exists {
		if b.spans, err = kafka.Spans(ctx, s.client, b.record.Topic); err != nil {
			return false, topicError(err)
		}
		for _, span := range b.spans {
			used = used || !span.Empty()
		}
	}
	if !used {
		forgetPins(&b.record)
	}
	return used, nil
}

func forgetPins(r *offsets.Table) {
	r.Seam = nil
	r.TopicID, r.Partitions, r.Columns, r.Fields, r.Key, r.KeySchemaID, r.ValueSchemaID = "", 0, nil, nil, nil, 0, 0
	r.Revisions = nil
}

// createTopicsAhead spares a first start with many tables a request for each.
func (s *session) createTopicsAhead(ctx context.Context, bindings []*binding) {
	var specs []kafka.TopicSpec
	for _, b := range bindings {
		if b.topic.Exists {
			continue
		}
		if shape, err := newShape(b.capture, b.table.settings, &offsets.Table{}, s.cfg.Format); err == nil {
			specs = append(specs, s.topicSpec(b.table, shape.keyed()))
		}
	}
	if len(specs) > 1 {
		kafka.CreateAhead(ctx, s.client, specs)
	}
}

// prepareTopic creates the topic if need be, pins it and learns its limit.
func (s *session) prepareTopic(ctx context.Context, b *binding, f *feed) (err error) {
	if !b.topic.Exists {
		if b.rehearsal {
			return nil
		}
		if b.topic, err = kafka.Ensure(ctx, s.client, s.topicSpec(b.table, f.keyed())); err != nil {
			return topicError(err)
		}
	}
	configs, err := kafka.Configs(ctx, s.client, f.topic)
	if err != nil {
		return topicError(err)
	}
	if !f.keyed() && strings.Contains(configs["cleanup.policy"], "compact") {
		return holdf("it has no key, and topic %s is compacted, which needs one; set cleanup.policy=delete there, or a `key` under table-settings", f.topic)
	}
	const smallestBatch = 512
	limit, _ := strconv.Atoi(configs["max.message.bytes"])
	limit = max(smallestBatch, min(cmp.Or(limit, defaultMessageBytes), mostMessageBytes))
	b.record.TopicID, b.record.Partitions = b.topic.ID, cmp.Or(b.record.Partitions, b.topic.Partitions)
	f.partitions, f.maxBytes = b.record.Partitions, limit-recordOverhead
	if f.partitions > b.topic.Partitions {
		return holdf("topic %s has %d partitions, not the %d that its keys were spread over; delete it and run %s",
			f.topic, b.topic.Partitions, f.partitions, command("snapshot", b.record.Name))
	}
	return s.limits.set(f.topic, topicLimit{topicID: b.topic.ID, bytes: limit})
}

func (s *session) topicSpec(t *table, keyed bool) kafka.TopicSpec {
	// Without a key, only a single partition keeps the changes in order.
	spec := kafka.TopicSpec{Name: t.Topic, Partitions: 1, ReplicationFactor: s.cfg.ReplicationFactor, Configs: kafka.KeepForever()}
	if keyed {
		keep := strconv.FormatInt(s.cfg.KeepHistory.Milliseconds(), 10)
		spec.Partitions = s.cfg.Partitions
		spec.Configs = map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": keep, "delete.retention.ms": keep}
	}
	spec.Partitions = cmp.Or(t.settings.Partitions, spec.Partitions)
	if s.cfg.MaxMessageBytes > 0 {
		spec.Configs["max.message.bytes"] = strconv.Itoa(s.cfg.MaxMessageBytes)
	}
	return spec
}

// adoptTopic plans a load into a topic that has records, in a generation above
// theirs, if their keys will compact with ours.
func adoptTopic(b *binding, f *feed, lasts []*kgo.Record) error {
	var newest uint32
	for _, last := range lasts {
		newest = max(newest, generationOf(last))
		if _, err := f.encoder.DecodeKey(last.Key, f.keyID); f.keyed() && err != nil {
			return holdf("the keys in topic %s have another schema than the table's; %s", f.topic, newKeyRemedy(&b.record))
		}
	}
	b.record.Generation = max(b.record.Generation, newest+1)
	b.record.Load = wholeTable(true)
	b.record.Load.Generation = b.record.Generation
	return nil
}

// lastRecords returns the last record of each span that has one.
func (p *pipeline) lastRecords(ctx context.Context, spans []kafka.Span) (lasts []*kgo.Record, err error) {
	for _, span := range spans {
		last, err := p.lastRecord(ctx, span)
		if err != nil {
			return nil, err
		}
		if last != nil {
			lasts = append(lasts, last)
		}
	}
	return lasts, nil
}

// lastRecord looks further back until it has passed markers and aborted records.
func (p *pipeline) lastRecord(ctx context.Context, span kafka.Span) (last *kgo.Record, err error) {
	for back := int64(16); last == nil && err == nil && !span.Empty(); back *= 16 {
		tail := span
		tail.From = max(span.From, span.To-back)
		err = kafka.Read(ctx, p.cfg.Kafka, []kafka.Span{tail}, func(record *kgo.Record) error {
			last = record
			return nil
		})
		span.To = tail.From
	}
	return last, err
}

// topicFor returns the topic that the settings give a table that has an origin.
func (p *pipeline) topicFor(t *table) string {
	if t.settings.Topic != "" {
		return t.settings.Topic
	}
	return kafka.TopicName(p.cfg.TopicPrefix, p.db.Name, t.origin.Schema, t.origin.Name)
}

func (s *session) topicNotes(t *table) []string {
	var notes []string
	if !t.feed.keyed() && t.settings.Key == nil {
		notes = append(notes, "the table has no usable key, so it is published with null keys to a topic that is never compacted; "+
			"to key it, set `key` under table-settings before its first event")
	}
	if t.topic.Partitions > t.Partitions {
		notes = append(notes, fmt.Sprintf("topic %s now has %d partitions; only the first %d are used, so that every key stays in its partition",
			t.Topic, t.topic.Partitions, t.Partitions))
	}
	if wanted := s.topicFor(t); wanted != t.Topic && (t.FirstName == "" || t.settings.Topic != "") {
		notes = append(notes, fmt.Sprintf("the settings name topic %s, but the table stays in %s until you run %s",
			wanted, t.Topic, command("offsets reset", t.Name)))
	}
	return notes
}

// checkTopicsUnused keeps a pipeline that has lost its state from passing for a new one.
func (p *pipeline) checkTopicsUnused(ctx context.Context, client *kgo.Client, tables []*table) error {
	topics, err := describeTopics(ctx, client, tables)
	if err != nil {
		return err
	}
	var existing []string
	for name, topic := range topics {
		if topic.Exists {
			existing = append(existing, name)
		}
	}
	spans, err := kafka.Spans(ctx, client, existing...)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if !span.Empty() {
			return fmt.Errorf("topic %s already has records, but offsets topic %s has no state: it was lost, or those records are another "+
				"producer's. Restore it, choose another --name or --topic-prefix, or start with --adopt-topics to load every table into these topics again",
				span.Topic, offsets.Topic(p.cfg.Name))
		}
	}
	return nil
}

func describeTopics(ctx context.Context, client *kgo.Client, tables []*table) (map[string]kafka.Topic, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Topic
	}
	return kafka.Describe(ctx, client, names...)
}
