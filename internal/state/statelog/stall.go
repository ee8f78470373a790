package statelog

import (
	"context"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// stallTimer ends a read that makes no progress. The zero stallTimer never does.
type stallTimer struct {
	timer    *time.Timer
	patience time.Duration
}

func (s stallTimer) postpone() {
	if s.timer != nil {
		s.timer.Reset(s.patience)
	}
}

// read may take any time, so long as records keep coming.
func (r *Reader) read(ctx context.Context, list spanLister) (*offsets.State, error) {
	if r.Patience == 0 {
		return r.readPasses(ctx, list)
	}
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	r.stall = stallTimer{timer: time.AfterFunc(r.Patience, cancel), patience: r.Patience}
	defer r.stall.timer.Stop()
	state, err := r.readPasses(bounded, list)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: no record of topic %s came for %v; bring its broker back if that is down, "+
			"stop any other producer that holds a transaction open on it, or abort a hanging transaction with kafka-transactions.sh",
			kafka.ErrStalled, offsets.Topic(r.pipeline), r.Patience)
	}
	return state, err
}
