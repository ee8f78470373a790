package sqltype

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// NewString returns an nvarchar, nchar or ntext value.
func NewString(s string) Value { return NewRaw(EncodeUTF16(s)) }

// NewText encodes s for the character type t, without padding or cutting it.
func (t Type) NewText(s string) Value {
	if t.Kind.IsUnicode() {
		return NewString(s)
	}
	return NewRaw(t.Collation.page().encode(s))
}

// Text returns a value as CAST to nvarchar would, except that binary values
// are given in hexadecimal. NULL gives "".
func (t Type) Text(v Value) string {
	switch {
	case v.IsNull():
		return ""
	case t.Kind.IsUnicode():
		return DecodeUTF16(v.raw)
	case t.Kind.IsString():
		return t.Collation.page().decode(v.raw)
	case t.Kind == JSON:
		return v.raw
	case t.Kind == Variant:
		base, inner := v.Variant()
		return base.Text(inner)
	case !t.Kind.IsBinary():
		if text, err := format(t, v, noStyle); err == nil {
			return text
		}
	}
	return formatHex(v.raw, 1)
}

// DataLength returns DATALENGTH of a value that is not NULL.
func (t Type) DataLength(v Value) int {
	switch {
	case t.Kind == Variant:
		base, inner := v.Variant()
		return base.DataLength(inner)
	case t.Kind.IsDecimal():
		return 1 + magnitudeSize(v)
	case t.Kind.IsNumber() || t.Kind.IsTemporal():
		return t.MaxLength()
	}
	return len(v.raw)
}

// EncodeUTF16 returns s as little-endian UTF-16.
func EncodeUTF16(s string) string {
	var raw strings.Builder
	raw.Grow(2 * len(s))
	unit := func(u rune) {
		raw.WriteByte(byte(u))
		raw.WriteByte(byte(u >> 8))
	}
	for _, r := range s {
		if r > 0xffff {
			var high rune
			high, r = utf16.EncodeRune(r)
			unit(high)
		}
		unit(r)
	}
	return raw.String()
}

// DecodeUTF16 reads little-endian UTF-16; unpaired surrogates become U+FFFD.
func DecodeUTF16(raw string) string {
	var text strings.Builder
	text.Grow(len(raw) / 2)
	for i := 0; i+1 < len(raw); i += 2 {
		r := unitAt(raw, i)
		if utf16.IsSurrogate(r) && i+3 < len(raw) {
			if r = utf16.DecodeRune(r, unitAt(raw, i+2)); r != utf8.RuneError {
				i += 2
			}
		}
		text.WriteRune(r)
	}
	return text.String()
}

func unitAt(raw string, i int) rune { return rune(raw[i]) | rune(raw[i+1])<<8 }

// blank returns the stored bytes that pad a fixed-length value of kind k.
func (k Kind) blank() string {
	switch {
	case k.IsUnicode():
		return " \x00"
	case k.IsString():
		return " "
	}
	return "\x00"
}

func trimPadding(raw, blank string) string {
	for strings.HasSuffix(raw, blank) {
		raw = raw[:len(raw)-len(blank)]
	}
	return raw
}
