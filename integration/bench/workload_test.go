package bench_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	table          = "dbo.orders"
	largeValueSize = 400_000

	createSQL = `CREATE TABLE dbo.orders (
		id int PRIMARY KEY, customer bigint NOT NULL, reference uniqueidentifier NOT NULL, quantity int NOT NULL,
		price decimal(12, 2) NOT NULL, weight float, paid bit NOT NULL, status varchar(20) NOT NULL,
		address nvarchar(100), placed datetime2(3) NOT NULL, due date, note varchar(max))`

	// insertSQL takes the first and last id, and the last without a large value.
	insertSQL = `INSERT dbo.orders SELECT value, value * 7, NEWID(), 1, value %% 10000 / 100.0, value / 8.0, value %% 2, 'placed',
		CONCAT(value %% 997, N' Königstraße, Flat ', value %% 89, N', Stuttgart'), DATEADD(second, value, CAST('2030-01-01' AS datetime2(3))),
		'2030-02-01', CASE WHEN value > %[3]d THEN REPLICATE(CAST(NEWID() AS varchar(max)), %[4]d / 36) END
		FROM GENERATE_SERIES(%[1]d, %[2]d);`

	// Of every five rows, three are updated and two deleted.
	changeSQL = `UPDATE dbo.orders SET quantity = 2, status = 'shipped' WHERE id BETWEEN %[1]d AND %[2]d AND id %% 5 < 3;
		DELETE dbo.orders WHERE id BETWEEN %[1]d AND %[2]d AND id %% 5 IN (2, 3);`
)

// backlog has two changes for each of its rows. The last largeRows have a large value.
type backlog struct{ rows, rowsPerTransaction, largeRows int }

// historyAfterBacklog is what changeSQL does to a row, as check writes it.
func historyAfterBacklog(id int) string {
	return [...]string{"c1u2", "c1u2", "c1u2d2-", "c1d1-", "c1"}[id%5]
}

// newEnv returns an empty table with CDC, and leaves ctcast its default settings.
func newEnv(tb testing.TB, options ...harness.Option) *harness.Env {
	needProcFiles(tb)
	harness.Build(tb, "cmd/ctcast")
	env := harness.New(tb, options...)
	env.Set("poll-interval", "")
	env.Set("refresh-interval", "")
	env.Exec(createSQL)
	return env
}

func drain(tb testing.TB, env *harness.Env, b backlog) usage {
	env.EnableCDC(table)
	env.CatchUp("--snapshot", "never")
	for first := 1; first <= b.rows; first += b.rowsPerTransaction {
		last := first + b.rowsPerTransaction - 1
		env.Exec("BEGIN TRANSACTION;" + fmt.Sprintf(insertSQL, first, last, b.rows-b.largeRows, largeValueSize) +
			fmt.Sprintf(changeSQL, first, last) + "COMMIT")
	}
	used := measure(tb, env, 2*b.rows)
	if err := check(tb.Context(), env, b.rows, historyAfterBacklog); err != nil {
		tb.Fatal(err)
	}
	return used
}

func load(tb testing.TB, env *harness.Env, rows int) usage {
	env.Exec(fmt.Sprintf(insertSQL, 1, rows, rows, largeValueSize))
	env.EnableCDC(table)
	used := measure(tb, env, rows)
	if err := check(tb.Context(), env, rows, func(int) string { return "r1" }); err != nil {
		tb.Fatal(err)
	}
	return used
}
