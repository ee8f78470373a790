package datafile

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/source"
)

const (
	secondsPerDay = 24 * 60 * 60
	// tickNanos is the number of nanoseconds in the seventh digit after the second.
	tickNanos = 100
)

// timeLayouts have a fixed width, so that times without a zone sort as text.
var timeLayouts = map[source.Kind]string{
	source.Date:     time.DateOnly,
	source.Time:     "15:04:05.0000000",
	source.Millis:   "2006-01-02T15:04:05.0000000",
	source.DateTime: "2006-01-02T15:04:05.0000000",
	source.Zoned:    "2006-01-02T15:04:05.0000000-07:00",
}

type variant struct {
	BaseType string `json:"base_type"`
	Text     string `json:"text"`
}

// appendText writes a value of any kind but Binary as text that loses nothing.
func appendText(dst []byte, kind source.Kind, v source.Value) []byte {
	switch kind {
	case source.Bool, source.Int32, source.Int64:
		return strconv.AppendInt(dst, v.Int, 10)
	case source.Float32, source.Float64:
		return strconv.AppendFloat(dst, floatOf(v), 'f', -1, 64)
	case source.UUID:
		return append(dst, uuid.UUID(v.Bytes).String()...)
	case source.Date:
		return time.Unix(v.Int*secondsPerDay, 0).UTC().AppendFormat(dst, timeLayouts[kind])
	case source.Time, source.Millis, source.DateTime, source.Zoned:
		offset := int(v.Offset) * 60
		return time.Unix(v.Int-int64(offset), int64(v.Nanos)).In(time.FixedZone("", offset)).AppendFormat(dst, timeLayouts[kind])
	case source.Variant:
		text, _ := json.Marshal(variant{string(v.Bytes[:v.Int]), string(v.Bytes[v.Int:])}) // Strings always marshal.
		return append(dst, text...)
	default:
		return append(dst, v.Bytes...)
	}
}

// parseText is the inverse of appendText. It fails rather than round.
func parseText(text []byte, to source.Column) (source.Value, bool) {
	switch to.Kind {
	case source.Text:
		return source.Value{Bytes: bytes.Clone(text)}, true
	case source.Bool, source.Int32, source.Int64:
		return parseInteger(text, to.Kind)
	case source.Float32, source.Float64:
		f, err := strconv.ParseFloat(string(text), 64)
		exact := bytes.Equal(appendText(nil, to.Kind, floatValue(f)), trimFraction(text))
		return floatValue(f), err == nil && exact && (to.Kind == source.Float64 || float64(float32(f)) == f)
	case source.Decimal:
		unscaled, ok := parseDecimal(text, maxPrecision, to.Scale)
		if !ok {
			return source.Value{}, false
		}
		return source.Value{Bytes: decimalText(unscaled, to.Scale)}, true
	case source.UUID:
		id, err := uuid.ParseBytes(text)
		return source.Value{Bytes: id[:]}, err == nil
	case source.Variant:
		var content variant
		err := json.Unmarshal(text, &content)
		return source.Value{Bytes: []byte(content.BaseType + content.Text), Int: int64(len(content.BaseType))}, err == nil && content.BaseType != ""
	default:
		return parseTime(text, to.Kind)
	}
}

func parseInteger(text []byte, kind source.Kind) (source.Value, bool) {
	n, err := strconv.ParseInt(string(trimFraction(text)), 10, 64)
	fits := kind == source.Int64 || kind == source.Int32 && n == int64(int32(n)) || n == 0 || n == 1
	return source.Value{Int: n}, err == nil && fits
}

// trimFraction drops the zeros at the end of a fraction, and then a bare point.
func trimFraction(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}

func parseTime(text []byte, kind source.Kind) (source.Value, bool) {
	layout, known := timeLayouts[kind]
	instant, err := time.ParseInLocation(layout, string(text), time.UTC)
	_, offset := instant.Zone()
	v := source.Value{Int: instant.Unix() + int64(offset), Nanos: int32(instant.Nanosecond()), Offset: int16(offset / 60)}
	switch kind {
	case source.Date:
		v.Int /= secondsPerDay
	case source.Time:
		hour, minute, second := instant.Clock()
		v.Int = int64(hour*3600 + minute*60 + second)
	}
	return v, known && err == nil
}
