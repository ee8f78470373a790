package source

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Type is what decides which values a column can hold.
type Type struct {
	// SQL is as in Column.SQLType.
	SQL string `json:"sql"`
	// CodePage is that of text which is not Unicode. It is zero for other types, and
	// negative if it is not known.
	CodePage int `json:"code_page,omitempty"`
}

// String returns the type for messages.
func (t Type) String() string {
	if t.CodePage > 0 {
		return t.SQL + " in code page " + strconv.Itoa(t.CodePage)
	}
	return t.SQL
}

// Retyping is a change of one column's type, after which the database converted
// the stored values without writing change rows.
type Retyping struct {
	At     Position
	Column string
	To     Type
}

// widenings lists families of types. A column can change to a later type of its family
// and keep every value, if its size does not shrink. Types that pad their values, such
// as char, are absent, because another size gives other values.
func widenings() [][]string {
	return [][]string{
		{"tinyint", "smallint", "int", "integer", "bigint"},
		{"real", "float", "double", "double precision"},
		{"smallmoney", "money"},
		{"smalldatetime", "datetime"},
		{"varchar", "character varying", "text", "varchar", "nvarchar", "ntext", "nvarchar"},
		{"varbinary", "image", "varbinary"},
		{"vargraphic", "dbclob"}, {"varchar", "clob"}, {"varbinary", "blob"},
		{"decimal", "numeric", "decimal"},
		{"time"}, {"datetime2"}, {"datetimeoffset"}, {"timestamp"},
	}
}

// KeepsValuesOf reports whether every value of an earlier type is known to be
// the same value after the column has been converted to t.
func (t Type) KeepsValuesOf(earlier Type) bool {
	if t == earlier {
		return true
	}
	from, to := parseType(earlier.SQL), parseType(t.SQL)
	sameText := t.CodePage == 0 || t.CodePage == earlier.CodePage
	wideEnough := to.size-to.scale >= from.size-from.scale && to.scale >= from.scale
	return sameText && wideEnough && from.suffix == to.suffix && widens(from.name, to.name)
}

func widens(from, to string) bool {
	return slices.ContainsFunc(widenings(), func(family []string) bool {
		i := slices.Index(family, from)
		return i >= 0 && slices.Contains(family[i:], to)
	})
}

// sizedType is a type of the form name(size,scale) suffix.
type sizedType struct {
	name, suffix string
	size, scale  int
}

// parseType takes a size that is missing or is not a number, as in varchar(max),
// for the largest.
func parseType(sql string) sizedType {
	name, rest, _ := strings.Cut(strings.ToLower(sql), "(")
	arguments, suffix, _ := strings.Cut(rest, ")")
	size, scale, _ := strings.Cut(arguments, ",")
	parsed := sizedType{name: name, suffix: suffix, size: math.MaxInt32}
	if n, err := strconv.Atoi(size); err == nil {
		parsed.size = n
	}
	parsed.scale, _ = strconv.Atoi(scale) // zero if there is none
	return parsed
}
