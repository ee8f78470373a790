// Package consume reads a pipeline's topics as decoded events, from a stored
// place on, and notices when Kafka has removed something that a reader needs.
// The public replay package and `ctcast replay` are both built on it.
package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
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
	// ErrUnavailable is a fault of Kafka or the link that may pass.
	ErrUnavailable = errors.New("kafka unavailable")
)

func fromKafka(err error) error {
	lasting := errors.Is(err, statelog.ErrNoState) || errors.Is(err, statelog.ErrDamaged) || errors.Is(err, ErrUnsound)
	if err == nil || lasting || kafka.Denied(err) {
		return err
	}
	return source.Errorf(ErrUnavailable, "%w", err)
}

// Client reads one pipeline. It is not safe for concurrent use.
type Client struct {
	opts     []kgo.Opt
	pipeline string
	admin    *kgo.Client
	decoder  *codec.Decoder
	ledger   *Ledger
	// all has the record of every table as of the last Look.
	all     []offsets.Table
	keeping map[topicKey]keeping
	// sound has the topics that ended as the state said.
	sound map[topicKey]bool
	// verified has the last cursor that was verified in each partition.
	verified map[place]bookmark
	// passes has those that were found in the topics, as the state lacks them.
	passes map[passSearch]pass
}

// Connect returns a client that a broker has answered.
func Connect(ctx context.Context, opts []kgo.Opt, schemas schema.Schemas, pipeline string) (*Client, error) {
	admin, err := kafka.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Client{
		opts: opts, pipeline: pipeline, admin: admin, decoder: codec.NewDecoder(schemas),
		ledger: NewLedger(opts, pipeline), keeping: map[topicKey]keeping{}, sound: map[topicKey]bool{},
		verified: map[place]bookmark{}, passes: map[passSearch]pass{},
	}, nil
}

// Close ends the client's connections.
func (c *Client) Close() {
	c.ledger.Close()
	c.admin.Close()
}

// Look returns the tables that names or globs select, or all, as they stand
// now. Those that the pipeline has yet to start, or to start again, are in waiting.
//
// The pipeline's positions are read before the topics' ends, so every event up
// to a table's Published lies within its spans.
func (c *Client) Look(ctx context.Context, patterns []string) (tables []*Table, waiting []offsets.Table, err error) {
	now := time.Now()
	state, err := c.ledger.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	c.all = state.Tables
	records := state.Tables
	if len(patterns) > 0 {
		if records, err = state.Select(patterns); err != nil {
			return nil, nil, err
		}
	}
	for i := range records {
		if record := &records[i]; record.TopicID != "" && record.ValueSchemaID != 0 {
			tables = append(tables, &Table{
				Table: *record, Published: state.PositionOf(record), ends: state.EndsOf(record),
				Connector: state.Pipeline.Source.Connector, Apart: state.Pipeline.PerTable, guard: c.ledger.Guard(state, record), looked: now,
			})
		} else if !record.Deselected {
			waiting = append(waiting, *record)
		}
	}
	if tables, err = c.measure(ctx, tables); err != nil {
		return nil, nil, err
	}
	if err := c.checkEnds(ctx, tables); err != nil {
		return nil, nil, err
	}
	for _, t := range tables {
		if err := c.describe(ctx, t); err != nil {
			return nil, nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
		if t.keeping, err = c.keepingOf(ctx, t); err != nil {
			return nil, nil, fromKafka(err)
		}
	}
	return tables, waiting, nil
}

// Records returns the record of every table as of the last Look, selected or not.
func (c *Client) Records() []offsets.Table { return c.all }

// describe refuses a table whose format cannot carry its rows.
func (c *Client) describe(ctx context.Context, t *Table) (err error) {
	if t.records, err = statelog.RecordReader(c.decoder, c.opts, c.pipeline, &t.Table); err != nil {
		return err
	}
	if err := t.records.CheckExact(); err != nil {
		return err
	}
	t.KeyColumns, t.Columns, err = t.records.Columns(ctx, t.KeySchemaID, t.ValueSchemaID)
	return err
}

// measure finds the present ends of the tables' partitions. It leaves out a table
// that the pipeline no longer selects, once its topic has been deleted.
func (c *Client) measure(ctx context.Context, tables []*Table) ([]*Table, error) {
	topics, err := kafka.Describe(ctx, c.admin, topicsOf(tables)...)
	if err != nil {
		return nil, fromKafka(err)
	}
	var present []*Table
	byTopic := make(map[string]*Table, len(tables))
	for _, t := range tables {
		switch topic := topics[t.Topic]; {
		case topic.Err != nil:
			return nil, fromKafka(fmt.Errorf("table %q: %w", t.Name, topic.Err))
		case kafka.SameID(topic.ID, t.TopicID):
			present, byTopic[t.Topic] = append(present, t), t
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
	spans, err := kafka.Spans(ctx, c.admin, topicsOf(present)...)
	for _, span := range spans {
		t := byTopic[span.Topic]
		t.spans = append(t.spans, span)
	}
	return present, fromKafka(err)
}

func topicsOf(tables []*Table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Topic
	}
	return names
}

// Moved reports whether a topic has changed since the tables were looked at.
// It is much cheaper than Look.
func (c *Client) Moved(ctx context.Context, tables []*Table) (bool, error) {
	var before []kafka.Span
	for _, t := range tables {
		before = append(before, t.spans...)
	}
	now, err := kafka.Spans(ctx, c.admin, topicsOf(tables)...)
	return !slices.Equal(before, now), fromKafka(err)
}
