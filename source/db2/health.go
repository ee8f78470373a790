package db2

import (
	"context"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// parameters are Capture's, as it reads them when it starts.
type parameters struct {
	retention, commitInterval time.Duration
	startMode                 string
}

// parameters returns nil if the login cannot see them.
func (s *Source) parameters(ctx context.Context) (*parameters, error) {
	record, err := s.db.QueryRow(ctx, `SELECT COALESCE(RETENTION_LIMIT, 10080), COMMIT_INTERVAL, STARTMODE FROM `+s.control("CAPPARMS"), nil)
	if sqlreader.Passing(err) {
		return nil, err
	}
	if record == nil {
		return nil, nil
	}
	return &parameters{time.Duration(record[0].Int()) * time.Minute, time.Duration(record[1].Int()) * time.Second, record[2].Text()}, nil
}

// stall says why Capture seems not to be running, or returns "".
func (s *Source) stall(p progress, known *parameters) string {
	patience := 5 * time.Minute
	if known != nil {
		patience = max(patience, 3*known.commitInterval)
	}
	remedy := fmt.Sprintf("start it with `asncap capture_server=DATABASE capture_schema=%s`, and see IBMSNAP_CAPTRACE", s.controlSchema)
	switch lag := p.now.Sub(p.synchtime); {
	case !p.started():
		return "the Capture program has never run; " + remedy
	case lag > patience:
		return fmt.Sprintf("the Capture program has stopped or is %s behind, unless --source-timezone is wrong; %s", lag.Round(time.Second), remedy)
	}
	return ""
}

// Health reports on Capture, and on what lies after each cursor. It takes two
// statements, and one for each distinct position.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (source.Health, error) {
	p, err := s.progress(ctx)
	if err != nil {
		return source.Health{}, err
	}
	known, err := s.parameters(ctx)
	if err != nil {
		return source.Health{}, err
	}
	health := source.Health{Now: p.now, Capture: source.CaptureRunning, Reason: s.stall(p, known), Backlogs: make([]source.Backlog, len(cursors))}
	if health.Reason != "" {
		health.Capture = source.CaptureStalled
	}
	if known == nil {
		health.Unchecked = []string{"the time left before pruning, which needs SELECT on " + s.control("CAPPARMS")}
	}
	if !p.started() {
		return health, nil
	}
	health.CaptureLag = new(max(p.now.Sub(p.synchtime), 0))
	backlogs := map[source.Position]source.Backlog{}
	for i, cursor := range cursors {
		if _, seen := backlogs[cursor.After]; !seen {
			if backlogs[cursor.After], err = s.backlog(ctx, p, known, cursor.After); err != nil {
				return source.Health{}, err
			}
		}
		health.Backlogs[i] = backlogs[cursor.After]
	}
	return health, nil
}

// backlog goes by the first later commit to any table, which is early enough for all.
func (s *Source) backlog(ctx context.Context, p progress, known *parameters, after source.Position) (source.Backlog, error) {
	comparison := ">"
	if after.InsideCommit() {
		comparison = ">="
	}
	record, err := s.db.QueryRow(ctx, `SELECT IBMSNAP_LOGMARKER FROM `+s.control("UOW")+` WHERE IBMSNAP_COMMITSEQ `+comparison+
		` ? ORDER BY IBMSNAP_COMMITSEQ FETCH FIRST 1 ROWS ONLY`, s.db.Params(commitOf(after).stored(p.width)))
	backlog, since := source.Backlog{Oldest: new(time.Time)}, p.synchtime
	if record != nil {
		since = record[0].Time(p.zone)
		*backlog.Oldest = since
	}
	if known != nil {
		backlog.TimeLeft = new(known.retention - p.now.Sub(since))
	}
	return backlog, s.forControl(err)
}
