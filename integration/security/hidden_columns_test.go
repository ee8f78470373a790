package security_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestHiddenColumnsAppearNowhere(t *testing.T) {
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
			r.Set("snapshot", "initial")
			r.Set("format", format)
			r.Set("hash-key", rig.HashKey)
			r.Set("log-level", "debug")
			r.Set("chunk-rows", "1")
			r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  '*': {exclude: [TAX_ID, elsewhere]}\n  dbo.users: {hash: [email]}\n"))
			r.Exec(`CREATE TABLE dbo.users (email varchar(40) NOT NULL UNIQUE, tax_id varchar(20) DEFAULT 'SECRET', id int PRIMARY KEY, name nvarchar(20));
				INSERT dbo.users VALUES ('SECRET-a', 'SECRET-1', 1, 'Ada'), ('SECRET-b', 'SECRET-2', 2, 'Bo')`)
			r.EnableCDC("dbo.users")
			var selected atomic.Bool
			r.Sim.Intercept(func(statement sqlsim.Statement) error {
				selected.CompareAndSwap(false, strings.Contains(statement.Text, "[tax_id]"))
				return nil
			})
			var output strings.Builder
			run := func(code int, args ...string) {
				r.Capture()
				result := r.Start(args...).WantExit(code)
				output.WriteString(result.Stdout + result.Stderr)
			}
			run(0, "run", "--until-caught-up")
			r.Exec(`UPDATE dbo.users SET tax_id = 'SECRET-3', email = 'SECRET-c', id = 3 WHERE id = 1`)
			run(0, "snapshot", "dbo.users", "--wait", "0")
			run(0, "run", "--until-caught-up")
			r.Exec(`ALTER TABLE dbo.users ADD city varchar(20)`)
			r.EnableCDC("dbo.users", "@capture_instance = N'users_v2'")
			r.Exec(`UPDATE dbo.users SET city = 'Oslo', tax_id = 'SECRET-4'`)
			run(0, "run", "--until-caught-up")
			rig.SkipChanges(r.Env, `UPDATE dbo.users SET email = 'SECRET-d', tax_id = 'SECRET-5' WHERE id = 2`, "dbo.users")
			run(0, "run", "--until-caught-up")
			run(3, "audit")
			r.Exec(`UPDATE dbo.users SET name = CAST(0x00D8 AS nvarchar(1)), tax_id = 'SECRET-6'`)
			run(3, "run", "--until-caught-up")
			run(0, "offsets", "show", "--json")
			run(0, "tail", "--from", "earliest", "--until-end")

			for _, topic := range []string{r.Topic("dbo.users"), r.OffsetsTopic(), r.Name + ".requests"} {
				for _, record := range r.UncommittedRecords(topic) {
					fmt.Fprintf(&output, "%s %s %s\n", record.Key, record.Value, record.Headers)
				}
			}
			r.WantText(output.String(), "Oslo", "not valid Unicode")
			r.WantNoText(output.String(), "SECRET", rig.HashKey)
			if selected.Load() {
				t.Error("the excluded column was selected")
			}
		})
	}
}

func newHashingRig(t *testing.T) *rig.Rig {
	r := rig.NewStreaming(t)
	r.Set("snapshot", "initial")
	r.Set("hash-key", rig.HashKey)
	r.Create("dbo.users", "id int PRIMARY KEY, name nvarchar(20), pin int")
	r.Exec(`INSERT dbo.users VALUES (1, 'Ada', 42)`)
	return r
}

func TestHashedValuesAreTheSameInLoadsAndChanges(t *testing.T) {
	r := newHashingRig(t)
	r.Configure("dbo.users", "{hash: [name, pin]}")
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET name = 'Bo', pin = NULL`)
	r.CatchUp()
	ada := fmt.Sprintf("{id=1 name=%s pin=%s}", rig.HashOfAda, rig.HashOf42)
	r.WantEvents("dbo.users", "r "+ada, "u "+ada+" {id=1 name="+rig.HashOfBo+" pin=NULL}")
	rig.Audit(t, r.Env, 0)["dbo.users"].Want(t, "equal")

	rig.SkipChanges(r.Env, `UPDATE dbo.users SET name = 'Ada'`, "dbo.users")
	running := r.Stream()
	rig.Audit(t, r.Env, 3)["dbo.users"].Want(t, "differs", "different id=1 [name]")
	r.WantText(rig.Audit(t, r.Env, 3, "--hash-key", rig.HashKey+"0")["dbo.users"].Reason, "--hash-key")
	r.WantText(r.Start("audit", "--hash-key", "").WantExit(3).Stdout, "incomplete", "not compared")
	r.Run("audit", "--repair")
	running.Stop()
	if got := harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].Text("name"); got != rig.HashOfAda {
		t.Errorf("the repair published %s", got)
	}
}

func TestAChangeInWhatIsHiddenHoldsTheTableUntilItIsAccepted(t *testing.T) {
	r := newHashingRig(t)
	r.Configure("dbo.users", "{hash: [name], exclude: [pin]}")
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET name = 'Bo'`)
	r.WantText(r.CatchUpWithHold("dbo.users", "--hash-key", rig.HashKey+"0"), "--hash-key", "--accept-schema")
	r.Configure("dbo.users", "{hash: [name]}")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"pin"`, "would now publish")
	r.Configure("dbo.users", "{exclude: [pin]}")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"name"`, "would now publish")
	r.WantEvents("dbo.users", "r {id=1 name="+rig.HashOfAda+"}")

	r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	if got := harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].String(); got != "{id=1 name=Bo}" {
		t.Errorf("got %s", got)
	}
	r.Configure("dbo.users", "{hash: [name], exclude: [pin]}")
	r.WantText(r.CatchUpWithHold("dbo.users"), "has its values")
}

func TestAFreshTopicDoesNotUnhideAColumn(t *testing.T) {
	r := newHashingRig(t)
	r.Configure("dbo.users", "{hash: [name]}")
	r.CatchUp()
	r.Configure("dbo.users", "{topic: "+r.Name+".moved}")
	r.MustRun("offsets", "reset", "dbo.users", "--wait", "0")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"name"`, "would now publish")

	// More columns may be hidden without a hold, as the new topic is empty.
	r.Configure("dbo.users", "{topic: "+r.Name+".moved, hash: [name, pin]}")
	r.CatchUp()
	want := fmt.Sprintf("{id=1 name=%s pin=%s}", rig.HashOfAda, rig.HashOf42)
	if got := harness.Rebuild(r.Log(r.Name + ".moved"))["{id=1}"].String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAColumnStaysHiddenAfterATimeOutsideColumns(t *testing.T) {
	r := newHashingRig(t)
	for _, settings := range []string{"{hash: [name]}", "{columns: [id, pin]}"} {
		r.Configure("dbo.users", settings)
		r.CatchUp()
	}
	r.Configure("dbo.users", "{columns: [id, name, pin]}")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"name"`, "would now publish")
}

func TestAGlobThatHidesNothingIsReported(t *testing.T) {
	r := newHashingRig(t)
	r.Configure("dbo.*", "{exclude: [pinn], hash: [NAME]}")
	r.Capture()
	for _, command := range [][]string{{"check"}, {"run", "--until-caught-up"}} {
		result := r.MustRun(command...)
		r.WantText(result.Stdout+result.Stderr, "hides nothing", "pinn")
		r.WantNoText(result.Stdout+result.Stderr, `column "NAME"`, `column \"NAME`)
	}
}

func TestHidingThatCannotWorkIsRefusedAtTheStart(t *testing.T) {
	r := newHashingRig(t)
	for settings, cause := range map[string]string{
		"{exclude: [pinn]}": `"pinn"`,
		"{hash: [nam]}":     `"nam"`,
		"{exclude: [id]}":   "part of its key",
		"{hash: [id]}":      "is in its key",
	} {
		r.Configure("dbo.users", settings)
		r.Start("run").WantExit(2, cause)
	}
	r.Configure("dbo.users", "{hash: [name]}")
	r.Start("run", "--hash-key", "short").WantExit(2, "at least 16 bytes")
}

func TestCheckSelectsNoHiddenColumnOfATableThatItRefuses(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	r.Create("dbo.users", "id int PRIMARY KEY, name nvarchar(20), pin int")
	r.Capture()
	var selected atomic.Bool
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		selected.CompareAndSwap(false, strings.Contains(statement.Text, "[pin]"))
		return nil
	})
	for _, hiding := range []string{"exclude: [PIN]", "columns: [id, NAME]"} {
		r.Configure("dbo.users", "{key: [name], "+hiding+"}")
		r.Start("check").WantExit(3)
		if selected.Swap(false) {
			t.Errorf("%s: the column was selected", hiding)
		}
	}
}

func TestANewCaptureInstanceLacksAnExcludedColumnThatWasAdded(t *testing.T) {
	r := newHashingRig(t)
	r.Exec(`ALTER TABLE dbo.users ADD tax_id varchar(20), city varchar(20)`)
	r.Capture()
	r.Configure("dbo.users", "{exclude: [TAX_ID]}")
	advice := r.CatchUp().Stderr
	r.WantText(advice, "[id], [name], [pin], [city]")
	r.WantNoText(advice, "tax_id")

	// The exclusion is gone from the settings, but the stored state remembers it.
	r.Configure("dbo.users", "{}")
	r.CatchUp("--manage-capture")
	const captured = "SELECT COUNT(*) FROM cdc.captured_columns WHERE column_name = '%s'"
	for column, want := range map[string]int{"tax_id": 0, "city": 1} {
		if got := harness.Value[int](r.Env, fmt.Sprintf(captured, column)); got != want {
			t.Errorf("%d instances capture %s, want %d", got, column, want)
		}
	}
	r.Configure("dbo.users", "{exclude: [TAX_ID]}")
	r.CatchUp("--manage-capture")
	r.WantText(harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].String(), "name=Ada")
}

func TestLosingTheListOfColumnsHoldsTheTable(t *testing.T) {
	r := newHashingRig(t)
	r.Configure("dbo.users", "{columns: [id]}")
	r.CatchUp()
	r.Configure("dbo.users", "{}")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"name"`, "`columns`", "--accept-schema")
	r.WantEvents("dbo.users", "r {id=1}")

	// A column that is added to the list is published on purpose, so nothing is held.
	r.Configure("dbo.users", "{columns: [id, name]}")
	r.CatchUp()
	r.Configure("dbo.users", "{topic: "+r.Name+".moved}")
	r.MustRun("offsets", "reset", "dbo.users", "--wait", "0")
	r.WantText(r.CatchUpWithHold("dbo.users"), `"pin"`, "`columns`")
	r.WantEvents("dbo.users", "r {id=1}", "r {id=1 name=Ada}")

	r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	r.CatchUp()
	if got := harness.Rebuild(r.Log(r.Name + ".moved"))["{id=1}"].String(); got != "{id=1 name=Ada pin=42}" {
		t.Errorf("got %s", got)
	}
}

func TestExcludeAndHashMayReplaceTheListOfColumns(t *testing.T) {
	r := newHashingRig(t)
	for _, settings := range []string{"{columns: [id]}", "{exclude: [name], hash: [pin]}"} {
		r.Configure("dbo.users", settings)
		r.CatchUp()
	}
	r.WantEvents("dbo.users", "r {id=1}", "r {id=1 pin="+rig.HashOf42+"}")
}
