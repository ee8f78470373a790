package producer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/internal/audit"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// A doubt about a table's rows is resolved only once the table's stream has passed
// a fence that was set after its cause. Until then an earlier change may still come,
// and bring back a row or a value that the cause has removed.

// doubtFence is one fence, shared by the feeds that were in doubt when it began.
type doubtFence struct {
	fence fenceWait
	feeds map[*table]*feed
}

// doubtProgress is how far a doubt is resolved. It holds for one feed, since
// every change of a definition brings a new one.
type doubtProgress struct {
	feed *feed
	// end is the fence's position, which became known at fencedAt.
	end      source.Position
	fencedAt time.Time
	// inconclusive counts the comparisons that could not be finished.
	inconclusive int
	retryAt      time.Time
}

// comparison is an audit of one table against its topic. One runs at a time.
type comparison struct {
	table *table
	feed  *feed
	job   *job[audit.Result]
}

// doubt records a doubt about a table, unless it has one that is as grave.
func (s *session) doubt(t *table, doubt offsets.Doubt, cause string) {
	if t.Doubt == doubt || t.Doubt == offsets.DoubtStale {
		return
	}
	if t.Doubt == "" {
		t.resolving = doubtProgress{} // that of an earlier doubt
	}
	t.Doubt, s.touched[t] = doubt, true
	if doubt == offsets.DoubtRows {
		s.announce(slog.LevelInfo, t, "the table will be compared with its topic, as "+cause)
		return
	}
	s.unsettle(t)
	s.announce(slog.LevelWarn, t, "every row will be published again, as "+cause)
}

// doubtAnew is for a cause that no fence or comparison so far can have covered.
func (s *session) doubtAnew(t *table, cause string) {
	s.doubt(t, offsets.DoubtRows, cause)
	t.resolving = doubtProgress{}
	delete(s.doubts.feeds, t)
}

// distrust is the outcome of a mismatch that matches source.ErrStale.
func (s *session) distrust(t *table, cause error) {
	s.doubt(t, offsets.DoubtStale, cause.Error())
}

func (s *session) resolveDoubts(ctx context.Context) error {
	s.takeComparison()
	if err := s.fenceDoubts(ctx); err != nil {
		return err
	}
	for _, t := range s.tables {
		// Where rows lag, a load is followed by every change, and the stream waits for it.
		needsNoFence := s.db.RowsLag && t.Doubt == offsets.DoubtStale && t.feed != nil
		if !needsNoFence && !s.passedCause(t) {
			continue
		}
		switch t.Doubt {
		case offsets.DoubtKey:
			t.Doubt, s.touched[t] = "", true
		case offsets.DoubtRows:
			s.startComparison(ctx, t)
		default:
			s.republish(t)
		}
	}
	return nil
}

// passedCause also waits for a listing after the fence, which shows all that
// capture has made of the cause.
func (s *session) passedCause(t *table) bool {
	fenced := t.Doubt != "" && t.feed != nil && t.resolving.feed == t.feed
	return fenced && !s.positionOf(t).Before(t.resolving.end) && s.refreshedAt.After(t.resolving.fencedAt)
}

func (s *session) fenceDoubts(ctx context.Context) error {
	w := &s.doubts
	if len(w.feeds) == 0 {
		w.fence.cancel()
		w.feeds = map[*table]*feed{}
		for _, t := range s.tables {
			if t.Doubt != "" && t.feed != nil && t.resolving.feed != t.feed {
				w.feeds[t] = t.feed
			}
		}
		if len(w.feeds) == 0 {
			return nil
		}
	}
	at, reached, err := w.fence.poll(ctx, s)
	if !reached {
		return err
	}
	for t, f := range w.feeds {
		if head := at.of(f.capture.ID); !head.End.IsZero() {
			t.resolving = doubtProgress{feed: f, end: head.End, fencedAt: time.Now()}
		}
	}
	w.feeds = nil
	s.refreshSoon()
	return nil
}

func (s *session) startComparison(ctx context.Context, t *table) {
	if s.comparing != nil || t.Load != nil || time.Now().Before(t.resolving.retryAt) {
		return
	}
	// An outage of the source is waited out, as it says nothing of the rows.
	const patience = time.Hour
	options := audit.Options{
		Source: s.src, Kafka: s.cfg.Kafka, Schemas: s.cfg.Registry, Pipeline: s.cfg.Name, HashKey: s.cfg.HashKey, Lenient: true,
		Logger: slog.New(slog.DiscardHandler), FenceTimeout: patience, LagTimeout: patience,
	}
	committed, record := s.nextCommit(), offsets.Table{Name: t.Name, Topic: t.Topic}
	job := startJob(ctx, s, func(ctx context.Context, yield func(audit.Result) error) error {
		if err := committed(ctx); err != nil {
			return err
		}
		return audit.Run(ctx, options, []offsets.Table{record}, yield)
	})
	s.comparing = &comparison{table: t, feed: t.feed, job: job}
}

func (s *session) takeComparison() {
	c := s.comparing
	if c == nil {
		return
	}
	t := c.table
	result, ok, ended := c.job.take()
	outdated := t.feed != c.feed || t.resolving.feed != c.feed || t.Doubt != offsets.DoubtRows
	if !ok && !ended && !outdated {
		s.progressed = time.Now()
		return
	}
	c.job.stop()
	s.comparing = nil
	switch {
	case outdated:
	case ended:
		s.retryComparison(t, c.job.err)
	case result.Status == audit.Incomplete:
		s.retryComparison(t, errors.New(result.Reason))
	case result.Status == audit.Skipped:
		s.doubt(t, offsets.DoubtStale, "it cannot be compared with its topic")
	case s.differs(t, result):
		s.doubt(t, offsets.DoubtStale, "it differs from its topic")
	default:
		t.Doubt, s.touched[t] = "", true
		s.announce(slog.LevelInfo, t, "the table equals its topic")
	}
}

// differs does not count rows that the topic is not meant to have: if it was never loaded, or once they expire.
func (s *session) differs(t *table, result audit.Result) bool {
	neverLoaded := s.cfg.SkipSnapshot && t.Base == nil
	if neverLoaded || kafka.Expires(t.topic.configs) {
		return result.Count() > result.Missing
	}
	return result.Status != audit.Equal
}

func (s *session) retryComparison(t *table, cause error) {
	const tries = 3
	t.resolving.inconclusive++
	t.resolving.retryAt = time.Now().Add(s.cfg.RefreshInterval)
	if t.resolving.inconclusive == tries {
		s.doubt(t, offsets.DoubtStale, "it could not be compared with its topic: "+cause.Error())
	}
}

// republish loads and sweeps a table while its changes go on.
func (s *session) republish(t *table) {
	t.Doubt, s.touched[t] = "", true
	if s.db.RowsLag {
		s.reload(t)
		s.refreshSoon()
		return
	}
	s.stopLoading(t)
	t.blockedBy, t.retryLoadAt, t.loadFailed = nil, time.Time{}, false
	t.Generation++
	t.Load = wholeTable(true)
	t.Load.Generation = t.Generation
	s.unsettle(t)
}
