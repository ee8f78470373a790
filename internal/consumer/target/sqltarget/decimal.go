package sqltarget

import "bytes"

// splitDecimal returns the parts of text such as -012.30 without needless zeros:
// true, "12" and "3".
func splitDecimal(text []byte) (negative bool, whole, fraction []byte) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ = bytes.Cut(digits, []byte("."))
	return negative, bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
}

func isDecimal(text []byte) bool {
	const digits = "0123456789"
	_, whole, fraction := splitDecimal(text)
	return bytes.ContainsAny(text, digits) && len(bytes.Trim(whole, digits))+len(bytes.Trim(fraction, digits)) == 0
}

// rescale returns a decimal with exactly scale digits after the point. It fails
// if that would drop a digit other than zero, or take more than precision.
func rescale(text []byte, precision, scale int) ([]byte, error) {
	negative, whole, fraction := splitDecimal(text)
	switch {
	case len(fraction) > scale:
		return nil, errDigits
	case len(whole) > precision-scale:
		return nil, errRange
	}
	scaled := make([]byte, 0, len("-0.")+len(whole)+scale)
	if negative && len(whole)+len(fraction) > 0 {
		scaled = append(scaled, '-')
	}
	scaled = append(scaled, whole...)
	if len(whole) == 0 {
		scaled = append(scaled, '0')
	}
	if scale > 0 {
		scaled = append(append(scaled, '.'), fraction...)
	}
	for range scale - len(fraction) {
		scaled = append(scaled, '0')
	}
	return scaled, nil
}
