package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// lockWait is about how long a source waits for a lock before it gives way.
const lockWait = time.Second

// setback is what a session remembers of a table's reads that did not get on.
// Chunks, scans, sweeps and repairs share one policy: a locked table gives way to
// the others and tries again, and its load is held once that has lasted.
type setback struct {
	// busySince is set while the table cannot be read.
	busySince time.Time
	// told says that the table's hold tells of that wait. Its cause may vary from try to try.
	told bool
	// needsFeed says that the next try of a held load takes a new feed, which knows
	// whatever was mended meanwhile, such as the topic's limit.
	needsFeed    bool
	load, stream retries
}

// longestPause is a minute by default.
func (c *Config) longestPause() time.Duration { return 12 * c.RefreshInterval }

// patience is how long a table waits before it says why. It outlasts several lock waits.
func (c *Config) patience() time.Duration { return max(c.longestPause(), 10*lockWait) }

// retries spaces out the tries of something that keeps failing.
type retries struct {
	next  time.Time
	pause time.Duration
}

// postpone doubles the pause, unless the last failure was long ago.
func (r *retries) postpone(cfg *Config) {
	if time.Since(r.next) > cfg.patience() {
		r.pause = 0
	}
	r.next = time.Now().Add(r.pause)
	r.pause = min(max(2*r.pause, cfg.RefreshInterval), cfg.longestPause())
}

// readFailed deals with the errors that concern one table's load, and returns the rest.
func (l *loadTurn) readFailed(t *table, err error) error {
	switch {
	// If the whole source is away, the stream will find that out.
	case errors.Is(err, source.ErrBusy), errors.Is(err, source.ErrUnavailable):
		l.giveWay(t, err)
	case errors.Is(err, source.ErrStaleRange):
		l.announce(slog.LevelWarn, t, "the load starts over: "+err.Error())
		l.restartLoad(t)
	case holdsTable(err):
		l.stopLoading(t)
		l.holdLoad(t, err)
		l.postponeLoad(t)
	default:
		return err
	}
	return nil
}

func (l *loadTurn) giveWay(t *table, cause error) {
	since := &t.loading.setback.busySince
	if since.IsZero() {
		*since = time.Now()
	}
	l.holdAfterWait(t, *since, cause)
	// A try stalls the stream, which is to keep most of the time.
	const streamShare = 4
	stalled := time.Since(l.batch.published)
	t.retryLoadAt = time.Now().Add(max(min(l.cfg.PollInterval+time.Since(*since), l.cfg.RefreshInterval), streamShare*(stalled-lockWait)))
}

func (s *session) holdAfterWait(t *table, since time.Time, cause error) {
	patience, told := s.cfg.patience(), t.loading.setback.told && t.Hold != nil
	if time.Since(since) > patience && !told {
		s.holdLoad(t, fmt.Errorf("the table could not be read for over %v: %w; end any transaction that locks it, or wait", patience, cause))
		t.loading.setback.told = true
	}
}

// holdLoad says why a load does not get on.
func (s *session) holdLoad(t *table, cause error) {
	s.setHold(t, &offsets.Hold{Load: true, Reason: "its load cannot go on: " + cause.Error()})
	t.loadFailed, t.loading.setback.told = true, false
}

func (s *session) postponeLoad(t *table) {
	setback := &t.loading.setback
	setback.load.postpone(&s.cfg)
	t.retryLoadAt, setback.needsFeed = setback.load.next, true
}

// liftLoadHold follows a step in which none of a load's reads failed.
func (s *session) liftLoadHold(t *table) {
	if t.Hold != nil && t.Hold.Load {
		s.setHold(t, nil)
	}
	t.loading.setback.busySince, t.loading.setback.told, t.loadFailed = time.Time{}, false, false
}

// postponeStream spaces out the reads of a change that is too large.
func (w *eventWriter) postponeStream(t *table) {
	if w.event.Op != source.Read {
		t.loading.setback.stream.postpone(&w.cfg)
	}
}

// verifyRetries keeps a table held until its next try is due.
func (s *session) verifyRetries(_ context.Context, chosen []choice) (mismatches, error) {
	found := mismatches{}
	for _, t := range tablesIn(chosen) {
		held := t.feed == nil && t.Hold != nil && !t.Hold.Gap && !t.Hold.Load
		if held && time.Now().Before(t.loading.setback.stream.next) {
			found[t] = holdf("%s", t.Hold.Reason)
		}
	}
	return found, nil
}
