package sqltype

import "cmp"

const variantHeaderSize = 7

// NewVariant wraps a value in a sql_variant. NULL stays NULL.
func NewVariant(base Type, v Value) Value {
	if v.IsNull() || base.Kind == Variant {
		return v
	}
	collation := base.Collation.orDefault().index
	header := [variantHeaderSize]byte{
		byte(base.Kind), base.Precision, base.Scale,
		byte(base.Length), byte(base.Length >> 8), byte(collation), byte(collation >> 8),
	}
	return Value{raw: string(header[:]) + v.raw, num: v.num}
}

// Variant unwraps a sql_variant. NULL has the kind KindNull.
func (v Value) Variant() (Type, Value) {
	if v.IsNull() {
		return Type{}, v
	}
	base := Type{Kind: Kind(v.raw[0]), Precision: v.raw[1], Scale: v.raw[2], Length: int(int16(unitAt(v.raw, 3)))}
	return base.Collate(collations().all[unitAt(v.raw, 5)]), Value{raw: v.raw[variantHeaderSize:], num: v.num}
}

// family ranks the groups of types within which variants compare by value.
func (k Kind) family() int {
	switch {
	case k.IsTemporal():
		return 5
	case k.IsFloat():
		return 4
	case k.IsNumber():
		return 3
	case k.IsString():
		return 2
	case k.IsBinary():
		return 1
	}
	return 0
}

// canonical returns a variant's value in the widest type of its family.
func canonical(v Value) (Type, Value) {
	t, v := v.Variant()
	switch k := t.Kind; {
	case k == Time:
		return Of(DateTime2), NewInt(t.moment(v).ticks)
	case k.IsTemporal():
		return Of(DateTime2), NewInt(v.num)
	case k.IsNumber() && !k.IsFloat():
		return DecimalOf(maxPrecision, maxPrecision), rescale(v, t.CatalogScale(), maxPrecision)
	case k.IsString() && !k.IsUnicode():
		return Sized(NVarChar, Max).Collate(t.Collation), NewString(t.Text(v))
	}
	return t, v
}

func compareVariants(a, b Value) int {
	typeA, a := canonical(a)
	typeB, b := canonical(b)
	if c := cmp.Compare(typeA.Kind.family(), typeB.Kind.family()); c != 0 {
		return c
	}
	if c := cmp.Compare(typeA.Collation.Name(), typeB.Collation.Name()); c != 0 {
		return c
	}
	return comparatorOf(typeA)(a, b)
}
