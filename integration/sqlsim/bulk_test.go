package sqlsim_test

import (
	"database/sql"
	"errors"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func bulkCopy(t *testing.T, db *sql.DB, options mssql.BulkOptions, columns []string, rows ...[]any) (err error) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	check(t, err)
	defer func() { check(t, conn.Close()) }()
	statement, err := conn.PrepareContext(t.Context(), mssql.CopyIn("t", options, columns...))
	check(t, err)
	defer func() { err = errors.Join(err, statement.Close()) }()
	for _, row := range append(rows, nil) {
		if _, err := statement.ExecContext(t.Context(), row...); err != nil {
			return err
		}
	}
	return nil
}

func TestBulkCopyCarriesEachFraming(t *testing.T) {
	_, db := startShop(t, sqlsim.Options{})
	run(t, db, `CREATE TABLE t (id int IDENTITY, d decimal(9,2), s nvarchar(5), big varbinary(max), old ntext, x xml, day date, j json)`)
	check(t, bulkCopy(t, db, mssql.BulkOptions{}, []string{"id", "d", "s", "big", "old", "x", "day", "j"},
		[]any{7, "-1.25", "日本", []byte("ab"), "é", "<a/>", time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), "[ 1 ]"},
		[]any{9, nil, nil, nil, nil, nil, nil, nil}))
	wantRows(t, db, `SELECT * FROM t ORDER BY id`,
		"7|-1.25|日本|ab|é|<a/>|2030-01-02T00:00:00Z|[1]", "9|NULL|NULL|NULL|NULL|NULL|NULL|NULL")
}

func TestBulkCopyFollowsItsOptionsAndFailsAsAWhole(t *testing.T) {
	_, db := startShop(t, sqlsim.Options{})
	run(t, db, `CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), s varchar(2) DEFAULT 'd')`)
	columns, strict := []string{"id", "s"}, mssql.BulkOptions{KeepNulls: true, CheckConstraints: true}
	check(t, bulkCopy(t, db, mssql.BulkOptions{}, columns, []any{-1, nil}))
	check(t, bulkCopy(t, db, strict, columns, []any{1, nil}))
	wantError(t, bulkCopy(t, db, strict, columns, []any{2, "a"}, []any{-2, "a"}), 547)
	wantError(t, bulkCopy(t, db, strict, columns, []any{2, "a"}, []any{1, "a"}), 2627)
	wantError(t, bulkCopy(t, db, strict, columns, []any{2, "abc"}), 4815)
	wantRows(t, db, `SELECT * FROM t ORDER BY id`, "-1|d", "1|NULL")
}
