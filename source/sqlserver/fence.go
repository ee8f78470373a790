package sqlserver

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/source"
)

// endedScansSQL gives the last 32 sessions. Their times do not order them, as a clock may go back.
const endedScansSQL = `SELECT session_id, empty_scan_count, end_time, tran_count, error_count
FROM sys.dm_cdc_log_scan_sessions WHERE session_id > 0 AND end_time IS NOT NULL`

// scan identifies a finished scan of the log. Empty scans share a session.
type scan struct {
	session, emptyScans int64
	ended               time.Time
}

// fence watches for proof that capture has passed the moment at which it first looked.
type fence struct {
	since time.Time
	// captured is the newest commit at the first look, even if its time is later than since.
	captured lsn
	// blind says that the login cannot see scans.
	blind bool
	// scans are those of the last look, and nil before the first.
	scans map[scan]bool
	// ended counts the looks that found a scan to have ended since the one before.
	ended int
}

// Fence waits for a position that covers every commit made before the call.
// Either a later commit has been captured, or a scan that began later found
// nothing. Without VIEW DATABASE STATE, or on a replica, only the first can be
// seen, which takes about five minutes on an idle database.
func (s *Source) Fence(ctx context.Context) (source.Position, error) {
	const pause = 20 * time.Millisecond
	var f fence
	began := time.Now()
	for {
		var at source.Position
		var passed bool
		err := s.pool.do(ctx, func(c *conn) (err error) {
			at, passed, err = f.look(c)
			return err
		})
		if passed || err != nil && !errors.Is(err, source.ErrBusy) {
			return at, err
		}
		if err := backoff.Sleep(ctx, min(pause+time.Since(began)/10, 2*time.Second)); err != nil {
			return source.Position{}, err
		}
	}
}

func (f *fence) look(c *conn) (at source.Position, passed bool, err error) {
	if f.since.IsZero() {
		if err := f.begin(c); err != nil {
			return at, false, err
		}
	}
	passed, err = f.lookAtScans(c)
	if err != nil {
		return at, false, err
	}
	// Read after the scan, so that it covers whatever that scan captured.
	newest, err := c.queryRow(newestSQL)
	if err != nil || newest == nil {
		return at, passed && err == nil, err
	}
	latest := readCommit(newest)
	if passed || latest.lsn == f.captured || !latest.ended.After(f.since) {
		return latest.lsn.end(), passed, nil
	}
	// A commit with a time in the future was made before the clock went back, so it proves nothing.
	now, err := serverTime(c)
	return latest.lsn.end(), err == nil && !latest.ended.After(now), err
}

func (f *fence) begin(c *conn) error {
	newest, err := c.queryRow(newestSQL)
	if err != nil {
		return err
	}
	if newest != nil {
		f.captured = newest.lsn(0)
	}
	f.since, err = serverTime(c)
	return err
}

func serverTime(c *conn) (time.Time, error) {
	row, err := c.queryRow(`SELECT GETDATE()`)
	if err != nil {
		return time.Time{}, err
	}
	return row.time(0), nil
}

func (f *fence) lookAtScans(c *conn) (passed bool, err error) {
	if f.blind {
		return false, nil
	}
	scans := map[scan]bool{}
	var ended, endedEmpty bool
	err = c.query(endedScansSQL, nil, func(row record) error {
		s := scan{session: row.int(0), emptyScans: row.int(1), ended: row.time(2)}
		scans[s] = true
		if f.scans != nil && !f.scans[s] {
			ended, endedEmpty = true, endedEmpty || row.int(3) == 0 && row.int(4) == 0
		}
		return nil
	})
	f.blind = isRefusal(err)
	if f.blind {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	f.scans = scans
	if ended {
		f.ended++
	}
	// The first scan to end may have begun before the moment; the second has not.
	return f.ended >= 2 && endedEmpty, nil
}
