package sqltarget

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// keysPerLookup keeps a statement within every database's limit on arguments.
const keysPerLookup = 50

func (d *database) Scan(ctx context.Context, table *target.Table, each func(source.Row) error) error {
	l, err := d.readable(ctx, table)
	if err != nil {
		return err
	}
	return d.read(ctx, d.pool, selection{layout: l}, l.restoring(table, each))
}

func (d *database) Lookup(ctx context.Context, table *target.Table, keys []source.Row, each func(source.Row) error) error {
	l, err := d.readable(ctx, table)
	if err != nil {
		return err
	}
	var stored []source.Row
	for _, key := range keys {
		if key, ok := l.storedKey(key); ok {
			stored = append(stored, key)
		}
	}
	for chunk := range slices.Chunk(stored, keysPerLookup) {
		if err := d.read(ctx, d.pool, selection{layout: l, keys: chunk}, l.restoring(table, each)); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) HasValues(ctx context.Context, name target.Name, column, before string) (found bool, err error) {
	def, err := d.describe(ctx, d.pool, name)
	if err != nil || def == nil {
		return false, err
	}
	stored := cmp.Or(def.column(target.Substitute(column)), def.column(column))
	position := def.column(target.Position)
	if stored == nil {
		return false, nil
	}
	condition := stored.Quoted + " IS NOT NULL"
	var args []any
	if before != "" && position != nil {
		condition += " AND " + position.Quoted + " < " + d.dialect.Placeholder(1, position.Type)
		args = append(args, d.dialect.Encode(position.Type, bytesValue([]byte(before))))
	}
	err = Query(ctx, d.pool, func(*sql.Rows) error {
		found = true
		return nil
	}, "SELECT 1 WHERE EXISTS (SELECT 1 FROM "+def.quoted+" WHERE "+condition+")", args...)
	return found, d.explain("read rows", err)
}

func (d *database) readable(ctx context.Context, table *target.Table) (*layout, error) {
	def, err := d.describe(ctx, d.pool, table.Name)
	if err != nil {
		return nil, err
	}
	if def == nil {
		return nil, fmt.Errorf("%w: %q", target.ErrNoTable, table.Name)
	}
	table = d.respell(def, table)
	if table.Mode == target.Latest && len(table.Key) > 0 {
		if err := checkKey(def, table); err != nil {
			return nil, err
		}
	}
	l := newLayout(def, table)
	for i, column := range l.columns {
		if !takes(column.Type, l.types[i].Kind) {
			return nil, shapeError("column %q is %s, which cannot be compared with the source's %s", column.Name, column.Type.SQL, l.types[i].SQL)
		}
	}
	return l, nil
}

// storedKey converts a key to the stored types. It returns false if they cannot hold
// the key, in which case the table has no such row.
func (l *layout) storedKey(key source.Row) (source.Row, bool) {
	stored := make(source.Row, l.keys)
	for i := range stored {
		var err error
		stored[i], err = l.store(i, key[i])
		if err != nil {
			return nil, false
		}
	}
	return stored, true
}

// restoring hands over stored rows in the order and the types of the source's.
func (l *layout) restoring(table *target.Table, each func(source.Row) error) func(source.Row) error {
	return func(stored source.Row) error {
		row := make(source.Row, len(table.Columns))
		for _, i := range l.generated {
			row[i].State = source.Unavailable
		}
		for i, v := range stored {
			if isNull(v) {
				continue
			}
			var err error
			row[l.sources[i]], err = convert(v, &l.columns[i].Type, &l.types[i])
			if err != nil {
				return foreignValue(l.columns[i].Name, l.types[i], err)
			}
		}
		return each(row)
	}
}

func foreignValue(column string, t Type, err error) error {
	return source.Errorf(target.ErrUnreadable, "%w",
		shapeError("column %q holds a value that the source's type %s cannot: %v; correct the row, or replay with --rebuild", column, t.SQL, err))
}

// selection is the rows of a layout that have one of the keys, or all if there
// are none, and NULL in the given columns.
type selection struct {
	*layout
	keys []source.Row
	null []Column
}

func (s selection) statement(values Values) (query string, args []any) {
	query = "SELECT " + list(0, len(s.columns), func(i int) string { return values.Select(s.columns[i]) }) + " FROM " + s.table
	var choices []string
	for _, key := range s.keys {
		var terms []string
		for i, column := range s.columns[:s.layout.keys] {
			if isNull(key[i]) {
				terms = append(terms, column.Quoted+" IS NULL")
				continue
			}
			args = append(args, values.Encode(column.Type, key[i]))
			terms = append(terms, values.Equal(column.Type, column.Quoted, values.Placeholder(len(args), column.Type)))
		}
		for _, column := range s.null {
			terms = append(terms, column.Quoted+" IS NULL")
		}
		choices = append(choices, "("+strings.Join(terms, " AND ")+")")
	}
	if len(choices) > 0 {
		query += " WHERE " + strings.Join(choices, " OR ")
	}
	return query, args
}

// read hands over rows in the order and the types of the layout.
func (d *database) read(ctx context.Context, db Querier, s selection, each func(source.Row) error) error {
	cells := make([]any, len(s.columns))
	pointers := make([]any, len(cells))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	var rowErr error // It does not come from the driver, so explain must not see it.
	query, args := s.statement(d.dialect)
	err := Query(ctx, db, func(rows *sql.Rows) error {
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		var row source.Row
		row, rowErr = d.decode(s.columns, cells)
		if rowErr == nil {
			rowErr = each(row)
		}
		return rowErr
	}, query, args...)
	if rowErr != nil {
		return rowErr
	}
	return d.explain("read rows", err)
}

func (d *database) decode(columns []Column, cells []any) (source.Row, error) {
	row := make(source.Row, len(cells))
	for i, cell := range cells {
		if cell == nil {
			continue
		}
		var err error
		row[i], err = d.dialect.Decode(columns[i].Type, cell)
		if err != nil {
			return nil, foreignValue(columns[i].Name, columns[i].Type, err)
		}
		row[i].State = source.Present
	}
	return row, nil
}
