package db2

import (
	"context"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
)

// stall says why Capture seems not to be running, or returns "".
func (s *Source) stall(p progress) string {
	remedy := fmt.Sprintf("start it with `asncap capture_server=DATABASE capture_schema=%s`, and see IBMSNAP_CAPTRACE", s.controlSchema)
	switch lag := p.now.Sub(p.synchtime); {
	case !p.started():
		return "the Capture program has never run; " + remedy
	case lag > p.patience():
		return fmt.Sprintf("the Capture program has stopped or is %s behind, unless --source-timezone is wrong; %s", lag.Round(time.Second), remedy)
	}
	return ""
}

// Health reports on Capture, and on what lies after each cursor. It takes one
// statement, and one for each distinct position.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (source.Health, error) {
	p, err := s.progress(ctx)
	if err != nil {
		return source.Health{}, err
	}
	health := source.Health{Now: p.now, Capture: source.CaptureRunning, Reason: s.stall(p), Backlogs: make([]source.Backlog, len(cursors))}
	if health.Reason != "" {
		health.Capture = source.CaptureStalled
	}
	if !p.started() {
		return health, nil
	}
	health.CaptureLag = new(max(p.now.Sub(p.synchtime), 0))
	backlogs := map[source.Position]source.Backlog{}
	for i, cursor := range cursors {
		if _, seen := backlogs[cursor.After]; !seen {
			backlogs[cursor.After], err = s.backlog(ctx, p, cursor.After)
			if err != nil {
				return source.Health{}, err
			}
		}
		health.Backlogs[i] = backlogs[cursor.After]
	}
	return health, nil
}

// backlog takes its age from the first later commit to any table, which is never later than a table's own.
func (s *Source) backlog(ctx context.Context, p progress, after source.Position) (source.Backlog, error) {
	comparison := ">"
	if after.InsideCommit() {
		comparison = ">="
	}
	record, err := s.db.QueryRow(ctx, `SELECT IBMSNAP_LOGMARKER FROM `+s.control("UOW")+` WHERE IBMSNAP_COMMITSEQ `+comparison+
		` ? ORDER BY IBMSNAP_COMMITSEQ FETCH FIRST 1 ROWS ONLY`, s.db.Params(commitOf(after).stored(p.width)))
	backlog, since := source.Backlog{Oldest: new(time.Time)}, p.synchtime
	if record != nil {
		since = p.instant(record[0])
		*backlog.Oldest = since
	}
	backlog.TimeLeft = new(p.retention - p.now.Sub(since))
	return backlog, s.forControl(err)
}
