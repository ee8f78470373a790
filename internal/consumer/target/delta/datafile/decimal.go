package datafile

import (
	"bytes"
	"math/big"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// parseDecimal returns text such as -12.30 times ten to the scale, unless that
// has a fraction or too many digits.
func parseDecimal(text []byte, precision, scale int) (*big.Int, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole)+len(fraction) == 0 {
		return nil, false
	}
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if len(whole) > precision-scale || len(fraction) > scale {
		return nil, false
	}
	n, ok := new(big.Int).SetString("0"+string(whole)+string(fraction)+strings.Repeat("0", scale-len(fraction)), 10)
	if ok && negative {
		n.Neg(n)
	}
	return n, ok
}

func decimalText(unscaled *big.Int, scale int) []byte {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	if point := len(digits) - scale; scale > 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	if negative {
		digits = "-" + digits
	}
	return []byte(digits)
}

func (t Type) decimalValue(unscaled *big.Int) parquet.Value {
	switch {
	case t.precision <= int32Digits:
		return parquet.Int32Value(int32(unscaled.Int64()))
	case t.precision <= int64Digits:
		return parquet.Int64Value(unscaled.Int64())
	}
	if unscaled.Sign() < 0 {
		unscaled = new(big.Int).Add(unscaled, modulus(decimalBytes))
	}
	return parquet.FixedLenByteArrayValue(unscaled.FillBytes(make([]byte, decimalBytes)))
}

// unscaledOf reads a decimal in any of the forms that Parquet allows.
func unscaledOf(stored parquet.Value) *big.Int {
	switch stored.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(stored.Int32()))
	case parquet.Int64:
		return big.NewInt(stored.Int64())
	}
	data := stored.ByteArray()
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, modulus(len(data)))
	}
	return n
}

// modulus is what two's complement adds to a negative number of so many bytes.
func modulus(size int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(8*size)) }
