package condition

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/source"
)

const (
	secondsPerDay = 24 * 60 * 60
	nanosDigits   = 9
	millisDigits  = 3
	// firstMillisYear is the first that SQL Server's datetime has.
	firstMillisYear = 1753
)

// ParseValue reads a column's value from text without quotes, such as schema.Column.Format
// writes. Its error says what would fit, and does not repeat the text.
func ParseValue(text string, column source.Column) (source.Value, error) {
	if column.Kind == source.Millis {
		// Events have this kind for every type with milliseconds, also for those that begin before 1753.
		column.Kind, column.Scale = source.DateTime, millisDigits
	}
	literal := token{kind: textToken, text: text}
	if column.Kind != source.Text {
		literal = bareLiteral(strings.TrimSpace(text), column.Kind)
	}
	value, fits := valueOf(literal, column)
	if !fits {
		return source.Value{}, fmt.Errorf("expected %s", formOf(column, token{kind: bytesToken}))
	}
	return value, nil
}

// bareLiteral returns the literal that some text stands for in a column that is not of text.
func bareLiteral(text string, kind source.Kind) token {
	upper := strings.ToUpper(text)
	digits, isHex := strings.CutPrefix(upper, "0X")
	_, notBytes := hex.DecodeString(digits)
	switch {
	case isHex && notBytes == nil:
		return token{kind: bytesToken, text: digits}
	case upper == "TRUE" || upper == "FALSE":
		return token{kind: boolToken, text: upper}
	case kind != source.UUID && text != "" && numberPattern.FindString(text) == text:
		return token{kind: numberToken, text: text}
	}
	return token{kind: textToken, text: text}
}

// valueOf converts a literal for a column. It reports false for one that has another type,
// or more digits than the column: rounding that would change which rows match.
func valueOf(literal token, column source.Column) (value source.Value, fits bool) {
	switch literal.kind {
	case numberToken:
		value, fits = numberOf(literal.text, column)
	case textToken:
		value, fits = textOf(literal.text, column)
	case bytesToken:
		value.Bytes, _ = hex.DecodeString(literal.text) // the token has only pairs of digits
		fits = column.Kind == source.Binary
	default:
		if literal.text == "TRUE" {
			value.Int = 1
		}
		fits = column.Kind == source.Bool
	}
	value.State = source.Present
	return value, fits
}

func numberOf(text string, column source.Column) (_ source.Value, fits bool) {
	exact, _ := new(big.Rat).SetString(text) // the token is a number
	switch column.Kind {
	case source.Bool:
		return source.Value{Int: int64(exact.Sign())}, text == "0" || text == "1"
	case source.Int32, source.Int64:
		return source.Value{Int: exact.Num().Int64()}, exact.IsInt() && exact.Num().IsInt64()
	case source.Float32:
		return floatOf(text, 32)
	case source.Float64:
		return floatOf(text, 64)
	case source.Decimal:
		plain := exact.FloatString(column.Scale)
		whole, _, _ := strings.Cut(strings.TrimLeft(plain, "-0"), ".")
		scale, _ := exact.FloatPrec()
		return source.Value{Bytes: []byte(plain)}, scale <= column.Scale && len(whole) <= column.Precision-column.Scale
	default:
		return source.Value{}, false
	}
}

func floatOf(text string, bits int) (_ source.Value, fits bool) {
	number, err := strconv.ParseFloat(text, bits)
	return source.Value{Int: int64(math.Float64bits(number))}, err == nil
}

func textOf(text string, column source.Column) (_ source.Value, fits bool) {
	switch column.Kind {
	case source.Text:
		return source.Value{Bytes: []byte(text)}, true
	case source.UUID:
		id, err := uuid.Parse(text)
		return source.Value{Bytes: id[:]}, err == nil
	case source.Date:
		value, fits := momentOf(text, 0, 1, time.DateOnly)
		value.Int /= secondsPerDay
		return value, fits
	case source.Time:
		return momentOf("1970-01-01 "+text, column.Scale, 1, time.DateTime, "2006-01-02 15:04")
	case source.Millis:
		return momentOf(text, millisDigits, firstMillisYear, time.DateTime, "2006-01-02 15:04", time.DateOnly)
	case source.DateTime:
		return momentOf(text, column.Scale, 1, time.DateTime, "2006-01-02 15:04", time.DateOnly)
	case source.Zoned:
		return momentOf(text, column.Scale, 1, time.DateTime+"Z07:00", time.DateTime+" Z07:00", "2006-01-02 15:04Z07:00", "2006-01-02 15:04 Z07:00")
	default:
		return source.Value{}, false
	}
}

// momentOf reads a time in one of some layouts, with at most so many decimals of a second.
func momentOf(text string, decimals, firstYear int, layouts ...string) (_ source.Value, fits bool) {
	const mostOffsetMinutes = 14 * 60
	for _, layout := range layouts {
		at, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), time.UTC)
		if err != nil {
			continue
		}
		_, offset := at.Zone()
		value := source.Value{Int: at.Unix() + int64(offset), Nanos: int32(at.Nanosecond()), Offset: int16(offset / 60)}
		unit := int(math.Pow10(max(0, nanosDigits-decimals)))
		return value, at.Nanosecond()%unit == 0 && at.Year() >= firstYear && max(value.Offset, -value.Offset) <= mostOffsetMinutes
	}
	return source.Value{}, false
}

// formOf says how to write a value for a column, in place of a literal that does not fit it.
func formOf(column source.Column, literal token) string {
	for _, kind := range []tokenKind{numberToken, textToken} {
		requoted := token{kind: kind, text: literal.text}
		wellFormed := kind == textToken || literal.text != "" && numberPattern.FindString(literal.text) == literal.text
		if wellFormed && literal.kind != bytesToken {
			if _, fits := valueOf(requoted, column); fits {
				return fmt.Sprintf("%.100q", requoted)
			}
		}
	}
	switch column.Kind {
	case source.Bool:
		return "0, 1, TRUE or FALSE"
	case source.Int32, source.Int64:
		return "a whole number, such as 42"
	case source.Float32, source.Float64:
		return "a number in that type's range, such as 1.5"
	case source.Decimal:
		return fmt.Sprintf("a number with at most %d digits before its point and %d after it", column.Precision-column.Scale, column.Scale)
	case source.Binary:
		return "bytes, such as 0x0A1B"
	case source.UUID:
		return "an id such as '6f9619ff-8b86-d011-b42d-00c04fc964ff'"
	case source.Date:
		return "a date such as '2026-03-01'"
	case source.Time:
		return fmt.Sprintf("a time such as '09:30:00', with at most %d decimals", column.Scale)
	case source.Millis:
		return fmt.Sprintf("a time from the year %d on, such as '2026-03-01 09:30:00', with at most %d decimals", firstMillisYear, millisDigits)
	case source.DateTime:
		return fmt.Sprintf("a time such as '2026-03-01 09:30:00', with at most %d decimals", column.Scale)
	case source.Zoned:
		return fmt.Sprintf("a time with its offset, such as '2026-03-01 09:30:00+01:00', with at most %d decimals", column.Scale)
	default:
		return "text in single quotes, such as 'open'"
	}
}
