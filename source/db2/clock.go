package db2

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// slack is how far Capture's times, which are approximate, may be out of order.
const slack = time.Minute

// offsets are the server's offsets from UTC in seconds, as far as ctcast has seen them.
type offsets struct {
	Present int       `json:"present"`
	Seen    time.Time `json:"seen"`
	// The offset changed from Former to Present between From and Until, unless those are zero.
	Former int       `json:"former,omitzero"`
	From   time.Time `json:"from,omitzero"`
	Until  time.Time `json:"until,omitzero"`
}

func (o offsets) followedBy(offset int, now time.Time) offsets {
	now = now.UTC()
	switch {
	case now.Before(o.Seen):
		// The answers to two statements have arrived out of order.
	case offset == o.Present || o.Seen.IsZero():
		o.Present, o.Seen = offset, now
	default:
		o = offsets{Present: offset, Seen: now, Former: o.Present, From: o.Seen, Until: now}
	}
	return o
}

// clock converts wall times, which are what the server's clock showed, given as if in UTC.
type clock struct {
	// zone is nil unless the user has named it.
	zone    *time.Location
	offsets offsets
}

func (c clock) show(instant time.Time) time.Time {
	return instant.In(cmp.Or(c.zone, time.FixedZone("", c.offsets.Present)))
}

// readings returns the instants that a wall time can mean. They differ only around a change of offset.
func (c clock) readings(wall time.Time) (early, late time.Time) {
	at := func(offset int) time.Time { return wall.Add(-time.Duration(offset) * time.Second) }
	former, present := at(c.offsets.Former), at(c.offsets.Present)
	formerFits := !c.offsets.Until.IsZero() && former.Before(c.offsets.Until.Add(slack))
	presentFits := present.After(c.offsets.From.Add(-slack))
	if c.zone != nil {
		const day = 24 * time.Hour
		before, after := c.zoneOffset(wall.Add(-day)), c.zoneOffset(wall.Add(day))
		former, present = at(before), at(after)
		formerFits, presentFits = c.zoneOffset(former) == before, c.zoneOffset(present) == after
	}
	switch {
	case !formerFits:
		return present, present
	case !presentFits:
		return former, former
	case present.Before(former):
		return present, former
	}
	return former, present
}

func (c clock) zoneOffset(instant time.Time) int {
	_, offset := instant.In(c.zone).Zone()
	return offset
}

// latest returns the last reading of a wall time that is not after a bound.
func (c clock) latest(wall, bound time.Time) time.Time {
	if wall.IsZero() {
		return wall
	}
	early, late := c.readings(wall)
	if late.After(bound.Add(slack)) {
		return early
	}
	return late
}

// knowsChange reports whether the time of the last change of offset is known so closely
// that only a wall time in a repeated hour is ambiguous.
func (c clock) knowsChange() bool {
	step := time.Duration(c.offsets.Present-c.offsets.Former) * time.Second
	return c.zone != nil || c.offsets.Until.Sub(c.offsets.From)+2*slack < step.Abs()
}

// firstPass is where, in a window, the first pass through a repeated hour ends.
type firstPass struct {
	// from is the commit at which the window begins.
	from sequence

	mu sync.Mutex
	// near is a wall time in the hour that was looked at, if any was.
	near time.Time
	end  source.Position
}

// date converts the wall times of changes. The synchpoint's time stands in for one that is missing.
func (w *window) date(ctx context.Context, changes []source.Change) (err error) {
	var instant time.Time
	for i := range changes {
		change := &changes[i]
		if i == 0 || !change.Position.SameCommit(changes[i-1].Position) {
			instant, err = w.commitTime(ctx, change.Position, change.CommitTime)
			if err != nil {
				return err
			}
		}
		change.CommitTime = instant
	}
	return nil
}

func (w *window) commitTime(ctx context.Context, at source.Position, wall time.Time) (time.Time, error) {
	if wall.IsZero() {
		return w.synchtime, nil
	}
	early, late := w.clock.readings(wall)
	if early.Equal(w.clock.latest(wall, w.now)) {
		return early, nil
	}
	if !w.clock.knowsChange() {
		return early, source.Errorf(source.ErrUnreadable, "the server's offset from UTC changed at an unknown time between %s and %s, "+
			"so the times of the commits in between are unknown; name its zone with --source-timezone",
			w.clock.offsets.From.Format(time.RFC3339), w.clock.offsets.Until.Format(time.RFC3339))
	}
	end, err := w.endOfFirstPass(ctx, wall, late.Sub(early))
	if end.Before(at) {
		return late, err
	}
	return early, err
}

// endOfFirstPass goes back through the commits of a repeated hour, up to the first
// that cannot be in its second pass as it would then follow a later one.
func (w *window) endOfFirstPass(ctx context.Context, wall time.Time, step time.Duration) (source.Position, error) {
	pass := w.firstPass
	pass.mu.Lock()
	defer pass.mu.Unlock()
	if wall.Sub(pass.near).Abs() <= step+2*slack {
		return pass.end, nil
	}
	var end source.Position
	s := w.source
	bound := w.now
	reach := step + 2*slack
	err := s.db.Query(ctx, `SELECT IBMSNAP_COMMITSEQ, IBMSNAP_LOGMARKER FROM `+s.control("UOW")+` WHERE IBMSNAP_COMMITSEQ >= ?
AND IBMSNAP_LOGMARKER BETWEEN CAST(? AS TIMESTAMP) AND CAST(? AS TIMESTAMP) ORDER BY IBMSNAP_COMMITSEQ DESC`,
		s.db.Params(pass.from.stored(w.width), wall.Add(-reach).Format(time.DateTime), wall.Add(reach).Format(time.DateTime)),
		func(record sqlreader.Record) error {
			shown := record[1].Time(time.UTC)
			bound = w.clock.latest(shown, bound)
			if _, late := w.clock.readings(shown); bound.Before(late) {
				end = positionIn(record[0])
				return sqlreader.ErrEnough
			}
			return nil
		})
	if err == nil {
		pass.near, pass.end = wall, end
	}
	return end, s.forControl(err)
}
