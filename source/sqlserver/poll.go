package sqlserver

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ctcast/ctcast/source"
)

const (
	// windowCommits limits a window, and so the commit times kept for it.
	windowCommits = 20_000

	// windowSQL skips no locked row, and ends before those of a scan that is under way.
	windowSQL = `SELECT TOP (@p3) ` + commitColumns + ` ` + byRow + `
WHERE start_lsn >= CAST(@p2 AS binary(10)) AND start_lsn <= @newest ORDER BY start_lsn` + keepPlan
	lowEndsSQL = `SELECT object_id, create_date, start_lsn FROM cdc.change_tables`
)

// Poll opens the next window. Capture commits whole transactions together with
// their rows in cdc.lsn_time_mapping, so everything up to a committed row there
// is complete in every change table. An idle poll is one statement, and a busy one
// is one request.
func (s *Source) Poll(ctx context.Context, poll source.Poll) (opened source.Window, err error) {
	err = s.pool.do(ctx, func(c *conn) (err error) {
		opened, err = s.openWindow(c, poll)
		return err
	})
	s.busy.Store(err == nil && opened.End != poll.After)
	if errors.Is(err, source.ErrUnreadable) {
		err = s.explainCatalog(ctx, err)
	}
	return opened, err
}

func (s *Source) openWindow(c *conn, poll source.Poll) (source.Window, error) {
	opened := source.Window{End: poll.After, Mark: poll.Mark}
	if err := c.confirm(poll.Mark); err != nil {
		return opened, err
	}
	if !s.busy.Load() {
		newest, err := c.newestLSN(s.decoder)
		if err != nil || !poll.After.Before(newest.end()) {
			return opened, err
		}
	}
	seen, err := s.survey(c, poll)
	if err != nil || len(seen.commits) == 0 {
		return opened, err
	}
	last := seen.last
	if !poll.After.Before(last.lsn.end()) {
		return opened, nil
	}
	opened.End, opened.More = last.lsn.end(), len(seen.commits) == mostCommits(poll)
	if !poll.Until.IsZero() && poll.Until.Before(opened.End) {
		opened.End, opened.More = poll.Until, true
	}
	if known, _ := parseMark(poll.Mark); known.lsn.compare(last.lsn) < 0 {
		opened.Mark, err = c.markOf(last)
		if err != nil {
			return opened, err
		}
	}
	w := &window{source: s, end: commitOf(opened.End), mark: opened.Mark, times: seen.commits}
	if err := s.clock.windowTimes(c, w.times); err != nil {
		return opened, err
	}
	opened.Reader, opened.RoundTrip = w, c.roundTrip
	opened.Changed = seen.findings.changedUpTo(w.end)
	opened.Faults, err = seen.checkLowEnds(poll.Cursors)
	return opened, err
}

func mostCommits(poll source.Poll) int { return cmp.Or(poll.Commits, windowCommits) }

// survey is what one request shows of the log after a position.
type survey struct {
	catalog *catalog
	// commits have their times on the server's clock.
	commits  commitTimes
	last     commit
	probed   []*instance
	findings findings
	// lowEnds has those of the known instances, and unknown says that there are others.
	lowEnds map[*instance]lsn
	unknown bool
}

// survey reads the next commits, then probes the tables, then reads their low ends. Each
// statement vouches for the one before: a probe looks at least as far as the commits go, and
// a table whose unread rows were cleaned up looks idle until its low end tells.
func (s *Source) survey(c *conn, poll source.Poll) (*survey, error) {
	known := s.catalog.Load()
	probes, err := s.probesFor(c, known, poll.Cursors)
	if err != nil {
		return nil, err
	}
	seen := &survey{catalog: known, probed: probes.tables, findings: make(findings, len(poll.Cursors)), lowEnds: make(map[*instance]lsn, len(known.instances))}
	after, from := lastWholeCommit(poll.After), commitOf(poll.After)
	statements := []statement{{c.ifCommittedSince(windowSQL), params{after[:], from[:], int64(mostCommits(poll))}, seen.addCommit}}
	for _, p := range probes.statements {
		statements = append(statements, seen.findings.statement(p, after))
	}
	statements = append(statements, statement{c.ifCommittedSince(lowEndsSQL), params{after[:]}, seen.addLowEnd})
	for next := 0; ; next++ {
		failed, err := c.scanAll(s.decoder, statements[next:])
		next += failed
		isProbe := next > 0 && next < len(statements)-1
		if !isProbe || !errors.Is(err, source.ErrUnreadable) {
			return seen, err
		}
		// The error does not say which table is forbidden; reading each will.
		seen.findings.forget(probes.statements[next-1])
	}
}

func (s *survey) addCommit(row cells) bool {
	s.last = commit{lsn: row.lsn(0), ended: row.time(1), transactionID: append(s.last.transactionID[:0], row[2].Bytes...)}
	if len(s.commits) == windowCommits/20 {
		s.commits = slices.Grow(s.commits, windowCommits-len(s.commits)) // likely a backlog
	}
	// A commit without a time is dated 1970, as the server cannot give the year 1 an offset.
	s.commits = append(s.commits, commitTime{lsn: s.last.lsn, millis: max(0, s.last.ended.UnixMilli())})
	return true
}

func (s *survey) addLowEnd(row cells) bool {
	in, start := s.catalog.byObject[row[0].Int], row.lsn(2)
	if in == nil || !in.created.Equal(row.time(1)) || in.start.isZero() != start.isZero() {
		s.unknown = true
		return true
	}
	s.lowEnds[in] = start
	return true
}

// checkLowEnds also notices new instances, so that no position passes the
// start of one unawares.
func (s *survey) checkLowEnds(cursors []source.Cursor) ([]error, error) {
	if s.unknown || len(s.lowEnds) != len(s.catalog.instances) {
		return nil, source.Errorf(source.ErrCatalogChanged, "the capture instances have changed")
	}
	faults := make([]error, len(cursors))
	for i, cursor := range cursors {
		faults[i] = checkLowEnd(cursor, s.lowEnds[s.probed[i]])
	}
	return faults, nil
}

const retentionRemedy = "keep changes for longer, with sys.sp_cdc_change_job"

// checkLowEnd is valid only after the read that it vouches for: cleanup raises
// the low end first and deletes afterwards.
func checkLowEnd(cursor source.Cursor, lowEnd lsn) error {
	if lowEnd.isZero() {
		return source.Errorf(source.ErrUnreadable,
			"capture instance %q has no start_lsn, so nothing shows that its changes are complete; check that the capture job runs",
			cursor.Capture.Name)
	}
	if cursor.After.Before(lowEnd.start()) {
		return source.Expired(cursor.Capture.Name, cursor.After, lowEnd.start(), retentionRemedy)
	}
	return nil
}
