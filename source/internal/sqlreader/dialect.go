package sqlreader

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Dialect is what differs between databases. A nil function stands for standard SQL.
type Dialect struct {
	// Name is the database's, for messages.
	Name string
	// Quote makes an identifier of any name.
	Quote func(name string) string
	// Marker returns the placeholder of the nth parameter, from 1. The default is "?".
	Marker func(n int) string
	// Limit returns a SELECT, given all that follows that word, which skips some
	// rows and returns at most so many. The statement has an ORDER BY.
	Limit func(body string, skip, rows int) string
	// Select returns the expression by which a column is read, such as a cast to
	// text where the driver would lose digits or the zone.
	Select func(quoted string, column source.Column) string
	// Operand returns a parameter for comparison with a column. Decimals, times
	// and UUIDs are bound as text. The default is TypedOperand.
	Operand func(marker string, column source.Column) string
	// Explain may replace an error of the driver by one that has a kind from
	// package source, or by Refusal. If it returns nil, the SQLSTATE decides.
	Explain func(err error) error
}

// Quote makes an identifier of any name, in the standard's way.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// TypedOperand casts the parameters that are bound as text to the column's type.
func TypedOperand(marker string, column source.Column) string {
	switch column.Kind {
	case source.Decimal, source.UUID, source.Date, source.Time, source.Millis, source.DateTime, source.Zoned:
		return "CAST(" + marker + " AS " + column.SQLType + ")"
	default:
		return marker
	}
}

func (d Dialect) withDefaults() Dialect {
	if d.Quote == nil {
		d.Quote = Quote
	}
	if d.Marker == nil {
		d.Marker = func(int) string { return "?" }
	}
	if d.Limit == nil {
		d.Limit = func(body string, skip, rows int) string {
			if skip > 0 {
				body += fmt.Sprintf(" OFFSET %d ROWS", skip)
			}
			return fmt.Sprintf("SELECT %s FETCH FIRST %d ROWS ONLY", body, rows)
		}
	}
	if d.Select == nil {
		d.Select = func(quoted string, _ source.Column) string { return quoted }
	}
	if d.Operand == nil {
		d.Operand = TypedOperand
	}
	if d.Explain == nil {
		d.Explain = func(error) error { return nil }
	}
	return d
}

// Qualify returns the quoted name of a table.
func (d *Dialect) Qualify(schema, table string) string { return d.Quote(schema) + "." + d.Quote(table) }

// Params are the parameters of one statement. Add them in the order in which
// their markers stand in its text.
type Params struct {
	dialect *Dialect
	values  []any
}

// Params returns an empty list of parameters for a statement.
func (d *Dialect) Params(values ...driver.Value) *Params {
	p := &Params{dialect: d}
	for _, value := range values {
		p.Add(value)
	}
	return p
}

// Add returns the marker of a value.
func (p *Params) Add(value driver.Value) string {
	p.values = append(p.values, value)
	return p.dialect.Marker(len(p.values))
}

// Operand returns an expression for a column's value, which must be present.
func (p *Params) Operand(column source.Column, value source.Value) string {
	return p.dialect.Operand(p.Add(argument(column, value)), column)
}

func (p *Params) list() []any {
	if p == nil {
		return nil
	}
	return p.values
}
