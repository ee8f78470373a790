package sqltype

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
)

// A spatial value starts with its SRID, a version and these properties.
const (
	spatialHeaderSize = 6

	hasZ        = 0x01
	hasM        = 0x02
	isValid     = 0x04
	singlePoint = 0x08

	wgs84 = 4326
)

// NewPoint serialises a geometry or geography point; x is the longitude. zm
// holds Z, or Z and M, where NaN stands for NULL.
func NewPoint(k Kind, srid int, x, y float64, zm ...float64) (Value, error) {
	numbers := []float64{x, y}
	if k == Geography {
		if math.Abs(y) > 90 {
			return Value{}, clrError(k, "24201: Latitude values must be between -90 and 90 degrees")
		}
		numbers = []float64{y, x}
	}
	properties := byte(isValid | singlePoint)
	for i, n := range zm {
		if !math.IsNaN(n) {
			properties, numbers = properties|hasZ<<i, append(numbers, n)
		}
	}
	b := append(binary.LittleEndian.AppendUint32(nil, uint32(srid)), 1, properties)
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(n))
	}
	return NewBytes(b), nil
}

// ParsePoint reads well-known text such as POINT(1 2) or POINT(1 2 NULL 4).
func ParsePoint(k Kind, wkt string, srid int) (Value, error) {
	shape, rest, _ := strings.Cut(strings.ToUpper(wkt), "(")
	if strings.TrimSpace(shape) != "POINT" {
		return Value{}, Unsupported("well-known text other than a point")
	}
	rest, closed := strings.CutSuffix(strings.TrimSpace(rest), ")")
	fields := strings.Fields(rest)
	if !closed || len(fields) < 2 || len(fields) > 4 {
		return Value{}, clrError(k, "a point has two to four numbers in parentheses")
	}
	numbers := make([]float64, len(fields))
	for i, field := range fields {
		n, err := strconv.ParseFloat(field, 64)
		if i >= 2 && field == "NULL" {
			n = math.NaN()
		} else if err != nil || !isFinite(n) {
			return Value{}, clrError(k, "24141: A number is expected")
		}
		numbers[i] = n
	}
	return NewPoint(k, srid, numbers[0], numbers[1], numbers[2:]...)
}

func formatPoint(k Kind, v Value) (string, error) {
	b := v.Bytes()
	if len(b) < spatialHeaderSize+16 || b[5]&singlePoint == 0 {
		return "", Unsupported("printing a shape other than a point")
	}
	var fields []string
	for rest := b[spatialHeaderSize:]; len(rest) >= 8; rest = rest[8:] {
		if len(fields) == 2 && b[5]&(hasZ|hasM) == hasM {
			fields = append(fields, "NULL")
		}
		fields = append(fields, strconv.FormatFloat(NewInt(littleEndian(rest)).Float(), 'f', -1, 64))
	}
	if k == Geography {
		fields[0], fields[1] = fields[1], fields[0]
	}
	return "POINT (" + strings.Join(fields, " ") + ")", nil
}
