package replay_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// replayBeside replays the tables of dbo into the schema copy of the same database.
func replayBeside(env *harness.Env) *harness.Process {
	return env.Start("replay", "--to", env.SourceURL, "--target-schema", "copy", "--until-end")
}

// wantSameInCopy compares an expression over the rows of a table and of its copy.
func wantSameInCopy(t *testing.T, env *harness.Env, table, expression string, count int) {
	t.Helper()
	read := func(schema string) (values []string) {
		err := sqltarget.Query(t.Context(), env.DB, func(rows *sql.Rows) error {
			values = append(values, "")
			return rows.Scan(&values[len(values)-1])
		}, fmt.Sprintf("SELECT %s FROM %s.%s ORDER BY id", expression, schema, table))
		if err != nil {
			t.Fatal(err)
		}
		return values
	}
	if want, got := read("dbo"), read("copy"); len(want) != count || !slices.Equal(got, want) {
		t.Errorf("%s, which should have %d rows:\n got %q\nwant %q", table, count, got, want)
	}
}

func TestReplayIntoSQLServerStoresTheSourcesBytes(t *testing.T) {
	t.Parallel()
	for collation, text := range map[string]string{"Japanese_CI_AS": "日本語 ｶﾀｶﾅ 表示", "Latin1_General_CI_AS": "Crème brûlée €"} {
		t.Run(collation, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t, harness.Collation(collation))
			env.Exec(`CREATE TABLE dbo.notes (id int PRIMARY KEY, v varchar(40), c char(30), n nvarchar(40))`)
			env.EnableCDC("dbo.notes")
			const stored = `CONCAT(CONVERT(varchar(99), CAST(v AS varbinary(40)), 1), CONVERT(varchar(99), CAST(c AS varbinary(30)), 1),
				CONVERT(varchar(199), CAST(n AS varbinary(80)), 1))`
			for _, ids := range [][2]int{{1, 500}, {501, 501}} { // many rows, then a single one
				env.Exec(`INSERT dbo.notes SELECT value, @p1, @p1, N'😀' + @p1 FROM GENERATE_SERIES(@p2, @p3)`, text, ids[0], ids[1])
				env.CatchUp()
				replayBeside(env).WantExit(0)
				wantSameInCopy(t, env, "notes", stored, ids[1])
			}
		})
	}
}

func TestReplayIntoSQLServerStopsAtTextThatTheCodePageLacks(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Collation("Japanese_CI_AS"))
	env.Exec(`CREATE SCHEMA copy
		GO
		CREATE TABLE dbo.notes (id int PRIMARY KEY, body varchar(20));
		CREATE TABLE copy.notes (id int PRIMARY KEY, body varchar(20) COLLATE Latin1_General_CI_AS);
		INSERT dbo.notes VALUES (1, 'plain'), (2, N'日本語')`)
	env.EnableCDC("dbo.notes")
	env.CatchUp()
	result := replayBeside(env).WantExit(1, "notes", "partition", "offset", "body", "nvarchar")
	if strings.Contains(result.Stderr, "日本語") {
		t.Errorf("the value is in the log:\n%s", result.Stderr)
	}
	if n := harness.Value[int](env, `SELECT COUNT(*) FROM copy.notes WHERE id = 2`); n != 0 {
		t.Error("the row was stored")
	}
	env.Exec(`ALTER TABLE copy.notes ALTER COLUMN body nvarchar(20)`)
	replayBeside(env).WantExit(0)
	wantSameInCopy(t, env, "notes", "body", 2)
}

func TestReplayIntoCopiesOfTheSourcesDefinitions(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE SCHEMA copy`)
	tables := []string{"orders", "lines"}
	for _, table := range tables {
		for _, schema := range []string{"dbo", "copy"} {
			env.Exec(fmt.Sprintf(`CREATE TABLE %s.%s (id int IDENTITY(100, 7) PRIMARY KEY, n int NOT NULL, version rowversion, twice AS n * 2)`, schema, table))
		}
		env.Exec(fmt.Sprintf(`INSERT dbo.%[1]s (n) VALUES (1), (2), (3); DELETE dbo.%[1]s WHERE n = 1`, table))
		env.EnableCDC("dbo." + table)
	}
	for _, change := range []string{
		`INSERT dbo.%s (n) VALUES (4)`,
		`UPDATE dbo.%[1]s SET n = 20 WHERE n = 2; DELETE dbo.%[1]s WHERE n = 3; INSERT dbo.%[1]s (n) VALUES (5)`,
	} {
		for _, table := range tables {
			env.Exec(fmt.Sprintf(change, table))
		}
		env.CatchUp()
		replayBeside(env).WantExit(0)
		for _, table := range tables {
			wantSameInCopy(t, env, table, `CONCAT(id, ' ', n, ' ', twice)`, 3)
		}
	}
}
