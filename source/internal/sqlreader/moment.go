package sqlreader

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
)

const secondsPerDay = 24 * 60 * 60

// moment reads a date, a time or both as the clock showed them.
func (c Cell) moment(kind source.Kind) (value source.Value, ok bool) {
	t, isTime := c.value.(time.Time)
	if !isTime {
		return parseMoment(bytes.TrimSpace(c.Bytes()), kind)
	}
	if t.Location() == time.Local {
		// The driver had only an instant, and the process's zone must not show.
		t = t.UTC()
	}
	if kind == source.Millis {
		t = t.Round(time.Millisecond)
	}
	_, offset := t.Zone()
	value = source.Value{Int: t.Unix() + int64(offset), Nanos: int32(t.Nanosecond())}
	clock := (value.Int%secondsPerDay + secondsPerDay) % secondsPerDay
	switch kind {
	case source.Date:
		return source.Value{Int: value.Int / secondsPerDay}, clock == 0 && value.Nanos == 0
	case source.Time:
		value.Int = clock
	case source.Zoned:
		value.Offset = int16(offset / 60)
	default:
	}
	return value, offset%60 == 0
}

// momentText is what is left to read. After a mismatch it stays bad.
type momentText struct {
	rest []byte
	bad  bool
}

func (m *momentText) skip(oneOf string) bool {
	for i := range len(oneOf) {
		if len(m.rest) > 0 && m.rest[0] == oneOf[i] {
			m.rest = m.rest[1:]
			return true
		}
	}
	return false
}

func (m *momentText) expect(oneOf string) { m.bad = !m.skip(oneOf) || m.bad }

func (m *momentText) number(digits, most int) (n int) {
	if len(m.rest) < digits || countDigits(m.rest[:digits]) < digits {
		m.bad = true
		return 0
	}
	for _, digit := range m.rest[:digits] {
		n = 10*n + int(digit-'0')
	}
	m.rest, m.bad = m.rest[digits:], m.bad || n > most
	return n
}

// parseMoment reads ISO 8601, Db2's 2017-04-14-07.11.15.000000 and OpenEdge's
// 2017-04-14 07:11:15:000 + 02:00. Hour 24 is the end of the day.
func parseMoment(text []byte, kind source.Kind) (value source.Value, ok bool) {
	m := momentText{rest: text}
	if kind != source.Time {
		value.Int = m.days()
		if kind == source.Date {
			return value, !m.bad && len(m.rest) == 0
		}
		m.expect(" T-")
	}
	seconds, nanos := m.clock()
	value.Int, value.Nanos = value.Int*secondsPerDay+seconds, nanos
	if kind == source.Zoned {
		value.Offset = m.offset()
	}
	return value, !m.bad && len(m.rest) == 0
}

func (m *momentText) days() int64 {
	year := m.number(4, 9999)
	m.expect("-")
	month := m.number(2, 12)
	m.expect("-")
	day := m.number(2, 31)
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	m.bad = m.bad || month == 0 || day == 0 || day > 28 && date.Day() != day
	return date.Unix() / secondsPerDay
}

func (m *momentText) clock() (seconds int64, nanos int32) {
	seconds = int64(m.number(2, 24))
	for range 2 {
		m.expect(":.")
		seconds = 60*seconds + int64(m.number(2, 59))
	}
	if m.skip(".,:") {
		digits := countDigits(m.rest)
		m.bad = m.bad || digits == 0
		unit := int32(time.Second)
		for _, digit := range m.rest[:digits] {
			unit /= 10
			nanos += unit * int32(digit-'0')
			m.bad = m.bad || unit == 0 && digit != '0'
		}
		m.rest = m.rest[digits:]
	}
	m.bad = m.bad || seconds > secondsPerDay || seconds == secondsPerDay && nanos > 0
	return seconds, nanos
}

func (m *momentText) offset() int16 {
	m.skip(" ")
	if m.skip("Z") {
		return 0
	}
	sign := -1
	if !m.skip("-") {
		m.expect("+")
		sign = 1
	}
	m.skip(" ")
	minutes := 60 * m.number(2, 23)
	if m.skip(":") || len(m.rest) > 0 {
		minutes += m.number(2, 59)
	}
	return int16(sign * minutes)
}

func formatMoment(kind source.Kind, value source.Value) string {
	t := time.Unix(value.Int, int64(value.Nanos)).UTC()
	switch kind {
	case source.Date:
		return time.Unix(value.Int*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case source.Time:
		return fmt.Sprintf("%02d%s", value.Int/3600, t.Format(":04:05.999999999"))
	case source.Zoned:
		offset := 60 * int(value.Offset)
		return t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset)).Format("2006-01-02 15:04:05.999999999-07:00")
	default:
		return t.Format("2006-01-02 15:04:05.999999999")
	}
}
