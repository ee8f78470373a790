package builtin

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must not depend on the machine

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

func zoneNames() map[string]string {
	return map[string]string{
		"utc":                            "UTC",
		"gmt standard time":              "Europe/London",
		"w. europe standard time":        "Europe/Berlin",
		"romance standard time":          "Europe/Paris",
		"central europe standard time":   "Europe/Budapest",
		"central european standard time": "Europe/Warsaw",
		"eastern standard time":          "America/New_York",
		"central standard time":          "America/Chicago",
		"mountain standard time":         "America/Denver",
		"pacific standard time":          "America/Los_Angeles",
		"india standard time":            "Asia/Kolkata",
		"nepal standard time":            "Asia/Kathmandu",
		"china standard time":            "Asia/Shanghai",
		"tokyo standard time":            "Asia/Tokyo",
		"aus eastern standard time":      "Australia/Sydney",
		"new zealand standard time":      "Pacific/Auckland",
	}
}

// Zone returns the time zone with a Windows id, in any letter case, or fails with error 9820.
func Zone(id string) (*time.Location, error) {
	name, ok := zoneNames()[strings.ToLower(id)]
	if !ok {
		return nil, sqltype.Errorf(9820, "The time zone parameter '%s' provided to AT TIME ZONE clause is invalid.", id)
	}
	return time.LoadLocation(name)
}

func offsetType(t sqltype.Type) sqltype.Type {
	return sqltype.Scaled(sqltype.DateTimeOffset, t.CatalogScale())
}

func atTimeZone(b *binder) (sqltype.Type, evaluator) {
	t := b.args[0]
	if !t.Kind.IsTemporal() || t.Kind == sqltype.Date || t.Kind == sqltype.Time {
		b.refuse(0)
	}
	id, result := b.text(1).work, offsetType(t)
	var zones sync.Map // loading a zone costs far more than using it
	return result, func(args []sqltype.Value) (sqltype.Value, error) {
		cached, _ := zones.Load(args[1].Raw())
		zone, ok := cached.(*time.Location)
		if !ok {
			var err error
			if zone, err = Zone(id.Text(args[1])); err != nil {
				return sqltype.Null(), err
			}
			zones.Store(args[1].Raw(), zone)
		}
		at := t.Time(args[0])
		if t.Kind != sqltype.DateTimeOffset {
			at = localMoment(at, zone)
		}
		return result.NewTime(at.In(zone))
	}
}

// localMoment reads a wall clock in a zone. A time that is skipped or repeated by a change of
// offset is read with the offset from before the change.
func localMoment(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-day)), offsetAt(wall.Add(day))
	if offsetAt(wall.Add(-before)) != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

func sameWallClock(at time.Time, zone *time.Location) time.Time {
	return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), zone)
}

func withOffset(move func(time.Time, *time.Location) time.Time) func(*binder) (sqltype.Type, evaluator) {
	return func(b *binder) (sqltype.Type, evaluator) {
		t := b.moment(0, sqltype.DateTimeOffset)
		if !b.args[1].Kind.IsString() {
			b.wantAll(sqltype.Int, 1)
		}
		return offsetType(t), func(args []sqltype.Value) (sqltype.Value, error) {
			const limit = 14 * 60
			minutes, ok := offsetMinutes(b.args[1], args[1])
			if !ok || minutes < -limit || minutes > limit {
				return sqltype.Null(), sqltype.Errorf(9812, "The timezone provided to builtin function %s is invalid.", b.name)
			}
			return offsetType(t).NewTime(move(t.Time(args[0]), time.FixedZone("", minutes*60)))
		}
	}
}

func offsetMinutes(t sqltype.Type, v sqltype.Value) (int, bool) {
	if !t.Kind.IsString() {
		return int(v.Int()), true
	}
	at, err := time.Parse("-07:00", t.Text(v))
	return partOf(at, "tzoffset"), err == nil
}
