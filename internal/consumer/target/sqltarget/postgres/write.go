package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// Write copies rows that are appended straight into their table. Others go
// through a temporary table, which a session keeps for each list of types.
func (d dialect) Write(ctx context.Context, tx sqltarget.Tx, rows *sqltarget.Rows) error {
	if rows.Action == sqltarget.Insert {
		return copyRows(ctx, tx, rows.Table+" ("+rows.List(0, rows.Name)+")", rows)
	}
	columns := rows.List(0, func(i int) string { return "c" + strconv.Itoa(i) + " " + rows.Columns[i].Type.SQL })
	digest := sha256.Sum256([]byte(columns))
	stage := fmt.Sprintf("pg_temp.ctcast_%x", digest[:16])
	if _, err := tx.ExecContext(ctx, "CREATE TEMPORARY TABLE IF NOT EXISTS "+stage+" ("+columns+")"); err != nil {
		return err
	}
	if err := copyRows(ctx, tx, stage, rows); err != nil {
		return err
	}
	// ON COMMIT DELETE ROWS would visit the stages of idle tables too.
	_, err := tx.ExecContext(ctx, d.merge(rows, stage+" AS s")+"; TRUNCATE "+stage)
	return err
}

func staged(i int) string { return "s.c" + strconv.Itoa(i) }

// merge returns the statements that bring the staged rows into their table.
func (d dialect) merge(rows *sqltarget.Rows, stage string) string {
	table := rows.Table + " AS t"
	match := rows.Match(d, "t", staged)
	update := "UPDATE " + table + " SET " + rows.Assignments(staged) + " FROM " + stage + " WHERE " + match
	// Without an alias, a table called excluded would be taken for the new row.
	insert := "INSERT INTO " + rows.Table + " AS stored (" + rows.List(0, rows.Name) + ") OVERRIDING SYSTEM VALUE SELECT * FROM " + stage
	switch {
	case rows.Action == sqltarget.Delete:
		return "DELETE FROM " + table + " USING " + stage + " WHERE " + match
	case rows.Action == sqltarget.Update:
		return update
	case len(rows.Null) > 0: // a NULL never conflicts
		return update + "; " + insert + " WHERE NOT EXISTS (SELECT FROM " + table + " WHERE " + match + ")"
	default:
		return insert + " " + rows.OnConflict()
	}
}

func copyRows(ctx context.Context, tx sqltarget.Tx, into string, rows *sqltarget.Rows) error {
	return tx.Conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, newCopyReader(rows), "COPY "+into+" FROM STDIN")
		return err
	})
}
