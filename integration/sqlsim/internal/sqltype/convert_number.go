package sqltype

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

func overflow(from string, to Kind) error {
	return Errorf(8115, "Arithmetic overflow error converting %s to data type %s.", from, to.inMessages())
}

func convertNumber(v Value, from, to Type) (Value, error) {
	switch {
	case to.Kind == Bit:
		return NewBool(from.float(v) != 0), nil
	case to.Kind.IsFloat():
		return to.fromFloat(from.float(v))
	case from.Kind.IsFloat():
		v = floatToExact(v.Float(), to)
	case from.Kind.IsDecimal() && to.Kind.IsInteger():
		v = divideExact(v, powerOfTen(int(from.Scale)))
	default:
		v = rescale(v, from.CatalogScale(), to.CatalogScale())
	}
	switch {
	case to.holds(v):
		return v, nil
	case from.Kind.IsInteger() && from.Kind != BigInt && to.Kind.IsInteger():
		return Value{}, Errorf(220, "Arithmetic overflow error for data type %s, value = %d.", to.Kind, v.num)
	}
	return Value{}, overflow(from.Kind.inMessages().String(), to.Kind)
}

// float returns the nearest float to a number of type t.
func (t Type) float(v Value) float64 {
	const exactLimit = 1 << 53
	scale := t.CatalogScale()
	switch {
	case t.Kind.IsFloat():
		return v.Float()
	case v.isSmall() && scale <= maxSmallDigits && v.num > -exactLimit && v.num < exactLimit:
		return float64(v.num) / float64(smallPowers[scale])
	}
	f, _ := new(big.Rat).SetFrac(v.Unscaled(), powerOfTen(scale).Unscaled()).Float64()
	return f
}

func (t Type) fromFloat(f float64) (Value, error) {
	if t.Kind == Real {
		f = float64(float32(f))
	}
	if !isFinite(f) {
		return Value{}, overflow("expression", t.Kind)
	}
	return NewFloat(f), nil
}

// floatToExact truncates for integers and rounds for other types.
func floatToExact(f float64, to Type) Value {
	if to.Kind.IsInteger() && math.Abs(f) < 1e18 {
		return NewInt(int64(f))
	}
	exact := new(big.Rat).SetFloat64(f)
	scale := to.CatalogScale()
	longer := divideExact(multiplyExact(NewDecimal(exact.Num()), powerOfTen(scale+1)), NewDecimal(exact.Denom()))
	return rescale(longer, scale+1, scale)
}

// A datetime stands for the days since 1900.
func (c conversion) dateTimeToNumber(v Value) (Value, error) {
	days := float64(v.num-day1900*ticksPerDay) / ticksPerDay
	if c.to.Kind.IsInteger() {
		days = math.Round(days)
	}
	return convertNumber(NewFloat(days), Of(Float), c.to)
}

func (c conversion) numberToDateTime(v Value) (Value, error) {
	days, fraction := math.Modf(c.from.float(v))
	if math.Abs(days) < dayCount {
		ticks := (day1900+int64(days))*ticksPerDay + int64(math.Round(fraction*ticksPerDay))
		if v, err := c.to.fromMoment(moment{ticks: ticks}, c.from.Kind); err == nil {
			return v, nil
		}
	}
	return Value{}, overflow("expression", c.to.Kind)
}

func parseNumber(text string, from, to Type) (Value, error) {
	digits := strings.Trim(text, " ")
	switch {
	case to.Kind.IsFloat():
		f, err := strconv.ParseFloat(digits, 64)
		if digits != "" && (err != nil || strings.Trim(digits, "0123456789+-.eE") != "") {
			return Value{}, conversionFailed(from.Kind, to.Kind)
		}
		return to.fromFloat(f)
	case to.Kind == Bit && (strings.EqualFold(digits, "true") || strings.EqualFold(digits, "false")):
		return NewBool(strings.EqualFold(digits, "true")), nil
	case to.Kind.IsMoney():
		digits = strings.ReplaceAll(strings.Replace(digits, "$", "", 1), ",", "")
	}
	if !to.Kind.IsDecimal() && (digits == "" || digits == "+" || digits == "-") {
		return NewInt(0), nil
	}
	v, scale, ok := parseExact(digits)
	if !ok || to.Kind <= BigInt && strings.Contains(digits, ".") {
		return Value{}, notANumber(text, from.Kind, to.Kind)
	}
	if to.Kind == Bit {
		return NewBool(v.num != 0), nil
	}
	if v = rescale(v, scale, to.CatalogScale()); !to.holds(v) {
		return Value{}, numberTooLarge(text, from.Kind, to.Kind)
	}
	return v, nil
}

func notANumber(text string, from, to Kind) error {
	switch {
	case to.IsMoney():
		return Errorf(235, "Cannot convert a char value to money. The char value has incorrect syntax.")
	case to < BigInt:
		return Errorf(245, "Conversion failed when converting the %s value '%s' to data type %s.", from, text, to)
	}
	return conversionFailed(from, to)
}

func numberTooLarge(text string, from, to Kind) error {
	switch {
	case to == Int:
		return Errorf(248, "The conversion of the %s value '%s' overflowed an int column.", from, text)
	case to < Int:
		return Errorf(244, "The conversion of the %s value '%s' overflowed an INT%d column. Use a larger integer column.", from, text, kinds[to].size)
	}
	return overflow(from.String(), to)
}

func formatNumber(t Type, v Value, style int) (string, error) {
	switch {
	case t.Kind.IsFloat():
		return formatFloat(v.Float(), style)
	case t.Kind.IsMoney() && style == 1:
		return "", Unsupported("style 1 for money")
	case t.Kind.IsMoney() && style <= 0:
		return formatExact(rescale(v, 4, 2), 2), nil
	}
	return formatExact(v, t.CatalogScale()), nil
}

func formatFloat(f float64, style int) (string, error) {
	var text string
	switch style {
	case noStyle, 0:
		text = strconv.FormatFloat(f, 'g', 6, 64)
	case 1:
		text = strconv.FormatFloat(f, 'e', 7, 64)
	case 2, 126:
		text = strconv.FormatFloat(f, 'e', 15, 64)
	case 3:
		text = strconv.FormatFloat(f, 'e', 16, 64)
	default:
		return "", Unsupported("style %d for float", style)
	}
	// The server prints three digits of exponent.
	if e := strings.IndexByte(text, 'e'); e >= 0 && len(text)-e == len("e+00") {
		text = text[:e+2] + "0" + text[e+2:]
	}
	return text, nil
}
