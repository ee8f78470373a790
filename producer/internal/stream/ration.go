package stream

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
	"github.com/ctcast/ctcast/producer/internal/track"
)

// A small window has fewer commits than this, and each table's changes fit its first page of this read-ahead.
const (
	smallCommits = 500
	smallBytes   = 128 << 10
)

// ration keeps a lane from taking the memory for a backlog while too many of a fleet's
// pipelines have it. Without a permit, the lane reads only small windows.
type ration struct {
	permit *crowd.Permit
	// slice is how long the lane may keep the permit while others wait.
	slice time.Duration
	// large says that the lane has used the permit for more than one small batch.
	large bool
	// lastBatch waits for the batch after which the permit is to be returned. more says that it is then needed again.
	lastBatch func(context.Context) error
	more      bool
	// toldWaiting keeps the log to one line for each backlog.
	toldWaiting bool
}

func (r *ration) tellWaiting(log *track.Log) {
	if !r.toldWaiting {
		log.Info("the backlog takes turns with those of other pipelines")
	}
	r.toldWaiting = true
}

// afterBatch follows each attempt to read, whatever it found.
func (r *ration) afterBatch(b *commit.Batch, more bool) {
	if r.permit.Of == nil {
		return
	}
	r.large = r.large || more || b.Bytes() > smallBytes
	r.toldWaiting = r.toldWaiting && more
	switch {
	case !r.large:
		r.permit.Return()
	case !more || r.permit.Overdue(r.slice):
		r.lastBatch, r.more = b.Committed(), more
	}
}

// settle passes the permit on once the lane's batches are committed, as they take memory until then.
func (r *ration) settle(ctx context.Context) error {
	if r.lastBatch == nil {
		return nil
	}
	if err := r.lastBatch(ctx); err != nil {
		return err
	}
	r.lastBatch, r.large = nil, false
	r.permit.Return()
	if r.more {
		r.permit.TryTake()
	}
	return nil
}
