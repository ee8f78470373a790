// Package condition reads the conditions by which users choose rows: `where` under
// table-settings, and `ctcast snapshot --where`.
//
// The grammar is a small part of SQL's:
//
//	condition = term {OR term}
//	term      = factor {AND factor}
//	factor    = NOT factor | "(" condition ")" | test
//	test      = column comparison value | value comparison column
//	          | column [NOT] IN "(" value {"," value} ")"
//	          | column [NOT] BETWEEN value AND value
//	          | column [NOT] LIKE text [ESCAPE text]
//	          | column IS [NOT] NULL
//
// A condition's text never reaches a database. [Bind] turns it into a
// source.Condition, which has only the catalog's names and typed values.
package condition

import (
	"strings"

	"github.com/ctcast/ctcast/source"
)

// The limits keep a statement within the 2,100 parameters that SQL Server takes.
const (
	maxBytes        = 16 << 10
	maxDepth        = 16
	maxValues       = 256
	maxColumns      = 24
	maxLiteralBytes = 2000
)

// between becomes two comparisons when it is bound.
const between source.Operator = "BETWEEN"

// Condition is a condition that is well formed, but is not tied to a table yet.
type Condition struct {
	text string
	root *node
}

// node has either operands, or a column and its values.
type node struct {
	operator source.Operator
	operands []*node
	column   token
	values   []token
}

// String returns the condition in one standard form, so that conditions which differ only
// in spacing, quoting or the case of keywords have the same text.
func (c *Condition) String() string { return c.root.String() }

// Join returns the text of the condition that holds where all of some do.
func Join(conditions []*Condition) string {
	all := &node{operator: source.And}
	for _, c := range conditions {
		all.add(c.root)
	}
	return all.simplest().String()
}

// add gives an AND or OR another operand, or the operands of one with the same operator.
func (n *node) add(operand *node) {
	if operand.operator == n.operator {
		n.operands = append(n.operands, operand.operands...)
	} else {
		n.operands = append(n.operands, operand)
	}
}

func (n *node) simplest() *node {
	if len(n.operands) == 1 {
		return n.operands[0]
	}
	return n
}

func (n *node) isTest() bool { return len(n.operands) == 0 }

func (n *node) String() string {
	switch {
	case n.isTest():
		return n.testString("")
	case n.operator == source.Not && n.operands[0].hasNegatedForm():
		return n.operands[0].testString("NOT ")
	}
	operands := make([]string, len(n.operands))
	for i, operand := range n.operands {
		operands[i] = operand.String()
		bindsLooser := operand.operator == source.Or || operand.operator == source.And && n.operator == source.Not
		if bindsLooser {
			operands[i] = "(" + operands[i] + ")"
		}
	}
	if n.operator == source.Not {
		return "NOT " + operands[0]
	}
	return strings.Join(operands, " "+string(n.operator)+" ")
}

func (n *node) hasNegatedForm() bool {
	return n.operator == source.IsNull || n.operator == source.In || n.operator == source.Like || n.operator == between
}

func (n *node) testString(not string) string {
	values := make([]string, len(n.values))
	for i, value := range n.values {
		values[i] = value.String()
	}
	head := n.column.String() + " " + not + string(n.operator) + " "
	switch n.operator {
	case source.IsNull:
		return n.column.String() + " IS " + not + "NULL"
	case source.In:
		return head + "(" + strings.Join(values, ", ") + ")"
	case source.Like:
		return head + strings.Join(values, " ESCAPE ")
	default:
		return head + strings.Join(values, " AND ")
	}
}
