package producer

import (
	"sync/atomic"
	"time"
)

// pace shrinks batches when Kafka cannot take one within the transaction timeout,
// and lets them grow again as commits leave time to spare. It outlasts sessions.
type pace struct {
	// halvings says how often the limits of a batch are halved.
	halvings atomic.Int32
	// wholeHalvings does so for the size above which a source transaction is cut.
	// It is one timeout behind, so that a single outage cuts none.
	wholeHalvings atomic.Int32
}

// shrink returns one of a batch's limits, of rows or of bytes, as it stands now.
func (p *pace) shrink(limit int) int { return max(1, limit>>p.halvings.Load()) }

// shrinkWhole is shrink for the bytes of a single source transaction. Small ones
// stay whole, as an outage is then likelier to be the cause than their size.
func (p *pace) shrinkWhole(limit int) int {
	const alwaysWhole = 64 << 10
	return max(min(limit, alwaysWhole), limit>>p.wholeHalvings.Load())
}

// slowDown follows a transaction of some size that ran out of time.
func (p *pipeline) slowDown(failedBytes int) {
	const fewestBytes, share = 8 << 10, 4
	before := p.pace.halvings.Load()
	wanted := max(fewestBytes, min(failedBytes, p.pace.shrink(p.cfg.BatchBytes))/share)
	if failedBytes <= wanted {
		return // its size was not the cause
	}
	halvings := before
	for p.cfg.BatchBytes>>halvings > wanted {
		halvings++
	}
	p.pace.wholeHalvings.Store(before)
	p.pace.halvings.Store(halvings)
	p.log.Info("batches are smaller until Kafka takes them faster", "bytes", p.pace.shrink(p.cfg.BatchBytes))
}

// speedUpAfter doubles the limits under which a batch was planned, if it is committed soon.
func (s *session) speedUpAfter(b *batch) {
	const timeoutShare = 4
	halvings, submitted := s.pace.halvings.Load(), time.Now()
	if halvings == 0 || len(b.records) == 0 {
		return
	}
	s.news = append(s.news, func() {
		if time.Since(submitted) < s.cfg.TransactionTimeout/timeoutShare && s.pace.halvings.CompareAndSwap(halvings, halvings-1) {
			s.pace.wholeHalvings.Store(min(halvings-1, s.pace.wholeHalvings.Load()))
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
