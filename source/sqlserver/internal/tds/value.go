package tds

import "math"

const (
	nullShort     = math.MaxUint16
	nullLong      = math.MaxUint32
	nullChunked   = math.MaxUint64
	unknownLength = math.MaxUint64 - 1
)

// value reads one value into a cell that is NULL.
func (d *decoder) value(c column, cell *Cell) {
	switch c.framing {
	case fixedLength:
		d.scalar(c, d.take(c.size), cell)
	case byteLength:
		if size := d.uint8(); size > 0 {
			d.scalar(c, d.take(size), cell)
		}
	case shortLength:
		if size := d.uint16(); size != nullShort {
			d.string(c, int64(size), cell)
		}
	case chunked:
		d.chunks(c, cell)
	case textPointer:
		const timestampBytes = 8
		if pointer := d.uint8(); pointer > 0 {
			d.skip(int64(pointer) + timestampBytes)
			if size := d.uint32(); size != nullLong {
				d.string(c, int64(size), cell)
			}
		}
	case variant:
		if size := d.uint32(); size > 0 {
			d.variant(int64(size), cell)
		}
	case alwaysNull:
	}
}

func (d *decoder) string(c column, size int64, cell *Cell) {
	d.keep(stringType(c.id), d.appendNext(d.rowBytes, size), cell)
}

// keep gives a cell what has been appended to the row's bytes.
func (d *decoder) keep(t Type, appended []byte, cell *Cell) {
	cell.Type, cell.Bytes = t, appended[len(d.rowBytes):len(appended):len(appended)]
	d.rowBytes = appended
}

// chunks reads a partially length-prefixed value.
func (d *decoder) chunks(c column, cell *Cell) {
	declared := d.uint64()
	if declared == nullChunked {
		return
	}
	appended := d.rowBytes
	for size := d.uint32(); size > 0 && d.err == nil; size = d.uint32() {
		appended = d.appendNext(appended, int64(size))
	}
	d.keep(stringType(c.id), appended, cell)
	if declared != unknownLength && declared != uint64(len(cell.Bytes)) && !d.cancelled {
		d.fail(notUnderstood("a value of %d bytes was announced as %d", len(cell.Bytes), declared))
	}
}

// variant reads a base type, that type's properties, and the value.
func (d *decoder) variant(size int64, cell *Cell) {
	c := column{id: d.uint8()}
	properties := d.take(d.uint8())
	size -= 2 + int64(len(properties))
	validSize := size >= 0 && (stringType(c.id) != Null || size <= math.MaxUint8)
	switch {
	case len(properties) != variantProperties(c.id) || !validSize:
		d.fail(notUnderstood("a sql_variant has the type 0x%02X, with %d bytes of properties and %d of data", c.id, len(properties), size))
	case stringType(c.id) != Null:
		d.string(c, size, cell)
	default:
		if len(properties) > 0 {
			c.scale = properties[len(properties)-1]
		}
		d.scalar(c, d.take(uint8(size)), cell)
	}
}

// variantProperties returns their size, or -1 for a type that a sql_variant cannot have.
func variantProperties(id uint8) int {
	switch id {
	case typeTime, typeDateTime2, typeDateTimeOffset:
		return 1
	case typeDecimal, typeNumeric, typeVarBinary, typeBinary:
		return 2
	case typeVarChar, typeChar, typeNVarChar, typeNChar:
		return collationBytes + 2
	}
	if fixedSize(id) > 0 || id == typeGUID || id == typeDate {
		return 0
	}
	return -1
}
