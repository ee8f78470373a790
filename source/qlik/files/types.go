package files

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// column is a column of a file.
type column struct {
	source.Column
	// keyPlace counts from 1 in the primary key, and is 0 outside it.
	keyPlace int
}

// microDigits is the least scale of a time. Metadata files give 0 also for times that have a fraction.
const microDigits = 6

// typed returns a column of one of Replicate's data types. Its Kind is zero for any other.
func typed(name, dataType string, length, precision, scale int) source.Column {
	c := source.Column{Name: name, SQLType: dataType, Nullable: true}
	sized := func(name string) string {
		if length > 0 {
			return fmt.Sprintf("%s(%d)", name, length)
		}
		return name
	}
	switch strings.ToUpper(dataType) {
	case "BOOLEAN":
		c.Kind, c.SQLType = source.Bool, "boolean"
	case "INT1", "UINT1", "INT2":
		c.Kind, c.SQLType = source.Int32, "smallint"
	case "UINT2", "INT4":
		c.Kind, c.SQLType = source.Int32, "integer"
	case "UINT4", "INT8":
		c.Kind, c.SQLType = source.Int64, "bigint"
	case "UINT8":
		return typed(name, "NUMERIC", 0, 20, 0)
	case "REAL4":
		c.Kind, c.SQLType = source.Float32, "real"
	case "REAL8":
		c.Kind, c.SQLType = source.Float64, "double precision"
	case "NUMERIC":
		const mostDigits = 1000
		c.Kind, c.SQLType = source.Text, "numeric"
		hasPrecision := 0 < precision && precision <= mostDigits
		if hasPrecision && 0 <= scale && scale <= precision {
			c.Kind, c.SQLType = source.Decimal, fmt.Sprintf("numeric(%d,%d)", precision, scale)
			c.Precision, c.Scale = precision, scale
		}
	case "STRING", "WSTRING":
		c.Kind, c.SQLType = source.Text, sized("varchar")
	case "CLOB", "NCLOB":
		c.Kind, c.SQLType = source.Text, "clob"
	case "BYTES":
		c.Kind, c.SQLType = source.Binary, sized("varbinary")
	case "BLOB":
		c.Kind, c.SQLType = source.Binary, "blob"
	case "DATE":
		c.Kind, c.SQLType = source.Date, "date"
	case "TIME":
		c.Kind, c.Scale = source.Time, min(max(scale, microDigits), 9)
		c.SQLType = fmt.Sprintf("time(%d)", c.Scale)
	case "DATETIME":
		c.Kind, c.Scale = source.DateTime, min(max(scale, microDigits), 9)
		c.SQLType = fmt.Sprintf("timestamp(%d)", c.Scale)
	}
	return c
}

var typeSyntax = regexp.MustCompile(`^\s*(\w+)\s*(?:\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\))?\s*$`)

// parseTypes reads the columns that the settings declare.
func parseTypes(types []TypedColumn) (columns []column, err error) {
	for _, declared := range types {
		var c source.Column
		if parts := typeSyntax.FindStringSubmatch(declared.Type); parts != nil {
			size, _ := strconv.Atoi(parts[2]) // zero if there is none
			scale, _ := strconv.Atoi(parts[3])
			c = typed(declared.Name, parts[1], size, size, scale)
			if c.Kind == source.Time || c.Kind == source.DateTime {
				c = typed(declared.Name, parts[1], 0, 0, size)
			}
		}
		if c.Kind == 0 {
			return nil, fmt.Errorf("column %q has type %q, which is not one of Replicate's; write it as INT4, WSTRING(40), NUMERIC(12,2), DATE or the like",
				declared.Name, declared.Type)
		}
		columns = append(columns, column{Column: c})
	}
	return columns, nil
}

// placeOf finds a column by its name, or else by that name in another letter case.
func placeOf(columns []column, name string) int {
	if place := slices.IndexFunc(columns, func(c column) bool { return c.Name == name }); place >= 0 {
		return place
	}
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

func namesOf(columns []column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
