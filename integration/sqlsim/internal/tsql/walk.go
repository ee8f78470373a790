package tsql

import "slices"

// Walk calls visit for e and, unless visit returns false, for each expression
// inside it, parents first. It skips nil and does not enter subqueries.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, child := range children(e) {
		Walk(child, visit)
	}
}

func children(e Expr) []Expr {
	switch e := e.(type) {
	case *Unary:
		return []Expr{e.Operand}
	case *Binary:
		return []Expr{e.Left, e.Right}
	case *Call:
		return e.children()
	case *Cast:
		return []Expr{e.Operand, e.Style}
	case *Collate:
		return []Expr{e.Operand}
	case *Case:
		all := []Expr{e.Operand}
		for _, branch := range e.Whens {
			all = append(all, branch.When, branch.Then)
		}
		return append(all, e.Else)
	case *Comparison:
		return []Expr{e.Left, e.Right}
	case *Logical:
		return []Expr{e.Left, e.Right}
	case *Not:
		return []Expr{e.Operand}
	case *IsNull:
		return []Expr{e.Operand}
	case *Between:
		return []Expr{e.Operand, e.Low, e.High}
	case *Like:
		return []Expr{e.Operand, e.Pattern, e.Escape}
	case *In:
		return append([]Expr{e.Operand}, e.List...)
	}
	return nil
}

func (c *Call) children() []Expr {
	if c.Over == nil {
		return c.Args
	}
	all := slices.Concat(c.Args, c.Over.PartitionBy)
	for _, item := range c.Over.OrderBy {
		all = append(all, item.Expr)
	}
	return all
}
