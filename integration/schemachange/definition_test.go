package schemachange_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// whileStoppedAndRunning runs a test twice. The test passes a script to alter, which
// returns once ctcast has dealt with it.
func whileStoppedAndRunning(t *testing.T, test func(r *rig.Rig, alter func(script string))) {
	t.Parallel()
	t.Run("stopped", func(t *testing.T) {
		r := rig.New(t)
		test(r, func(script string) {
			r.CatchUp()
			r.Exec(script)
			r.CatchUp()
		})
	})
	t.Run("running", func(t *testing.T) {
		r := rig.New(t)
		test(r, func(script string) {
			running := r.Stream()
			r.AwaitCaughtUp()
			r.Exec(script)
			r.AwaitCaughtUp()
			running.Stop()
			r.CatchUp()
		})
	})
}

func TestATypeThatChangesValuesHasTheRowsPublishedAgain(t *testing.T) {
	const instant = "'1970-01-01T00:00:01.25'"
	for _, c := range []struct {
		from, value string
		to          []string
		want        string
	}{
		{"datetime2(6)", instant, []string{"datetime2(0)"}, "1000000"},
		{"datetime2(6)", instant, []string{"datetime2(0)", "datetime2(6)"}, "1000000"},
		{"varchar(6)", "'a'", []string{"char(6)"}, "a     "},
		{"char(2)", "'a'", []string{"char(3)"}, "a  "},
		{"nvarchar(6)", "N'日'", []string{"varchar(6)"}, "?"},
		{"varchar(6)", "'þ'", []string{"varchar(6) COLLATE Cyrillic_General_CI_AS"}, "?"},
	} {
		t.Run(fmt.Sprint(c.from, c.to), func(t *testing.T) {
			whileStoppedAndRunning(t, func(r *rig.Rig, alter func(string)) {
				r.Exec("CREATE TABLE dbo.t (id int PRIMARY KEY, v " + c.from + "); INSERT dbo.t VALUES (1, " + c.value + ")")
				r.EnableCDC("dbo.t")
				r.CreateWithRows("dbo.other", 1)
				script := "INSERT dbo.t VALUES (2, " + c.value + ")"
				for _, to := range c.to {
					script += "\nGO\nALTER TABLE dbo.t ALTER COLUMN v " + to
				}
				alter(script)
				r.WantTopicHas(r.Topic("dbo.t"), "SELECT id, '"+c.want+"' AS v FROM dbo.t")
				r.WantOps("dbo.other", "r=1")
			})
		})
	}
}

func TestAKeysNewTypeLeavesOneKeyForEachRow(t *testing.T) {
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := rig.New(t)
			r.Set("format", format)
			r.Exec("CREATE TABLE dbo.t (code varchar(3) NOT NULL CONSTRAINT one UNIQUE, n int); INSERT dbo.t VALUES ('a', 1), ('bcd', 2)")
			r.EnableCDC("dbo.t")
			r.CatchUp()
			r.Exec("ALTER TABLE dbo.t DROP CONSTRAINT one\nGO\nALTER TABLE dbo.t ALTER COLUMN code char(3) NOT NULL\nGO\n" +
				"ALTER TABLE dbo.t ADD CONSTRAINT one UNIQUE (code)")
			r.CatchUp()
			live := map[string]bool{}
			for _, record := range r.Records(r.Topic("dbo.t")) {
				live[string(record.Key)] = true
				if record.Value == nil {
					delete(live, string(record.Key))
				}
			}
			if len(live) != 2 {
				t.Errorf("the topic has %d keys for 2 rows", len(live))
			}
			rig.Audit(t, r.Env, 0)
		})
	}
}

func TestHarmlessAltersAndRebuildsLoadNothing(t *testing.T) {
	whileStoppedAndRunning(t, func(r *rig.Rig, alter func(string)) {
		r.Exec(`CREATE TABLE dbo.t (id int PRIMARY KEY, n int, name varchar(3), hidden datetime2(6)); INSERT dbo.t VALUES (1, 1, 'a', '2020-01-01')
			CREATE TABLE dbo.badges (serial int NOT NULL CONSTRAINT one UNIQUE, n int); INSERT dbo.badges VALUES (1, 1), (2, 2)`)
		r.EnableCDC("dbo.t")
		r.EnableCDC("dbo.badges")
		r.Configure("dbo.t", "{exclude: [hidden]}")
		alter(`ALTER TABLE dbo.t ALTER COLUMN n bigint
			ALTER TABLE dbo.t ALTER COLUMN name varchar(9)
			ALTER TABLE dbo.t ALTER COLUMN name varchar(20) COLLATE Latin1_General_CS_AS NOT NULL
			ALTER TABLE dbo.t ALTER COLUMN hidden datetime2(0)
			CREATE INDEX by_n ON dbo.t (n)
			ALTER INDEX ALL ON dbo.t REBUILD
			INSERT dbo.t (id, name) VALUES (2, 'b')
			ALTER INDEX one ON dbo.badges REBUILD
			DELETE dbo.badges WHERE serial = 2`)
		r.WantOps("dbo.t", "r=1 c=1")
		r.WantOps("dbo.badges", "r=2 d=1")
		if generation := r.TableState("dbo.t").Int("generation"); generation != 1 {
			r.T.Errorf("the generation is %d", generation)
		}
	})
}

func TestARowOutlivesTheDeleteOfItsKeysDuplicate(t *testing.T) {
	for name, removal := range map[string]string{
		"deleted": "DELETE dbo.badges WHERE holder = 'second'",
		"moved":   "UPDATE dbo.badges SET serial = 8 WHERE holder = 'second'",
	} {
		t.Run(name, func(t *testing.T) {
			whileStoppedAndRunning(t, func(r *rig.Rig, alter func(string)) {
				r.Exec("CREATE TABLE dbo.badges (serial int NOT NULL, holder varchar(9)); CREATE UNIQUE INDEX one ON dbo.badges (serial)")
				r.Exec("INSERT dbo.badges VALUES (7, 'first')")
				r.EnableCDC("dbo.badges")
				alter("DROP INDEX one ON dbo.badges; INSERT dbo.badges VALUES (7, 'second'); " + removal + "; CREATE UNIQUE INDEX one ON dbo.badges (serial)")
				r.WantMirror("dbo.badges")
			})
		})
	}
}

func TestAKeyThatWasSeenNotUniqueEndsInRightRows(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.badges (serial int NOT NULL CONSTRAINT one UNIQUE, holder varchar(9)); INSERT dbo.badges VALUES (7, 'first')")
	r.EnableCDC("dbo.badges")
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.badges DROP CONSTRAINT one; INSERT dbo.badges VALUES (7, 'second')")
	r.RunUntilHeld("dbo.badges", "not a unique index")
	r.Exec("DELETE dbo.badges WHERE holder = 'second'; ALTER TABLE dbo.badges ADD CONSTRAINT one UNIQUE (serial)")
	r.CatchUp()
	r.WantMirror("dbo.badges")
}

func TestAPartitionSwitchIsMendedByALoadAndASweep(t *testing.T) {
	const out, in = "ALTER TABLE dbo.t SWITCH PARTITION 2 TO dbo.old\n", "ALTER TABLE dbo.stage SWITCH TO dbo.t PARTITION 2\n"
	for name, script := range map[string]string{
		"out":                    out,
		"out after an insert":    "INSERT dbo.t VALUES (13, 0)\n" + out,
		"in after a delete":      "DELETE dbo.t WHERE id >= 10\n" + in,
		"for as many other rows": out + in,
		"then rebuilt":           out + in + "ALTER INDEX ALL ON dbo.t REBUILD",
	} {
		t.Run(name, func(t *testing.T) {
			whileStoppedAndRunning(t, func(r *rig.Rig, alter func(string)) {
				r.Exec(`CREATE PARTITION FUNCTION tens (int) AS RANGE RIGHT FOR VALUES (10)
					CREATE PARTITION SCHEME tens AS PARTITION tens ALL TO ([PRIMARY])
					CREATE TABLE dbo.t (id int PRIMARY KEY, n int) ON tens (id)
					CREATE TABLE dbo.old (id int PRIMARY KEY, n int)
					CREATE TABLE dbo.stage (id int PRIMARY KEY CHECK (id >= 10), n int)
					INSERT dbo.t VALUES (1, 0), (11, 0), (12, 0); INSERT dbo.stage VALUES (11, 1), (12, 1)`)
				r.EnableCDC("dbo.t")
				alter(script)
				r.WantMirror("dbo.t")
			})
		})
	}
}

// The insert reaches the change table only after ctcast has seen the switch.
func TestASwitchIsJudgedOnlyOnceCaptureHasPassedIt(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{}))
	r.CreateWithRows("dbo.t", 1)
	r.Stream()
	r.AwaitCaughtUp()
	r.StopCapture()
	r.Exec("CREATE TABLE dbo.old (id int PRIMARY KEY, n int NULL); INSERT dbo.t VALUES (2, 0); ALTER TABLE dbo.t SWITCH TO dbo.old")
	r.AwaitTable("dbo.t", "the doubt", func(record harness.JSON) bool { return record.Has("doubt") })
	r.WantText(r.MustRun("offsets", "show").Stdout, "verifying")
	r.StartCapture()
	r.AwaitCaughtUp()
	r.WantMirror("dbo.t")
}

func TestAStartThatWasSetBackByHandHidesNoGap(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	r.CatchUp()
	start := harness.Value[[]byte](r.Env, "SELECT start_lsn FROM cdc.change_tables")
	r.LoseChanges("dbo.t", "UPDATE dbo.t SET n = 1")
	r.Exec("UPDATE cdc.change_tables SET start_lsn = @p1", start)
	r.RunUntilHeld("dbo.t", "disabled and enabled again", "`ctcast snapshot dbo.t`")
	rig.Check(t, r.Env, 3).Want("problem", "tables dbo.t: ...disabled and enabled again")
	r.Queue("snapshot", "dbo.t")
	r.CatchUp()
	r.WantMirror("dbo.t")
}

func TestAStartThatWasSetBackByHandMovesNoSwitch(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.t", 1)
	r.CatchUp()
	r.Exec("UPDATE dbo.t SET n = 1")
	r.Capture()
	r.AddInstance("dbo.t", "t_v2")
	r.Capture()
	r.Exec("UPDATE cdc.change_tables SET start_lsn = (SELECT MIN(start_lsn) FROM cdc.change_tables)")
	r.Exec("INSERT dbo.t VALUES (2, 2)")
	r.CatchUp()
	r.WantOps("dbo.t", "r=1 c=1 u=1")
}

func TestKeysThatMoveInAnUnorderedChangeTableKeepTheirRows(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{NoCommandID: true}}))
	r.CreateWithRows("dbo.t", 3)
	r.CatchUp()
	r.Exec("UPDATE dbo.t SET id = id + 1")
	r.CatchUp()
	r.WantMirror("dbo.t")
}

func TestTextThatCaptureDamagesIsReadFromTheTable(t *testing.T) {
	for name, columns := range map[string]string{
		"beside the key": "id int PRIMARY KEY, word varchar(9) COLLATE Greek_CI_AS",
		"in the key":     "id int, word varchar(9) COLLATE Greek_CI_AS PRIMARY KEY",
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{DamageForeignText: true}}))
			r.Exec("CREATE TABLE dbo.t (" + columns + ")")
			r.EnableCDC("dbo.t")
			r.CatchUp()
			r.Exec("INSERT dbo.t VALUES (1, N'ένα'), (2, 'two?')")
			r.CatchUp()
			r.WantTopicHas(r.Topic("dbo.t"), "SELECT id, CAST(word AS nvarchar(9)) AS word FROM dbo.t")
		})
	}
}
