package fleet

import (
	"context"
	"slices"
	"sync"
	"time"
)

// forgetFailureAfter is how long a process that gave up on a pipeline is the last choice for it.
const forgetFailureAfter = 30 * time.Minute

// share tracks which of this process's pipelines the group has assigned to it, and runs those.
type share struct {
	// process is the context that ends when this process is to stop.
	process context.Context
	// timeout is how long a pipeline may stall, or take to stop, before it is offered to others.
	timeout time.Duration
	running sync.WaitGroup
	// wake tells the member to contact the group before its next heartbeat is due.
	wake chan struct{}

	mu         sync.Mutex
	slots      []*slot
	generation int32
	// changed says that the offer has changed, so that the member must join again.
	changed bool
	// asked and answered count the requests for the group to confirm the share.
	asked, answered int
	answer          *sync.Cond
}

// slot is one pipeline's state in the share. Its Pipeline and record belong to the goroutine
// that runs keep, and the share's lock guards the rest.
type slot struct {
	Pipeline
	record attempts
	// newest is the Pipeline for the next start.
	newest Pipeline
	// stop is nil unless the pipeline is held. done is closed when it has stopped.
	stop context.CancelFunc
	done chan struct{}
	// unlisted says that the process no longer has its settings.
	unlisted bool
	// overdue says that it should have stopped by now.
	overdue bool
	// stalled says that its source has been unreachable for the share's timeout.
	stalled bool
	// lingering says that it was given to another process while stalled. It goes on
	// here until that process reaches the source and fences it.
	lingering bool
	// gaveUp is when this process last asked that another try it.
	gaveUp time.Time
	// fault is why it was not running when the process stopped.
	fault error
}

func newShare(process context.Context, pipelines []Pipeline, timeout time.Duration) *share {
	s := &share{process: process, timeout: timeout, wake: make(chan struct{}, 1)}
	s.answer = sync.NewCond(&s.mu)
	for _, p := range pipelines {
		s.slots = append(s.slots, &slot{newest: p})
	}
	return s
}

// relist offers the group another list. It stops the pipelines that are gone without asking, as no answer would keep them here.
func (s *share) relist(pipelines []Pipeline) {
	s.change(func() {
		known := make(map[string]*slot, len(s.slots))
		for _, slot := range s.slots {
			known[slot.newest.Name], slot.unlisted = slot, true
		}
		for _, p := range pipelines {
			if listed := known[p.Name]; listed != nil {
				listed.unlisted, listed.newest = false, p
			} else {
				s.slots = append(s.slots, &slot{newest: p})
			}
		}
		for _, slot := range s.slots {
			if slot.unlisted && slot.stop != nil {
				slot.stop()
			}
		}
		s.slots = slices.DeleteFunc(s.slots, func(slot *slot) bool { return slot.unlisted && slot.stop == nil })
	})
}

func (s *share) offer() offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := offer{Generation: s.generation, FailedAgo: make(map[string]int64)}
	for _, slot := range s.slots {
		if slot.overdue {
			continue
		}
		name := slot.newest.Name
		if s.process.Err() == nil && !slot.unlisted {
			own.Pipelines = append(own.Pipelines, name)
		}
		if slot.stop != nil && !slot.stalled && !slot.lingering {
			own.Holds = append(own.Holds, name)
		}
		if ago := time.Since(slot.gaveUp); ago < forgetFailureAfter {
			own.FailedAgo[name] = ago.Milliseconds()
		}
	}
	return own
}

// become starts the assigned pipelines and stops the others, without waiting for either.
func (s *share) become(assigned []string, generation int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation = generation
	for _, slot := range s.slots {
		switch ours := !slot.unlisted && slices.Contains(assigned, slot.newest.Name); {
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
	slot.Pipeline, slot.stop, slot.done = slot.newest, stop, done
	s.running.Go(func() {
		defer close(done)
		defer stop()
		s.keep(ctx, slot)
	})
	s.running.Go(func() {
		<-ctx.Done()
		select {
		case <-done:
		case <-time.After(s.timeout):
			s.change(func() { slot.overdue = true })
			<-done
		}
		s.change(func() {
			slot.stop = nil
			slot.overdue = false
			slot.lingering = false
		})
	})
}

// stillOurs waits until the group has answered a request made after this call. A process
// that restarted a pipeline on an older answer could fence the rightful owner again and again.
func (s *share) stillOurs(ctx context.Context) bool {
	defer context.AfterFunc(ctx, func() { s.locked(s.answer.Broadcast) })()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	s.signal()
	question := s.asked
	for s.answered < question && ctx.Err() == nil {
		s.answer.Wait()
	}
	return ctx.Err() == nil
}

func (s *share) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// change makes an edit that alters the offer, and has the member tell the group.
func (s *share) change(edit func()) {
	s.locked(func() {
		edit()
		s.changed = true
	})
	s.signal()
}

func (s *share) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *share) awaitWake(ctx context.Context, longest time.Duration) {
	select {
	case <-s.wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

// beginRequest is called before each request to the group. It reports whether the offer
// has changed. The caller calls confirm if the request succeeds, which releases stillOurs.
func (s *share) beginRequest() (changed bool, confirm func()) {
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

// awaitStop waits, up to the timeout, for the pipelines of a process that is stopping.
func (s *share) awaitStop() {
	deadline := time.After(s.timeout)
	var stopping []chan struct{}
	s.locked(func() {
		for _, slot := range s.slots {
			if slot.done != nil {
				stopping = append(stopping, slot.done)
			}
		}
	})
	for _, done := range stopping {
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
