package sqlserver

import (
	"fmt"
	"time"
)

// repeatedHour is the local times that occur twice when summer time ends, and
// what the log has shown of them so far.
type repeatedHour struct {
	start  time.Time
	length time.Duration
	// seen is the last commit that was looked at, and latest the greatest time up to it.
	seen   lsn
	latest time.Time
	// turn is the first commit of the second pass, once the log has shown it.
	turn lsn
}

// leastTurn tells the clocks' going back from a correction of the time. An idle
// log has an entry every five minutes, so the former shows as nearly an hour.
const leastTurn = time.Minute

// The server may go by the index on the time, in which a running scan has rows too.
const repeatedSQL = `SELECT ` + commitColumns + ` %s WHERE tran_end_time >= CAST(@p1 AS datetime2) AND tran_end_time < CAST(@p2 AS datetime2)
	AND start_lsn > CAST(@p3 AS binary(10)) AND start_lsn < CAST(@p4 AS binary(10)) ORDER BY start_lsn`

func (h *repeatedHour) has(local time.Time) bool {
	return !local.Before(h.start) && local.Before(h.start.Add(h.length))
}

// see takes the hour's commits in the order of the log, and ignores those that it has had.
func (h *repeatedHour) see(c commit) {
	if c.lsn.compare(h.seen) <= 0 {
		return
	}
	h.seen = c.lsn
	if h.turn.isZero() && h.latest.Sub(c.ended) > leastTurn {
		h.turn = c.lsn
	}
	if c.ended.After(h.latest) {
		h.latest = c.ended
	}
}

// catchUp sees the hour's commits before an LSN, which another process may have read.
func (h *repeatedHour) catchUp(c *conn, before lsn) error {
	if !h.turn.isZero() || before.compare(h.seen) <= 0 {
		return nil
	}
	after := h.seen
	args := params{h.start.Format(dateTimeLayout), h.start.Add(h.length).Format(dateTimeLayout), after[:], before[:]}
	return c.query(fmt.Sprintf(repeatedSQL, c.skipLocked), args, func(row record) error {
		h.see(readCommit(row))
		return nil
	})
}

// windowTimes turns the local times of consecutive commits into UTC, in place. Their order
// in the log shows which instant is meant by a time that occurs twice.
func (k *clock) windowTimes(c *conn, times commitTimes) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.trimOffsets()
	var offset time.Duration
	checked := int64(-1)
	for i, local := range times {
		at, step := commit{lsn: local.lsn, ended: time.UnixMilli(local.millis).UTC()}, local.millis/quarter.Milliseconds()
		if step != checked {
			var err error
			offset, err = k.offsetAt(c, at.ended)
			if err == nil {
				err = k.enter(c, at)
			}
			if err != nil {
				return err
			}
			checked = step
		}
		times[i].millis -= offset.Milliseconds()
		if !k.repeat.has(at.ended) {
			continue
		}
		k.repeat.see(at)
		if !k.repeat.turn.isZero() && at.lsn.compare(k.repeat.turn) >= 0 {
			times[i].millis += k.repeat.length.Milliseconds()
		}
	}
	return nil
}

// enter makes repeat ready for a commit, if its time occurs twice.
func (k *clock) enter(c *conn, at commit) error {
	if !k.repeat.has(at.ended) {
		hour, err := k.repeatAt(c, at.ended.Truncate(quarter))
		if err != nil || hour.length == 0 {
			return err
		}
		k.repeat = hour
	}
	return k.repeat.catchUp(c, at.lsn)
}

// repeatAt returns the repeated hour that a quarter of an hour is in, or else the zero one.
func (k *clock) repeatAt(c *conn, local time.Time) (repeatedHour, error) {
	const longest = 2 * time.Hour
	offset, err := k.offsetAt(c, local)
	if err != nil {
		return repeatedHour{}, err
	}
	if later, err := k.offsetAt(c, local.Add(longest)); err != nil || later >= offset {
		return repeatedHour{}, err
	}
	// The earlier offset lasts to the end of the hour.
	end, next := local, offset
	for next == offset && err == nil {
		end = end.Add(quarter)
		next, err = k.offsetAt(c, end)
	}
	hour := repeatedHour{start: end.Add(next - offset), length: offset - next}
	if err != nil || !hour.has(local) {
		return repeatedHour{}, err
	}
	return hour, nil
}
