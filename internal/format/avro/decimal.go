package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/big"
	"math/bits"
	"strings"
)

// 38 digits and a sign fit 128 bits.
const (
	maxPrecision = 38
	DecimalBytes = 16
)

// These errors say why a decimal cannot be written.
var (
	ErrNumber = errors.New("is not a plain decimal number")
	errScale  = errors.New("does not have the number of decimals of its type")
)

func validDecimal(precision, scale int) bool {
	return 1 <= precision && precision <= maxPrecision && 0 <= scale && scale <= precision
}

// AppendDecimal writes text such as -12.30 as Avro does: the unscaled integer,
// in the fewest bytes of big-endian two's complement.
func AppendDecimal(dst, text []byte, precision, scale int) ([]byte, error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction := text, text[len(text):]
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		whole, fraction = text[:point], text[point+1:]
	}
	if len(whole)+len(fraction) == 0 {
		return dst, ErrNumber
	}
	for len(whole) > 0 && whole[0] == '0' {
		whole = whole[1:]
	}
	var n uint128
	switch {
	case !n.addDigits(whole) || !n.addDigits(fraction):
		return dst, ErrNumber
	case len(fraction) != scale:
		return dst, errScale
	case len(whole) > precision-scale:
		return dst, errInexact
	case negative:
		n.negate()
	}
	var wide [DecimalBytes]byte
	binary.BigEndian.PutUint64(wide[:], n.high)
	binary.BigEndian.PutUint64(wide[8:], n.low)
	return AppendBytes(dst, wide[DecimalBytes-n.signedBytes():]), nil
}

type uint128 struct{ high, low uint64 }

// addDigits appends decimal digits to n. It ignores overflow, because the caller then
// refuses a number with so many digits.
func (n *uint128) addDigits(digits []byte) bool {
	for _, digit := range digits {
		if !isDigit(digit) {
			return false
		}
		over, low := bits.Mul64(n.low, 10)
		low, carry := bits.Add64(low, uint64(digit-'0'), 0)
		n.high, n.low = n.high*10+over+carry, low
	}
	return true
}

func (n *uint128) negate() {
	low, borrow := bits.Sub64(0, n.low, 0)
	n.high, n.low = -n.high-borrow, low
}

// signedBytes returns how many bytes hold n and its sign bit.
func (n *uint128) signedBytes() int {
	sign := uint64(int64(n.high) >> 63)
	if high := n.high ^ sign; high != 0 {
		return (64+bits.Len64(high))/8 + 1
	}
	return bits.Len64(n.low^sign)/8 + 1
}

// DecimalText is the inverse of AppendDecimal.
func DecimalText(data []byte, scale int) ([]byte, bool) {
	if len(data) == 0 || len(data) > DecimalBytes {
		return nil, false
	}
	n := new(big.Int).SetBytes(data)
	var text []byte
	if data[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))), n)
		text = append(text, '-')
	}
	digits := n.String()
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	text = append(text, digits[:point]...)
	if scale > 0 {
		text = append(append(text, '.'), digits[point:]...)
	}
	return text, true
}
