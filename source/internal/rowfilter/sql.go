// Package rowfilter has what sources share in applying a source.Condition: its SQL, and
// what becomes of a change that crosses it.
package rowfilter

import (
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Binder gives the parts of a test that differ between databases and tables.
type Binder interface {
	// Column returns the expression for the column that a test names.
	Column(test *source.Condition) string
	// Value adds a parameter to the statement, and returns the expression for it.
	Value(column source.Column, value source.Value) string
}

// SQL returns a condition as a predicate that can stand beside AND. It calls the binder
// in the order of the text.
func SQL(c *source.Condition, binder Binder) string {
	if len(c.Operands) == 0 {
		return testSQL(c, binder)
	}
	operands := make([]string, len(c.Operands))
	for i, operand := range c.Operands {
		operands[i] = SQL(operand, binder)
	}
	if c.Operator == source.Not {
		return "NOT (" + operands[0] + ")"
	}
	return "(" + strings.Join(operands, " "+string(c.Operator)+" ") + ")"
}

func testSQL(test *source.Condition, binder Binder) string {
	head := binder.Column(test) + " " + string(test.Operator)
	values := make([]string, len(test.Values))
	for i, value := range test.Values {
		values[i] = binder.Value(test.Column, value)
	}
	switch test.Operator {
	case source.IsNull:
		return head
	case source.In:
		return head + " (" + strings.Join(values, ", ") + ")"
	case source.Like:
		return head + " " + strings.Join(values, " ESCAPE ")
	default:
		return head + " " + values[0]
	}
}
