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

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

var (
	// ErrLost means that records which the reader has not seen may be gone.
	ErrLost = errors.New("events may be gone from the topic")
	// ErrUnavailable is a fault of Kafka or the link that may pass.
	ErrUnavailable = errors.New("kafka unavailable")
)

func fromKafka(err error) error {
	if err == nil || kafka.Denied(err) || errors.Is(err, offsets.ErrNoState) || errors.Is(err, offsets.ErrDamaged) {
		return err
	}
	return source.Errorf(ErrUnavailable, "%w", err)
}

// Client reads one pipeline. It is not safe for concurrent use.
type Client struct {
	opts    []kgo.Opt
	admin   *kgo.Client
	decoder *schema.Decoder
	state   *offsets.Reader
	keeping map[string]keeping
}

// Connect returns a client that a broker has answered.
func Connect(ctx context.Context, opts []kgo.Opt, schemas schema.Schemas, pipeline string) (*Client, error) {
	admin, err := kafka.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Client{opts: opts, admin: admin, decoder: schema.NewDecoder(schemas), state: offsets.NewReader(opts, pipeline), keeping: map[string]keeping{}}, nil
}

// Close ends the client's connections.
func (c *Client) Close() {
	c.state.Close()
	c.admin.Close()
}

// Look returns the tables that names or globs select, or all, as they stand
// now. Those that have no topic yet are only named, in waiting.
//
// The pipeline's positions are read before the topics' ends, so every event up
// to a table's Published lies within its spans.
func (c *Client) Look(ctx context.Context, patterns []string) (tables []*Table, waiting []string, err error) {
	now := time.Now()
	state, err := c.state.Read(ctx)
	if err != nil {
		return nil, nil, fromKafka(err)
	}
	records := state.Tables
	if len(patterns) > 0 {
		if records, err = state.Select(patterns); err != nil {
			return nil, nil, err
		}
	}
	for i := range records {
		if record := &records[i]; record.TopicID != "" && record.ValueSchemaID != 0 {
			tables = append(tables, &Table{Table: *record, Published: state.PositionOf(record), looked: now})
		} else if !record.Deselected {
			waiting = append(waiting, record.Name)
		}
	}
	if err := c.measure(ctx, tables); err != nil {
		return nil, nil, err
	}
	for _, t := range tables {
		if t.KeyColumns, t.Columns, err = c.decoder.Columns(ctx, t.KeySchemaID, t.ValueSchemaID); err != nil {
			return nil, nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
		if t.keeping, err = c.keepingOf(ctx, t); err != nil {
			return nil, nil, fromKafka(err)
		}
	}
	return tables, waiting, nil
}

// measure finds the present ends of the tables' partitions.
func (c *Client) measure(ctx context.Context, tables []*Table) error {
	if len(tables) == 0 {
		return nil
	}
	names, byTopic := make([]string, len(tables)), make(map[string]*Table, len(tables))
	for i, t := range tables {
		names[i], byTopic[t.Topic] = t.Topic, t
	}
	topics, err := kafka.Describe(ctx, c.admin, names...)
	if err != nil {
		return fromKafka(err)
	}
	for _, t := range tables {
		switch topic := topics[t.Topic]; {
		case topic.Err != nil:
			return fromKafka(fmt.Errorf("table %q: %w", t.Name, topic.Err))
		case topic.ID != t.TopicID:
			return fmt.Errorf("table %q: topic %s was deleted after the pipeline published to it; load it again with `ctcast snapshot`", t.Name, t.Topic)
		}
	}
	spans, err := kafka.Spans(ctx, c.admin, names...)
	for _, span := range spans {
		t := byTopic[span.Topic]
		t.spans = append(t.spans, span)
	}
	return fromKafka(err)
}

// Moved reports whether a topic has changed since the tables were looked at.
// It is much cheaper than Look.
func (c *Client) Moved(ctx context.Context, tables []*Table) (bool, error) {
	var names []string
	var before []kafka.Span
	for _, t := range tables {
		names, before = append(names, t.Topic), append(before, t.spans...)
	}
	now, err := kafka.Spans(ctx, c.admin, names...)
	return !slices.Equal(before, now), fromKafka(err)
}
