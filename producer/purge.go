package producer

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/source"
)

// purgeSchedule runs one purge at a time beside the stream.
type purgeSchedule struct {
	running *job[[]source.Purged]
	tables  []string
	due     time.Time
}

// purge reports on the last purge and starts the next when it is due. A failure
// is only a warning, since it costs no change.
func (s *session) purge(ctx context.Context) {
	p := &s.purges
	if p.running != nil {
		results, _, ended := p.running.take()
		for i, result := range results {
			if result.Err != nil {
				s.warnOnce(p.tables[i], "cannot purge: "+result.Err.Error())
			} else if result.Rows > 0 {
				s.log.Debug("purged published changes", "table", p.tables[i], "rows", result.Rows)
			}
		}
		if !ended {
			return
		}
		if p.running.err != nil {
			s.warnOnce("", "cannot purge: "+p.running.err.Error())
		}
		p.running.stop()
		p.running = nil
	}
	if !time.Now().Before(p.due) {
		s.startPurge(ctx)
	}
}

func (s *session) startPurge(ctx context.Context) {
	const refreshesPerPurge = 12
	p := &s.purges
	p.due, p.tables = time.Now().Add(refreshesPerPurge*s.cfg.RefreshInterval), nil
	request := source.Purge{Mark: s.state.Mark, Margin: s.cfg.PurgeMargin}
	for _, t := range s.tables {
		if t.feed != nil && (t.Hold == nil || !t.Hold.Gap) {
			request.Cursors = append(request.Cursors, s.cursorOf(t))
			p.tables = append(p.tables, t.Name)
		}
	}
	// The positions are only planned so far.
	committed, src := s.nextCommit(), s.src.(source.Purger)
	p.running = startJob(ctx, s, func(ctx context.Context, yield func([]source.Purged) error) error {
		if err := committed(ctx); err != nil {
			return err
		}
		results, err := src.Purge(ctx, request)
		if err != nil {
			return err
		}
		return yield(results)
	})
}
