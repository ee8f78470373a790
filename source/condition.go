package source

import "slices"

// Operator is what a Condition does, as SQL spells it.
type Operator string

// The first three operators have Operands. The others test a Column against Values.
const (
	And Operator = "AND"
	Or  Operator = "OR"
	Not Operator = "NOT"

	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	In             Operator = "IN"
	// Like has a pattern, and may have an escape character after it.
	Like   Operator = "LIKE"
	IsNull Operator = "IS NULL"
)

// Condition selects rows. A source has its server evaluate it, with the values bound as
// parameters. As in SQL, a row matches only if it is true, and not if it is unknown.
type Condition struct {
	Operator Operator
	Operands []*Condition
	Column   Column
	// Values are present, and of the column's Kind.
	Values []Value
}

// Columns returns the columns that the condition tests, each once.
func (c *Condition) Columns() []Column {
	if len(c.Operands) == 0 {
		return []Column{c.Column}
	}
	var columns []Column
	for _, operand := range c.Operands {
		for _, column := range operand.Columns() {
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// Terms returns the parts of the condition that AND joins, or else the whole.
func (c *Condition) Terms() []*Condition {
	if c.Operator != And {
		return []*Condition{c}
	}
	var terms []*Condition
	for _, operand := range c.Operands {
		terms = append(terms, operand.Terms()...)
	}
	return terms
}
