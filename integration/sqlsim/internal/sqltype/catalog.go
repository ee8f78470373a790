package sqltype

import "strings"

// kinds lists what sys.types says about each kind.
var kinds = [...]struct {
	name                   string
	id                     int
	size, precision, scale int
}{
	KindNull:         {"int", 56, 4, 10, 0},
	Binary:           {"binary", 173, 0, 0, 0},
	VarBinary:        {"varbinary", 165, 0, 0, 0},
	Char:             {"char", 175, 0, 0, 0},
	VarChar:          {"varchar", 167, 0, 0, 0},
	NChar:            {"nchar", 239, 0, 0, 0},
	NVarChar:         {"nvarchar", 231, 0, 0, 0},
	UniqueIdentifier: {"uniqueidentifier", 36, 16, 0, 0},
	Timestamp:        {"timestamp", 189, 8, 0, 0},
	Image:            {"image", 34, 16, 0, 0},
	Text:             {"text", 35, 16, 0, 0},
	NText:            {"ntext", 99, 16, 0, 0},
	Bit:              {"bit", 104, 1, 1, 0},
	TinyInt:          {"tinyint", 48, 1, 3, 0},
	SmallInt:         {"smallint", 52, 2, 5, 0},
	Int:              {"int", 56, 4, 10, 0},
	BigInt:           {"bigint", 127, 8, 19, 0},
	SmallMoney:       {"smallmoney", 122, 4, 10, 4},
	Money:            {"money", 60, 8, 19, 4},
	Numeric:          {"numeric", 108, 0, 0, 0},
	Decimal:          {"decimal", 106, 0, 0, 0},
	Real:             {"real", 59, 4, 24, 0},
	Float:            {"float", 62, 8, 53, 0},
	Time:             {"time", 41, 0, 8, 0},
	Date:             {"date", 40, 3, 10, 0},
	SmallDateTime:    {"smalldatetime", 58, 4, 16, 0},
	DateTime:         {"datetime", 61, 8, 23, 3},
	DateTime2:        {"datetime2", 42, 3, 19, 0},
	DateTimeOffset:   {"datetimeoffset", 43, 5, 26, 0},
	XML:              {"xml", 241, -1, 0, 0},
	Variant:          {"sql_variant", 98, 8016, 0, 0},
	JSON:             {"json", 244, -1, 0, 0},
	HierarchyID:      {"hierarchyid", 128, 892, 0, 0},
	Geometry:         {"geometry", 129, -1, 0, 0},
	Geography:        {"geography", 130, -1, 0, 0},
}

// Kinds returns every system type but sysname, which is an alias.
func Kinds() []Kind {
	all := make([]Kind, 0, len(kinds))
	for k := Binary; k <= Geography; k++ {
		all = append(all, k)
	}
	return all
}

// UserTypeID returns sys.types.user_type_id.
func (k Kind) UserTypeID() int { return kinds[k].id }

// SystemTypeID returns sys.types.system_type_id, which CLR types share.
func (k Kind) SystemTypeID() int {
	if k.IsCLR() {
		return 240
	}
	return kinds[k].id
}

// MaxLength returns sys.columns.max_length: bytes, or -1.
func (t Type) MaxLength() int {
	switch k := t.Kind; {
	case t.IsMax():
		return Max
	case k == NChar || k == NVarChar:
		return 2 * t.Length
	case k.hasLength():
		return t.Length
	case k.IsDecimal():
		return decimalSize(t.Precision)
	case k.hasFraction():
		return kinds[k].size + timeSize(t.Scale)
	}
	return kinds[t.Kind].size
}

// CatalogPrecision returns sys.columns.precision.
func (t Type) CatalogPrecision() int {
	switch {
	case t.Kind.IsDecimal():
		return int(t.Precision)
	case t.Kind.hasFraction() && t.Scale > 0:
		return kinds[t.Kind].precision + 1 + int(t.Scale)
	}
	return kinds[t.Kind].precision
}

// CatalogScale returns sys.columns.scale.
func (t Type) CatalogScale() int { return kinds[t.Kind].scale + int(t.Scale) }

func decimalSize(precision uint8) int {
	switch {
	case precision <= 9:
		return 5
	case precision <= 19:
		return 9
	case precision <= 28:
		return 13
	}
	return 17
}

func timeSize(scale uint8) int {
	switch {
	case scale <= 2:
		return 3
	case scale <= 4:
		return 4
	}
	return 5
}

// LookupKind finds a system type by its name or a synonym, in any letter case.
func LookupKind(name string) (Kind, bool) {
	name = strings.ToLower(name)
	switch name {
	case "integer":
		return Int, true
	case "dec":
		return Decimal, true
	case "rowversion":
		return Timestamp, true
	case "double precision":
		return Float, true
	case "character":
		return Char, true
	}
	for k := Binary; k <= Geography; k++ {
		if kinds[k].name == name {
			return k, true
		}
	}
	return KindNull, false
}

// Parse resolves a declared type such as decimal(10,2); "max" is given as Max.
// defaultLength is 1 in a declaration and 30 in CAST and CONVERT.
func Parse(name string, args []int, defaultLength int) (Type, error) {
	if strings.EqualFold(name, "sysname") && len(args) == 0 {
		return SysName(), nil
	}
	k, ok := LookupKind(name)
	switch {
	case !ok:
		return Type{}, Errorf(2715, "Cannot find data type %s.", name)
	case len(args) == 0 && k.hasLength():
		return Sized(k, defaultLength), nil
	case len(args) == 0:
		return Of(k), nil
	case k.IsDecimal() && len(args) <= 2:
		return parseDecimalType(k, args)
	case len(args) > 1:
		return Type{}, Errorf(2716, "Too many parameters for data type %s.", k)
	}
	return parseSizedType(k, args[0])
}

func parseDecimalType(k Kind, args []int) (Type, error) {
	precision, scale := args[0], 0
	if len(args) == 2 {
		scale = args[1]
	}
	if precision < 1 || precision > maxPrecision {
		return Type{}, Errorf(2750, "Specified column precision %d is outside the range of 1 to 38.", precision)
	}
	if scale < 0 || scale > precision {
		return Type{}, Errorf(192, "The scale must be less than or equal to the precision.")
	}
	return Type{Kind: k, Precision: uint8(precision), Scale: uint8(scale)}, nil
}

func parseSizedType(k Kind, n int) (Type, error) {
	switch {
	case k.hasFraction():
		if n < 0 || n > 7 {
			return Type{}, Errorf(1002, "Specified scale %d is invalid.", n)
		}
		return Scaled(k, n), nil
	case k == Float && n >= 1 && n <= 24:
		return Of(Real), nil
	case k == Float && n > 24 && n <= 53:
		return Of(Float), nil
	case !k.hasLength():
		return Type{}, Errorf(2716, "Cannot specify a column width on data type %s.", k)
	case n == Max && k == k.varying():
		return Sized(k, Max), nil
	case n < 1:
		return Type{}, Errorf(1001, "Length or precision specification %d is invalid.", n)
	case n > k.lengthLimit():
		return Type{}, Errorf(131, "The size (%d) given to the type '%s' exceeds the maximum allowed (%d).", n, k, k.lengthLimit())
	}
	return Sized(k, n), nil
}

// lengthLimit is the largest length short of Max.
func (k Kind) lengthLimit() int {
	if k.IsUnicode() {
		return 4000
	}
	return 8000
}

// varying returns the variable-length kind of a fixed-length one.
func (k Kind) varying() Kind {
	if k == Binary || k == Char || k == NChar {
		return k + 1
	}
	return k
}
