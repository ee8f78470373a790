package fleet

import (
	"context"
	"slices"
	"sync"
	"time"
)

// forgiveAfter is how long a copy that gave up on a pipeline is the last choice for it.
const forgiveAfter = 30 * time.Minute

// share is the pipelines of one copy in a group, and which of them it holds.
type share struct {
	// process ends when the copy is to stop.
	process context.Context
	// patience is how long a pipeline may stall, or take to stop, before others are let at it.
	patience time.Duration
	slots    []*slot
	running  sync.WaitGroup
	news     chan struct{}

	mu         sync.Mutex
	generation int32
	// changed says that the group has yet to hear of something.
	changed bool
	// asked and answered count the requests for the group to confirm the share.
	asked, answered int
	answer          *sync.Cond
}

// slot is one pipeline. Its record belongs to the goroutine that keeps it, and
// the rest is guarded by the share's lock.
type slot struct {
	Pipeline
	record attempts
	// stop is nil unless the pipeline is held. done is closed when it has stopped.
	stop context.CancelFunc
	done chan struct{}
	// overdue says that it should have stopped by now.
	overdue bool
	// stalled says that it has long been without its source. If it is then given
	// to another copy it lingers, until that one shows by fencing it that it does better.
	stalled, lingering bool
	gaveUp             time.Time
	// fault is why it was not running when the copy stopped.
	fault error
}

func newShare(process context.Context, pipelines []Pipeline, patience time.Duration) *share {
	s := &share{process: process, patience: patience, news: make(chan struct{}, 1)}
	s.answer = sync.NewCond(&s.mu)
	for _, p := range pipelines {
		s.slots = append(s.slots, &slot{Pipeline: p})
	}
	return s
}

func (s *share) offer() offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := offer{Generation: s.generation, FailedAgo: make(map[string]int64)}
	for _, slot := range s.slots {
		if slot.overdue {
			continue
		}
		if s.process.Err() == nil {
			own.Pipelines = append(own.Pipelines, slot.Name)
		}
		if slot.stop != nil && !slot.stalled && !slot.lingering {
			own.Holds = append(own.Holds, slot.Name)
		}
		if ago := time.Since(slot.gaveUp); ago < forgiveAfter {
			own.FailedAgo[slot.Name] = ago.Milliseconds()
		}
	}
	return own
}

// become starts and stops pipelines, and waits for neither.
func (s *share) become(assigned []string, generation int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation = generation
	for _, slot := range s.slots {
		switch ours := slices.Contains(assigned, slot.Name); {
		case ours && slot.stop == nil && s.process.Err() == nil:
			s.start(slot)
		case slot.stalled || slot.lingering:
			slot.lingering = !ours
		case !ours && slot.stop != nil:
			slot.stop()
		}
	}
}

func (s *share) start(slot *slot) {
	ctx, stop := context.WithCancel(s.process)
	done := make(chan struct{})
	slot.stop, slot.done = stop, done
	s.running.Go(func() {
		defer close(done)
		defer stop()
		s.keep(ctx, slot)
	})
	s.running.Go(func() {
		<-ctx.Done()
		select {
		case <-done:
		case <-time.After(s.patience):
			s.change(func() { slot.overdue = true })
			<-done
		}
		s.change(func() { slot.stop, slot.overdue, slot.lingering = nil, false, false })
	})
}

// stillOurs waits for the group to answer a request made from now on. A copy
// that fenced on an old answer could evict the rightful owner again and again.
func (s *share) stillOurs(ctx context.Context) bool {
	defer context.AfterFunc(ctx, func() { s.locked(s.answer.Broadcast) })()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	s.signal()
	for question := s.asked; s.answered < question && ctx.Err() == nil; {
		s.answer.Wait()
	}
	return ctx.Err() == nil
}

func (s *share) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// change makes an edit of which the group must hear.
func (s *share) change(edit func()) {
	s.locked(func() {
		edit()
		s.changed = true
	})
	s.signal()
}

func (s *share) signal() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

func (s *share) awaitNews(ctx context.Context, longest time.Duration) {
	select {
	case <-s.news:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

// takeNews is called before a request to the group, and confirm after its good answer.
func (s *share) takeNews() (changed bool, confirm func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := s.asked
	changed, s.changed = s.changed, false
	return changed, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.answered = asked
		s.answer.Broadcast()
	}
}

// awaitStop waits, within its patience, for the pipelines of a copy that is stopping.
func (s *share) awaitStop() {
	deadline := time.After(s.patience)
	for _, slot := range s.slots {
		s.mu.Lock()
		done := slot.done
		s.mu.Unlock()
		if done == nil {
			continue
		}
		select {
		case <-done:
		case <-deadline:
			return
		}
	}
}

// finish waits for every pipeline, and returns those that were failing.
func (s *share) finish() []Failure {
	s.running.Wait()
	var failures []Failure
	for _, slot := range s.slots {
		if slot.fault != nil {
			failures = append(failures, Failure{slot.Name, slot.fault})
		}
	}
	return failures
}
