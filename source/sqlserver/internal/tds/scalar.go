package tds

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

const (
	secondsPerDay = 24 * 60 * 60
	// year1 and year1900 are the days, counted from 1970, from which dates count.
	year1    = -719162
	year1900 = -25567

	dateBytes  = 3
	guidBytes  = 16
	moneyScale = 4
	maxDigits  = 38
)

// scalar decodes a number, a time or a GUID.
func (d *decoder) scalar(c column, data []byte, cell *Cell) {
	var ok bool
	switch c.id {
	case typeIntN, typeInt1, typeInt2, typeInt4, typeInt8:
		cell.Type = Integer
		cell.Int, ok = integer(data)
	case typeBitN, typeBit:
		cell.Type, ok = Bit, len(data) == 1
		if ok && data[0] != 0 {
			cell.Int = 1
		}
	case typeFloatN, typeFloat4, typeFloat8:
		cell.Type = Float
		cell.Int, ok = floatBits(data)
	case typeDecimal, typeNumeric:
		ok = d.decimal(data, int(c.scale), cell)
	case typeMoneyN, typeMoney, typeMoney4:
		ok = d.money(data, cell)
	case typeGUID:
		ok = len(data) == guidBytes
		d.keep(Bytes, append(d.rowBytes, data...), cell)
	case typeDateTimeN, typeDateTime, typeDateTime4:
		ok = cell.setDateTime(data)
	case typeDate:
		ok = len(data) == dateBytes
		cell.Type, cell.Int = Time, (year1+int64(unsigned(data)))*secondsPerDay
	case typeTime, typeDateTime2, typeDateTimeOffset:
		ok = cell.setScaledTime(c, data)
	}
	if !ok {
		d.fail(notUnderstood("a value of type 0x%02X and scale %d is malformed in its %d bytes", c.id, c.scale, len(data)))
	}
}

func unsigned(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

func integer(data []byte) (int64, bool) {
	switch len(data) {
	case 1:
		return int64(data[0]), true // tinyint has no sign
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(data))), true
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(data)), true
	}
	return 0, false
}

func floatBits(data []byte) (int64, bool) {
	switch len(data) {
	case 4:
		return int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(data)), true
	}
	return 0, false
}

// decimal reads a sign, which is 1 for plus, and one to four 32-bit words.
func (d *decoder) decimal(data []byte, scale int, cell *Cell) bool {
	const lowDigits, lowLimit = 19, 1e19
	var words [16]byte
	validLength := len(data) >= 5 && len(data) <= 1+len(words) && len(data)%4 == 1
	if !validLength || scale > maxDigits {
		return false
	}
	copy(words[:], data[1:])
	high, low := binary.LittleEndian.Uint64(words[8:]), binary.LittleEndian.Uint64(words[:])
	negative := data[0] == 0 && high|low != 0
	digits := make([]byte, 0, 2*(lowDigits+1))
	switch {
	case high >= lowLimit:
		return false
	case high > 0:
		high, low = bits.Div64(high, low, lowLimit)
		digits = append(strconv.AppendUint(digits, high, 10), make([]byte, lowDigits)...)
		for i := range lowDigits {
			digits[len(digits)-1-i], low = '0'+byte(low%10), low/10
		}
	default:
		digits = strconv.AppendUint(digits, low, 10)
	}
	d.keep(Bytes, appendScaled(d.rowBytes, negative, digits, scale), cell)
	return true
}

func (d *decoder) money(data []byte, cell *Cell) bool {
	units, _ := integer(data)
	if len(data) == 8 {
		units = int64(bits.RotateLeft64(uint64(units), 32)) // the high half comes first
	}
	magnitude := uint64(units)
	if units < 0 {
		magnitude = -magnitude
	}
	d.keep(Bytes, appendScaled(d.rowBytes, units < 0, strconv.AppendUint(make([]byte, 0, 20), magnitude, 10), moneyScale), cell)
	return len(data) == 4 || len(data) == 8
}

// appendScaled writes a number with exactly scale decimals.
func appendScaled(dst []byte, negative bool, digits []byte, scale int) []byte {
	if negative {
		dst = append(dst, '-')
	}
	whole := max(0, len(digits)-scale)
	dst = append(dst, digits[:whole]...)
	if whole == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

// setDateTime reads a smalldatetime or a datetime. The latter's 300ths of a
// second are rounded to the millisecond, as the server shows them.
func (c *Cell) setDateTime(data []byte) bool {
	var days, seconds int64
	switch len(data) {
	case 4:
		days, seconds = int64(binary.LittleEndian.Uint16(data)), 60*int64(binary.LittleEndian.Uint16(data[2:]))
	case 8:
		ticks := binary.LittleEndian.Uint32(data[4:])
		days, seconds = int64(int32(binary.LittleEndian.Uint32(data))), int64(ticks/300)
		c.Nanos = int32((ticks%300*10+1)/3) * 1e6
	default:
		return false
	}
	c.Type, c.Int = Time, (year1900+days)*secondsPerDay+seconds
	return true
}

// setScaledTime reads a time of day, then a date and then an offset if the type
// has them. With an offset, the other two are in UTC.
func (c *Cell) setScaledTime(of column, data []byte) bool {
	const maxScale, offsetBytes = 7, 2
	size := len(data)
	switch of.id {
	case typeDateTime2:
		size -= dateBytes
	case typeDateTimeOffset:
		size -= dateBytes + offsetBytes
	}
	if of.scale > maxScale || size < 3 || size > 5 {
		return false
	}
	nanos, rest := unsigned(data[:size]), data[size:]
	for range 9 - of.scale {
		nanos *= 10
	}
	if len(rest) > dateBytes {
		c.Offset, rest = int16(binary.LittleEndian.Uint16(rest[dateBytes:])), rest[:dateBytes]
	}
	c.Type, c.Nanos = Time, int32(nanos%1e9)
	c.Int = (year1+int64(unsigned(rest)))*secondsPerDay + int64(nanos/1e9) + 60*int64(c.Offset)
	return true
}
