package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/format/avro"
)

// converter writes primitive values as Kafka Connect's JSON or Avro converter does. The
// JSON must match Java's byte for byte, because a key's bytes decide its partition.
type converter struct{ json bool }

func (w converter) boolean(dst []byte, value bool) []byte {
	switch {
	case w.json:
		return strconv.AppendBool(dst, value)
	case value:
		return append(dst, 1)
	}
	return append(dst, 0)
}

func (w converter) integer(dst []byte, n int64) []byte {
	if w.json {
		return strconv.AppendInt(dst, n, 10)
	}
	return binary.AppendVarint(dst, n)
}

func (w converter) float(dst []byte, number float64, bitSize int) ([]byte, error) {
	switch {
	case w.json && (math.IsNaN(number) || math.IsInf(number, 0)):
		return dst, avro.ErrRange
	case w.json:
		return appendJavaFloat(dst, number, bitSize), nil
	case bitSize == 32:
		return avro.AppendFloat32(dst, number)
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), nil
}

func (w converter) bytes(dst, data []byte) []byte {
	if w.json {
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
	}
	return avro.AppendBytes(dst, data)
}

// text writes U+FFFD for what is not UTF-8.
func (w converter) text(dst, text []byte) []byte {
	dst, _ = w.checkedText(dst, text)
	return dst
}

// checkedText also reports whether all of the text was UTF-8.
func (w converter) checkedText(dst, text []byte) (_ []byte, valid bool) {
	switch {
	case w.json:
		return appendJSONString(dst, text)
	case utf8.Valid(text):
		return avro.AppendBytes(dst, text), true
	}
	return avro.AppendRepaired(dst, text), false
}

// openText starts a string of a known length that needs no escapes.
func (w converter) openText(dst []byte, length int) []byte {
	if w.json {
		return append(dst, '"')
	}
	return avro.AppendCount(dst, length)
}

// mark writes JSON's punctuation. In Avro it writes nothing.
func (w converter) mark(dst []byte, punctuation byte) []byte {
	if w.json {
		return append(dst, punctuation)
	}
	return dst
}

// appendJavaFloat writes 100.0 and 1.0E10: always a point, and an exponent
// outside 0.001 to 10,000,000.
func appendJavaFloat(dst []byte, number float64, bitSize int) []byte {
	format, limit := byte('f'), 1e-3
	if bitSize == 32 {
		limit = float64(float32(limit))
	}
	if size := math.Abs(number); size != 0 && (size < limit || size >= 1e7) {
		format = 'e'
	}
	var buffer [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(buffer[:0], number, format, -1, bitSize), []byte("e"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}

// appendJavaDecimal writes a plain decimal as Java's BigDecimal does. That uses an
// exponent if the first significant digit is past the sixth decimal.
func appendJavaDecimal(dst, text []byte) []byte {
	const plainDecimals = 6
	fraction, small := bytes.CutPrefix(bytes.TrimPrefix(text, []byte("-")), []byte("0."))
	if !small {
		return append(dst, text...)
	}
	zeros := len(fraction) - max(1, len(bytes.TrimLeft(fraction, "0")))
	if zeros < plainDecimals {
		return append(dst, text...)
	}
	if text[0] == '-' {
		dst = append(dst, '-')
	}
	dst = append(dst, fraction[zeros])
	if zeros+1 < len(fraction) {
		dst = append(append(dst, '.'), fraction[zeros+1:]...)
	}
	return strconv.AppendInt(append(dst, "E-"...), int64(zeros+1), 10)
}
