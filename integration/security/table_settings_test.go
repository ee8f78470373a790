package security_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// settingsRig has dbo.users, with one row whose hidden values say SECRET.
type settingsRig struct{ *rig.Rig }

func newSettingsRig(t *testing.T, options ...harness.Option) settingsRig {
	r := settingsRig{rig.NewStreaming(t, options...)}
	r.Set("snapshot", "initial")
	r.createUsers("dbo.users")
	return r
}

func (r settingsRig) createUsers(table string, cdcParameters ...string) {
	r.T.Helper()
	r.Create(table, "id int PRIMARY KEY, name varchar(20), password varchar(20), tax_id varchar(20)", cdcParameters...)
	r.Exec("INSERT " + table + " VALUES (1, 'Ada', 'SECRET-p', 'SECRET-t')")
}

func (r settingsRig) entries(yaml string) {
	r.T.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: {"+yaml+"}"))
}

func (r settingsRig) wantRow(topic, want string) {
	r.T.Helper()
	if got := harness.Rebuild(r.Log(topic))["{id=1}"].String(); got != want {
		r.T.Errorf("%s has %s, want %s", topic, got, want)
	}
}

func (r settingsRig) wantNoSecret(topic string) {
	r.T.Helper()
	for _, record := range r.UncommittedRecords(topic) {
		r.WantNoText(string(record.Value), "SECRET")
	}
}

func (r settingsRig) wantCleanReplay() {
	r.T.Helper()
	path := filepath.Join(r.T.TempDir(), "copy.db")
	r.MustRun("replay", "--to", "sqlite:"+path, "--until-end")
	content, err := os.ReadFile(path)
	r.Must(err)
	if !strings.Contains(string(content), "Bo") || strings.Contains(string(content), "SECRET") {
		r.T.Error("the new target lacks the row, or has a hidden value")
	}
}

// forgetEntries makes a table's record one from before entries were merged.
func (r settingsRig) forgetEntries(table string) {
	r.T.Helper()
	record := r.Offsets().Tables[table]
	delete(record, "entries")
	value, err := json.Marshal(record)
	r.Must(err)
	key := []byte("table/" + r.Topic(table))
	r.Must(r.Kafka.ProduceSync(r.T.Context(), &kgo.Record{Topic: r.OffsetsTopic(), Key: key, Value: value}).FirstErr())
}

const overlappingEntries = `Users: {columns: [id, name]}, "dbo.*": {exclude: [tax_id]}`

func TestEntriesOfTableSettingsMergeKeyByKey(t *testing.T) {
	for name, entries := range map[string]string{
		"a glob after a bare name":    overlappingEntries,
		"the exact name under a glob": `dbo.users: {partitions: 2}, "dbo.*": {columns: [id, name]}`,
		"a wider list under a glob":   `DBO.USERS: {columns: [id, name]}, "dbo.*": {columns: [id, name, password]}`,
		"a narrower glob":             `"*s": {columns: [id, password]}, "*ers": {columns: [id, name]}, "dbo.*": {partitions: 2}`,
		"a full name over a bare one": `"[dbo].[users]": {columns: [id, name]}, users: {columns: [id, password]}`,
		"rivals that agree":           `"*.users": {columns: [id, name]}, "dbo.*": {columns: [NAME, id]}, users: {key: [id]}`,
		"rivals that a name settles":  `"*.users": {columns: [id]}, "dbo.*": {columns: [id, tax_id]}, USERS: {columns: [id, name]}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newSettingsRig(t)
			r.entries(entries)
			r.CatchUp()
			r.WantEvents("dbo.users", "r {id=1 name=Ada}")
		})
	}
}

func TestAPipelineMergesItsEntriesWithThoseAtTheTop(t *testing.T) {
	r := newSettingsRig(t)
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: {users: {columns: [id, name]}}\npipelines:\n"+
		"- {name: "+r.Name+", table-settings: {dbo.users: {topic: "+r.Name+".people}}}"))
	r.CatchUp()
	r.wantRow(r.Name+".people", "{id=1 name=Ada}")
}

func TestEquallySpecificEntriesThatDisagreeAreRefused(t *testing.T) {
	r := newSettingsRig(t)
	r.Capture()
	for entries, key := range map[string]string{
		`"*.users": {columns: [id]}, "dbo.*": {columns: [id, password]}`: "`columns`",
		`dbo.users: {key: []}, DBO.Users: {key: [id]}`:                   "`key`",
		`users: {topic: a}, "[users]": {topic: b}`:                       "`topic`",
	} {
		r.entries(entries)
		r.Start("run", "--until-caught-up").WantExit(2, "disagree on "+key)
		r.WantText(r.Start("check").WantExit(3).Stdout, "disagree on "+key)
	}
	r.WantEvents("dbo.users")
}

func TestAConflictOverALaterTableHoldsOnlyThatTable(t *testing.T) {
	r := newSettingsRig(t)
	r.createUsers("dbo.old_staff")
	const rivals = `"dbo.u*": {columns: [id, name]}, "*_staff": {columns: [id, tax_id]}`
	r.entries(rivals)
	r.CatchUp()
	r.createUsers("dbo.union_staff")
	r.Exec(`UPDATE dbo.users SET name = 'Bo'`)
	r.WantText(r.CatchUpWithHold("dbo.union_staff"), `"dbo.u*"`, `"*_staff"`, "schema.table")
	r.wantRow(r.Topic("dbo.users"), "{id=1 name=Bo}")
	r.WantEvents("dbo.union_staff")

	r.entries(rivals + ", dbo.union_staff: {columns: [id], topic: " + r.Name + ".union}")
	r.CatchUp()
	r.wantRow(r.Name+".union", "{id=1}")
}

func TestATopicThatHasHiddenColumnsIsHeldUntilItIsScrubbed(t *testing.T) {
	leaked := func(t *testing.T) settingsRig {
		r := newSettingsRig(t)
		r.entries(`"dbo.*": {exclude: [tax_id]}`)
		r.CatchUp()
		r.forgetEntries("dbo.users")
		r.entries(overlappingEntries)
		r.Exec(`UPDATE dbo.users SET name = 'Bo'`)
		r.WantText(r.CatchUpWithHold("dbo.users"), `["password"]`, "delete the topic", "--accept-schema")
		r.WantText(r.Start("check").WantExit(3).Stdout, `["password"]`)
		return r
	}
	t.Run("in a new topic", func(t *testing.T) {
		r := leaked(t)
		_, err := r.Admin.DeleteTopic(t.Context(), r.Topic("dbo.users"))
		r.Must(err)
		r.MustRun("snapshot", "dbo.users", "--wait", "0")
		r.CatchUp()
		r.wantRow(r.Topic("dbo.users"), "{id=1 name=Bo}")
		r.wantNoSecret(r.Topic("dbo.users"))
		r.wantCleanReplay()
	})
	t.Run("by compaction", func(t *testing.T) {
		r := leaked(t)
		r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
		r.CatchUp()
		r.CatchUp()
		r.wantRow(r.Topic("dbo.users"), "{id=1 name=Bo}")
	})
}

func TestOlderStateThatLeakedNothingGoesOn(t *testing.T) {
	r := newSettingsRig(t)
	r.entries(`dbo.users: {columns: [id, name, password]}, "dbo.*": {exclude: [tax_id]}`)
	r.CatchUp()
	for _, entries := range []string{
		`dbo.users: {columns: [id, name, password]}, "dbo.*": {exclude: [tax_id]}`,
		`dbo.users: {columns: [id, name]}, "dbo.*": {exclude: [tax_id]}`,
	} {
		r.forgetEntries("dbo.users")
		r.entries(entries)
		r.CatchUp()
		r.WantFlowing("dbo.users")
	}
	r.entries(`Users: {columns: [id]}, "dbo.*": {exclude: [tax_id]}`)
	r.CatchUp()
	r.WantFlowing("dbo.users")
}

func TestAnEntryKeepsApplyingAsOtherTablesAppear(t *testing.T) {
	t.Run("a table named like the glob", func(t *testing.T) {
		r := newSettingsRig(t)
		r.Create("dbo.*", "id int PRIMARY KEY", "@capture_instance = N'star'")
		r.entries(`"dbo.*": {exclude: [password, tax_id]}`)
		r.CatchUp()
		r.WantEvents("dbo.users", "r {id=1 name=Ada}")
	})
	t.Run("a successor in another letter case", func(t *testing.T) {
		r := newSettingsRig(t)
		r.entries(`dbo.users: {columns: [id, name]}`)
		r.CatchUp()
		r.Exec(`EXEC sp_rename 'dbo.users', 'former'`)
		r.createUsers("dbo.Users", "@capture_instance = N'successor'")
		r.Capture()
		r.Run("run", "--until-caught-up")
		r.wantNoSecret(r.Topic("dbo.users"))
		r.wantNoSecret(r.Topic("dbo.Users"))
	})
	t.Run("a twin in a case-sensitive database", func(t *testing.T) {
		r := newSettingsRig(t, harness.Collation("Latin1_General_CS_AS"))
		r.entries(`dbo.USERS: {columns: [id, name]}`)
		r.CatchUp()
		r.createUsers("dbo.USERS", "@capture_instance = N'twin'")
		r.createUsers("dbo.Users", "@capture_instance = N'triplet'")
		r.Exec(`UPDATE dbo.users SET name = 'Bo'`)
		r.CatchUp()
		r.wantRow(r.Topic("dbo.users"), "{id=1 name=Bo}")
		r.wantRow(r.Topic("dbo.USERS"), "{id=1 name=Ada}")
		r.wantRow(r.Topic("dbo.Users"), "{id=1 name=Ada password=SECRET-p tax_id=SECRET-t}")
	})
}

func TestARenameWidensNoListOfColumns(t *testing.T) {
	r := newSettingsRig(t)
	r.createUsers("dbo.open_data")
	r.entries(`"*": {columns: [id, name]}, "dbo.open_*": {columns: [id, name, password]}`)
	r.CatchUp()
	r.Exec(`EXEC sp_rename 'dbo.users', 'open_users'`)
	r.WantText(r.CatchUpWithHold("dbo.open_users"), `"password"`, "renamed", "--accept-schema")
	r.wantNoSecret(r.Topic("dbo.users"))

	r.MustRun("snapshot", "dbo.open_users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	r.wantRow(r.Topic("dbo.users"), "{id=1 name=Ada password=SECRET-p}")
}

func TestExcludeMayNameAColumnThatIsNotCaptured(t *testing.T) {
	r := newSettingsRig(t)
	r.createUsers("dbo.staff", "@captured_column_list = N'id, name'")
	r.entries(`dbo.staff: {exclude: [password, TAX_ID]}`)
	r.CatchUp()
	r.WantEvents("dbo.staff", "r {id=1 name=Ada}")
}

func TestNamesMatchAsTheDatabaseMatchesThem(t *testing.T) {
	for _, c := range []struct {
		collation, column, setting string
		hidden                     bool
	}{
		{"Turkish_CI_AS", "İL", "il", true},
		{"Turkish_CI_AS", "ışık", "IŞIK", true},
		{"Latin1_General_CI_AI", "año", "ano", true},
		{"Latin1_General_CI_AS", "año", "ano", false},
		{"Japanese_CI_AS", "ｐｉｎ", "PIN", true},
		{"Latin1_General_CS_AS", "Pin", "pin", true},
	} {
		t.Run(c.collation+" "+c.setting, func(t *testing.T) {
			r := settingsRig{rig.NewStreaming(t, harness.Collation(c.collation))}
			r.Set("snapshot", "initial")
			r.Create("dbo.t_"+c.column, "id int PRIMARY KEY, "+harness.QuoteName(c.column)+" varchar(9)", "@capture_instance = N't'")
			r.Exec("INSERT " + harness.QuoteName("t_"+c.column) + " VALUES (1, 'SECRET')")
			entries := `"*": {topic: ` + r.Name + `.t, exclude: [` + c.setting + `]}`
			if c.hidden {
				entries += ", t_" + c.setting + ": {partitions: 1}"
			}
			r.entries(entries)
			r.CatchUp()
			row := harness.Rebuild(r.Log(r.Name + ".t"))["{id=1}"]
			if row == nil || strings.Contains(row.String(), "SECRET") == c.hidden {
				t.Errorf("got %s", row)
			}
		})
	}
}

func TestAListOfColumnsNeverTakesOneColumnForAnother(t *testing.T) {
	r := settingsRig{rig.NewStreaming(t, harness.Collation("Latin1_General_CS_AS"))}
	r.Create("dbo.cards", "id int PRIMARY KEY, pin int, PIN int, Code int, CODE int", "@captured_column_list = N'id, PIN, Code, CODE'")
	r.Capture()
	for _, name := range []string{"pin", "code"} {
		r.entries("dbo.cards: {columns: [id, " + name + "]}")
		r.Start("run", "--until-caught-up").WantExit(2, name)
	}
}

func TestSetupLeavesExcludedColumnsOutOfTheCapture(t *testing.T) {
	r := settingsRig{rig.NewStreaming(t)}
	r.Set("snapshot", "initial")
	for _, table := range []string{"users", "odd$(x)", "plain"} {
		r.Exec("CREATE TABLE " + harness.QuoteName(table) + " (id int PRIMARY KEY, [pass'word] varchar(9), [full, name] varchar(9), tax_id varchar(9))")
	}
	r.Exec(`INSERT users VALUES (1, 'SECRET', 'Ada', 'SECRET')`)
	r.entries(`users: {exclude: ["PASS'WORD"]}, "dbo.*s": {exclude: [tax_id, absent]}, "odd$(x)": {exclude: [tax_id]}`)
	script := rig.FillInPassword(r.MustRun("setup-sql", "--tables", "dbo.*", "--login", r.Name).Stdout)
	r.Exec(script)
	r.Exec(script)
	for table, want := range map[string]int{"users": 2, "odd$(x)": 3, "plain": 4} {
		got := harness.Value[int](r.Env, `SELECT COUNT(*) FROM cdc.captured_columns c JOIN cdc.change_tables t ON t.object_id = c.object_id
			WHERE t.source_object_id = OBJECT_ID(@p1)`, harness.QuoteName(table))
		if got != want {
			t.Errorf("%d columns of %s are captured, want %d", got, table, want)
		}
	}
	r.CatchUp()
	r.WantEvents("dbo.users", "r {full__name=Ada id=1}")
	undoSetup(t, r.Env, r.MustRun("setup-sql", "--tables", "dbo.*", "--login", r.Name, "--undo").Stdout)
}
