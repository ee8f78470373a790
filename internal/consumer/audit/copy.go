package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// topicOffsets holds the next offset of each partition. One that it lacks is at its start.
type topicOffsets map[int32]int64

func endsOf(spans []kafka.Span) topicOffsets {
	ends := topicOffsets{}
	for _, span := range spans {
		ends[span.Partition] = span.To
	}
	return ends
}

// rest returns the part of the spans that lies ahead.
func (o topicOffsets) rest(spans []kafka.Span) []kafka.Span {
	spans = slices.Clone(spans)
	for i := range spans {
		spans[i].From = max(spans[i].From, o[spans[i].Partition])
	}
	return spans
}

// tableCopy is what a table is compared with. Each read returns offsets, and the rows
// that it gave reflect every event before those.
type tableCopy interface {
	scan(ctx context.Context, into evidence) (topicOffsets, error)
	// reach waits until the copy has all events of the spans.
	reach(ctx context.Context, spans []kafka.Span) error
	// refresh turns what the topic had for some keys at the given offsets into
	// what the copy has now.
	refresh(ctx context.Context, keys, into evidence, at topicOffsets) (topicOffsets, error)
}

// topicCopy is the last record of each key.
type topicCopy struct{ audit *tableAudit }

func (c topicCopy) scan(ctx context.Context, into evidence) (topicOffsets, error) {
	spans, err := c.audit.wholeSpans(ctx)
	if err != nil {
		return nil, err
	}
	read := c.audit.newMeter("topic")
	defer read.end()
	return endsOf(spans), c.audit.readEvents(ctx, spans, func(key []byte, _, after digest) error {
		read.add(1)
		return into.copyHas(key, after)
	})
}

func (topicCopy) reach(context.Context, []kafka.Span) error { return nil }

func (topicCopy) refresh(_ context.Context, keys, into evidence, at topicOffsets) (topicOffsets, error) {
	return at, keys.each(func(key []byte, s suspect) error { return into.copyHas(key, s.last) })
}

// wholeSpans is spans for a reader that needs all that was published.
func (t *tableAudit) wholeSpans(ctx context.Context) ([]kafka.Span, error) {
	spans, err := t.spans(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.auditor.published.Guard(t.state, &t.record).CheckEnd(ctx); err != nil {
		return nil, err
	}
	if t.auditor.Lenient {
		return spans, nil
	}
	return spans, t.checkStarts(ctx, spans)
}

// checkStarts fails if the start of the topic is gone, unless the topic is only
// compacted. The comparison then shows whether any row is missing.
func (t *tableAudit) checkStarts(ctx context.Context, spans []kafka.Span) error {
	for _, span := range spans {
		gone := topicreader.CheckStart(&t.record, span)
		if gone == nil {
			continue
		}
		// A login that may not see the settings gets the refusal.
		if configs, err := kafka.Configs(ctx, t.auditor.client, span.Topic); err == nil && kafka.OnlyCompacts(configs) {
			return nil
		}
		return fmt.Errorf("partition %d: %w", span.Partition, gone)
	}
	return nil
}

func (t *tableAudit) spans(ctx context.Context) ([]kafka.Span, error) {
	topics, err := kafka.Describe(ctx, t.auditor.client, t.record.Topic)
	if err != nil {
		return nil, err
	}
	if topic := topics[t.record.Topic]; topic.Err != nil {
		return nil, incompletef("%w", topic.Err)
	} else if !topic.Exists {
		return nil, incompletef("topic %s is gone; `ctcast snapshot` loads the table again", t.record.Topic)
	}
	return kafka.Spans(ctx, t.auditor.client, t.record.Topic)
}

// readEvents hands over the row before and after each record. Where a record
// does not say what came before, as in a load or a flattened update, both are the same.
func (t *tableAudit) readEvents(ctx context.Context, spans []kafka.Span, each func(key []byte, before, after digest) error) error {
	return t.readMessages(ctx, spans, func(_ *kgo.Record, rowKey []byte, m *schema.Message) error {
		after := t.shape.digestImage(m.Columns, m.After)
		lacksBefore := m.Op != source.Create && m.Before == nil
		deletedOutsideLog := m.Op == source.Delete && m.Transaction.ID == ""
		if lacksBefore || deletedOutsideLog {
			return each(rowKey, after, after)
		}
		return each(rowKey, t.shape.digestImage(m.Columns, m.Before), after)
	})
}

// readMessages hands over the table's records that it has verified and decoded.
func (t *tableAudit) readMessages(ctx context.Context, spans []kafka.Span, each func(record *kgo.Record, rowKey []byte, m *schema.Message) error) error {
	guard, previous := t.auditor.published.Guard(t.state, &t.record), map[int32]string{}
	errOthers := errors.New("another table's")
	verify := func(record *kgo.Record) (m *schema.Message, rowKey []byte, err error) {
		if own, err := guard.Owns(ctx, t.records, record); !own {
			return nil, nil, cmp.Or(err, errOthers)
		}
		previous[record.Partition], err = guard.Check(ctx, record, previous[record.Partition])
		if err != nil {
			return nil, nil, err
		}
		m, rowKey, err = t.records.DecodeRow(ctx, record)
		if m == nil {
			return nil, nil, err
		}
		return m, rowKey, guard.CheckWriter(record, m)
	}
	return kafka.Read(ctx, t.auditor.client, spans, func(record *kgo.Record) error {
		switch m, rowKey, err := verify(record); {
		case err == nil && m == nil:
			return nil
		case err == nil:
			return each(record, rowKey, m)
		case errors.Is(err, errOthers), errors.Is(err, schema.ErrForeign) && guard.MaySkip(record):
			return nil
		default:
			return fmt.Errorf("topic %s, partition %d, offset %d: %w", record.Topic, record.Partition, record.Offset, err)
		}
	})
}

// targetCopy is a table that replay fills.
type targetCopy struct {
	audit *tableAudit
	table *target.Table
	// generated marks the columns that have been noted as the target's own.
	generated []bool
}

func newTargetCopy(ctx context.Context, t *tableAudit) (_ tableCopy, err error) {
	if t.auditor.placed == nil {
		t.auditor.placed, err = t.auditor.Naming.Place(ctx, t.auditor.Target, t.state.Tables)
		if err != nil {
			return nil, err
		}
	}
	columns := make([]source.Column, len(t.shape.columns))
	for i, column := range t.shape.columns {
		columns[i] = target.ColumnOf(t.state.Pipeline.Source.Connector, column, target.Latest)
	}
	table := &target.Table{Name: t.auditor.placed[t.record.ID()], Mode: target.Latest, Columns: columns, Key: t.shape.key}
	return targetCopy{t, table, make([]bool, len(columns))}, nil
}

func (c targetCopy) offsets(ctx context.Context) (topicOffsets, error) {
	stored, err := c.audit.auditor.Target.Progress(ctx, []target.Name{c.table.Name})
	if err != nil {
		return nil, err
	}
	progress := stored[0]
	switch {
	case progress.Topic == "":
		return nil, incompletef("nothing has been replayed into table %q of the target; run `ctcast replay`, or give audit the same target names", c.table.Name)
	case progress.Topic != c.audit.record.ID() || c.audit.record.TopicID != "" && !kafka.SameID(progress.TopicID, c.audit.record.TopicID):
		return nil, incompletef("table %q of the target was not replayed from the present topic %s; run `ctcast replay --rebuild`", c.table.Name, c.audit.record.Topic)
	}
	at := topicOffsets{}
	for partition, offset := range progress.Offsets {
		at[int32(partition)] = offset
	}
	return at, nil
}

func (c targetCopy) rowsTo(sink rowSink) func(source.Row) error {
	return func(row source.Row) error {
		key, d, err := c.audit.shape.identify(row)
		if err != nil {
			return err
		}
		// A target lacks only the columns that it fills itself.
		for column, value := range row {
			if value.State == source.Unavailable {
				d.ignore(column)
				c.noteGenerated(column)
			}
		}
		return sink(key, d)
	}
}

func (c targetCopy) noteGenerated(column int) {
	if !c.generated[column] {
		c.generated[column] = true
		c.audit.result.Notes = append(c.audit.result.Notes, fmt.Sprintf("the target fills column %q itself, so it was not compared", c.audit.shape.columns[column].Name))
	}
}

func (c targetCopy) scan(ctx context.Context, into evidence) (topicOffsets, error) {
	at, err := c.offsets(ctx)
	if err != nil {
		return nil, err
	}
	read := c.audit.newMeter("target")
	defer read.end()
	err = c.audit.auditor.Target.Scan(ctx, c.table, c.rowsTo(func(key []byte, row digest) error {
		read.add(1)
		return into.targetHas(key, row)
	}))
	if errors.Is(err, target.ErrShape) {
		// The target's own remedy is a rebuild, which would delete the versions of a history.
		err = fmt.Errorf("if the table was filled with --history, leave it as it is, as it cannot be audited; otherwise, %w", err)
	}
	return at, err
}

func (c targetCopy) reach(ctx context.Context, spans []kafka.Span) error {
	errBehind, lastSeen := errors.New("behind"), ""
	return c.audit.await(ctx, "`ctcast replay` to bring the target up to date", func() (bool, string, error) {
		at, err := c.offsets(ctx)
		if err != nil || fmt.Sprint(at) == lastSeen {
			return false, lastSeen, err
		}
		lastSeen = fmt.Sprint(at)
		// A target that is up to date may still have transaction markers and other tables' records ahead of it.
		err = kafka.Read(ctx, c.audit.auditor.client, at.rest(spans), func(record *kgo.Record) error {
			if own, err := c.audit.records.Owns(ctx, record); !own {
				return err
			}
			return errBehind
		})
		if errors.Is(err, errBehind) {
			return false, lastSeen, nil
		}
		return true, lastSeen, err
	})
}

func (c targetCopy) refresh(ctx context.Context, keys, into evidence, _ topicOffsets) (topicOffsets, error) {
	at, err := c.offsets(ctx)
	if err != nil {
		return nil, err
	}
	return at, keys.keys.Drain(lookupKeys, func(some [][]byte) error {
		rows := c.audit.shape.keyRows(some)
		for i, row := range rows {
			rows[i] = make(source.Row, len(c.table.Key))
			for part, column := range c.table.Key {
				rows[i][part] = row[column]
			}
		}
		return c.audit.auditor.Target.Lookup(ctx, c.table, rows, c.rowsTo(onlyFor(some, into.copyHas)))
	})
}
