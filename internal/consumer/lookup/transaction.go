package lookup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Transaction says where the events of one source transaction are.
type Transaction struct {
	// Tables are those that it changed, by name.
	Tables []TableEvents
	Events int
	// Notes say why those may not be all its changes.
	Notes []string

	pipeline *Pipeline
	commit   commit
	// lsn is the commit as a connector's events have it.
	lsn  []byte
	runs []*run
	// published is when its first event was, and is zero if it has none.
	published time.Time
}

// TableEvents counts a table's events in a transaction.
type TableEvents struct {
	Table  *offsets.Table
	Events int
}

// run is a span in which one table's events of the transaction are in the log's order.
type run struct {
	kafka.Span
	part       *part
	generation uint32
	events     int
	// last is the place in the log of its last event.
	last string
}

// Transaction finds the events of a commit in some tables' topics. It bisects the partitions
// in which positions are known to rise, and reads the others whole.
func (p *Pipeline) Transaction(ctx context.Context, tables []offsets.Table, at source.Position) (*Transaction, error) {
	if err := p.checkCommit(at); err != nil {
		return nil, err
	}
	byTopic := map[string][]*part{}
	for i := range tables {
		parts, err := p.partsOf(&tables[i])
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			byTopic[part.topic] = append(byTopic[part.topic], part)
		}
	}
	spans, notes, err := p.spansOf(ctx, kafka.Spans, slices.Concat(slices.Collect(maps.Values(byTopic))...))
	if err != nil {
		return nil, err
	}
	t := &Transaction{pipeline: p, commit: commitOf(at), lsn: []byte(at.EndOfCommit().String()), Notes: notes}
	spans, err = t.narrow(ctx, spans, byTopic)
	if err != nil {
		return nil, err
	}
	if err := t.findRuns(ctx, spans, byTopic); err != nil {
		return nil, err
	}
	t.count()
	t.explain(tables, at.EndOfCommit())
	if p.mayHaveRemoved(ctx, slices.Collect(maps.Keys(byTopic)), t.published) {
		t.Notes = append(t.Notes, "compaction or retention may have removed events of this transaction, as the topics keep every change only for a time")
	}
	return t, nil
}

func (p *Pipeline) checkCommit(at source.Position) error {
	pipeline := p.State.Pipeline
	if pipeline.PerTable {
		return badQuestionf("this pipeline's source numbers each table's changes by themselves, so no LSN stands for a transaction; " +
			"`ctcast tail --json` shows each event's transaction.id")
	}
	if known := pipeline.Watermark; at.IsZero() || !known.IsZero() && len(known.Commit()) != len(at.Commit()) {
		return badQuestionf("that is not an LSN of this pipeline's source; give an event's commit_lsn, such as %s", known.EndOfCommit())
	}
	return nil
}

// narrow returns the parts of some spans that have to be read, in order.
func (t *Transaction) narrow(ctx context.Context, spans []kafka.Span, byTopic map[string][]*part) ([]kafka.Span, error) {
	var whole []kafka.Span
	var rising []stretch
	for _, span := range spans {
		if first := byTopic[span.Topic][0]; first.counted(span.Partition) && !first.table.Share.Shared() {
			rising = append(rising, stretch{span, mark{1, before}, mark{first.table.Generation, after}})
		} else {
			whole = append(whole, span)
		}
	}
	found, err := t.pipeline.bisect(ctx, t.commit, rising)
	slices.SortFunc(found, func(a, b kafka.Span) int { return cmp.Compare(a.From, b.From) })
	return append(whole, found...), err
}

func (t *Transaction) findRuns(ctx context.Context, spans []kafka.Span, byTopic map[string][]*part) error {
	type strand struct {
		part      *part
		partition int32
	}
	latest, unplaced := map[strand]*run{}, map[string]bool{}
	err := t.pipeline.readEach(ctx, spans, func(_ int, record *kgo.Record) error {
		for _, part := range byTopic[record.Topic] {
			position, err := t.positionOf(ctx, part, record)
			if errors.Is(err, schema.ErrForeign) {
				unplaced[record.Topic] = true
			} else if err != nil {
				return err
			}
			if position == "" {
				continue
			}
			r := latest[strand{part, record.Partition}]
			if r == nil || r.generation != position.Generation() || inLog(position) < r.last {
				r = &run{Span: kafka.Span{Topic: record.Topic, Partition: record.Partition, From: record.Offset}, part: part, generation: position.Generation()}
				latest[strand{part, record.Partition}], t.runs = r, append(t.runs, r)
			}
			r.To, r.last = record.Offset+1, inLog(position)
			r.events++
			if t.published.IsZero() || record.Timestamp.Before(t.published) {
				t.published = record.Timestamp
			}
		}
		return nil
	})
	if len(unplaced) > 0 {
		t.Notes = append(t.Notes, "some records do not say which transaction they belong to, and were passed over in "+someOf(slices.Sorted(maps.Keys(unplaced))))
	}
	return err
}

// positionOf returns "" unless a record is one of a table's events in the transaction. It
// fails with schema.ErrForeign if the record does not say.
func (t *Transaction) positionOf(ctx context.Context, part *part, record *kgo.Record) (schema.Position, error) {
	if part.isTombstone(record) {
		return "", nil
	}
	if header := codec.PositionOf(record); header != nil {
		position := schema.Position(header)
		switch m := t.commit.markOf(position); {
		case !part.claim.Covers(record):
			return "", nil
		case m == (mark{}):
			return "", schema.ErrForeign
		case m.side != among:
			return "", nil
		}
		return position, nil
	}
	// A connector wrote it, before a takeover. Its envelope has the LSN as text.
	if part.reader == nil || !part.flattening().Enabled && !bytes.Contains(record.Value, t.lsn) {
		return "", nil
	}
	if own, err := part.owns(ctx, record); err != nil || !own {
		return "", err
	}
	m, err := part.reader.Decode(ctx, record)
	if err != nil || m.Source.CommitLSN != string(t.lsn) || m.Op == source.Read {
		return "", err
	}
	return schema.Position(m.Source.Position), nil
}

func (t *Transaction) count() {
	counts := map[*offsets.Table]int{}
	for _, r := range t.runs {
		counts[r.part.table] += r.events
		t.Events += r.events
	}
	for table, events := range counts {
		t.Tables = append(t.Tables, TableEvents{table, events})
	}
	slices.SortFunc(t.Tables, func(a, b TableEvents) int {
		return cmp.Or(cmp.Compare(a.Table.Name, b.Table.Name), cmp.Compare(a.Table.ID(), b.Table.ID()))
	})
}

// explain adds the notes about tables.
func (t *Transaction) explain(tables []offsets.Table, end source.Position) {
	var behind, later, partial, repeated []string
	changed := map[*offsets.Table]bool{}
	for _, counted := range t.Tables {
		changed[counted.Table] = true
	}
	for i := range tables {
		table := &tables[i]
		unstarted := table.Unstarted || !Published(table) && !table.IsOutbox()
		isBehind := unstarted || t.pipeline.State.PositionOf(table).Before(end)
		if isBehind && !table.Deselected {
			behind = append(behind, table.Name)
		}
		// The state does not say when a table began, or what it skipped. Both were before it settled.
		settledLater := table.Settled == nil || !table.Settled.Position.Before(end)
		if settledLater && !isBehind && !changed[table] {
			later = append(later, table.Name)
		}
		if len(omissionsOf(table)) > 0 {
			partial = append(partial, table.Name)
		}
	}
	generations := map[*offsets.Table]uint32{}
	for _, r := range t.runs {
		table := r.part.table
		if other, seen := generations[table]; seen && other != r.generation && !slices.Contains(repeated, table.Name) {
			repeated = append(repeated, table.Name)
		}
		generations[table] = r.generation
	}
	note := func(format string, names []string) {
		if len(names) > 0 {
			t.Notes = append(t.Notes, fmt.Sprintf(format, someOf(names)))
		}
	}
	note("the pipeline has not published these tables up to that LSN: %s", behind)
	note("these tables were added, loaded or moved after that LSN, so their topics may lack its changes: %s", later)
	note("settings keep some changes of these tables out of their topics: %s", partial)
	note("these tables have that LSN in several generations, as after a rewind or a restore, and each one's events are shown: %s", repeated)
}
