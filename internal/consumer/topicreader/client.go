// Package topicreader reads a pipeline's topics as decoded events, starting from a
// stored cursor. It fails if Kafka has lost records that the reader needs, or if
// something else has written to a topic. The public replay package and
// `ctcast replay` are both built on it.
//
// A reader calls Client.Tables, Client.Resume, Table.Unread, Client.Read and
// Table.Advance, in that order, and stores the cursor that Advance returns.
package topicreader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

var (
	// ErrLost means that records which the reader has not seen may be gone.
	ErrLost = errors.New("events may be gone from the topic")
	// ErrUnsound means that a topic does not hold what its pipeline published, so
	// that reading it again from the start would not help.
	ErrUnsound = errors.New("the topic is not what the pipeline published")
	// ErrUnavailable means that Kafka or the network failed, and that a retry may succeed.
	ErrUnavailable = errors.New("kafka unavailable")
)

// fromKafka marks an error as ErrUnavailable, unless a retry cannot help.
func fromKafka(err error) error {
	permanent := errors.Is(err, statelog.ErrNoState) || errors.Is(err, statelog.ErrDamaged) || errors.Is(err, ErrUnsound)
	if err == nil || permanent || kafka.Denied(err) {
		return err
	}
	return source.Errorf(ErrUnavailable, "%w", err)
}

// Client reads one pipeline. It is not safe for concurrent use.
type Client struct {
	kafka     *kgo.Client
	pipeline  string
	decoder   *codec.Decoder
	published *PublishedState
	// all has the record of every table, as of the last call of Tables.
	all      []offsets.Table
	outboxes []string
	// retention caches the topics' settings.
	retention map[topicKey]retention
	// endVerified has the tables whose topics were seen to end where the state says.
	endVerified map[tableKey]bool
	// verified has the last cursor that was verified in each partition of each table.
	verified map[tablePartition]bookmark
	// foundLoads caches the results of findKeylessLoad.
	foundLoads map[loadSearch]keylessLoad
}

// Connect returns a client once a broker has answered.
func Connect(ctx context.Context, opts []kgo.Opt, schemas schema.Schemas, pipeline string) (*Client, error) {
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Client{
		kafka: client, pipeline: pipeline, decoder: codec.NewDecoder(schemas),
		published:   NewPublishedState(client, pipeline),
		retention:   map[topicKey]retention{},
		endVerified: map[tableKey]bool{},
		verified:    map[tablePartition]bookmark{},
		foundLoads:  map[loadSearch]keylessLoad{},
	}, nil
}

// Outboxes names the tables that the last call of Tables passed over, as their topics
// have messages and are no copy of the table.
func (c *Client) Outboxes() []string { return c.outboxes }

// Close ends the client's connections.
func (c *Client) Close() { c.kafka.Close() }

// Tables returns the current state of the tables that names or globs select, or of
// all. It returns as waiting those that the pipeline has yet to start or restart.
//
// It reads the pipeline's positions before the topics' ends, so every event up to
// a table's Published lies before the ends that it finds.
func (c *Client) Tables(ctx context.Context, patterns []string) (tables []*Table, waiting []offsets.Table, err error) {
	now := time.Now()
	state, err := c.published.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	c.all = state.Tables
	records := state.Tables
	if len(patterns) > 0 {
		records, err = state.Select(patterns)
		if err != nil {
			return nil, nil, err
		}
	}
	c.outboxes = nil
	for i := range records {
		record := &records[i]
		if record.IsOutbox() {
			c.outboxes = append(c.outboxes, record.Name)
		}
		started := record.TopicID != "" && record.ValueSchemaID != 0
		if started {
			tables = append(tables, &Table{
				Table:     *record,
				Published: state.PositionOf(record),
				Connector: state.Pipeline.Source.Connector,
				PerTable:  state.Pipeline.PerTable,
				guard:     c.published.Guard(state, record),
				ends:      state.EndsOf(record),
				fetchedAt: now,
			})
		} else if !record.Deselected && !record.IsOutbox() {
			waiting = append(waiting, *record)
		}
	}
	tables, err = c.measure(ctx, tables)
	if err != nil {
		return nil, nil, err
	}
	if err := c.checkEnds(ctx, tables); err != nil {
		return nil, nil, err
	}
	for _, t := range tables {
		if err := c.describe(ctx, t); err != nil {
			return nil, nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
		t.retention, err = c.retentionOf(ctx, t)
		if err != nil {
			return nil, nil, fromKafka(err)
		}
		if t.SharedKey && t.retention.compacted {
			return nil, nil, source.Errorf(ErrUnsound, "table %q: many rows share each key, and topic %s is compacted, which keeps only one of them; "+
				"set cleanup.policy=delete there, and load the table again with `ctcast snapshot`", t.Name, t.Topic)
		}
	}
	return tables, waiting, nil
}

// AllTables returns the record of every table, selected or not, as of the last call of Tables.
func (c *Client) AllTables() []offsets.Table { return c.all }

// describe finds a table's columns. It refuses a format that does not carry exact values.
func (c *Client) describe(ctx context.Context, t *Table) (err error) {
	t.records, err = statelog.RecordReader(c.decoder, c.kafka, c.pipeline, &t.Table)
	if err != nil {
		return err
	}
	if err := cmp.Or(t.records.CheckExact(), t.CheckComplete()); err != nil {
		return err
	}
	t.KeyColumns, t.Columns, err = t.records.Columns(ctx, t.KeySchemaID, t.ValueSchemaID)
	return err
}

// measure finds the first and last offsets of the tables' partitions. It leaves out
// a table that the pipeline no longer selects, once its topic has been deleted.
func (c *Client) measure(ctx context.Context, tables []*Table) ([]*Table, error) {
	topics, err := kafka.Describe(ctx, c.kafka, topicsOf(tables)...)
	if err != nil {
		return nil, fromKafka(err)
	}
	var present []*Table
	byTopic := make(map[string][]*Table, len(tables))
	for _, t := range tables {
		switch topic := topics[t.Topic]; {
		case topic.Err != nil:
			return nil, fromKafka(fmt.Errorf("table %q: %w", t.Name, topic.Err))
		case kafka.SameID(topic.ID, t.TopicID):
			present = append(present, t)
			byTopic[t.Topic] = append(byTopic[t.Topic], t)
		case t.Deselected:
		case topic.Exists:
			return nil, source.Errorf(ErrUnsound, "table %q: topic %s is not the one that the pipeline published to; "+
				"load the table again with `ctcast snapshot`, or if the topic is a copy, run `ctcast offsets accept-copy`", t.Name, t.Topic)
		default:
			return nil, source.Errorf(ErrUnsound, "table %q: topic %s was deleted after the pipeline published to it; "+
				"load the table again with `ctcast snapshot`", t.Name, t.Topic)
		}
	}
	if len(present) == 0 {
		return nil, nil
	}
	spans, err := kafka.Spans(ctx, c.kafka, topicsOf(present)...)
	for _, span := range spans {
		for _, t := range byTopic[span.Topic] {
			t.spans = append(t.spans, span)
		}
	}
	return present, fromKafka(err)
}

func topicsOf(tables []*Table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Topic
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Moved reports whether any topic's first or last offsets have changed since Tables
// returned them. It is much cheaper than Tables.
func (c *Client) Moved(ctx context.Context, tables []*Table) (bool, error) {
	byTopic := map[string][]kafka.Span{}
	for _, t := range tables {
		byTopic[t.Topic] = t.spans
	}
	var before []kafka.Span
	for _, topic := range topicsOf(tables) {
		before = append(before, byTopic[topic]...)
	}
	now, err := kafka.Spans(ctx, c.kafka, topicsOf(tables)...)
	return !slices.Equal(before, now), fromKafka(err)
}
