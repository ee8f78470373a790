package sqltype

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// CompareFunc orders two values of one type: negative, zero or positive.
// NULL is lowest and equals NULL.
type CompareFunc func(a, b Value) int

// Comparator compiles the order of a type, if it has one.
func Comparator(t Type) (CompareFunc, error) {
	switch k := t.Kind; {
	case k.IsLegacyLOB():
		return nil, Errorf(306, "The text, ntext, and image data types cannot be compared or sorted, except when using IS NULL or LIKE operator.")
	case k == XML:
		return nil, Errorf(305, "The XML data type cannot be compared or sorted, except when using the IS NULL operator.")
	case k == JSON:
		return nil, Errorf(13636, "The JSON data type cannot be compared or sorted, except when using the IS NULL operator.")
	case k == Geometry || k == Geography:
		return nil, Errorf(249, "The type \"%s\" is not comparable.", k)
	}
	compare := comparatorOf(t)
	return func(a, b Value) int {
		switch aNull, bNull := a.IsNull(), b.IsNull(); {
		case aNull && bNull:
			return 0
		case aNull:
			return -1
		case bNull:
			return 1
		}
		return compare(a, b)
	}, nil
}

// comparatorOf orders values that are not NULL.
func comparatorOf(t Type) CompareFunc {
	switch k := t.Kind; {
	case k.IsString():
		order := orderOf(t)
		return func(a, b Value) int { return order.compare(a.raw, b.raw) }
	case k.IsBinary() || k.IsCLR():
		return func(a, b Value) int { return comparePadded(a.raw, b.raw, 0) }
	case k.IsDecimal():
		return compareExact
	case k.IsFloat():
		return func(a, b Value) int { return cmp.Compare(a.Float(), b.Float()) }
	case k == UniqueIdentifier:
		return compareGUIDs
	case k == Variant:
		return compareVariants
	}
	return func(a, b Value) int { return cmp.Compare(a.num, b.num) }
}

// comparePadded compares bytes as if the shorter side were filled with pad.
func comparePadded(a, b string, pad byte) int {
	if len(a) < len(b) {
		return -comparePadded(b, a, pad)
	}
	if c := strings.Compare(a[:len(b)], b); c != 0 {
		return c
	}
	for i := len(b); i < len(a); i++ {
		if a[i] != pad {
			return cmp.Compare(a[i], pad)
		}
	}
	return 0
}

// AppendKey appends a hash key: the same bytes exactly for values that
// compare equal. The keys of several columns can be concatenated.
func (t Type) AppendKey(dst []byte, v Value) []byte {
	if v.IsNull() {
		return append(dst, 0)
	}
	dst = append(dst, 1, 0, 0, 0, 0)
	start := len(dst)
	switch k := t.Kind; {
	case k.IsString():
		dst = orderOf(t).appendKey(dst, v.raw)
	case k.IsBinary():
		dst = append(dst, trimPadding(v.raw, k.blank())...)
	case k == Variant:
		base, inner := canonical(v)
		dst = base.AppendKey(append(append(dst, byte(base.Kind.family())), base.Collation.Name()...), inner)
	case k.IsFloat() && v.Float() == 0:
		// Both zeros get the empty key.
	case k == DateTimeOffset:
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v.num))
	default:
		dst = append(binary.LittleEndian.AppendUint64(dst, uint64(v.num)), v.raw...)
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// Common returns the type that both sides are converted to in a comparison,
// CASE, COALESCE or UNION. Of two strings it takes a's collation: collation
// precedence is the caller's business.
func Common(a, b Type) (Type, error) {
	high, low := a, b
	if b.Kind > a.Kind {
		high, low = b, a
	}
	if low.Kind == KindNull {
		return high, nil
	}
	if low.Kind == Time && high.Kind.IsTemporal() && high.Kind != Time {
		return Type{}, Errorf(402, "The data types %s and %s are incompatible.", a.Kind, b.Kind)
	}
	if err := checkConversion(low, high, Implicit); err != nil {
		return Type{}, err
	}
	if a.Kind.IsString() && b.Kind.IsString() {
		high.Collation = a.Collation
	}
	return widen(high, low), nil
}

// widen gives high the room for low's values.
func widen(high, low Type) Type {
	switch {
	case high.Kind.hasLength():
		if high.IsMax() || low.IsMax() {
			return high.withLength(Max)
		}
		return high.withLength(max(high.Length, low.Length))
	case high.Kind.IsDecimal() && low.Kind.IsNumber():
		whole := max(high.wholeDigits(), low.wholeDigits())
		scale := min(max(high.CatalogScale(), low.CatalogScale()), maxPrecision-whole)
		high.Precision, high.Scale = uint8(whole+scale), uint8(scale)
	case high.Kind.hasFraction() && (low.Kind == DateTime || low.Kind.IsString()):
		high.Scale = 7
	case high.Kind.hasFraction() && low.Kind.hasFraction():
		high.Scale = max(high.Scale, low.Scale)
	}
	return high
}

func (t Type) wholeDigits() int { return t.CatalogPrecision() - t.CatalogScale() }

// KeepsOrder reports whether converting a column to the type of a comparison
// keeps its order, so that an index can be searched by converting its keys.
func KeepsOrder(column, common Type) bool {
	from, to := column.Kind, common.Kind
	switch {
	case from.IsString():
		return to.IsString() && from.IsUnicode() == to.IsUnicode() && column.Collation.orDefault() == common.Collation.orDefault()
	case from.IsBinary():
		return to.IsBinary()
	case from.IsNumber():
		return to.IsNumber()
	case from.IsTemporal():
		return to.IsTemporal()
	}
	return from == to
}
