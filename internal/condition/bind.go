package condition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/spelling"
	"github.com/ctcast/ctcast/source"
)

// Table is what a condition is bound to.
type Table struct {
	// Capture must have all its columns, whether or not they are published.
	Capture  *source.Capture
	Database source.Database
	// Refuse, unless nil, returns a further reason why a column cannot be tested, or "".
	Refuse func(column string) string
}

// Filter parses a table's `where`, and binds it for the table's rows and its change rows.
func Filter(text string, capture *source.Capture, db source.Database) (*source.Condition, error) {
	if capture.Unordered {
		return nil, fmt.Errorf("capture instance %q does not record the order of an update that moves several keys, "+
			"so a row could stay after it has left the filter; create a new capture instance", capture.Name)
	}
	return Bind(text, Table{Capture: capture, Database: db, Refuse: func(column string) string {
		if slices.Contains(capture.Garbled, column) {
			return "is in another code page than the database, so its change rows may have ? in place of characters"
		}
		return ""
	}})
}

// Bind parses a condition, finds its columns in a table, and gives its values their types.
func Bind(text string, table Table) (*source.Condition, error) {
	if !table.Database.Filters {
		return nil, errors.New("only SQL Server takes conditions, as this source's changes may lack the old values of a row; remove the condition")
	}
	c, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return c.bind(c.root, table)
}

func (c *Condition) bind(n *node, table Table) (*source.Condition, error) {
	if n.isTest() {
		return c.bindTest(n, table)
	}
	bound := &source.Condition{Operator: n.operator}
	for _, operand := range n.operands {
		boundOperand, err := c.bind(operand, table)
		if err != nil {
			return nil, err
		}
		bound.Operands = append(bound.Operands, boundOperand)
	}
	return bound, nil
}

func (c *Condition) bindTest(n *node, table Table) (*source.Condition, error) {
	column, err := table.find(n.column.text)
	if err != nil {
		return nil, errorAt(c.text, n.column.offset, "%v", err)
	}
	if n.operator == source.Like && column.Kind != source.Text {
		return nil, errorAt(c.text, n.column.offset, "LIKE needs text, and column %q has type %s; use BETWEEN", column.Name, column.SQLType)
	}
	values := make([]source.Value, len(n.values))
	for i, literal := range n.values {
		var fits bool
		values[i], fits = valueOf(literal, column)
		if !fits {
			return nil, errorAt(c.text, literal.offset, "column %q has type %s; write %s", column.Name, column.SQLType, formOf(column, literal))
		}
	}
	if n.operator == between {
		return &source.Condition{Operator: source.And, Operands: []*source.Condition{
			{Operator: source.GreaterOrEqual, Column: column, Values: values[:1]},
			{Operator: source.LessOrEqual, Column: column, Values: values[1:]},
		}}, nil
	}
	return &source.Condition{Operator: n.operator, Column: column, Values: values}, nil
}

// find returns the column that a name means, if that can be tested.
func (t Table) find(name string) (source.Column, error) {
	all := slices.Concat(t.Capture.Uncaptured, t.Capture.Added)
	for _, column := range t.Capture.Columns {
		all = append(all, column.Name)
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	meant := t.Database.Collation().Meanings(name, all)
	if len(meant) > 1 {
		return source.Column{}, fmt.Errorf("the name could mean any of the columns %q; spell it as the table does", meant)
	}
	if len(meant) == 0 {
		nearest, _ := spelling.Nearest(name, all)
		return source.Column{}, fmt.Errorf("the table has no such column; the nearest is %q", nearest)
	}
	name = meant[0]
	i := slices.IndexFunc(t.Capture.Columns, func(c source.Column) bool { return c.Name == name })
	if reason := t.refusal(name, i); reason != "" {
		return source.Column{}, fmt.Errorf("column %q %s; test another column", name, reason)
	}
	return t.Capture.Columns[i], nil
}

// refusal says why a column cannot be tested. Its place among the captured ones may be -1.
func (t Table) refusal(name string, place int) string {
	capture := t.Capture
	switch {
	case slices.ContainsFunc(capture.Computed, func(c source.Computed) bool { return c.Name == name }):
		return "is computed, and change rows never have its values"
	case place < 0:
		return fmt.Sprintf("is not captured by capture instance %q, so its change rows lack it", capture.Name)
	case slices.Contains(capture.Dropped, name):
		return fmt.Sprintf("was dropped after capture instance %q was created", capture.Name)
	case capture.Guarded[name] != "":
		return capture.Guarded[name]
	case capture.Untestable[name] != "":
		return capture.Untestable[name]
	case capture.Columns[place].Kind == 0, capture.Columns[place].Kind == source.Variant:
		return fmt.Sprintf("has type %s, for which a condition has no values", capture.Columns[place].SQLType)
	case t.Refuse != nil:
		return t.Refuse(name)
	}
	return ""
}
