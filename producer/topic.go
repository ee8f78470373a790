package producer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/topicend"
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

	// found is how the topic ended at foundAt. While it is settled, only a change
	// in the topic's id or offsets is a reason to look again.
	found   topicend.Finding
	foundAt time.Time
	settled bool
	// acceptsCopy says that an operator vouches for the topic if it is a copy.
	acceptsCopy bool
	// carried is what the topic's Ends have added to commits since its last event, in bytes.
	carried int

	// spans and configs are for notes.
	spans     []kafka.Span
	configs   map[string]string
	configsAt time.Time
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
func inspectTopic(b *binding) (used bool) {
	if b.record.TopicID != "" {
		return true
	}
	if found := b.table.topic.found; b.topic.Exists {
		b.spans, used = found.Spans, len(found.Lasts) > 0
	}
	if !used {
		forgetPins(&b.record)
	}
	return used
}

func forgetPins(r *offsets.Table) {
	r.Seam = nil
	r.TopicID, r.Partitions, r.Columns, r.Fields, r.Key, r.KeySchemaID, r.ValueSchemaID = "", 0, nil, nil, nil, 0, 0
	r.Revisions, r.Schemas, r.Pass, r.Base = nil, offsets.Schemas{}, nil, nil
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
	if !b.rehearsal {
		b.configs = configs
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

// adoptTopic plans a load into a topic that has records, if their keys will compact with ours.
func adoptTopic(b *binding, f *feed) error {
	for _, last := range b.table.topic.found.Lasts {
		if _, err := f.encoder.DecodeKey(last.Key, f.keyID); f.keyed() && err != nil {
			return holdf("the keys in topic %s have another schema than the table's; %s", f.topic, newKeyRemedy(&b.record))
		}
	}
	b.record.Load = wholeTable(true)
	b.record.Load.Generation = b.record.Generation
	return nil
}

// riseAbove gives a table that starts again in a topic with records a generation
// and a revision above theirs, which a restored state or another writer's records
// may exceed.
func (s *session) riseAbove(ctx context.Context, b *binding, f *feed) error {
	var generation uint32
	note := func(record *kgo.Record) error {
		generation = max(generation, generationOf(record))
		// A number that the topic already has must not come to mean other columns.
		f.firstRevision = max(f.firstRevision, newestRevision([]*kgo.Record{record}))
		return nil
	}
	facts := &b.table.topic
	var unread []kafka.Span
	for _, last := range facts.found.Lasts {
		_ = note(last) // which cannot fail
		// Positions are known to rise only where every record was counted as it was written.
		if span := facts.found.Spans[last.Partition]; facts.found.Ends[last.Partition].Total == 0 {
			unread = append(unread, span)
		}
	}
	// The other tables wait meanwhile, so a large topic is read only as far back as time allows.
	const patience = 10 * time.Second
	for back := int64(256); len(unread) > 0; back *= 2 {
		var stretches []kafka.Span
		stretches, unread = kafka.CutEnds(unread, back)
		if err := kafka.Read(ctx, s.cfg.Kafka, stretches, note); err != nil {
			return topicError(err)
		}
		if time.Since(facts.foundAt) > patience {
			break
		}
	}
	if generation >= b.record.Generation {
		b.record.Generation = generation + 1
		if b.record.Load != nil {
			load := *b.record.Load
			load.Generation = b.record.Generation
			b.record.Load = &load
		}
	}
	return nil
}

// checkTopicsUnused keeps a pipeline that has lost its state from passing for a new one.
func (p *pipeline) checkTopicsUnused(ctx context.Context, client *kgo.Client, tables []*table) error {
	names := topicsOf(tables)
	for _, t := range tables {
		if p.mayHavePlainTopic(t) {
			names = append(names, p.plainTopic(t))
		}
	}
	slices.Sort(names)
	topics, err := kafka.Describe(ctx, client, slices.Compact(names)...)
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
				"producer's. Choose another --name or --topic-prefix, or start with --adopt-topics to load every table into these topics again",
				span.Topic, offsets.Topic(p.cfg.Name))
		}
	}
	return nil
}

func describeTopics(ctx context.Context, client *kgo.Client, tables []*table) (map[string]kafka.Topic, error) {
	return kafka.Describe(ctx, client, topicsOf(tables)...)
}

func topicsOf(tables []*table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Topic
	}
	return names
}
