package condition

import (
	"cmp"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// outcomes says whether a condition may be true and whether it may be false. If it is
// neither, it is unknown, as a comparison with NULL is.
type outcomes struct{ mayHold, mayFail bool }

// MayMatch reports false for a row that cannot match, whatever a server says of its text and
// other values that only a server can compare. The row has a value for each of columns.
func MayMatch(c *source.Condition, columns []source.Column, row source.Row) bool {
	return outcomesOf(c, columns, row).mayHold
}

func outcomesOf(c *source.Condition, columns []source.Column, row source.Row) outcomes {
	if len(c.Operands) == 0 {
		return outcomesOfTest(c, row[slices.Index(columns, c.Column)])
	}
	result := outcomesOf(c.Operands[0], columns, row)
	if c.Operator == source.Not {
		return outcomes{mayHold: result.mayFail, mayFail: result.mayHold}
	}
	for _, operand := range c.Operands[1:] {
		next := outcomesOf(operand, columns, row)
		if c.Operator == source.And {
			result = outcomes{mayHold: result.mayHold && next.mayHold, mayFail: result.mayFail || next.mayFail}
		} else {
			result = outcomes{mayHold: result.mayHold || next.mayHold, mayFail: result.mayFail && next.mayFail}
		}
	}
	return result
}

func outcomesOfTest(test *source.Condition, value source.Value) outcomes {
	var holds bool
	switch {
	case test.Operator == source.IsNull:
		holds = value.State == source.Null
	case value.State == source.Null:
		return outcomes{}
	case !comparesAsInteger(test.Column.Kind):
		return outcomes{mayHold: true, mayFail: true}
	default:
		holds = slices.ContainsFunc(test.Values, func(operand source.Value) bool {
			return satisfies(test.Operator, cmp.Or(cmp.Compare(value.Int, operand.Int), cmp.Compare(value.Nanos, operand.Nanos)))
		})
	}
	return outcomes{mayHold: holds, mayFail: !holds}
}

// comparesAsInteger leaves out source.Millis, whose literals a server rounds.
func comparesAsInteger(kind source.Kind) bool {
	return slices.Contains([]source.Kind{source.Bool, source.Int32, source.Int64, source.Date, source.Time, source.DateTime}, kind)
}

func satisfies(operator source.Operator, order int) bool {
	switch operator {
	case source.NotEqual:
		return order != 0
	case source.Less:
		return order < 0
	case source.LessOrEqual:
		return order <= 0
	case source.Greater:
		return order > 0
	case source.GreaterOrEqual:
		return order >= 0
	default:
		return order == 0
	}
}
