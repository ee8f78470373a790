package sqltype

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Exact numbers are unscaled integers. One that does not fit 64 bits keeps
// its sign in num and its magnitude in raw.

// NewDecimal returns the decimal with these digits; the scale is the type's.
func NewDecimal(unscaled *big.Int) Value {
	if unscaled.IsInt64() {
		return NewInt(unscaled.Int64())
	}
	return Value{raw: string(unscaled.Bytes()), num: int64(unscaled.Sign())}
}

// Unscaled returns the digits of a decimal, money or integer value.
func (v Value) Unscaled() *big.Int {
	if v.isSmall() {
		return big.NewInt(v.num)
	}
	n := new(big.Int).SetBytes([]byte(v.raw))
	if v.num < 0 {
		n.Neg(n)
	}
	return n
}

func (v Value) isSmall() bool { return len(v.raw) <= 1 }

const maxSmallDigits = 18

var smallPowers = [maxSmallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

func powerOfTen(n int) Value {
	if n <= maxSmallDigits {
		return NewInt(smallPowers[n])
	}
	return NewDecimal(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

func viaBig(op func(z, x, y *big.Int) *big.Int, a, b Value) Value {
	x := a.Unscaled()
	return NewDecimal(op(x, x, b.Unscaled()))
}

func addExact(a, b Value) Value {
	if sum := a.num + b.num; a.isSmall() && b.isSmall() && (sum > a.num) == (b.num > 0) {
		return NewInt(sum)
	}
	return viaBig((*big.Int).Add, a, b)
}

func subtractExact(a, b Value) Value {
	if difference := a.num - b.num; a.isSmall() && b.isSmall() && (difference < a.num) == (b.num > 0) {
		return NewInt(difference)
	}
	return viaBig((*big.Int).Sub, a, b)
}

func multiplyExact(a, b Value) Value {
	if a.isSmall() && b.isSmall() && math.Abs(float64(a.num)*float64(b.num)) < 9e18 {
		return NewInt(a.num * b.num)
	}
	return viaBig((*big.Int).Mul, a, b)
}

// divideExact rounds towards zero.
func divideExact(a, b Value) Value {
	if a.isSmall() && b.isSmall() && a.num != math.MinInt64 {
		return NewInt(a.num / b.num)
	}
	return viaBig((*big.Int).Quo, a, b)
}

func remainderExact(a, b Value) Value {
	if a.isSmall() && b.isSmall() {
		return NewInt(a.num % b.num)
	}
	return viaBig((*big.Int).Rem, a, b)
}

func compareExact(a, b Value) int {
	if a.isSmall() && b.isSmall() {
		return cmp.Compare(a.num, b.num)
	}
	return a.Unscaled().Cmp(b.Unscaled())
}

// rescale changes the number of decimal places, rounding halves away from zero.
func rescale(v Value, from, to int) Value {
	switch {
	case to == from:
		return v
	case to > from:
		return multiplyExact(v, powerOfTen(to-from))
	}
	v = divideExact(v, powerOfTen(from-to-1))
	half := NewInt(5)
	if v.num < 0 {
		half = NewInt(-5)
	}
	return divideExact(addExact(v, half), NewInt(10))
}

// holds reports whether an unscaled number is in the range of the exact type t.
func (t Type) holds(v Value) bool {
	switch t.Kind {
	case TinyInt:
		return v.isSmall() && v.num == int64(uint8(v.num))
	case SmallInt:
		return v.isSmall() && v.num == int64(int16(v.num))
	case Int, SmallMoney:
		return v.isSmall() && v.num == int64(int32(v.num))
	case Decimal, Numeric:
		if !v.isSmall() {
			return v.Unscaled().CmpAbs(powerOfTen(int(t.Precision)).Unscaled()) < 0
		}
		return t.Precision > maxSmallDigits || v.num > -smallPowers[t.Precision] && v.num < smallPowers[t.Precision]
	default:
		return v.isSmall()
	}
}

// magnitudeSize returns the bytes that a decimal's digits need, in 32-bit words.
func magnitudeSize(v Value) int { return 4 * max(1, (v.Unscaled().BitLen()+31)/32) }

func formatExact(v Value, scale int) string {
	var digits string
	if v.isSmall() {
		digits = strconv.FormatInt(v.num, 10)
	} else {
		digits = v.Unscaled().String()
	}
	if scale == 0 {
		return digits
	}
	digits, negative := strings.CutPrefix(digits, "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	text := digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	if negative {
		return "-" + text
	}
	return text
}

// parseExact reads digits with an optional sign and decimal point.
func parseExact(text string) (v Value, scale int, ok bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	if strings.ContainsAny(fraction, "+-") {
		return Value{}, 0, false
	}
	digits := whole + fraction
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return NewInt(n), len(fraction), true
	}
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return Value{}, 0, false
	}
	return NewDecimal(n), len(fraction), true
}
