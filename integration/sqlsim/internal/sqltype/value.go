package sqltype

import "math"

// Value is an immutable value of some Type. The zero Value is NULL. Two values
// of one type are == exactly when their stored bytes are the same.
//
// By kind, a value is made and read with:
//
//	bit, integers         NewInt, Int
//	money, smallmoney     NewInt, Int (ten-thousandths)
//	decimal, numeric      NewDecimal, Unscaled (NewInt also makes one)
//	float, real           NewFloat, Float
//	character types, xml  Type.NewText, Type.Text; NewRaw, Raw (code page or UTF-16LE)
//	binary and CLR types  NewBytes or NewRaw, Bytes or Raw
//	uniqueidentifier      the same, 16 bytes in stored order
//	date and time types   Type.NewTime, Type.Time
//	sql_variant           NewVariant, Variant
type Value struct {
	raw string
	num int64
}

// present fills the raw half of a number, which tells zero from NULL.
const present = "\x01"

const maxPrecision = 38

// Null returns NULL, the zero Value.
func Null() Value { return Value{} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.num == 0 && v.raw == "" }

// NewInt returns an integer or bit, or the unscaled form of money or a decimal.
func NewInt(n int64) Value { return Value{raw: present, num: n} }

// Int returns what NewInt was given.
func (v Value) Int() int64 { return v.num }

// NewBool returns a bit.
func NewBool(b bool) Value {
	if b {
		return NewInt(1)
	}
	return NewInt(0)
}

// Bool reports whether a bit is 1.
func (v Value) Bool() bool { return v.num != 0 }

// NewFloat returns a float, or a real if f fits 32 bits exactly.
func NewFloat(f float64) Value { return NewInt(int64(math.Float64bits(f))) }

// Float returns a float or real.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.num)) }

// NewRaw returns the value with these stored bytes.
func NewRaw(stored string) Value { return Value{raw: stored, num: 1} }

// Raw returns the stored bytes of a character, binary, GUID or CLR value.
func (v Value) Raw() string { return v.raw }

// NewBytes is NewRaw for a slice, which it copies.
func NewBytes(stored []byte) Value { return NewRaw(string(stored)) }

// Bytes returns a copy of Raw.
func (v Value) Bytes() []byte { return []byte(v.raw) }
