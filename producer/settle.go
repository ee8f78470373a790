package producer

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// fenceWait waits in the background for positions that cover every commit
// made before it began.
type fenceWait struct {
	job *job[horizon]
}

// poll begins the wait if need be. Once it has an answer or an error, the next
// call begins another.
func (f *fenceWait) poll(ctx context.Context, s *session) (at horizon, reached bool, err error) {
	if f.job == nil {
		fence := s.newFence()
		f.job = startJob(ctx, s, func(ctx context.Context, yield func(horizon) error) error {
			at, err := fence(ctx)
			if err != nil {
				return err
			}
			return yield(at)
		})
	}
	at, reached, ended := f.job.take()
	if ended {
		err = f.job.err
	}
	if reached || ended {
		f.cancel()
	}
	return at, reached, err
}

// newFence returns a call that may run beside the session.
func (s *session) newFence() func(context.Context) (horizon, error) {
	p := s.pipeline
	if p.oneLog != nil {
		return func(ctx context.Context) (horizon, error) {
			at, err := p.oneLog.Fence(ctx)
			return horizon{shared: at}, err
		}
	}
	var captures []*source.Capture
	for _, t := range s.tables {
		if t.feed != nil {
			captures = append(captures, &t.feed.capture)
		}
	}
	return func(ctx context.Context) (horizon, error) { return headsOf(ctx, p.sequences, captures) }
}

func (f *fenceWait) cancel() {
	f.job.stop()
	f.job = nil
}

// settlement is one fence, shared by the tables whose loads ended before it began.
type settlement struct {
	fence  fenceWait
	began  time.Time
	tables map[*table]bool
}

// unsettle notes that a table is about to publish events that are out of step with its position.
func (s *session) unsettle(t *table) {
	t.Settled = nil
	delete(s.settling.tables, t)
}

// settle records, for each table that has been loaded, the position by which
// the stream has passed everything that the load saw.
func (s *session) settle(ctx context.Context) error {
	w := &s.settling
	if len(w.tables) == 0 {
		w.fence.cancel()
		w.tables, w.began = map[*table]bool{}, time.Now().UTC()
		for _, t := range s.tables {
			if t.awaitsSettling() {
				w.tables[t] = true
			}
		}
		if len(w.tables) == 0 {
			return nil
		}
	}
	at, reached, err := w.fence.poll(ctx, s)
	if reached {
		for t := range w.tables {
			t.Settled, s.touched[t] = &offsets.Settled{Position: at.of(t.Capture.ID).End, Time: w.began}, true
		}
		w.tables = nil
	}
	return err
}

func (t *table) awaitsSettling() bool {
	return t.Settled == nil && t.Load == nil && t.feed != nil && t.Doubt != offsets.DoubtStale
}
