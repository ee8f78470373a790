package engine

import (
	"errors"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

func streamOf(load func() ([]store.Row, error)) rowStream {
	return func(emit func(store.Row) error) error {
		rows, err := load()
		for i := 0; err == nil && i < len(rows); i++ {
			err = emit(rows[i])
		}
		return err
	}
}

// collect returns copies of all rows.
func (rows rowStream) collect() ([]store.Row, error) {
	var all []store.Row
	err := rows(func(row store.Row) error {
		all = append(all, slices.Clone(row))
		return nil
	})
	return all, err
}

// slice skips some rows, and stops reading after count more.
func (rows rowStream) slice(skip, count int64) rowStream {
	return func(emit func(store.Row) error) error {
		if count == 0 {
			return nil
		}
		enough, seen := errors.New("enough rows"), int64(0)
		err := rows(func(row store.Row) error {
			if seen++; seen <= skip {
				return nil
			}
			if err := emit(row); err != nil || seen-skip < count {
				return err
			}
			return enough
		})
		if errors.Is(err, enough) {
			return nil
		}
		return err
	}
}

// narrowed drops the columns from width on.
func (rows rowStream) narrowed(width int) rowStream {
	return func(emit func(store.Row) error) error {
		return rows(func(row store.Row) error { return emit(row[:width]) })
	}
}

func (rows rowStream) followedBy(more rowStream) rowStream {
	return func(emit func(store.Row) error) error {
		if err := rows(emit); err != nil {
			return err
		}
		return more(emit)
	}
}

// distinct drops the rows that repeat an earlier one.
func (rows rowStream) distinct(columns []expr) (rowStream, error) {
	return func(emit func(store.Row) error) error {
		seen := map[string]bool{}
		var key []byte
		return rows(func(row store.Row) error {
			if key = appendKeys(key[:0], columns, row); seen[string(key)] {
				return nil
			}
			seen[string(key)] = true
			return emit(row)
		})
	}, requireComparable(columns)
}

func appendKeys(key []byte, columns []expr, values []sqltype.Value) []byte {
	for i := range columns {
		key = columns[i].typ.AppendKey(key, values[i])
	}
	return key
}

func requireComparable(columns []expr) error {
	_, err := mapAll(columns, func(x expr) (sqltype.CompareFunc, error) { return sqltype.Comparator(x.typed().typ) })
	return err
}

// sortKey is a column of a row to sort by.
type sortKey struct {
	position   int
	descending bool
}

func rowComparator(columns []expr, keys []sortKey) (func(a, b store.Row) int, error) {
	orders, err := mapAll(keys, func(k sortKey) (sqltype.CompareFunc, error) {
		return sqltype.Comparator(columns[k.position].typed().typ)
	})
	return func(a, b store.Row) int {
		for i, k := range keys {
			if c := orders[i](a[k.position], b[k.position]); c != 0 {
				if k.descending {
					return -c
				}
				return c
			}
		}
		return 0
	}, err
}

func (rows rowStream) sorted(columns []expr, keys []sortKey) (rowStream, error) {
	order, err := rowComparator(columns, keys)
	return streamOf(func() ([]store.Row, error) {
		all, err := rows.collect()
		slices.SortFunc(all, order)
		return all, err
	}), err
}

// loop calls next once for each combination of its sources' rows, with those rows current.
type loop func(next func() error) error

// project evaluates expressions at each turn of the loop.
func (l loop) project(columns []expr) rowStream {
	evals := make([]func() (sqltype.Value, error), len(columns))
	for i, x := range columns {
		evals[i] = x.eval
	}
	row := make(store.Row, len(columns))
	return func(emit func(store.Row) error) error {
		return l(func() (err error) {
			for i, eval := range evals {
				if row[i], err = eval(); err != nil {
					return err
				}
			}
			return emit(row)
		})
	}
}

func (l loop) where(tests []condition) loop {
	if len(tests) == 0 {
		return l
	}
	return func(next func() error) error { return l(guarded(tests, next)) }
}

func guarded(tests []condition, next func() error) func() error {
	if len(tests) == 0 {
		return next
	}
	return func() error {
		if ok, err := holds(tests); !ok {
			return err
		}
		return next()
	}
}

// currentRows saves a turn of a loop, and makeCurrent brings it back.
func currentRows(sources []*source) []store.Row {
	rows := make([]store.Row, len(sources))
	for i, s := range sources {
		rows[i] = keep(s, s.row)
	}
	return rows
}

func makeCurrent(sources []*source, rows []store.Row) {
	for i, row := range rows {
		sources[i].row = row
	}
}
