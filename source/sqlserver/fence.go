package sqlserver

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/source"
)

const lastScanSQL = `SELECT TOP (1) session_id, empty_scan_count, end_time, tran_count, error_count
FROM sys.dm_cdc_log_scan_sessions WHERE session_id > 0 AND end_time IS NOT NULL ORDER BY end_time DESC, session_id DESC`

// scan identifies a finished scan of the log. Empty scans share a session.
type scan struct {
	session, emptyScans int64
	ended               time.Time
}

// fence watches for proof that capture has passed the moment of its first look.
type fence struct {
	since time.Time
	// blind says that the login cannot see scans.
	blind bool
	last  scan
	// ended counts the scans that were seen to end after the first look.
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
		if err := sleep(ctx, min(pause+time.Since(began)/10, 2*time.Second)); err != nil {
			return source.Position{}, err
		}
	}
}

func (f *fence) look(c *conn) (at source.Position, passed bool, err error) {
	first := f.since.IsZero()
	if first {
		now, err := c.queryRow(`SELECT GETDATE()`)
		if err != nil {
			return at, false, err
		}
		f.since = now.time(0)
	}
	if passed, err = f.lookAtScans(c); err != nil {
		return at, false, err
	}
	// Read after the scan, so that it covers whatever that scan captured.
	newest, err := c.queryRow(newestSQL)
	if err != nil || newest == nil {
		return at, passed && err == nil, err
	}
	return newest.lsn(0).end(), passed || newest.time(1).After(f.since), nil
}

func (f *fence) lookAtScans(c *conn) (passed bool, err error) {
	if f.blind {
		return false, nil
	}
	row, err := c.queryRow(lastScanSQL)
	if f.blind = numberOf(err) != 0 && !errors.Is(err, source.ErrBusy) && !errors.Is(err, source.ErrUnavailable); f.blind {
		return false, nil
	}
	if err != nil || row == nil {
		return false, err
	}
	latest := scan{session: row.int(0), emptyScans: row.int(1), ended: row.time(2)}
	if f.last != (scan{}) && latest != f.last {
		f.ended++
	}
	f.last = latest
	// The first scan to end may have begun before the moment; the second has not.
	return f.ended >= 2 && row.int(3) == 0 && row.int(4) == 0, nil
}
