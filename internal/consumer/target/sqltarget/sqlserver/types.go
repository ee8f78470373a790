package sqlserver

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

const (
	maxInlineBytes = 8000
	maxPrecision   = 38
	maxTimeScale   = 7
	secondsPerDay  = 24 * 60 * 60
	collateClause  = " COLLATE "
)

// declaration is a system type as CREATE TABLE spells it.
type declaration struct {
	name string
	// size is a length, a precision or a time's scale. It is zero for (max).
	size, scale int
	collation   collation
}

// parse reads a source's SQLType or a Type's SQL. It does not know the code page.
func parse(sqlType string) declaration {
	var d declaration
	sqlType, d.collation.name, _ = strings.Cut(sqlType, collateClause)
	name, args, _ := strings.Cut(strings.TrimSuffix(sqlType, ")"), "(")
	size, scale, _ := strings.Cut(args, ",")
	d.name = name
	d.size, _ = strconv.Atoi(size) // zero is right for "max" and for none
	d.scale, _ = strconv.Atoi(scale)
	return d
}

// sized returns a character or binary type, which is (max) for a size of zero.
func sized(name string, size int) string {
	if size == 0 {
		return name + "(max)"
	}
	return fmt.Sprintf("%s(%d)", name, size)
}

// narrow reports whether the type keeps text in a code page.
func (d declaration) narrow() bool {
	return d.name == "char" || d.name == "varchar" || d.name == "text"
}

// describe returns a Type without a Kind for what ctcast cannot write.
func (d declaration) describe() sqltarget.Type {
	for _, family := range []func() sqltarget.Type{d.asNumber, d.asTime, d.asString} {
		if t := family(); t.Kind != 0 {
			return t
		}
	}
	switch d.name {
	case "uniqueidentifier":
		return sqltarget.Type{SQL: d.name, Kind: source.UUID}
	case "sql_variant":
		return sqltarget.Type{SQL: d.name, Kind: source.Variant, Check: checkVariant}
	}
	return sqltarget.Type{SQL: d.name}
}

func (d declaration) asNumber() sqltarget.Type {
	t := sqltarget.Type{SQL: d.name}
	switch d.name {
	case "bit":
		t.Kind = source.Bool
	case "tinyint":
		t.Kind, t.Max = source.Int32, math.MaxUint8
	case "smallint":
		t.Kind = source.Int32
		t.Min = math.MinInt16
		t.Max = math.MaxInt16
	case "int":
		t.Kind = source.Int32
		t.Min = math.MinInt32
		t.Max = math.MaxInt32
	case "bigint":
		t.Kind = source.Int64
		t.Min = math.MinInt64
		t.Max = math.MaxInt64
	case "real":
		t.Kind, t.Check = source.Float32, checkFinite
	case "float":
		t.Kind, t.Check = source.Float64, checkFinite
	case "smallmoney":
		t.Kind = source.Decimal
		t.Precision = 10
		t.Scale = 4
		t.Partial = true
	case "money":
		t.Kind = source.Decimal
		t.Precision = 19
		t.Scale = 4
		t.Partial = true
	case "decimal", "numeric":
		if d.size >= 1 && d.size <= maxPrecision {
			t.SQL = fmt.Sprintf("%s(%d,%d)", d.name, d.size, d.scale)
			t.Kind = source.Decimal
			t.Precision = d.size
			t.Scale = d.scale
		}
	}
	return t
}

func checkFinite(v source.Value) error {
	if number := sqltarget.Float(v); math.IsNaN(number) || math.IsInf(number, 0) {
		return errors.New("SQL Server has no NaN or infinity")
	}
	return nil
}

func (d declaration) asTime() sqltarget.Type {
	midnight := func(year int, month time.Month, day int) int64 {
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
	}
	t := sqltarget.Type{SQL: d.name, Min: midnight(1, 1, 1), Max: midnight(10000, 1, 1) - 1}
	scaled := func(kind source.Kind) {
		t.Kind = kind
		t.Scale = min(d.size, maxTimeScale)
		t.SQL = fmt.Sprintf("%s(%d)", d.name, t.Scale)
	}
	switch d.name {
	case "date":
		t.Kind = source.Date
		t.Min = t.Min / secondsPerDay
		t.Max = t.Max / secondsPerDay
	case "time":
		scaled(source.Time)
	case "datetime2":
		scaled(source.DateTime)
	case "datetimeoffset":
		scaled(source.Zoned)
	case "datetime":
		t.Kind = source.Millis
		t.Scale = 3
		t.Min = midnight(1753, 1, 1)
		t.Check = checkTick
		t.Partial = true
	case "smalldatetime":
		t.Kind = source.Millis
		t.Min = midnight(1900, 1, 1)
		t.Max = midnight(2079, 6, 7) - 1
		t.Check = checkMinute
		t.Partial = true
	}
	return t
}

func checkTick(v source.Value) error {
	if last := v.Nanos / 1e6 % 10; last != 0 && last != 3 && last != 7 {
		return errors.New("datetime would round the value to 1/300 of a second")
	}
	return nil
}

func checkMinute(v source.Value) error {
	if v.Int%60 != 0 {
		return errors.New("smalldatetime would round the value to a minute")
	}
	return nil
}

func (d declaration) asString() sqltarget.Type {
	t := sqltarget.Type{SQL: d.name, Kind: source.Text, Length: d.size}
	switch d.name {
	case "binary", "varbinary":
		t.SQL = sized(d.name, d.size)
		t.Kind = source.Binary
	case "image":
		t.Kind = source.Binary
	case "hierarchyid", "geometry", "geography":
		t.Kind, t.Partial = source.Binary, true
	case "xml", "json":
		t.Partial = true
	case "char", "varchar", "nchar", "nvarchar":
		t.SQL = sized(d.name, d.size)
		fallthrough
	case "text", "ntext":
		t.SQL += collateClause + d.collation.name
		t.Measure = utf16Units
	default:
		return sqltarget.Type{}
	}
	if d.narrow() {
		t.Measure, t.Partial = d.collation.bytes, true
	}
	t.Padded = d.name == "char" || d.name == "nchar" || d.name == "binary"
	return t
}

// TypeOf keeps the source's type wherever this database has it.
func (d *dialect) TypeOf(column source.Column, key bool) (sqltarget.Type, error) {
	declared := parse(column.SQLType)
	declared.collation = d.collation
	switch name := declared.name; {
	case name == "rowversion": // the target's own would hold other values
		declared.name, declared.size = "binary", 8
	case name == "json" && !d.hasJSON, name == "ntext" && !d.collation.allowsOldLOBs():
		declared.name = "nvarchar"
	case name == "text" && !d.collation.allowsOldLOBs():
		declared.name = "varchar"
	}
	t := declared.describe()
	if t.Kind == 0 || key && !indexable(t) {
		t = d.standIn(column.Kind, key).describe()
	}
	return t, nil
}

func (d *dialect) standIn(kind source.Kind, key bool) declaration {
	declared := declaration{name: "nvarchar", collation: d.collation}
	keySize := maxInlineBytes / 2
	if kind == source.Binary {
		declared.name, keySize = "varbinary", maxInlineBytes
	}
	if key {
		declared.size = keySize
	}
	return declared
}

// indexable reports whether rows can be found by a column of the type.
func indexable(t sqltarget.Type) bool {
	if t.Kind == source.Text || t.Kind == source.Binary {
		return t.Length > 0 || t.SQL == "hierarchyid"
	}
	return t.Kind != source.Variant
}
