package tds

import "github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"

// typedValue reads the type and the value of a parameter.
func (d *decoder) typedValue(collation *sqltype.Collation) (sqltype.Type, sqltype.Value) {
	id := byte(d.number(1))
	if id == typeNull {
		return sqltype.Type{}, sqltype.Null()
	}
	t, frame := d.collatedType(id, collation)
	b, isNull := d.valueBytes(t, frame)
	if isNull || d.err != nil {
		return t, sqltype.Null()
	}
	v, ok := t.FromWire(b)
	if !ok || frame == shortLength && len(b) > t.MaxLength() {
		d.fail(sqltype.Errorf(8023, "The incoming tabular data stream (TDS) remote procedure call (RPC) protocol stream is incorrect. "+
			"The supplied value is not a valid instance of data type %s.", t.Kind))
	}
	return t, v
}

func (d *decoder) collatedType(id byte, fallback *sqltype.Collation) (sqltype.Type, framing) {
	t, frame := d.typeInfo(id)
	if t.Kind.IsString() {
		var wire [5]byte
		copy(wire[:], d.bytes(len(wire)))
		if t.Collation = sqltype.CollationFromWire(wire); t.Collation == nil || t.Kind.IsUnicode() {
			t.Collation = fallback
		}
	}
	return t, frame
}

func (d *decoder) typeInfo(id byte) (sqltype.Type, framing) {
	size := -1
	for _, k := range sqltype.Kinds() {
		switch group := nullableID(k); {
		case group != 0 && group == id:
			if size < 0 {
				size = d.number(1)
			}
			if sqltype.Of(k).MaxLength() == size {
				return sqltype.Of(k), byteLength
			}
		case group != 0 && typeID(k) == id:
			return sqltype.Of(k), noLength
		case typeID(k) == id && k != sqltype.Variant && k != sqltype.JSON && k != sqltype.Timestamp && !k.IsCLR():
			t := d.typeParameters(k)
			return t, framingOf(t)
		}
	}
	d.fail(sqltype.Unsupported("parameters of TDS type %#x", id))
	return sqltype.Type{}, noLength
}

func (d *decoder) typeParameters(k sqltype.Kind) sqltype.Type {
	var args []int
	switch {
	case k == sqltype.UniqueIdentifier:
		d.number(1)
	case k.IsDecimal():
		d.number(1)
		args = []int{d.number(1), d.number(1)}
	case hasScaleOnly(k):
		args = []int{d.number(1)}
	case k.IsLegacyLOB():
		d.number(4)
	case k == sqltype.XML:
		if d.number(1) != 0 {
			d.fail(sqltype.Unsupported("xml schema collections"))
		}
	case k.IsString() || k.IsBinary():
		args = []int{d.declaredLength(k)}
	}
	t, err := sqltype.Parse(k.String(), args, 1)
	if err != nil {
		d.fail(err)
	}
	return t
}

func (d *decoder) declaredLength(k sqltype.Kind) int {
	size := d.number(2)
	switch {
	case size == unlimited:
		return sqltype.Max
	case k.IsUnicode():
		return max(1, size/2)
	}
	return max(1, size)
}

func (d *decoder) valueBytes(t sqltype.Type, frame framing) (b []byte, isNull bool) {
	var size, null int
	switch frame {
	case noLength:
		size = t.MaxLength()
	case byteLength:
		size = d.number(1)
	case shortLength:
		size, null = d.number(2), shortNull
	case chunked:
		return d.chunks()
	default:
		size, null = int(int32(d.number(4))), longNull
	}
	if size == null {
		return nil, true
	}
	return d.bytes(size), false
}

func (d *decoder) chunks() (b []byte, isNull bool) {
	if string(d.bytes(len(chunkedNull))) == chunkedNull {
		return nil, true
	}
	for size := d.number(4); size > 0; size = d.number(4) {
		b = append(b, d.bytes(size)...)
	}
	return b, false
}
