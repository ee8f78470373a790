package sqltype

import (
	"strconv"
	"strings"
)

// NumberLiteral types a literal: 12 (int, or numeric when large), 1.50, 1e3
// or $1.5. A sign is allowed.
func NumberLiteral(text string) (Type, Value, error) {
	if strings.Contains(text, "$") {
		v, err := parseNumber(text, Of(VarChar), Of(Money))
		return Of(Money), v, err
	}
	if strings.ContainsAny(text, "eE") {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return Type{}, Value{}, Errorf(168, "The floating point value '%s' is out of the range of computer representation (8 bytes).", text).WithClass(15)
		}
		return Of(Float), NewFloat(f), nil
	}
	v, scale, ok := parseExact(text)
	if !ok {
		return Type{}, Value{}, Errorf(102, "Incorrect syntax near '%s'.", text).WithClass(15)
	}
	if !strings.Contains(text, ".") && Of(Int).holds(v) {
		return Of(Int), v, nil
	}
	precision := max(scale, len(strings.TrimPrefix(formatExact(v, 0), "-")))
	if precision > maxPrecision {
		return Type{}, Value{}, Errorf(1007, "The number '%s' is out of the range for numeric representation (maximum precision 38).", text).WithClass(15)
	}
	return Type{Kind: Numeric, Precision: uint8(precision), Scale: uint8(scale)}, v, nil
}

// StringLiteral types 'text' or N'text' under the database's collation.
func StringLiteral(text string, unicode bool, c *Collation) (Type, Value) {
	t := Type{Kind: VarChar, Collation: c}
	if unicode {
		t.Kind = NVarChar
	}
	v := t.NewText(text)
	return t.withLength(len(v.raw) / len(t.Kind.blank())), v
}

// BinaryLiteral types a hexadecimal literal.
func BinaryLiteral(b []byte) (Type, Value) { return Of(VarBinary).withLength(len(b)), NewBytes(b) }

// withLength returns t with room for n units, as a (max) type if need be.
func (t Type) withLength(n int) Type {
	t.Length = max(n, 1)
	if n == Max || n > t.Kind.lengthLimit() {
		t.Kind, t.Length = t.Kind.varying(), Max
	}
	return t
}
