package commit

import (
	"errors"
	"sync/atomic"

	"github.com/ctcast/ctcast/source"
)

// A commit is fast if it takes less than this share of the timeout, so that twice as much would be safe.
const fastShare = 3

// Pace shrinks batches when Kafka cannot take one within the transaction timeout,
// and lets them grow again as commits leave time to spare. It outlasts sessions.
type Pace struct {
	rows, bytes int
	// halvings says how often the limits of a batch are halved.
	halvings atomic.Int32
	// transactionHalvings does so for the size above which a source transaction is cut.
	// It is one timeout behind, so that a single outage cuts none.
	transactionHalvings atomic.Int32
}

// NewPace takes the limits of a batch at full speed.
func NewPace(rows, bytes int) *Pace { return &Pace{rows: rows, bytes: bytes} }

// Full returns the limits of a batch at full speed.
func (p *Pace) Full() source.Limit { return source.Limit{Rows: p.rows, Bytes: p.bytes} }

// Rows returns the present limit on a batch's changes.
func (p *Pace) Rows() int { return p.Shrink(p.rows) }

// Bytes returns the present limit on a batch's size.
func (p *Pace) Bytes() int { return max(1, p.bytes>>p.halvings.Load()) }

// Shrink lowers a limit on rows as much as the limit on bytes is lowered. It leaves a few dozen:
// the bytes restrain large rows, and a commit for each small one could never catch up.
func (p *Pace) Shrink(rows int) int {
	const fewestRows = 32
	return max(min(rows, fewestRows), rows>>p.halvings.Load())
}

// TransactionBytes returns the size above which a single source transaction is cut.
// Small ones stay whole, as an outage is then likelier to be the cause than their size.
func (p *Pace) TransactionBytes() int {
	const alwaysWhole = 64 << 10
	return max(min(p.bytes, alwaysWhole), p.bytes>>p.transactionHalvings.Load())
}

// SlowDownAfter lowers the limits if a session ended with a transaction that may have
// been too large for the timeout. It reports whether it did.
func (p *Pace) SlowDownAfter(failure error) bool {
	const fewestBytes, share = 8 << 10, 4
	slow, ok := errors.AsType[*slowCommit](failure)
	if !ok {
		return false
	}
	wanted := max(fewestBytes, min(slow.bytes, p.Bytes())/share)
	if slow.bytes <= wanted {
		return false // its size was not the cause
	}
	before := p.halvings.Load()
	halvings := before
	for p.bytes>>halvings > wanted {
		halvings++
	}
	p.transactionHalvings.Store(before)
	p.halvings.Store(halvings)
	return true
}

// speedUpAfter doubles the limits under which a batch was planned, if its transaction turns out to be fast.
func (p *Pace) speedUpAfter(b *Batch, wasFast func() bool) {
	halvings := p.halvings.Load()
	if halvings == 0 || len(b.records) == 0 {
		return
	}
	b.AfterCommit(func() {
		if wasFast() && p.halvings.CompareAndSwap(halvings, halvings-1) {
			p.transactionHalvings.Store(min(halvings-1, p.transactionHalvings.Load()))
		}
	})
}

// slowCommit is the failure of a transaction that used up most of its time.
type slowCommit struct {
	bytes int
	cause error
}

func (e *slowCommit) Error() string { return e.cause.Error() }
func (e *slowCommit) Unwrap() error { return e.cause }
