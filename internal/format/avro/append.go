package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/ctcast/ctcast/source"
)

// These are the bytes of a union's first and second branch, and of an array's end. Avro
// writes them like every integer, as the zigzag varint of encoding/binary.
const (
	NullBranch  = 0
	ValueBranch = 2
	EndOfArray  = 0
)

// The lengths of a UUID, and of its text.
const (
	UUIDBytes = 16
	UUIDChars = 36
)

// These errors say why a value cannot be written. Field.Refusal makes a sentence of each.
var (
	ErrRange    = errors.New("is outside the range of its type")
	errInexact  = errors.New("has more digits than its type")
	ErrText     = errors.New("is not valid Unicode")
	ErrOverflow = errors.New("is outside the years 1677 to 2262, which Debezium's NanoTimestamp holds")
)

// Append writes a value, or null for one that is NULL or unavailable.
func (f *Field) Append(dst []byte, v *source.Value) ([]byte, error) {
	if v.State != source.Present {
		return append(dst, NullBranch), nil
	}
	if f.Optional {
		dst = append(dst, ValueBranch)
	}
	dst, err := f.appendPresent(dst, v)
	if err != nil {
		return dst, f.Refusal(err)
	}
	return dst, nil
}

// Refusal explains why a value of the field cannot be written, and what to do.
func (f *Field) Refusal(cause error) error {
	remedy := "ctcast does not round or cut values, so check that the change table's column has the table's type, " +
		"or leave the column out with `exclude` under table-settings"
	if errors.Is(cause, ErrText) {
		remedy = "it holds half of a surrogate pair or a byte that its code page lacks. " +
			"--invalid-text replace writes U+FFFD in its place, except in a key"
	}
	if errors.Is(cause, ErrOverflow) {
		remedy = "--time-overflow clamp writes the nearest time that fits, and --time-overflow wrap writes the same wrong time as Debezium up to 3.5; " +
			"--time-mode microseconds or isostring holds every year, but changes the field's type"
	}
	return fmt.Errorf("a value in column %q (%s) %w; %s", f.Name, f.SQLType, cause, remedy)
}

func (f *Field) appendPresent(dst []byte, v *source.Value) ([]byte, error) {
	switch f.Kind {
	case source.Bool:
		if v.Int != 0 && v.Int != 1 {
			return dst, ErrRange
		}
		return append(dst, byte(v.Int)), nil
	case source.Int32, source.Date:
		if v.Int < math.MinInt32 || v.Int > math.MaxInt32 {
			return dst, ErrRange
		}
		return binary.AppendVarint(dst, v.Int), nil
	case source.Int64:
		return binary.AppendVarint(dst, v.Int), nil
	case source.Float32:
		return AppendFloat32(dst, math.Float64frombits(uint64(v.Int)))
	case source.Float64:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Int)), nil
	case source.Decimal:
		return AppendDecimal(dst, v.Bytes, f.Precision, f.Scale)
	case source.Text:
		return f.appendText(dst, v.Bytes)
	case source.Binary:
		return AppendBytes(dst, v.Bytes), nil
	case source.UUID:
		if len(v.Bytes) != UUIDBytes {
			return dst, ErrRange
		}
		return AppendUUID(AppendCount(dst, UUIDChars), v.Bytes), nil
	case source.Variant:
		return f.appendVariant(dst, v)
	default:
		return f.appendTime(dst, v)
	}
}

// AppendCount writes a length, or the number of items in a block.
func AppendCount(dst []byte, n int) []byte { return binary.AppendVarint(dst, int64(n)) }

// AppendBytes writes bytes or a string.
func AppendBytes(dst, data []byte) []byte { return append(AppendCount(dst, len(data)), data...) }

// AppendOptional writes text in a union with null. It writes empty text as null.
func AppendOptional(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, NullBranch)
	}
	return AppendBytes(append(dst, ValueBranch), text)
}

// AppendFloat32 writes a float. It fails if the number would have to be rounded.
func AppendFloat32(dst []byte, wide float64) ([]byte, error) {
	narrow := float32(wide)
	if float64(narrow) != wide && !math.IsNaN(wide) {
		return dst, errInexact
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(narrow)), nil
}

// AppendUUID writes an id as lower-case text, without a length.
func AppendUUID(dst, id []byte) []byte { return AppendUUIDIn(dst, id, "0123456789abcdef") }

// AppendUUIDIn is AppendUUID with other hex digits.
func AppendUUIDIn(dst, id []byte, digits string) []byte {
	text := [UUIDChars]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	for i, at := range [UUIDBytes]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34} {
		text[at], text[at+1] = digits[id[i]>>4], digits[id[i]&15]
	}
	return append(dst, text[:]...)
}

func (f *Field) appendVariant(dst []byte, v *source.Value) ([]byte, error) {
	if v.Int < 0 || v.Int > int64(len(v.Bytes)) {
		return dst, ErrRange
	}
	dst, err := f.appendText(dst, v.Bytes[:v.Int])
	if err != nil {
		return dst, err
	}
	return f.appendText(dst, v.Bytes[v.Int:])
}

func (f *Field) appendText(dst, text []byte) ([]byte, error) {
	switch {
	case utf8.Valid(text):
		return AppendBytes(dst, text), nil
	case f.Replace:
		return AppendRepaired(dst, text), nil
	default:
		return dst, ErrText
	}
}

// AppendRepaired writes a string with U+FFFD for each invalid character.
func AppendRepaired(dst, text []byte) []byte {
	length := 0
	for rest := text; len(rest) > 0; {
		r, size := NextRune(rest)
		length, rest = length+utf8.RuneLen(r), rest[size:]
	}
	dst = AppendCount(dst, length)
	for len(text) > 0 {
		r, size := NextRune(text)
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// NextRune is utf8.DecodeRune, but takes the three bytes of an unpaired surrogate for
// one invalid character.
func NextRune(text []byte) (r rune, size int) {
	isSurrogate := len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80
	if isSurrogate {
		return utf8.RuneError, 3
	}
	return utf8.DecodeRune(text)
}
