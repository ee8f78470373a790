package odbc

import "unsafe"

// column is one of a result.
type column struct {
	name string
	form cType
	// width is the room that any of its values needs, with the terminator, or
	// zero if that is not known.
	width int
	// offset is the place of its indicator in a bound row. The value follows.
	offset int
}

func (c *conn) describe(number int) (column, error) {
	var name [256]uint16
	var nameLength, digits, nullable int16
	var declared sqlType
	var size indicator
	err := c.checkStmt(c.api.describeCol.call(c.stmt.Load(), uintptr(number), uintptr(unsafe.Pointer(&name)), uintptr(len(name)),
		uintptr(unsafe.Pointer(&nameLength)), uintptr(unsafe.Pointer(&declared)), uintptr(unsafe.Pointer(&size)),
		uintptr(unsafe.Pointer(&digits)), uintptr(unsafe.Pointer(&nullable))))
	described := column{name: terminated(name[:])}
	described.form, described.width = layout(declared, size.length())
	return described, err
}

// layout chooses the form in which a type is fetched, and its width.
func layout(declared sqlType, size int) (form cType, width int) {
	const longestBound, longestTime = 8000, 64
	sized := func(width int) int {
		if size <= 0 || size > longestBound {
			return 0
		}
		return width
	}
	switch declared {
	case typeTinyInt, typeSmallInt, typeInteger, typeBigInt:
		return cInt64, 8
	case typeReal, typeFloat, typeDouble:
		return cDouble, 8
	case typeBit, typeBoolean:
		return cBit, 1
	case typeDecimal, typeNumeric, typeDecFloat:
		// There may be a sign, a point, leading zeros and an exponent.
		return cChar, sized(size + 16)
	case typeDate, typeTime, typeTimestamp:
		return cChar, longestTime
	case typeBinary, typeVarBinary:
		return cBinary, sized(size)
	case typeLongVarBinary, typeBLOB:
		return cBinary, 0
	case typeChar, typeVarChar, typeWChar, typeWVarChar, typeGraphic, typeVarGraphic:
		// The size may count characters, each of which may take two units.
		return cWide, sized(4*size + 2)
	}
	return cWide, 0
}

// terminator is the number of bytes that a driver puts after a value.
func (t cType) terminator() int {
	switch t {
	case cChar:
		return 1
	case cWide:
		return 2
	}
	return 0
}

// fixedSize is zero for a form whose indicator gives its length.
func (t cType) fixedSize() int {
	switch t {
	case cInt64, cDouble:
		return 8
	case cBit:
		return 1
	}
	return 0
}
