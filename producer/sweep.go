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

// sweep deletes the keys that one partition of a table's topic has and the table lacks.
//
// After a load, a live key has an event of the load's generation or a change that
// is yet to be published, so only keys without such an event are suspects. A
// partition is the unit of progress; keys deleted before a restart have
// tombstones, and are not found again.
type sweep struct {
	search *job[[][]byte]
	// looksUp says that each suspect is looked up under the rule for chunks, which
	// spares a key that was inserted meanwhile. Where the source cannot do that, the
	// table's changes wait, so that such an insert comes after the delete.
	looksUp bool
	// suspects are in hand, and stay there while their rows are locked.
	suspects [][]byte
}

func (l *loadTurn) takeSweep(ctx context.Context, t *table) error {
	if t.loading.sweep == nil {
		l.startSweep(ctx, t)
	}
	sweep, ended := t.loading.sweep, false
	if sweep.suspects == nil {
		sweep.suspects, _, ended = sweep.search.take()
	}
	switch {
	case sweep.suspects != nil:
		if err := l.deleteMissing(ctx, t, sweep); err != nil {
			return l.readFailed(t, err)
		}
	case !ended:
		return nil
	case sweep.search.err != nil:
		l.stopLoading(t)
		return l.readFailed(t, sweep.search.err)
	default:
		l.finishPartition(t)
	}
	l.liftLoadHold(t)
	return nil
}

func (l *loadTurn) startSweep(ctx context.Context, t *table) {
	looksUp := t.feed.findsRows()
	if !looksUp {
		l.leave(t)
	}
	// The search must see all that has been planned, earlier deletes included.
	committed := l.nextCommit()
	search := staleSearch{
		client: l.client, opts: l.cfg.Kafka, topic: t.Topic, partition: int32(t.Load.Swept),
		generation: t.Load.Generation, batch: min(l.chunkRows(1), 1000), isDelete: l.deleteTest(t),
	}
	job := startJob(ctx, l.session, func(ctx context.Context, yield func([][]byte) error) error {
		if err := committed(ctx); err != nil {
			return err
		}
		return search.run(ctx, yield)
	})
	t.loading.sweep = &sweep{search: job, looksUp: looksUp}
}

func (l *loadTurn) deleteMissing(ctx context.Context, t *table, sweep *sweep) error {
	missing := t.feed.decodeKeys(sweep.suspects)
	if sweep.looksUp {
		if _, err := l.lookUp(ctx, t, missing, l.src.FindKeys); err != nil {
			return err
		}
	}
	if err := l.writer.writeRows(l.batch, t, source.Delete, missing.rows(), l.positionOf(t)); err != nil {
		return err
	}
	l.advance(t, len(sweep.suspects))
	sweep.suspects = nil
	return nil
}

func (l *loadTurn) finishPartition(t *table) {
	visibility := t.loading.visibility
	l.stopLoading(t)
	t.loading.visibility = visibility
	l.advance(t, 0)
	t.Load.Swept++
	if t.Load.Swept >= t.Partitions {
		t.Load.Sweep = false
		l.announce(slog.LevelInfo, t, "keys that the table no longer has are deleted from its topic")
		l.moveOn(t)
	}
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
