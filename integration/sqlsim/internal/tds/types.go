package tds

import "github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"

// Ids that are not system type ids. Those ending in N stand for a group of
// nullable types, whose members differ in size.
const (
	typeNull      = 0x1f
	typeBit       = 0x32
	typeIntN      = 0x26
	typeBitN      = 0x68
	typeFloatN    = 0x6d
	typeMoneyN    = 0x6e
	typeDateTimeN = 0x6f
)

// Lengths with a special meaning.
const (
	shortNull   = 0xffff
	unlimited   = 0xffff
	longNull    = -1
	chunkedNull = "\xff\xff\xff\xff\xff\xff\xff\xff"
)

// typeID returns the id of k itself, as opposed to that of its group.
func typeID(k sqltype.Kind) byte {
	if k == sqltype.Bit {
		return typeBit
	}
	return byte(k.SystemTypeID())
}

// nullableID returns the id of k's group, or 0 if it has none.
func nullableID(k sqltype.Kind) byte {
	switch {
	case k.IsInteger() || k == sqltype.KindNull:
		return typeIntN
	case k == sqltype.Bit:
		return typeBitN
	case k.IsFloat():
		return typeFloatN
	case k.IsMoney():
		return typeMoneyN
	case k == sqltype.DateTime || k == sqltype.SmallDateTime:
		return typeDateTimeN
	}
	return 0
}

func hasScaleOnly(k sqltype.Kind) bool {
	return k == sqltype.Time || k == sqltype.DateTime2 || k == sqltype.DateTimeOffset
}

// framing is the way a value's length is sent.
type framing uint8

const (
	noLength framing = iota
	byteLength
	shortLength
	chunked
	textPointer
	variantHeader
)

// framingOf returns the framing of a type's nullable form.
func framingOf(t sqltype.Type) framing {
	switch k := t.Kind; {
	case k == sqltype.Variant:
		return variantHeader
	case k.IsLegacyLOB():
		return textPointer
	case t.IsMax() || k == sqltype.XML || k.IsCLR():
		return chunked
	case k.IsString() || k.IsBinary():
		return shortLength
	}
	return byteLength
}
