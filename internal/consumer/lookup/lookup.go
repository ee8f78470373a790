// Package lookup finds a few events in a pipeline's topics: a row's history, a source
// transaction, or a table's latest. It compares keys and headers, and decodes only what it finds.
package lookup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// ErrQuestion means that a question cannot be answered as it was put, as with a key of the wrong type.
var ErrQuestion = errors.New("the question does not fit the pipeline")

func badQuestionf(format string, args ...any) error {
	return source.Errorf(ErrQuestion, format, args...)
}

// Pipeline is where events are looked for. Its methods are safe for concurrent use.
type Pipeline struct {
	Name    string
	Client  *kgo.Client
	Decoder *codec.Decoder
	// State should be recent, as events of a newer generation than it has may be missed.
	State *offsets.State
}

// Hit is a record that was found. It shares no memory with others.
type Hit struct {
	Table  *offsets.Table
	Record *kgo.Record
}

func newHit(table *offsets.Table, record *kgo.Record) Hit {
	// A fetched record would keep its whole batch alive.
	kept := *record
	kept.Key, kept.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
	kept.Headers = slices.Clone(record.Headers)
	for i, header := range kept.Headers {
		kept.Headers[i] = kgo.RecordHeader{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)}
	}
	return Hit{Table: table, Record: &kept}
}

// Bytes estimates the memory that the hit holds.
func (h Hit) Bytes() int {
	const overhead = 512
	return overhead + len(h.Record.Key) + len(h.Record.Value)
}

// Decode reads a hit that is not an outbox's. It fails with schema.ErrForeign if the record is damaged.
func (p *Pipeline) Decode(ctx context.Context, hit Hit) (*schema.Message, error) {
	reader, err := p.Reader(hit.Table)
	if err != nil {
		return nil, err
	}
	return reader.Decode(ctx, hit.Record)
}

// Reader returns the reader of a table's records.
func (p *Pipeline) Reader(table *offsets.Table) (*codec.Reader, error) {
	return statelog.RecordReader(p.Decoder, p.Client, p.Name, table)
}

// Published reports whether a table has ever had a topic and columns, or an outbox a route.
func Published(table *offsets.Table) bool {
	return table.ValueSchemaID != 0 || len(table.Outbox.Routes) > 0
}

// part is a table's records in one topic. Only an outbox has several.
type part struct {
	table *offsets.Table
	topic string
	claim codec.Claim
	ends  offsets.Ends
	// reader is nil for an outbox.
	reader *codec.Reader
}

func (p *Pipeline) partsOf(table *offsets.Table) (parts []*part, _ error) {
	if !Published(table) {
		return nil, nil
	}
	if !table.IsOutbox() {
		reader, err := p.Reader(table)
		return []*part{{table: table, topic: table.Topic, claim: codec.NewClaim(table.Share), ends: p.State.EndsOf(table), reader: reader}}, err
	}
	for _, topic := range table.Topics() {
		parts = append(parts, &part{table: table, topic: topic, claim: codec.NewClaim(table.PartIn(topic).Share)})
	}
	return parts, nil
}

// owns also takes a record that may be any table's, so that decoding it reports that.
func (p *part) owns(ctx context.Context, record *kgo.Record) (bool, error) {
	if p.reader == nil {
		return p.claim.Covers(record), nil
	}
	own, err := p.reader.Owns(ctx, record)
	if errors.Is(err, schema.ErrForeign) {
		return true, nil
	}
	return own, err
}

// counted reports whether the pipeline has written, and counted, all the table's records in a partition.
func (p *part) counted(partition int32) bool { return p.ends[partition].Total > 0 }

func (p *part) flattening() schema.Flatten {
	if len(p.table.Revisions) == 0 {
		return schema.Flatten{}
	}
	return p.table.Revisions[len(p.table.Revisions)-1].Format.Flatten
}

// isTombstone is false where a record without a value is itself an event.
func (p *part) isTombstone(record *kgo.Record) bool {
	if record.Value != nil || p.table.IsOutbox() {
		return false
	}
	flatten := p.flattening()
	return !flatten.Enabled || flatten.Deletes != ""
}

type spanLister func(context.Context, *kgo.Client, ...string) ([]kafka.Span, error)

// spansOf returns the partitions of some parts' topics, and a note for each topic that is gone or refused.
func (p *Pipeline) spansOf(ctx context.Context, list spanLister, parts []*part) (_ []kafka.Span, notes []string, _ error) {
	var names []string
	for _, part := range parts {
		names = append(names, part.topic)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	topics, err := kafka.Describe(ctx, p.Client, names...)
	if err != nil {
		return nil, nil, err
	}
	var existing []string
	for _, name := range names {
		switch topic := topics[name]; {
		case topic.Err != nil && len(names) == 1:
			return nil, nil, topic.Err
		case topic.Err != nil:
			notes = append(notes, fmt.Sprintf("the events of topic %s are missing: %v", name, topic.Err))
		case topic.Exists:
			existing = append(existing, name)
		default:
			notes = append(notes, fmt.Sprintf("topic %s no longer exists, so its events are missing", name))
		}
	}
	spans, err := list(ctx, p.Client, existing...)
	return spans, notes, err
}

type partition struct {
	topic  string
	number int32
}

// readEach is kafka.Read for spans that may share a partition. It passes the index of each record's span.
func (p *Pipeline) readEach(ctx context.Context, spans []kafka.Span, each func(int, *kgo.Record) error) error {
	waiting := map[partition][]int{}
	for i, span := range spans {
		place := partition{span.Topic, span.Partition}
		waiting[place] = append(waiting[place], i)
	}
	for len(waiting) > 0 {
		var turn []kafka.Span
		for _, indexes := range waiting {
			turn = append(turn, spans[indexes[0]])
		}
		err := kafka.Read(ctx, p.Client, turn, func(record *kgo.Record) error {
			return each(waiting[partition{record.Topic, record.Partition}][0], record)
		})
		if err != nil {
			return err
		}
		for place, indexes := range waiting {
			waiting[place] = indexes[1:]
			if len(indexes) == 1 {
				delete(waiting, place)
			}
		}
	}
	return nil
}
