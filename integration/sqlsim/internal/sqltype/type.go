// Package sqltype holds SQL Server's data types, their values, and the rules
// for converting, comparing and computing with them.
//
// A Value does not know its type: callers keep a Type per column or
// expression, and ask once for a function (Converter, Comparator, Arithmetic)
// that they then apply to every row.
package sqltype

import "fmt"

// Kind is a system type. Kinds are declared in rising order of SQL Server's
// data type precedence.
type Kind uint8

// The system types. KindNull is the type of the bare NULL literal, which
// converts to everything.
const (
	KindNull Kind = iota
	Binary
	VarBinary
	Char
	VarChar
	NChar
	NVarChar
	UniqueIdentifier
	Timestamp
	Image
	Text
	NText
	Bit
	TinyInt
	SmallInt
	Int
	BigInt
	SmallMoney
	Money
	Numeric
	Decimal
	Real
	Float
	Time
	Date
	SmallDateTime
	DateTime
	DateTime2
	DateTimeOffset
	XML
	Variant
	JSON
	HierarchyID
	Geometry
	Geography
)

// Max is the Length of varchar(max), nvarchar(max) and varbinary(max).
const Max = -1

// Type is a data type with its parameters. Types can be compared with ==.
// Build them with Of, Sized, DecimalOf, Scaled or Parse.
type Type struct {
	Kind Kind
	// Precision is set for decimal and numeric.
	Precision uint8
	// Scale is set for decimal, numeric, time, datetime2 and datetimeoffset.
	Scale uint8
	// Length is the n of char(n), nvarchar(n), binary(n) and the like, or Max.
	Length int
	// Collation is set for character types; nil stands for DefaultCollation.
	Collation *Collation
}

// Of returns a kind with its default parameters: decimal(18,0),
// datetime2(7), varchar(1).
func Of(k Kind) Type {
	t := Type{Kind: k}
	switch {
	case k.IsDecimal():
		t.Precision = 18
	case k.hasFraction():
		t.Scale = 7
	case k.hasLength():
		t.Length = 1
	}
	return t
}

// Sized returns a character or binary type of a length, which may be Max.
func Sized(k Kind, length int) Type { return Type{Kind: k, Length: length} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// Scaled returns time, datetime2 or datetimeoffset with a scale.
func Scaled(k Kind, scale int) Type { return Type{Kind: k, Scale: uint8(scale)} }

// SysName returns nvarchar(128), the type of identifiers.
func SysName() Type { return Sized(NVarChar, 128) }

// Collate returns t with a collation. Types other than text stay as they are.
func (t Type) Collate(c *Collation) Type {
	if t.Kind.IsString() {
		t.Collation = c
	}
	return t
}

// IsMax reports whether t is one of the three (max) types.
func (t Type) IsMax() bool { return t.Length == Max }

// IsInteger reports whether k is tinyint, smallint, int or bigint.
func (k Kind) IsInteger() bool { return k >= TinyInt && k <= BigInt }

// IsMoney reports whether k is money or smallmoney.
func (k Kind) IsMoney() bool { return k == Money || k == SmallMoney }

// IsDecimal reports whether k is decimal or numeric.
func (k Kind) IsDecimal() bool { return k == Decimal || k == Numeric }

// IsFloat reports whether k is float or real.
func (k Kind) IsFloat() bool { return k == Float || k == Real }

// IsNumber reports whether k is bit or any exact or approximate number.
func (k Kind) IsNumber() bool { return k >= Bit && k <= Float }

// IsTemporal reports whether k is a date or time type.
func (k Kind) IsTemporal() bool { return k >= Time && k <= DateTimeOffset }

// IsString reports whether k is a character type, text and ntext included.
func (k Kind) IsString() bool { return k >= Char && k <= NVarChar || k == Text || k == NText }

// IsUnicode reports whether values of k are stored as UTF-16: nchar,
// nvarchar, ntext and xml.
func (k Kind) IsUnicode() bool { return k == NChar || k == NVarChar || k == NText || k == XML }

// IsBinary reports whether k is binary, varbinary, image or timestamp.
func (k Kind) IsBinary() bool { return k == Binary || k == VarBinary || k == Image || k == Timestamp }

// IsLegacyLOB reports whether k is text, ntext or image.
func (k Kind) IsLegacyLOB() bool { return k >= Image && k <= NText }

// IsCLR reports whether k is hierarchyid, geometry or geography.
func (k Kind) IsCLR() bool { return k >= HierarchyID }

func (k Kind) hasLength() bool   { return k >= Binary && k <= NVarChar }
func (k Kind) hasFraction() bool { return k == Time || k == DateTime2 || k == DateTimeOffset }

// String returns the name that sys.types gives the kind.
func (k Kind) String() string { return kinds[k].name }

// String returns the type as it is declared, such as "nvarchar(max)".
func (t Type) String() string {
	switch {
	case t.IsMax():
		return t.Kind.String() + "(max)"
	case t.Kind.hasLength():
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case t.Kind.IsDecimal():
		return fmt.Sprintf("%s(%d,%d)", t.Kind, t.Precision, t.Scale)
	case t.Kind.hasFraction():
		return fmt.Sprintf("%s(%d)", t.Kind, t.Scale)
	}
	return t.Kind.String()
}
