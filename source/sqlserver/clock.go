package sqlserver

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ctcast/ctcast/source"
)

// commitTimes are the commits of a window, ascending, with their times in UTC.
type commitTimes []commitTime

type commitTime struct {
	lsn    lsn
	millis int64
}

func (t commitTimes) find(l lsn) (int, bool) {
	return slices.BinarySearchFunc(t, l, func(c commitTime, l lsn) int { return c.lsn.compare(l) })
}

// from drops the commits before one, which must be there. It searches in growing
// steps, since a table's next commit is seldom far from its last.
func (t commitTimes) from(l lsn) (commitTimes, error) {
	step := 8
	for step < len(t) && t[step].lsn.compare(l) <= 0 {
		t, step = t[step:], 2*step
	}
	i, found := t[:min(step, len(t))].find(l)
	if !found {
		return nil, source.Errorf(source.ErrUnreadable,
			"cdc.lsn_time_mapping has no row for the commit at LSN %s; if that lasts, the table was edited by hand: run `ctcast snapshot` after `ctcast offsets reset`", l)
	}
	return t[i:], nil
}

// clock turns the server's zone-less commit times into UTC.
type clock struct {
	zone   *time.Location
	logger *slog.Logger

	mu sync.Mutex
	// offsets caches the server's answers, by local time.
	offsets map[time.Time]time.Duration
	// noZoneID says that the server can only tell its present offset.
	noZoneID bool
	// repeat is the last repeated hour that a window has met.
	repeat repeatedHour
}

const (
	offsetThenSQL = `SELECT DATEPART(TZOFFSET, CAST(@p1 AS datetime2) AT TIME ZONE CURRENT_TIMEZONE_ID())`
	offsetNowSQL  = `SELECT DATEPART(TZOFFSET, SYSDATETIMEOFFSET())`
	day           = 24 * time.Hour
	// quarter is the step on which clocks change.
	quarter = 15 * time.Minute
)

// commitTimes takes a time that occurs twice for the earlier of its two instants.
func (k *clock) commitTimes(c *conn, commits []commit) (commitTimes, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.trimOffsets()
	times := make(commitTimes, len(commits))
	for i, commit := range commits {
		offset, err := k.offsetAt(c, commit.ended)
		if err != nil {
			return nil, err
		}
		times[i] = commitTime{lsn: commit.lsn, millis: commit.ended.Add(-offset).UnixMilli()}
	}
	return times, nil
}

// trimOffsets empties the cache if it is large, or has the server's present offset.
func (k *clock) trimOffsets() {
	const mostCached = 1000
	if k.offsets == nil || k.noZoneID || len(k.offsets) > mostCached {
		k.offsets = map[time.Time]time.Duration{}
	}
}

func (k *clock) offsetAt(c *conn, local time.Time) (time.Duration, error) {
	if k.zone != nil {
		return zoneOffset(k.zone, local), nil
	}
	midnight := local.Truncate(day)
	first, err := k.ask(c, midnight)
	if err != nil {
		return 0, err
	}
	last, err := k.ask(c, midnight.Add(day))
	if err != nil || first == last {
		return first, err
	}
	return k.ask(c, local.Truncate(quarter))
}

func (k *clock) ask(c *conn, local time.Time) (time.Duration, error) {
	if k.noZoneID {
		local = time.Time{}
	}
	if offset, ok := k.offsets[local]; ok {
		return offset, nil
	}
	sql, args := offsetThenSQL, params{local.Format(dateTimeLayout)}
	if k.noZoneID {
		sql, args = offsetNowSQL, nil
	}
	row, err := c.queryRow(sql, args...)
	// The function came with SQL Server 2022, and the syntax with 2016.
	if !k.noZoneID && slices.Contains([]int32{errSyntax, errUnknownFunction, errBadTimeZone}, numberOf(err)) {
		k.noZoneID = true
		k.logger.Warn("the server cannot name its time zone, so commit times use its present offset from UTC; " +
			"set --source-timezone to keep them right across a change to or from summer time")
		return k.ask(c, local)
	}
	if err != nil {
		return 0, err
	}
	k.offsets[local] = time.Duration(row.int(0)) * time.Minute
	return k.offsets[local], nil
}

// zoneOffset prefers the offset of the day before while it still fits.
func zoneOffset(zone *time.Location, local time.Time) time.Duration {
	offsetOn := func(instant time.Time) time.Duration {
		_, seconds := instant.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetOn(local.Add(-day))
	return offsetOn(local.Add(-before))
}
