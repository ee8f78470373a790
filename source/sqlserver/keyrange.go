package sqlserver

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowfilter"
)

// keyRange is the stretch of an index outside which a condition cannot hold: some leading
// parts are fixed, and the next is bounded. Its zero value is the whole index.
type keyRange struct {
	fixed []*source.Condition
	// starts say where it begins in the order of the index, and ends are its other bounds.
	starts, ends []*source.Condition
}

// rangeOf looks only at the terms that a server can seek by. The condition may be nil.
func (r *tableRead) rangeOf(condition *source.Condition) (within keyRange) {
	if condition == nil {
		return within
	}
	for _, part := range r.order.parts {
		terms := slices.DeleteFunc(condition.Terms(), func(term *source.Condition) bool { return term.Column.Name != part.column.name })
		// Compared as Unicode, one text can equal several keys.
		fixing := slices.IndexFunc(terms, func(term *source.Condition) bool {
			return term.Operator == source.Equal && part.column.holdsText(term.Values[0].Bytes)
		})
		if fixing >= 0 {
			within.fixed = append(within.fixed, terms[fixing])
			continue
		}
		for _, term := range terms {
			isLower := term.Operator == source.Greater || term.Operator == source.GreaterOrEqual
			isUpper := term.Operator == source.Less || term.Operator == source.LessOrEqual
			switch {
			case isLower && !part.descending, isUpper && part.descending:
				within.starts = append(within.starts, term)
			case isLower, isUpper, term.Operator == source.In, term.Operator == source.Equal:
				within.ends = append(within.ends, term)
			}
		}
		break
	}
	return within
}

// whereAfter returns the WHERE clauses that cover, in order, the query's rows after its
// cursor. A cursor is inside the range, and takes the place of the range's start: with
// both, the server might seek by the start and read earlier chunks again.
func (r *tableRead) whereAfter(args *params) ([]string, error) {
	within := r.rangeOf(r.query.Only)
	where := func(predicates []string, terms []*source.Condition) string {
		for _, term := range terms {
			predicates = append(predicates, rowfilter.SQL(term, binder{in: r.in, args: args}))
		}
		if len(predicates) == 0 {
			return ""
		}
		return "WHERE " + strings.Join(predicates, " AND ")
	}
	if r.query.Range.After == "" {
		return []string{where(nil, slices.Concat(within.fixed, within.starts, within.ends))}, nil
	}
	key, err := r.order.parseCursor(r.query.Range.After)
	if err != nil {
		return nil, err
	}
	operands := r.order.operands(args, key)
	var clauses []string
	for part := len(key) - 1; part >= len(within.fixed); part-- {
		var ends []*source.Condition
		if part == len(within.fixed) {
			ends = within.ends
		}
		for _, predicate := range r.order.beyondIn(operands, part) {
			clauses = append(clauses, where([]string{predicate}, ends))
		}
	}
	return clauses, nil
}
