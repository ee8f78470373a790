package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// windows holds the ROW_NUMBER calls of one SELECT.
type windows struct {
	functions []rowNumber
	// results holds the numbers of the current row.
	results source
}

// rowNumber numbers rows by its keys: those of PARTITION BY, then those of ORDER BY.
type rowNumber struct {
	keys             []expr
	partition, order func(a, b store.Row) int
}

func (b *binder) windowCall(call *tsql.Call) (expr, error) {
	switch {
	case call.Name.Name != "ROW_NUMBER" || len(call.Args) > 0:
		return expr{}, sqltype.Unsupported("%s with OVER", call.Name)
	case b.scope == nil || b.scope.windows == nil:
		return expr{}, sqltype.Errorf(4108, "Windowed functions can only appear in the SELECT or ORDER BY clauses.")
	case len(call.Over.OrderBy) == 0:
		return expr{}, sqltype.Errorf(4112, "The function 'ROW_NUMBER' must have an OVER clause with ORDER BY.")
	}
	f, err := b.rowNumber(call.Over)
	w := b.scope.windows
	i := len(w.functions)
	w.functions, b.reads = append(w.functions, f), append(b.reads, &w.results)
	return expr{typ: bigintType(), eval: func() (sqltype.Value, error) { return w.results.row[i], nil }}, err
}

func (b *binder) rowNumber(over *tsql.Window) (f rowNumber, err error) {
	written := slices.Clone(over.PartitionBy)
	keys := make([]sortKey, len(written))
	for i := range keys {
		keys[i].position = i
	}
	for _, item := range over.OrderBy {
		keys, written = append(keys, sortKey{len(written), item.Desc}), append(written, item.Expr)
	}
	if f.keys, err = b.exprs(written); err != nil {
		return f, err
	}
	if f.partition, err = rowComparator(f.keys, keys[:len(over.PartitionBy)]); err != nil {
		return f, err
	}
	f.order, err = rowComparator(f.keys, keys)
	return f, err
}

// savedTurn is a turn of a loop with its numbers, and its keys for the function being computed.
type savedTurn struct {
	rows          []store.Row
	numbers, keys store.Row
}

// over runs the loop to its end, numbers its turns, and plays them back.
func (w *windows) over(turns loop, sources []*source) loop {
	if len(w.functions) == 0 {
		return turns
	}
	return func(next func() error) error {
		var saved []savedTurn
		err := turns(func() error {
			saved = append(saved, savedTurn{rows: currentRows(sources)})
			return nil
		})
		for i := 0; err == nil && i < len(w.functions); i++ {
			err = w.functions[i].number(saved, sources)
		}
		for i := 0; err == nil && i < len(saved); i++ {
			makeCurrent(sources, saved[i].rows)
			w.results.row = saved[i].numbers
			err = next()
		}
		return err
	}
}

func (f rowNumber) number(saved []savedTurn, sources []*source) error {
	for i := range saved {
		makeCurrent(sources, saved[i].rows)
		saved[i].keys = make(store.Row, len(f.keys))
		if err := evalAll(f.keys, saved[i].keys); err != nil {
			return err
		}
	}
	slices.SortStableFunc(saved, func(a, b savedTurn) int { return f.order(a.keys, b.keys) })
	n := int64(0)
	for i := range saved {
		if n++; i > 0 && f.partition(saved[i-1].keys, saved[i].keys) != 0 {
			n = 1
		}
		saved[i].numbers = append(saved[i].numbers, sqltype.NewInt(n))
	}
	return nil
}
