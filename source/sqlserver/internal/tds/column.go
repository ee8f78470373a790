package tds

import "slices"

const (
	typeNull           = 0x1F
	typeImage          = 0x22
	typeText           = 0x23
	typeGUID           = 0x24
	typeIntN           = 0x26
	typeDate           = 0x28
	typeTime           = 0x29
	typeDateTime2      = 0x2A
	typeDateTimeOffset = 0x2B
	typeInt1           = 0x30
	typeBit            = 0x32
	typeInt2           = 0x34
	typeInt4           = 0x38
	typeDateTime4      = 0x3A
	typeFloat4         = 0x3B
	typeMoney          = 0x3C
	typeDateTime       = 0x3D
	typeFloat8         = 0x3E
	typeVariant        = 0x62
	typeNText          = 0x63
	typeBitN           = 0x68
	typeDecimal        = 0x6A
	typeNumeric        = 0x6C
	typeFloatN         = 0x6D
	typeMoneyN         = 0x6E
	typeDateTimeN      = 0x6F
	typeMoney4         = 0x7A
	typeInt8           = 0x7F
	typeVarBinary      = 0xA5
	typeVarChar        = 0xA7
	typeBinary         = 0xAD
	typeChar           = 0xAF
	typeNVarChar       = 0xE7
	typeNChar          = 0xEF
	typeUDT            = 0xF0
	typeXML            = 0xF1

	collationBytes = 5
	flagEncrypted  = 0x0800
	noMetadata     = 0xFFFF
	// unlimited is the declared length of a (max) type.
	unlimited = 0xFFFF
)

// framing is how a row says where a value ends.
type framing uint8

const (
	fixedLength framing = iota
	byteLength
	shortLength
	chunked
	textPointer
	variant
	alwaysNull
)

type column struct {
	id      uint8
	framing framing
	// size is that of a value of fixed length.
	size, scale uint8
}

// fixedSize returns zero for a type whose values carry their length.
func fixedSize(id uint8) uint8 {
	switch id {
	case typeInt1, typeBit:
		return 1
	case typeInt2:
		return 2
	case typeInt4, typeDateTime4, typeFloat4, typeMoney4:
		return 4
	case typeInt8, typeDateTime, typeFloat8, typeMoney:
		return 8
	}
	return 0
}

// stringType returns Null for a type that is not a string of bytes or characters.
func stringType(id uint8) Type {
	switch id {
	case typeVarBinary, typeBinary, typeImage, typeUDT:
		return Bytes
	case typeVarChar, typeChar, typeText:
		return NarrowText
	case typeNVarChar, typeNChar, typeNText, typeXML:
		return WideText
	}
	return Null
}

func (d *decoder) metadata() {
	count := int(d.uint16())
	switch {
	case len(d.columns) > 0:
		d.fail(notUnderstood("it has a second result set"))
	case count == noMetadata:
		d.fail(notUnderstood("it does not describe its columns"))
	}
	for len(d.columns) < count && d.err == nil {
		const userTypeBytes = 4
		d.skip(userTypeBytes)
		if flags := d.uint16(); flags&flagEncrypted != 0 {
			d.fail(notUnderstood("a column is encrypted"))
		}
		d.columns = append(d.columns, d.typeInfo())
		d.skipName()
	}
	d.cells = slices.Grow(d.cells[:0], len(d.columns))[:len(d.columns)]
}

func (d *decoder) typeInfo() column {
	c := column{id: d.uint8(), framing: byteLength}
	switch c.id {
	case typeDate:
	case typeGUID, typeIntN, typeBitN, typeFloatN, typeMoneyN, typeDateTimeN:
		d.skip(1) // the size, which each value repeats
	case typeDecimal, typeNumeric:
		c.scale = d.take(3)[2] // after the size and the precision
	case typeTime, typeDateTime2, typeDateTimeOffset:
		c.scale = d.uint8()
	case typeVarBinary, typeBinary, typeVarChar, typeChar, typeNVarChar, typeNChar:
		c.framing = shortLength
		if length := d.uint16(); length == unlimited {
			c.framing = chunked
		}
		d.skipCollation(c.id)
	case typeImage, typeText, typeNText:
		c.framing = textPointer
		d.skip(4)
		d.skipCollation(c.id)
		for range d.uint8() { // the parts of the table's name
			d.skipLongName()
		}
	case typeXML:
		c.framing = chunked
		if hasSchema := d.uint8() != 0; hasSchema { // its schema collection's database, schema and name
			d.skipName()
			d.skipName()
			d.skipLongName()
		}
	case typeUDT:
		c.framing = chunked
		d.skip(2)
		for range 3 { // its database, schema and name, before its assembly
			d.skipName()
		}
		d.skipLongName()
	case typeVariant:
		c.framing = variant
		d.skip(4)
	case typeNull:
		c.framing = alwaysNull
	default:
		c.framing, c.size = fixedLength, fixedSize(c.id)
		if c.size == 0 {
			d.fail(notUnderstood("a column has the type 0x%02X", c.id))
		}
	}
	return c
}

func (d *decoder) skipCollation(id uint8) {
	if stringType(id) != Bytes {
		d.skip(collationBytes)
	}
}
