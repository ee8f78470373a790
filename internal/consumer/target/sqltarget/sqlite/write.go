package sqlite

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

// Write runs prepared statements for each row, which is the fastest way into SQLite.
func (d dialect) Write(ctx context.Context, tx sqltarget.Tx, rows *sqltarget.Rows) error {
	for _, statement := range d.statements(rows) {
		if err := d.forEachRow(ctx, tx, statement, rows); err != nil {
			return err
		}
	}
	return nil
}

// statements returns what to run for each row. They say OR ABORT, so that a table's
// own conflict clause cannot drop a row without an error.
func (d dialect) statements(rows *sqltarget.Rows) []string {
	argument := func(i int) string { return d.Placeholder(i+1, rows.Columns[i].Type) }
	table := rows.Table + " AS t"
	match := rows.Match(d, "t", argument)
	update := "UPDATE OR ABORT " + table + " SET " + rows.Assignments(argument) + " WHERE " + match
	// Without an alias, a table called excluded would be taken for the new row.
	insert := "INSERT OR ABORT INTO " + rows.Table + " AS stored (" + rows.List(0, rows.Name) + ")"
	values := rows.List(0, argument)
	switch {
	case rows.Action == sqltarget.Delete:
		return []string{"DELETE FROM " + table + " WHERE " + match}
	case rows.Action == sqltarget.Update:
		return []string{update}
	case rows.Action == sqltarget.Insert:
		return []string{insert + " VALUES (" + values + ")"}
	case len(rows.Null) > 0: // a NULL never conflicts
		return []string{update, insert + " SELECT " + values + " WHERE NOT EXISTS (SELECT 1 FROM " + table + " WHERE " + match + ")"}
	default:
		return []string{insert + " VALUES (" + values + ") " + rows.OnConflict()}
	}
}

func (d dialect) forEachRow(ctx context.Context, tx sqltarget.Tx, statement string, rows *sqltarget.Rows) (err error) {
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prepared.Close()) }()
	// The driver would start a goroutine for each row to watch a context.
	unwatched := context.WithoutCancel(ctx)
	args := make([]any, len(rows.Columns))
	for _, row := range rows.Values {
		for i, v := range row {
			args[i] = nil
			if v.State == source.Present {
				args[i] = d.Encode(rows.Columns[i].Type, v)
			}
		}
		if _, err := prepared.ExecContext(unwatched, args...); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return nil
}
