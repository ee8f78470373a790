// Package purge removes published changes from the source's change tables, for --purge.
package purge

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/source"
)

// Purger runs one purge at a time beside the stream. A failure is only a warning, since it costs no change.
type Purger struct {
	Source   source.Purger
	Plan     *tables.Plan
	Jobs     *job.Group
	Schedule job.Schedule
	// Margin keeps the changes that were committed more recently.
	Margin time.Duration
	Log    *track.Log

	running *job.Call[[]source.Purged]
	// names are those of the tables that are being purged.
	names []string
	due   time.Time
}

// Step reports on the last purge, and starts the next when it is due. It is a commit.Step.
func (p *Purger) Step(ctx context.Context, b *commit.Batch) (busy bool, _ error) {
	if p.running != nil && p.running.Done() {
		p.report(p.running.Result())
		p.running = nil
	}
	if p.running == nil && !time.Now().Before(p.due) {
		p.start(ctx, b)
	}
	return false, nil
}

func (p *Purger) report(results []source.Purged, err error) {
	if err != nil {
		p.Log.WarnOnce("", "cannot purge: "+err.Error())
		return
	}
	for i, result := range results {
		if result.Err != nil {
			p.Log.WarnOnce(p.names[i], "cannot purge: "+result.Err.Error())
		} else if result.Rows > 0 {
			p.Log.Debug("purged published changes", "table", p.names[i], "rows", result.Rows)
		}
	}
}

func (p *Purger) start(ctx context.Context, b *commit.Batch) {
	p.due, p.names = time.Now().Add(p.Schedule.LongPause()), nil
	request := source.Purge{Mark: p.Plan.History().Mark(), Margin: p.Margin}
	for _, t := range p.Plan.Tables() {
		hasGap := t.Hold() != nil && t.Hold().Gap
		if t.Feed() != nil && !hasGap {
			request.Cursors = append(request.Cursors, t.Cursor())
			p.names = append(p.names, t.Name())
		}
	}
	// The positions are only planned so far.
	committed := b.Committed()
	p.running = job.StartCall(ctx, p.Jobs, func(ctx context.Context) ([]source.Purged, error) {
		if err := committed(ctx); err != nil {
			return nil, err
		}
		return p.Source.Purge(ctx, request)
	})
}
