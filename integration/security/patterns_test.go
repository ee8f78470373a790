package security_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestPatternsApplyToLaterTablesAndColumnsWithoutARestart(t *testing.T) {
	r := newSettingsRig(t)
	r.Set("hash-key", "0123456789abcdef0123456789abcdef")
	r.entries(`'/dbo\..*/': {exclude: ['pass*', '/(tax|vat)_id/'], hash: ['*_mail']}`)
	r.Stream("--exclude-tables", `dbo.tmp*,/dbo\.log_\d{1,4}/`)
	r.AwaitEvents("dbo.users", 1)

	// The new instance captures every column, so only ctcast keeps their values out.
	r.Exec(`ALTER TABLE dbo.users ADD VAT_ID varchar(20), passport varchar(20), work_mail varchar(20), city varchar(20)`)
	r.Exec(`UPDATE dbo.users SET VAT_ID = 'SECRET-v', passport = 'SECRET-n', work_mail = 'SECRET-m', city = 'Oslo'`)
	r.AddInstance("dbo.users", "users_2")
	r.Exec(`INSERT dbo.users VALUES (2, 'Bo', 'SECRET', 'SECRET', 'SECRET', 'SECRET', 'SECRET', 'Rome')`)
	for _, table := range []string{"dbo.tmp1", "dbo.log_2026", "dbo.log_book"} {
		r.createUsers(table)
	}
	r.AwaitEvents("dbo.log_book", 1)
	r.Await("the new columns", func() bool {
		rows := harness.Rebuild(r.Log(r.Topic("dbo.users")))
		return rows["{id=1}"].Text("city") == "Oslo" && len(rows["{id=2}"].Text("work_mail")) == 64
	})
	r.wantNoSecret(r.Topic("dbo.users"))
	r.wantRow(r.Topic("dbo.log_book"), "{id=1 name=Ada}")
	if tables := r.SettledOffsets().Tables; len(tables) != 2 {
		t.Errorf("the pipeline has the tables %v", tables)
	}
	r.wantCleanReplay()
	r.MustRun("audit")

	// What a glob has hidden stays hidden when its line is lost.
	r.entries(`'*': {exclude: ['pass*', tax_id], hash: ['*_mail']}`)
	rig.Check(t, r.Env, 3).Want("problem", "...dbo.users...was excluded, masked or hashed")
}

func TestAGlobInColumnsTakesInLaterColumnsThatMatch(t *testing.T) {
	r := newSettingsRig(t)
	r.entries(`users: {key: ['/i./'], columns: [id, 'name*', 'later*']}`)
	r.CatchUp()
	r.Exec(`ALTER TABLE dbo.users ADD name_2 varchar(20), pin varchar(20)`)
	r.Exec(`UPDATE dbo.users SET name_2 = 'L', pin = 'SECRET'`)
	r.Capture()
	r.CatchUp("--manage-capture")
	r.CatchUp("--manage-capture")
	r.wantRow(r.Topic("dbo.users"), "{id=1 name=Ada name_2=L}")
	r.wantNoSecret(r.Topic("dbo.users"))
}

func TestAColumnNamedLikeAGlobIsTakenByItsName(t *testing.T) {
	r := rig.New(t)
	for _, table := range []string{"dbo.listed", "dbo.excluded"} {
		r.Create(table, "id int PRIMARY KEY, [net*] int, net_tax int")
		r.Exec("INSERT " + table + " VALUES (1, 2, 3)")
	}
	settingsRig{r}.entries(`listed: {columns: [id, 'net*']}, excluded: {exclude: ['NET*']}`)
	r.CatchUp()
	r.WantEvents("dbo.listed", "r {id=1 net_=2}")
	r.WantEvents("dbo.excluded", "r {id=1 net_tax=3}")
}

func TestPatternsThatCannotWorkAreRefusedOrReported(t *testing.T) {
	r := newSettingsRig(t)
	r.Capture()
	for entries, want := range map[string]string{
		`users: {exclude: ['/*_id/']}`:         "/.*_id/",
		`'/dbo.(users/': {partitions: 1}`:      "line 1",
		`users: {columns: ['none*'], key: []}`: "none*",
		`users: {key: ['none*']}`:              "none*",
		`users: {exclude: ['*d']}`:             "part of its key",
	} {
		r.entries(entries)
		r.Start("run", "--until-caught-up").WantExit(2, want)
	}
	r.entries(`users: {exclude: ['pwd*']}`)
	r.WantText(r.MustRun("check", "--exclude-tables", "dbo.usres").Stdout, `"pwd*"`, `"dbo.usres"`)
}

func TestSetupAndCheckFollowThePatterns(t *testing.T) {
	r := settingsRig{rig.New(t)}
	for _, table := range []string{"dbo.users", "dbo.users_old", "dbo.orders"} {
		r.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, name varchar(20), password varchar(20), tax_id varchar(20))")
	}
	r.entries(`'*': {exclude: ['pass*', '/tax_../']}`)
	r.Set("tables", `/dbo\.u.*/`)
	r.Set("exclude-tables", "users_*")
	r.Exec(rig.FillInPassword(r.MustRun("setup-sql", "--login", r.Name).Stdout))
	if got := harness.Value[int](r.Env, "SELECT COUNT(*) FROM cdc.captured_columns"); got != 2 {
		t.Errorf("%d columns are captured, want only id and name of dbo.users", got)
	}
	r.Capture()
	r.WantNoText(r.MustRun("check").Stdout, "users_old")
	r.Start("setup-sql", "--login", r.Name, "--exclude-tables", "*").WantExit(2, "leaves out every table")
}
