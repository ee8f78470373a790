package producer

import (
	"context"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/source"
)

// takeSweep deletes the next keys that a table's topic has and the table lacks.
//
// After a load, a live key has an event of the load's generation, so only keys
// without one are suspects. Each is then looked up under the rule for chunks,
// which spares a key that was inserted meanwhile. A partition is the unit of
// progress; keys deleted before a restart have tombstones, and are not found again.
func (l *loadTurn) takeSweep(ctx context.Context, t *table) error {
	if !t.feed.findsRows() {
		l.announce(slog.LevelWarn, t, "rows cannot be looked up by this key's type, so keys that the table no longer has stay in the topic")
		t.Load, l.touched[t] = nil, true
		return nil
	}
	if t.loading.sweep == nil {
		l.startSweep(ctx, t)
	}
	sweep := t.loading.sweep
	suspects, ok, ended := sweep.take()
	switch {
	case ok:
		err := l.deleteMissing(ctx, t, suspects)
		if err != nil {
			l.stopLoading(t) // the suspects will be found again
			err = l.readFailed(t, err)
		}
		return err
	case !ended:
		return nil
	case sweep.err != nil:
		l.stopLoading(t)
		return l.readFailed(t, sweep.err)
	}
	l.stopLoading(t)
	l.publish(t, source.Delete, source.Chunk{})
	if t.Load.Swept++; t.Load.Swept >= t.Partitions {
		t.Load = nil
		l.announce(slog.LevelInfo, t, "keys that the table no longer has are deleted from its topic")
	}
	return nil
}

func (l *loadTurn) startSweep(ctx context.Context, t *table) {
	// The search must see all that has been planned, earlier deletes included.
	committed := l.nextCommit()
	search := staleSearch{
		client: l.client, opts: l.cfg.Kafka, topic: t.Topic, partition: int32(t.Load.Swept),
		generation: t.Load.Generation, batch: min(l.chunkRows(1), 1000), isDelete: l.deleteTest(t),
	}
	src, capture, loaded := l.src, &t.feed.capture, t.Load.Rows
	t.loading.sweep = startJob(ctx, l.session, func(ctx context.Context, yield func([][]byte) error) error {
		if err := committed(ctx); err != nil {
			return err
		}
		// Fewer rows than the table has may be due to writes, or to a filter on
		// what this login sees. In that case no key may be taken for missing.
		estimate, err := src.EstimateRows(ctx, capture)
		if err == nil && search.partition == 0 && loaded < estimate-estimate/100 {
			err = src.CheckRowsVisible(ctx, capture)
		}
		if err != nil {
			return err
		}
		return search.run(ctx, yield)
	})
}

func (l *loadTurn) deleteMissing(ctx context.Context, t *table, suspects [][]byte) error {
	_, missing, err := l.lookUp(ctx, t, suspects, l.src.FindKeys)
	if err != nil {
		return err
	}
	l.visited += len(suspects)
	l.publish(t, source.Delete, source.Chunk{Rows: missing})
	return nil
}

// staleSearch finds the keys of one partition whose last record is an event from
// before a generation.
type staleSearch struct {
	client     *kgo.Client
	opts       []kgo.Opt
	topic      string
	partition  int32
	generation uint32
	batch      int
	isDelete   func(context.Context, *kgo.Record) bool
}

func (s staleSearch) run(ctx context.Context, yield func([][]byte) error) error {
	spans, err := kafka.Spans(ctx, s.client, s.topic)
	if err != nil {
		return topicError(err)
	}
	spans = slices.DeleteFunc(spans, func(span kafka.Span) bool { return span.Partition != s.partition })
	stale := keyset.New()
	defer stale.Close()
	var diskErr error
	err = kafka.Read(ctx, s.opts, spans, func(record *kgo.Record) error {
		diskErr = stale.Set(record.Key, generationOf(record) < s.generation && !s.isDelete(ctx, record))
		return diskErr
	})
	if err != nil && diskErr == nil {
		return topicError(err)
	}
	if err == nil {
		err = stale.Drain(s.batch, yield)
	}
	if err != nil {
		return holdf("sorting the topic's keys failed: %w; point TMPDIR at a directory that is writable and has room for them", err)
	}
	return nil
}
