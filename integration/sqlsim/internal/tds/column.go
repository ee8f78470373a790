package tds

import (
	"encoding/binary"
	"math"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

const (
	flagNullable      = 0x01
	userTypeTimestamp = 0x50
	utf8CodePage      = 65001
	chunkSize         = 8000
	// A text pointer and its timestamp, which clients skip.
	dummyTextPointer = "\x10dummy textptr\x00\x00\x00dummyTS\x00"
)

// columnEncoder writes one column of a result set.
type columnEncoder struct {
	Column
	frame framing
	size  byte
	// utf8 marks varchar data that goes out as nvarchar, as it does to
	// clients that have not negotiated UTF-8.
	utf8 bool
}

func newColumnEncoder(c Column) columnEncoder {
	if c.Type.Kind == sqltype.JSON {
		c.Type = sqltype.JSONText()
	}
	e := columnEncoder{Column: c}
	if k := c.Type.Kind; (k == sqltype.Char || k == sqltype.VarChar) && c.Type.Collation.CodePage() == utf8CodePage {
		e.utf8, e.Type = true, sqltype.Sized(sqltype.NVarChar, c.Type.Length)
		if c.Type.Length > 4000 {
			e.Type.Length = sqltype.Max
		}
	}
	e.frame, e.size = framingOf(e.Type), byte(e.Type.MaxLength())
	if !c.Nullable && nullableID(c.Type.Kind) != 0 {
		e.frame = noLength
	}
	return e
}

func (e *columnEncoder) appendMetadata(b []byte) []byte {
	userType, flags := 0, 0
	if e.Type.Kind == sqltype.Timestamp {
		userType = userTypeTimestamp
	}
	if e.Nullable {
		flags = flagNullable
	}
	b = appendUint16(appendUint32(b, userType), flags)
	return appendName(e.appendTypeInfo(b), e.Name)
}

func (e *columnEncoder) appendTypeInfo(b []byte) []byte {
	t := e.Type
	if t.Kind == sqltype.Timestamp {
		t = sqltype.Sized(sqltype.Binary, t.MaxLength())
	}
	if group := nullableID(t.Kind); group != 0 && e.frame != noLength {
		return append(b, group, e.size)
	}
	b = append(b, typeID(t.Kind))
	switch k := t.Kind; {
	case k == sqltype.UniqueIdentifier:
		return append(b, e.size)
	case k.IsDecimal():
		return append(b, e.size, t.Precision, t.Scale)
	case hasScaleOnly(k):
		return append(b, t.Scale)
	case k == sqltype.Variant:
		return appendUint32(b, 8009)
	case k == sqltype.XML:
		return append(b, 0)
	case k.IsCLR():
		return appendCLRInfo(b, t)
	case k.IsLegacyLOB():
		// The name of the table follows, in one empty part.
		return append(appendCollation(appendUint32(b, math.MaxInt32-1), t), 1, 0, 0)
	case k.IsString() || k.IsBinary():
		return appendCollation(appendUint16(b, t.MaxLength()), t)
	}
	return b
}

func appendCollation(b []byte, t sqltype.Type) []byte {
	if !t.Kind.IsString() {
		return b
	}
	wire := t.Collation.Wire()
	return append(b, wire[:]...)
}

func appendCLRInfo(b []byte, t sqltype.Type) []byte {
	class := map[sqltype.Kind]string{
		sqltype.HierarchyID: "SqlHierarchyId", sqltype.Geometry: "SqlGeometry", sqltype.Geography: "SqlGeography",
	}[t.Kind]
	b = appendUint16(b, t.MaxLength())
	b = appendName(appendName(appendName(b, "master"), "sys"), t.Kind.String())
	return appendText(b, "Microsoft.SqlServer.Types."+class+", Microsoft.SqlServer.Types")
}

// appendValue appends a value that is not NULL.
func (e *columnEncoder) appendValue(b []byte, v sqltype.Value) []byte {
	if e.utf8 {
		v = sqltype.NewString(v.Raw())
	}
	switch e.frame {
	case noLength:
		return e.Type.AppendWire(b, v)
	case byteLength:
		return e.Type.AppendWire(append(b, e.size), v)
	case shortLength:
		return append(appendUint16(b, len(v.Raw())), v.Raw()...)
	case chunked:
		return appendChunks(b, v.Raw())
	case textPointer:
		return append(appendUint32(append(b, dummyTextPointer...), len(v.Raw())), v.Raw()...)
	default:
		return appendVariant(b, v)
	}
}

func appendChunks(b []byte, raw string) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(len(raw)))
	for raw != "" {
		size := min(len(raw), chunkSize)
		b, raw = append(appendUint32(b, size), raw[:size]...), raw[size:]
	}
	return appendUint32(b, 0)
}

func appendVariant(b []byte, v sqltype.Value) []byte {
	t, v := v.Variant()
	var properties []byte
	switch k := t.Kind; {
	case k.IsDecimal():
		properties = []byte{t.Precision, t.Scale}
	case hasScaleOnly(k):
		properties = []byte{t.Scale}
	case k.IsString() || k.IsBinary():
		properties = appendUint16(appendCollation(nil, t), t.MaxLength())
	}
	body := t.AppendWire(append([]byte{typeID(t.Kind), byte(len(properties))}, properties...), v)
	return append(appendUint32(b, len(body)), body...)
}
