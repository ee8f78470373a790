package codec

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// setDefault puts a column's default into its schema, if Debezium would.
func (c *cell) setDefault(mapping schema.Mapping) {
	defaultValue, ok := parseDefault(&c.column.Column)
	if r := releaseOf(c.modes.Version); r.isLegacy() || mapping >= schema.SecondMapping {
		defaultValue, ok = parseDefaultAs(&c.column.Column, r)
	}
	if !ok || c.column.Kind == source.UUID && !releaseOf(c.modes.Version).atLeast(3, 7, 0) {
		return
	}
	defaultValue.State = source.Present
	modes := *c.modes
	modes.TimeOverflow = "wrap"
	if releaseOf(modes.Version).atLeast(3, 6, 0) {
		modes.TimeOverflow = ""
	}
	writer := *c
	writer.modes, writer.json = &modes, true
	text, err := writer.appendPresent(nil, &defaultValue)
	if err != nil {
		return
	}
	c.defaultValue, c.jsonDefault = defaultValue, string(text)
	switch {
	case c.column.Kind == source.UUID:
		c.jsonDefault = strings.ToLower(c.jsonDefault)
	case c.column.Kind == source.Decimal && c.kind == "string":
		// The literal keeps its own number of decimals.
		literal := strings.Trim(c.column.Default, "()")
		_, fraction, _ := strings.Cut(literal, ".")
		if plain, ok := decimalOfNumber(literal, len(fraction)); ok {
			c.defaultLiteral, c.jsonDefault = plain.Bytes, jsonString(string(plain.Bytes))
		}
	}
	c.avroDefault = c.jsonDefault
	if c.kind == "bytes" {
		// In an Avro default, each byte is the character with that number.
		writer.json, writer.numeric = false, false
		counted, _ := writer.appendPresent(nil, &defaultValue) // it has just succeeded in JSON
		_, size := binary.Varint(counted)
		var characters []rune
		for _, b := range counted[size:] {
			characters = append(characters, rune(b))
		}
		c.avroDefault = jsonString(string(characters))
	}
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,3})?$`)

// parseDefault reads SQL Server's text of a default, such as ((5)) or (N'a'). It must
// get the same result as Debezium, even where that is odd. The default is part of the
// schema, and in JSON the schema is part of every key's bytes.
func parseDefault(column *source.Column) (v source.Value, ok bool) {
	text := column.Default
	if len(text) < len("(0x)") {
		return v, false
	}
	inner := text[2 : len(text)-2]
	switch column.Kind {
	case source.Bool:
		if text == "((1))" {
			v.Int = 1
		}
		return v, true
	case source.Int32, source.Int64:
		digits, _ := innermost(text)
		n, err := strconv.ParseInt(strings.TrimSuffix(digits, "."), 10, 64)
		return source.Value{Int: n}, err == nil && (column.Kind == source.Int64 || n == int64(int32(n)))
	case source.Float32, source.Float64:
		digits, _ := innermost(text)
		number, err := strconv.ParseFloat(digits, 64)
		if column.Kind == source.Float32 {
			number = float64(float32(number))
		}
		return source.Value{Int: int64(math.Float64bits(number))}, err == nil
	case source.Decimal:
		return decimalOfNumber(inner, column.Scale)
	case source.Text:
		literal, ok := innermost(unquote(text))
		return source.Value{Bytes: []byte(literal)}, ok && column.SQLType != "xml"
	case source.UUID:
		return avro.UUIDOfText(unquote(text))
	case source.Binary:
		data, err := hex.DecodeString(text[3 : len(text)-1])
		return source.Value{Bytes: data}, err == nil && strings.HasPrefix(text, "(0x")
	default:
		return parseTimeDefault(column, inner)
	}
}

func unquote(text string) string {
	if first, last := strings.Index(text, "'"), strings.LastIndex(text, "'"); first < last {
		return text[first+1 : last]
	}
	return text
}

// innermost returns what follows every opening parenthesis and precedes every closing one.
func innermost(text string) (string, bool) {
	before, _, _ := strings.Cut(text, ")")
	start := strings.LastIndex(text, "(") + 1
	if start > len(before) {
		return "", false
	}
	return before[start:], !strings.EqualFold(before[start:], "NULL")
}

// decimalOfNumber parses a number. It fails if the number would have to be rounded.
func decimalOfNumber(text string, scale int) (source.Value, bool) {
	if !plainNumber.MatchString(text) {
		return source.Value{}, false
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return source.Value{}, false
	}
	digits, exact := number.FloatPrec()
	return source.Value{Bytes: []byte(number.FloatString(scale))}, exact && digits <= scale
}

func parseTimeDefault(column *source.Column, text string) (source.Value, bool) {
	instant, ok := parseTimeLiteral(column.Kind, text)
	v := avro.ValueOfTime(column.Kind, instant)
	if column.Kind != source.Zoned {
		v.Offset = 0
	}
	return v, ok
}

func parseTimeLiteral(kind source.Kind, text string) (time.Time, bool) {
	text = strings.NewReplacer("T", " ", " +", "+", " -", "-").Replace(text)
	for _, date := range []string{"2006-1-2 ", "2006/1/2 ", "1/2/2006 ", ""} {
		for _, clock := range []string{"15:04:05Z07:00", time.TimeOnly, "15:04", ""} {
			instant, err := time.ParseInLocation(strings.TrimSpace(date+clock), text, time.UTC)
			if err == nil && (date != "" || kind == source.Time) {
				return instant, true
			}
		}
	}
	return time.Time{}, false
}

// RoundDefaults rounds the defaults of time columns as the server does for Debezium.
// NewEncoder does not do this itself, because that would change the bytes of revisions
// that are already stored.
func RoundDefaults(columns []source.Column) []source.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		c := &columns[i]
		literal, quoted := strings.CutPrefix(strings.TrimSuffix(c.Default, "')"), "('")
		instant, ok := parseTimeLiteral(c.Kind, literal)
		if !quoted || !ok {
			continue
		}
		if rounded := roundAsParsed(c.SQLType, instant); !rounded.Equal(instant) {
			c.Default = rounded.Format("('2006-01-02 15:04:05.9999999Z07:00')")
		}
	}
	return columns
}

// roundAsParsed rounds as PARSE(literal AS type) does. Debezium runs that without the
// column's scale.
func roundAsParsed(sqlType string, instant time.Time) time.Time {
	switch name, _, _ := strings.Cut(sqlType, "("); name {
	case "datetime":
		const ticksPerSecond = 300
		ticks := math.Round(float64(instant.Nanosecond()) * ticksPerSecond / float64(time.Second))
		return instant.Truncate(time.Second).Add(time.Duration(ticks) * time.Second / ticksPerSecond).Round(time.Millisecond)
	case "smalldatetime":
		return roundAsParsed("datetime", instant).Round(time.Minute)
	case "datetime2", "datetimeoffset", "time":
		return instant.Round(100 * time.Nanosecond)
	}
	return instant
}
