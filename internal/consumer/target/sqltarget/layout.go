package sqltarget

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

var errNull = errors.New("the value is NULL")

// ErrNUL is for a Type.Check that refuses the character NUL. It has its own remedies.
var ErrNUL = errors.New("the value has a NUL character, which the target's text cannot hold; " +
	"alter that column to TYPE bytea USING convert_to(column, 'UTF8') and replay again, " +
	"or, unless it is in the key, replay with --invalid-text replace")

// layout pairs the columns of a source's rows with stored ones, the key first.
type layout struct {
	table   string
	columns []Column
	keys    int
	// sources holds, for each of columns, its index in the source's rows, and
	// types its type there.
	sources []int
	types   []Type
	// generated holds the indexes in the source's rows of what the database fills itself.
	generated []int
	// replaces is target.Table.ReplaceInvalidText.
	replaces bool
}

// newLayout pairs the source's columns that are stored and not generated. The stored
// table must have all columns of the key.
func newLayout(def *definition, table *target.Table) *layout {
	l := &layout{table: def.quoted, keys: len(table.Key), sources: slices.Clone(table.Key), replaces: table.ReplaceInvalidText}
	for i, column := range table.Columns {
		switch stored := def.column(column.Name); {
		case stored == nil, slices.Contains(table.Key, i):
		case stored.Generated:
			l.generated = append(l.generated, i)
		default:
			l.sources = append(l.sources, i)
		}
	}
	for _, i := range l.sources {
		l.columns = append(l.columns, *def.column(table.Columns[i].Name))
		l.types = append(l.types, sourceType(table.Columns[i]))
	}
	return l
}

// entry is a change whose row is in the order and the types of a layout.
type entry struct {
	*target.Change
	values source.Row
}

func (e entry) incomplete() bool {
	return slices.ContainsFunc(e.values, func(v source.Value) bool { return v.State == source.Unavailable })
}

// entries converts the changes, and leaves a delete only its key.
func (l *layout) entries(changes []target.Change) ([]entry, error) {
	entries := make([]entry, len(changes))
	slab := make(source.Row, len(changes)*len(l.columns))
	for n := range changes {
		change := &changes[n]
		width := len(l.columns)
		if change.Delete {
			width = l.keys
		}
		entries[n] = entry{Change: change, values: slab[:width:width]}
		slab = slab[width:]
		for i := range width {
			var err error
			entries[n].values[i], err = l.store(i, change.Row[l.sources[i]])
			if err != nil {
				return nil, change.Refuse(l.columns[i].Name, err)
			}
		}
	}
	return entries, nil
}

// store returns a source's value as the ith column holds it.
func (l *layout) store(i int, v source.Value) (_ source.Value, err error) {
	column := &l.columns[i]
	switch {
	case v.State == source.Present:
		isText := l.types[i].Kind == source.Text || l.types[i].Kind == source.Variant
		mayReplace := l.replaces && i >= l.keys && column.Type.Replace != nil
		if isText && mayReplace {
			v.Bytes = column.Type.Replace(v.Bytes)
		}
		v, err = convert(v, &l.types[i], &column.Type)
	case v.State == source.Null && column.NotNull:
		err = errNull
	}
	if errors.Is(err, ErrNUL) {
		return v, err
	}
	if err != nil {
		return v, fmt.Errorf("%w for the target's %s; change that column and replay again", err, describeColumn(column))
	}
	return v, nil
}

func describeColumn(column *Column) string {
	if column.NotNull {
		return column.Type.SQL + " NOT NULL"
	}
	return column.Type.SQL
}
