package sqltype

import "time"

// Date and time values count ticks of 100 ns since 0001-01-01, or since
// midnight for time. A datetime holds its three-hundredths of a second as the
// nearest tick. A datetimeoffset counts in UTC and keeps its offset in raw.
const (
	ticksPerSecond = 10_000_000
	ticksPerMinute = 60 * ticksPerSecond
	ticksPerDay    = 24 * 60 * ticksPerMinute

	day1753  = 639_905
	day1900  = 693_595
	day1970  = 719_162
	dayCount = 3_652_059

	maxOffsetMinutes = 14 * 60
)

// moment is a wall clock reading and its offset from UTC in minutes.
type moment struct {
	ticks  int64
	offset int
}

func momentOf(at time.Time) moment {
	_, offset := at.Zone()
	seconds := at.Unix() + int64(offset) + day1970*86400
	// Far years would wrap around; just outside the range they are refused.
	seconds = min(max(seconds, -86400), (dayCount+1)*86400)
	return moment{seconds*ticksPerSecond + int64(at.Nanosecond()+50)/100, offset / 60}
}

func (t Type) moment(v Value) moment {
	switch t.Kind {
	case Time:
		return moment{ticks: day1900*ticksPerDay + v.num}
	case DateTimeOffset:
		offset := int(int16(unitAt(v.raw, 0)))
		return moment{v.num + int64(offset)*ticksPerMinute, offset}
	default:
		return moment{ticks: v.num}
	}
}

// NewTime rounds the wall clock of at to t; a datetimeoffset also keeps the offset.
func (t Type) NewTime(at time.Time) (Value, error) { return t.fromMoment(momentOf(at), DateTime2) }

// Time returns a date or time value in UTC, or at its own offset for a
// datetimeoffset. A time falls on 1900-01-01.
func (t Type) Time(v Value) time.Time {
	m := t.moment(v)
	at := time.Unix(m.ticks/ticksPerSecond-day1970*86400-int64(m.offset)*60, m.ticks%ticksPerSecond*100)
	if m.offset == 0 {
		return at.UTC()
	}
	return at.In(time.FixedZone("", m.offset*60))
}

// fromMoment rounds m to t; source names the original type in errors.
func (t Type) fromMoment(m moment, source Kind) (Value, error) {
	first, end := int64(0), int64(dayCount*ticksPerDay)
	ticks := m.ticks
	switch t.Kind {
	case Date:
		ticks -= ticks % ticksPerDay
	case Time:
		ticks = t.roundBelow(ticks%ticksPerDay, ticksPerDay)
	case DateTime:
		first, ticks = day1753*ticksPerDay, roundToDateTime(ticks)
		if ticks == end && m.ticks < end && source.IsTemporal() {
			ticks = end - ticksPerDay + fromThreeHundredths(86400*300-1)
		}
	case SmallDateTime:
		first, end = day1900*ticksPerDay, (day1900+65536)*ticksPerDay
		ticks = roundTo(roundToDateTime(ticks), ticksPerMinute)
	default:
		ticks = t.roundBelow(ticks, end)
	}
	if m.ticks < 0 || ticks < first || ticks >= end {
		return Value{}, Errorf(242, "The conversion of a %s data type to a %s data type resulted in an out-of-range value.", source, t.Kind)
	}
	if t.Kind == DateTimeOffset {
		return newDateTimeOffset(ticks-int64(m.offset)*ticksPerMinute, m.offset)
	}
	return NewInt(ticks), nil
}

func newDateTimeOffset(utc int64, offset int) (Value, error) {
	if utc < 0 || utc >= dayCount*ticksPerDay || offset > maxOffsetMinutes || offset < -maxOffsetMinutes {
		return Value{}, Errorf(8114, "Error converting data type to datetimeoffset.")
	}
	return Value{raw: string([]byte{byte(offset), byte(offset >> 8)}), num: utc}, nil
}

// tickUnit returns the ticks in the last digit of t's fraction of a second.
func (t Type) tickUnit() int64 { return smallPowers[7-t.Scale] }

// roundBelow rounds to t's scale, but down where rounding up would reach end.
func (t Type) roundBelow(ticks, end int64) int64 {
	rounded := roundTo(ticks, t.tickUnit())
	if rounded == end && ticks < end {
		return end - t.tickUnit()
	}
	return rounded
}

func roundTo(ticks, unit int64) int64 { return (ticks + unit/2) / unit * unit }

func roundToDateTime(ticks int64) int64 {
	clock := ticks % ticksPerDay
	return ticks - clock + fromThreeHundredths(toThreeHundredths(clock))
}

func toThreeHundredths(ticks int64) int64 { return (ticks*3 + 50_000) / 100_000 }

func fromThreeHundredths(n int64) int64 { return (n*100_000 + 1) / 3 }

func (k Kind) isLegacyDateTime() bool { return k == DateTime || k == SmallDateTime }
