package sqltype

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
)

// AppendWire appends the protocol's form of a value that is not NULL or a
// sql_variant, without any length. Numbers, dates and times take MaxLength bytes.
func (t *Type) AppendWire(dst []byte, v Value) []byte {
	switch t.Kind {
	case Bit, TinyInt, SmallInt, Int, BigInt, SmallMoney, Float:
		return appendLittleEndian(dst, v.num, kinds[t.Kind].size)
	case Money:
		return appendLittleEndian(appendLittleEndian(dst, v.num>>32, 4), v.num, 4)
	case Real:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case Decimal, Numeric:
		return appendDecimal(dst, v, decimalSize(t.Precision)-1)
	case Time, Date, SmallDateTime, DateTime, DateTime2, DateTimeOffset:
		return t.appendTemporal(dst, v)
	default:
		return append(dst, v.raw...)
	}
}

func appendLittleEndian(dst []byte, n int64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+size]
}

func littleEndian(b []byte) int64 {
	var padded [8]byte
	copy(padded[:], b)
	return int64(binary.LittleEndian.Uint64(padded[:]))
}

// appendDecimal appends a sign and size bytes of magnitude.
func appendDecimal(dst []byte, v Value, size int) []byte {
	sign, magnitude := byte(1), v.num
	if v.num < 0 {
		sign, magnitude = 0, -v.num
	}
	var digits [16]byte
	if v.isSmall() {
		binary.LittleEndian.PutUint64(digits[:], uint64(magnitude))
	} else {
		slices.Reverse(digits[:copy(digits[:], v.raw)])
	}
	return append(append(dst, sign), digits[:size]...)
}

func (t *Type) appendTemporal(dst []byte, v Value) []byte {
	day, clock := v.num/ticksPerDay, v.num%ticksPerDay
	switch t.Kind {
	case SmallDateTime:
		return appendLittleEndian(appendLittleEndian(dst, day-day1900, 2), clock/ticksPerMinute, 2)
	case DateTime:
		return appendLittleEndian(appendLittleEndian(dst, day-day1900, 4), toThreeHundredths(clock), 4)
	case Date:
		return appendLittleEndian(dst, day, 3)
	default:
		dst = appendLittleEndian(dst, clock/t.tickUnit(), timeSize(t.Scale))
	}
	if t.Kind != Time {
		dst = appendLittleEndian(dst, day, 3)
	}
	if t.Kind == DateTimeOffset {
		dst = append(dst, v.raw...)
	}
	return dst
}

// FromWire is the inverse of AppendWire. It reports whether b is a value of t.
func (t Type) FromWire(b []byte) (Value, bool) {
	switch k := t.Kind; {
	case k.IsDecimal():
		return t.decimalFromWire(b)
	case !k.IsNumber() && !k.IsTemporal() && k != UniqueIdentifier:
		return NewBytes(b), !k.IsUnicode() || len(b)%2 == 0
	case len(b) != t.MaxLength():
		return Value{}, false
	case k == UniqueIdentifier:
		return NewBytes(b), true
	case k.IsTemporal():
		return t.temporalFromWire(b)
	}
	return t.numberFromWire(littleEndian(b))
}

func (t Type) numberFromWire(n int64) (Value, bool) {
	switch t.Kind {
	case Bit:
		return NewBool(n != 0), true
	case SmallInt:
		return NewInt(int64(int16(n))), true
	case Int, SmallMoney:
		return NewInt(int64(int32(n))), true
	case Money:
		return NewInt(n<<32 | int64(uint64(n)>>32)), true
	case Real:
		v := NewFloat(float64(math.Float32frombits(uint32(n))))
		return v, isFinite(v.Float())
	default:
		return NewInt(n), t.Kind != Float || isFinite(NewInt(n).Float())
	}
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func (t Type) decimalFromWire(b []byte) (Value, bool) {
	if len(b) < 2 {
		return Value{}, false
	}
	digits := slices.Clone(b[1:])
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if b[0] == 0 {
		n.Neg(n)
	}
	v := NewDecimal(n)
	return v, t.holds(v)
}

func (t Type) temporalFromWire(b []byte) (Value, bool) {
	var firstDay, day, clock int64
	switch t.Kind {
	case SmallDateTime:
		day, clock = day1900+littleEndian(b[:2]), littleEndian(b[2:])*ticksPerMinute
	case DateTime:
		firstDay, day, clock = day1753, day1900+int64(int32(littleEndian(b[:4]))), fromThreeHundredths(littleEndian(b[4:]))
	case Date:
		day = littleEndian(b)
	default:
		size := timeSize(t.Scale)
		day, clock = littleEndian(b[size:min(size+3, len(b))]), littleEndian(b[:size])*t.tickUnit()
	}
	if day < firstDay || day >= dayCount || clock >= ticksPerDay {
		return Value{}, false
	}
	if t.Kind == DateTimeOffset {
		v, err := newDateTimeOffset(day*ticksPerDay+clock, int(int16(littleEndian(b[len(b)-2:]))))
		return v, err == nil
	}
	return NewInt(day*ticksPerDay + clock), true
}
