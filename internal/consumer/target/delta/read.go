package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
	"github.com/ctcast/ctcast/source"
)

// view reads one version of a stored table as the rows of a source table.
type view struct {
	table  *table
	shape  *shape
	wanted *target.Table
	// places holds the index in shape of each wanted column, or -1.
	places []int
}

func (l *lake) view(ctx context.Context, wanted *target.Table) (*view, error) {
	t, err := l.load(ctx, wanted.Name)
	if err != nil {
		return nil, err
	}
	s, err := storedShape(t.log)
	if err != nil {
		return nil, t.fault(err)
	}
	if len(s.columns) == 0 {
		return nil, t.fault(target.ErrNoTable)
	}
	if mode, settled := s.properties[modeProperty]; settled && mode != modeNames[wanted.Mode] {
		return nil, t.fault(misshapen(fmt.Errorf("it was replayed in the mode %q, so it does not have one row for each key", mode)))
	}
	v := &view{table: t, shape: s, wanted: wanted}
	for _, column := range wanted.Columns {
		v.places = append(v.places, s.find(column.Name, wanted.Columns))
	}
	return v, nil
}

func (l *lake) Scan(ctx context.Context, table *target.Table, each func(source.Row) error) error {
	v, err := l.view(ctx, table)
	if err != nil {
		return err
	}
	for _, file := range inKeyOrder(v.table.log.Files) {
		if err := v.table.scan(ctx, file, v.shape.columns, func(row datafile.Row) error { return v.deliver(row, each) }); err != nil {
			return v.table.fault(err)
		}
	}
	return nil
}

func (l *lake) Lookup(ctx context.Context, table *target.Table, keys []source.Row, each func(source.Row) error) error {
	v, err := l.view(ctx, table)
	if err != nil {
		return err
	}
	if err := v.useKey(); err != nil {
		return v.table.fault(err)
	}
	sorted := v.encodeKeys(keys)
	var key []byte
	return v.table.fault(v.table.withKeys(ctx, inKeyOrder(v.table.log.Files), v.shape, sorted, func(_ txlog.Add, content datafile.File) error {
		return content.Scan(v.shape.columns, func(row datafile.Row) error {
			key = row.AppendKey(key[:0], v.shape.key)
			if _, found := slices.BinarySearch(sorted, string(key)); !found {
				return nil
			}
			return v.deliver(row, each)
		})
	}))
}

func (l *lake) HasValues(ctx context.Context, name target.Name, column, before string) (bool, error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return false, err
	}
	s, err := storedShape(t.log)
	if err != nil {
		return false, t.fault(err)
	}
	stored, position := s.find(column, nil), s.find(target.Position, nil)
	if stored < 0 {
		return false, nil
	}
	columns := []datafile.Column{s.columns[stored]}
	if before != "" && position >= 0 {
		columns = append(columns, s.columns[position])
	}
	errFound := errors.New("found")
	for _, file := range t.log.Files {
		err := t.scan(ctx, file, columns, func(row datafile.Row) error {
			if row[0].IsNull() || len(row) > 1 && string(row[1].ByteArray()) >= before {
				return nil
			}
			return errFound
		})
		if errors.Is(err, errFound) {
			return true, nil
		}
		if err != nil {
			return false, t.fault(err)
		}
	}
	return false, nil
}

// useKey checks the wanted key against the table's, on which the files' ranges rest.
func (v *view) useKey() error {
	var key []int
	for _, i := range v.wanted.Key {
		key = append(key, v.places[i])
	}
	if !v.shape.ownKey {
		v.shape.key = key
	}
	if slices.Contains(key, -1) || !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(v.shape.key))) {
		return misshapen(fmt.Errorf("its key (%s) is not the source's; replay with --rebuild", v.shape.properties[keyProperty]))
	}
	return nil
}

// encodeKeys leaves out the keys that do not fit the columns' types, as no stored row can have them.
func (v *view) encodeKeys(keys []source.Row) []string {
	sorted := make([]string, 0, len(keys))
	row := make(datafile.Row, len(v.shape.columns))
	for _, key := range keys {
		var err error
		for n := 0; n < len(key) && err == nil; n++ {
			i := v.wanted.Key[n]
			row[v.places[i]], err = v.shape.columns[v.places[i]].Type.Encode(v.wanted.Columns[i], key[n])
		}
		if err == nil {
			sorted = append(sorted, string(row.AppendKey(nil, v.shape.key)))
		}
	}
	slices.Sort(sorted)
	return sorted
}

func (v *view) deliver(stored datafile.Row, each func(source.Row) error) (err error) {
	row := make(source.Row, len(v.places))
	for i, place := range v.places {
		if place < 0 {
			continue
		}
		row[i], err = v.shape.columns[place].Type.Decode(v.wanted.Columns[i], stored[place])
		if err != nil {
			return unreadable(fmt.Errorf("column %q: %w; replay with --rebuild", v.wanted.Columns[i].Name, err))
		}
	}
	return each(row)
}
