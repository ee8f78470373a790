package codec

import (
	"bytes"
	"math"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

const (
	milli = int64(time.Millisecond)
	micro = int64(time.Microsecond)
	nano  = int64(time.Nanosecond)
)

// chooseTimeType picks the type that Debezium gives a time under its time.precision.mode.
func (c *cell) chooseTimeType() {
	const family = "io.debezium.time."
	kind, mode := c.column.Kind, c.modes.Times
	noun := "Timestamp"
	switch kind {
	case source.Date:
		noun = "Date"
	case source.Time:
		noun = "Time"
	default:
	}
	c.version, c.kind = 1, "int64"
	// The adaptive modes take the coarsest unit that holds the column's digits.
	adaptive := mode == "" || mode == "adaptive_time_microseconds"
	alwaysMicros := mode == "microseconds" || mode == "adaptive_time_microseconds" && kind == source.Time
	switch {
	case kind == source.Zoned:
		c.kind, c.name = "string", family+"ZonedTimestamp"
	case mode == "isostring":
		c.kind, c.name = "string", family+"Iso"+noun
	case mode == "connect":
		c.unit, c.name = milli, "org.apache.kafka.connect.data."+noun
	case kind == source.Date, adaptive && !alwaysMicros && c.column.Scale <= avro.MillisDigits:
		c.unit, c.name = milli, family+noun
	case alwaysMicros, adaptive && c.column.Scale <= avro.MicrosDigits:
		c.unit, c.name = micro, family+"Micro"+noun
	default:
		c.unit, c.name = nano, family+"Nano"+noun
	}
	if c.unit == milli && noun != "Timestamp" {
		c.kind = "int32"
	}
}

func (c *cell) appendTime(dst []byte, v *source.Value) ([]byte, error) {
	kind := c.column.Kind
	if kind == source.Date {
		if c.unit != 0 {
			return c.integer(dst, v.Int), nil
		}
		v = &source.Value{Int: v.Int * avro.SecondsPerDay}
	}
	if !avro.TimeInRange(kind, v) {
		return dst, avro.ErrRange
	}
	if c.unit == 0 {
		var buffer [len(avro.ZonedLayout)]byte
		return c.converter.text(dst, shortenISO(avro.AppendISO(buffer[:0], kind, v), kind, v)), nil
	}
	count := v.Int*(int64(time.Second)/c.unit) + int64(v.Nanos)/c.unit
	if c.unit == nano && time.Unix(0, count).Unix() != v.Int {
		switch mode := c.modes.TimeOverflow; {
		case mode == "":
			return dst, avro.ErrOverflow
		case mode == "clamp" && v.Int < 0:
			count = math.MinInt64
		case mode == "clamp":
			count = math.MaxInt64
		}
	}
	return c.integer(dst, count), nil
}

// shortenISO rewrites the text of avro.AppendISO in place as Java writes it: without
// zeros at the end of the fraction, and with Z for UTC.
func shortenISO(text []byte, kind source.Kind, v *source.Value) []byte {
	if kind == source.Date {
		return append(text[:len(time.DateOnly)], 'Z')
	}
	end := bytes.IndexByte(text, '.') + 1 + avro.TextDigits
	short := bytes.TrimSuffix(bytes.TrimRight(text[:end], "0"), []byte("."))
	if v.Offset == 0 {
		return append(short, 'Z')
	}
	return append(short, text[end:]...)
}

// digits returns how many digits after the second a time keeps.
func (c *cell) digits() int {
	switch c.unit {
	case milli:
		return avro.MillisDigits
	case micro:
		return avro.MicrosDigits
	}
	return avro.TextDigits
}

// timeOfCount is the inverse of appendTime for a number.
func (c *cell) timeOfCount(count int64) (source.Value, bool) {
	if c.column.Kind == source.Date {
		return source.Value{Int: count}, count >= avro.FirstSecond/avro.SecondsPerDay && count <= avro.LastSecond/avro.SecondsPerDay
	}
	perSecond := int64(time.Second) / c.unit
	v := avro.ValueOfTime(source.DateTime, time.Unix(count/perSecond, count%perSecond*c.unit).UTC())
	return v, avro.TimeInRange(c.column.Kind, &v)
}

// timeOfText is the inverse of appendTime for text.
func (c *cell) timeOfText(text string) (source.Value, bool) {
	layout := time.RFC3339
	switch c.column.Kind {
	case source.Date:
		layout = "2006-01-02Z07:00"
	case source.Time:
		layout = "15:04:05Z07:00"
	default:
	}
	instant, err := time.ParseInLocation(layout, text, time.UTC)
	v := avro.ValueOfTime(c.column.Kind, instant)
	return v, err == nil && avro.TimeInRange(c.column.Kind, &v)
}
