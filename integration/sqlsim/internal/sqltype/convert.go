package sqltype

// Mode says why a value is converted.
type Mode uint8

const (
	// Implicit is for operands, variables and parameters. It refuses what
	// needs a CAST and cuts long strings silently.
	Implicit Mode = iota
	// Explicit is for CAST and CONVERT.
	Explicit
	// Assign is for storing in a column: as Implicit, but a string that does
	// not fit is error 2628.
	Assign
)

const noStyle = -1

// ConvertFunc converts one value. NULL gives NULL.
type ConvertFunc func(Value) (Value, error)

// conversion is everything that decides how a value is converted.
type conversion struct {
	from, to Type
	mode     Mode
	style    int
}

// Converter compiles a conversion. Give a character target its collation
// first: nil means the default one.
func Converter(from, to Type, mode Mode) (ConvertFunc, error) {
	return conversion{from, to, mode, noStyle}.compile()
}

// StyledConverter compiles CONVERT(to, x, style).
func StyledConverter(from, to Type, style int) (ConvertFunc, error) {
	return conversion{from, to, Explicit, style}.compile()
}

// Convert is Converter applied once.
func Convert(v Value, from, to Type, mode Mode) (Value, error) {
	convert, err := Converter(from, to, mode)
	if err != nil {
		return Value{}, err
	}
	return convert(v)
}

func unchanged(v Value) (Value, error) { return v, nil }

func (c conversion) compile() (ConvertFunc, error) {
	if err := checkConversion(c.from, c.to, c.mode); err != nil {
		return nil, err
	}
	if c.style <= 0 && Preserves(c.from, c.to) {
		return unchanged, nil
	}
	convert := c.choose()
	return func(v Value) (Value, error) {
		if v.IsNull() {
			return v, nil
		}
		return convert(v)
	}, nil
}

func (c conversion) choose() ConvertFunc {
	switch from, to := c.from.Kind, c.to.Kind; {
	case from == Variant:
		return c.fromVariant
	case to == Variant:
		return func(v Value) (Value, error) { return NewVariant(c.from, v), nil }
	case to.IsString():
		return c.toString
	case to.IsBinary():
		return c.toBinary
	case from.IsString():
		return c.fromString
	case from.IsBinary():
		return c.fromBinary
	case from.IsTemporal() && to.IsTemporal():
		return func(v Value) (Value, error) { return c.to.fromMoment(c.from.moment(v), from) }
	case from.IsTemporal():
		return c.dateTimeToNumber
	case to.IsTemporal():
		return c.numberToDateTime
	}
	return func(v Value) (Value, error) { return convertNumber(v, c.from, c.to) }
}

func (c conversion) fromVariant(v Value) (Value, error) {
	c.from, v = v.Variant()
	convert, err := c.compile()
	if err != nil {
		return Value{}, err
	}
	return convert(v)
}

// Preserves reports whether converting leaves every Value as it is, so that
// the call can be skipped: int to bigint, nvarchar(20) to varbinary(40).
func Preserves(from, to Type) bool {
	switch f, t := from.Kind, to.Kind; {
	case f == KindNull:
		return true
	case t == VarBinary:
		return (f.IsString() || f.IsBinary() || f.IsCLR()) && to.hasRoomFor(from)
	case t == NVarChar:
		return f.IsString() && f.IsUnicode() && to.hasRoomFor(from)
	case t == VarChar:
		return f.IsString() && !f.IsUnicode() && from.Collation.page() == to.Collation.page() && to.hasRoomFor(from)
	case f.IsInteger() && t.IsInteger():
		return f <= t
	case f.IsDecimal() && t.IsDecimal():
		return from.Scale == to.Scale && from.Precision <= to.Precision
	case f.hasFraction() && f == t:
		return from.Scale <= to.Scale
	}
	return from == to
}

func (t Type) hasRoomFor(other Type) bool {
	return t.IsMax() || other.Kind.hasLength() && !other.IsMax() && other.MaxLength() <= t.MaxLength()
}

// permission is a cell of SQL Server's conversion chart.
type permission uint8

const (
	never permission = iota
	onlyExplicit
	always
)

func (p permission) when(condition bool) permission {
	if condition {
		return p
	}
	return never
}

func checkConversion(from, to Type, mode Mode) error {
	switch p := permissionFor(from, to); {
	case p == always || p == onlyExplicit && mode == Explicit:
		return nil
	case p == onlyExplicit:
		return Errorf(257, "Implicit conversion from data type %s to %s is not allowed. Use the CONVERT function to run this query.", from.Kind, to.Kind)
	case mode == Explicit:
		return Errorf(529, "Explicit conversion from data type %s to %s is not allowed.", from.Kind, to.Kind)
	}
	return Errorf(206, "Operand type clash: %s is incompatible with %s", from.Kind, to.Kind)
}

func permissionFor(from, to Type) permission {
	switch f, t := from.Kind, to.Kind; {
	case f == KindNull || f == t:
		return always
	case f == JSON:
		return onlyExplicit.when(t.IsString() && t.hasLength())
	case t == JSON:
		return always.when(f.IsString() && f.hasLength())
	case t == Variant:
		return always.when(!from.IsMax() && f.fitsVariant())
	case f == Variant:
		return onlyExplicit.when(t.fitsVariant())
	case f == XML || f.IsCLR():
		return onlyExplicit.when(t.hasLength())
	case t == XML || t.IsCLR():
		return always.when(f.hasLength() || t == XML && f.IsString())
	case f.IsLegacyLOB() || t.IsLegacyLOB():
		return always.when(f.IsString() && t.IsString() || f.IsBinary() && t.IsBinary() || t == Image && (f == Char || f == VarChar))
	}
	return scalarPermission(from.Kind, to.Kind)
}

func (k Kind) fitsVariant() bool { return !k.IsLegacyLOB() && k != XML && k != Timestamp && !k.IsCLR() }

func scalarPermission(f, t Kind) permission {
	switch {
	case t.IsBinary() && (f.IsString() || f.IsTemporal()),
		f.IsBinary() && t.IsTemporal() && !t.isLegacyDateTime(),
		f.isLegacyDateTime() && t.IsNumber():
		return onlyExplicit
	case f.IsString() || t.IsString() || t.IsBinary():
		return always
	case f.IsBinary():
		return always.when(!t.IsFloat())
	case f.IsNumber():
		return always.when(t.IsNumber() || t.isLegacyDateTime())
	}
	dateAndTime := min(f, t) == Time && max(f, t) == Date
	return always.when(f.IsTemporal() && t.IsTemporal() && !dateAndTime)
}

func conversionFailed(from, to Kind) error {
	return Errorf(8114, "Error converting data type %s to %s.", from, to.inMessages())
}

// inMessages returns the kind that error messages name in place of k.
func (k Kind) inMessages() Kind {
	if k == Decimal {
		return Numeric
	}
	return k
}
