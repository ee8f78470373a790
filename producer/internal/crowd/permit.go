package crowd

import (
	"slices"
	"sync"
	"time"
)

// Permits limit how many pipelines do something at once. Those that wait are served in
// the order in which they asked. The nil *Permits sets no limit.
type Permits struct {
	mu      sync.Mutex
	free    int
	waiting []*Permit
}

// NewPermits takes the number of pipelines that may have one at once.
func NewPermits(count int) *Permits { return &Permits{free: count} }

// Permit is one pipeline's claim on some Permits.
type Permit struct {
	Of *Permits
	// Refused, if set, is called when the pipeline begins to wait.
	Refused func()
	// Granted is called when a wait ends, on another pipeline's goroutine. It must not block.
	Granted func()

	// The mutex of Of guards these. heldSince is zero unless the permit is held.
	heldSince time.Time
	awaited   bool
}

// TryTake reports whether the pipeline has a permit, which it then keeps until Return.
// If none is free, the pipeline joins the queue.
func (p *Permit) TryTake() bool {
	if p.Of == nil {
		return true
	}
	p.Of.mu.Lock()
	defer p.Of.mu.Unlock()
	switch {
	case p.awaited, !p.heldSince.IsZero():
	case p.Of.free > 0:
		p.Of.free--
		p.heldSince = time.Now()
	default:
		p.Of.waiting = append(p.Of.waiting, p)
		p.awaited = true
		if p.Refused != nil {
			p.Refused()
		}
	}
	return !p.awaited
}

// Held reports whether the pipeline has a permit, or needs none.
func (p *Permit) Held() bool {
	if p.Of == nil {
		return true
	}
	p.Of.mu.Lock()
	defer p.Of.mu.Unlock()
	return !p.heldSince.IsZero()
}

// InReach reports whether TryTake would succeed just now.
func (p *Permit) InReach() bool {
	if p.Of == nil {
		return true
	}
	p.Of.mu.Lock()
	defer p.Of.mu.Unlock()
	return !p.heldSince.IsZero() || p.Of.free > 0
}

// Awaited reports whether the pipeline is in the queue.
func (p *Permit) Awaited() bool {
	if p.Of == nil {
		return false
	}
	p.Of.mu.Lock()
	defer p.Of.mu.Unlock()
	return p.awaited
}

// Overdue reports whether others wait, and the pipeline has had its permit for some time.
func (p *Permit) Overdue(after time.Duration) bool {
	if p.Of == nil {
		return false
	}
	p.Of.mu.Lock()
	defer p.Of.mu.Unlock()
	return len(p.Of.waiting) > 0 && !p.heldSince.IsZero() && time.Since(p.heldSince) >= after
}

// Return gives up the permit, or the place in the queue.
func (p *Permit) Return() {
	all := p.Of
	if all == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case p.awaited:
		all.waiting = slices.DeleteFunc(all.waiting, func(other *Permit) bool { return other == p })
	case p.heldSince.IsZero():
	case len(all.waiting) == 0:
		all.free++
	default:
		next := all.waiting[0]
		all.waiting = slices.Delete(all.waiting, 0, 1)
		next.heldSince, next.awaited = time.Now(), false
		next.Granted()
	}
	p.heldSince, p.awaited = time.Time{}, false
}
