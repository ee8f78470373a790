package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
)

func isNull(v source.Value) bool { return v.State == source.Null }

// writeMatching writes entries that find stored rows by key. SQL matches NULL with
// IS NULL and not with "=", so each pattern of NULLs in the key gets its own statement.
func (b *batch) writeMatching(ctx context.Context, rows Rows, entries []entry) error {
	withNulls, entries := split(entries, func(e entry) bool { return slices.ContainsFunc(e.values[:rows.Keys], isNull) })
	for len(withNulls) > 0 {
		pattern := withNulls[0].values[:rows.Keys]
		var alike []entry
		alike, withNulls = split(withNulls, func(e entry) bool {
			return slices.EqualFunc(pattern, e.values[:rows.Keys], func(a, b source.Value) bool { return a.State == b.State })
		})
		if err := b.write(ctx, withNullKeys(rows, alike), alike); err != nil {
			return err
		}
	}
	return b.write(ctx, rows, entries)
}

// withNullKeys moves the key columns that are NULL in the entries from rows.Keys to
// rows.Null. An Upsert still writes them, as its last columns; other actions drop them.
// It reorders the entries' values to match.
func withNullKeys(rows Rows, entries []entry) Rows {
	var order, nulls []int
	for i := range rows.Columns {
		if i < rows.Keys && isNull(entries[0].values[i]) {
			nulls = append(nulls, i)
		} else {
			order = append(order, i)
		}
	}
	if rows.Action == Upsert {
		order = append(order, nulls...)
	}
	for i := range entries {
		entries[i].values = pick(entries[i].values, order)
	}
	rows.Null = slices.Concat(rows.Null, pick(rows.Columns, nulls))
	rows.Columns = pick(rows.Columns, order)
	rows.Keys = rows.Keys - len(nulls)
	return rows
}

func pick[T Column | source.Value](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

// write writes the entries. If the database refuses them, it tries each half in turn,
// until it can name the record at fault.
func (b *batch) write(ctx context.Context, rows Rows, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	if len(rows.Columns) == 0 { // a delete of the key that is all NULL
		return b.exec(ctx, "delete a row", "DELETE FROM "+rows.Table+" WHERE "+rows.Match(b.db.dialect, rows.Table, nil))
	}
	err := b.attempt(ctx, rows, entries)
	if !errors.Is(err, ErrRefused) {
		return err
	}
	if len(entries) == 1 {
		return entries[0].Refuse("", fmt.Errorf("%w; change the target's table and replay again", err))
	}
	if undoErr := b.exec(ctx, "look for the row", b.db.dialect.Savepoint().Undo); undoErr != nil {
		return entries[0].Refuse("", fmt.Errorf("this record or one of the %d written with it: %w", len(entries)-1, err))
	}
	half := len(entries) / 2
	if err := b.write(ctx, rows, entries[:half]); err != nil {
		return err
	}
	return b.write(ctx, rows, entries[half:])
}

func (b *batch) attempt(ctx context.Context, rows Rows, entries []entry) error {
	const doing = "write rows"
	rows.Values = make([]source.Row, len(entries))
	for i, e := range entries {
		rows.Values[i] = e.values
	}
	savepoint := b.db.dialect.Savepoint()
	if err := b.exec(ctx, doing, savepoint.Set); err != nil {
		return err
	}
	if err := b.db.dialect.Write(ctx, b.tx, &rows); err != nil || savepoint.Release == "" {
		return b.db.explain(doing, err)
	}
	return b.exec(ctx, doing, savepoint.Release)
}
