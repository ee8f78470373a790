package schemachange_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func newEnvWithTablesAAndB(t *testing.T) *harness.Env {
	t.Parallel()
	env := harness.New(t)
	for _, table := range []string{"dbo.a", "dbo.b"} {
		env.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, code int NOT NULL UNIQUE)")
		env.EnableCDC(table)
	}
	return env
}

func TestSwapOfATableWithItsOwnTopicLetsTheOthersStart(t *testing.T) {
	env := newEnvWithTablesAAndB(t)
	env.Set("config", env.WriteFile("ctcast.yaml", "table-settings: {dbo.a: {topic: "+env.Name+".own}}"))
	env.CatchUp()
	env.Exec("EXEC sp_rename 'dbo.a', 'kept'; CREATE TABLE dbo.a (id int PRIMARY KEY); INSERT dbo.b VALUES (1, 7)")
	env.EnableCDC("dbo.a", "@capture_instance = N'successor'")
	env.Capture()
	env.Start("run", "--until-caught-up").WantExit(3, "ctcast offsets follow name dbo.kept")
	env.WantEvents("dbo.b", "c {code=7 id=1}")
}

func TestTableGivesBackTheSettingsOfANameThatItBorrowed(t *testing.T) {
	env := newEnvWithTablesAAndB(t)
	const exchange = "EXEC sp_rename 'dbo.a', 'aside'; EXEC sp_rename 'dbo.b', 'a'; EXEC sp_rename 'dbo.aside', 'b'"
	env.Set("config", env.WriteFile("ctcast.yaml", "table-settings: {dbo.a: {partitions: 1}}"))
	env.CatchUp()
	env.Exec(exchange)
	env.Start("run", "--until-caught-up").WantExit(3)
	env.MustRun("offsets", "follow", "table", "dbo.a", "dbo.b", "--wait", "0")
	env.CatchUp()
	env.Exec(exchange + "; INSERT dbo.b VALUES (1, 7)")
	env.Set("config", env.WriteFile("ctcast.yaml", "table-settings: {dbo.a: {key: [code]}}"))
	env.Capture()
	env.Start("run", "--until-caught-up").WantExit(3, `table "dbo.a" is held`)
	env.WantEvents("dbo.b", "c {code=7 id=1}")
}
