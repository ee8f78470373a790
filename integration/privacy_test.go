package integration_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// The hashes are from openssl dgst -sha256 -hmac.
const (
	hashKey   = "0123456789abcdef"
	hashOfAda = "9bc245ae8032d0b6c5fca2e91bbe82682c2e07656f8ebc09906bf20ee6825e25"
	hashOfBo  = "5ec51a99d5695fb13ac3436d50652e4f38ec900bee4526295e13d044aad668b9"
	hashOf42  = "8d24a2a526d5f556469db8b6280e3a7b877a41155ca536be3a1f2a9d2be0eacd"
)

func TestHiddenColumnsAppearNowhere(t *testing.T) {
	for _, format := range []string{"avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := newSimulatedStreamRig(t, sqlsim.Quirks{})
			r.Set("snapshot", "initial")
			r.Set("format", format)
			r.Set("hash-key", hashKey)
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
			skipChanges(r.Env, `UPDATE dbo.users SET email = 'SECRET-d', tax_id = 'SECRET-5' WHERE id = 2`, "dbo.users")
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
			r.wantText(output.String(), "Oslo", "not valid Unicode")
			r.wantNoText(output.String(), "SECRET", hashKey)
			if selected.Load() {
				t.Error("the excluded column was selected")
			}
		})
	}
}

func newHashingRig(t *testing.T) streamRig {
	r := newStreamRig(t)
	r.Set("snapshot", "initial")
	r.Set("hash-key", hashKey)
	r.create("dbo.users", "id int PRIMARY KEY, name nvarchar(20), pin int")
	r.Exec(`INSERT dbo.users VALUES (1, 'Ada', 42)`)
	return r
}

func TestHashedValuesAreTheSameInLoadsAndChanges(t *testing.T) {
	r := newHashingRig(t)
	r.configure("dbo.users", "{hash: [name, pin]}")
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET name = 'Bo', pin = NULL`)
	r.CatchUp()
	ada := fmt.Sprintf("{id=1 name=%s pin=%s}", hashOfAda, hashOf42)
	r.WantEvents("dbo.users", "r "+ada, "u "+ada+" {id=1 name="+hashOfBo+" pin=NULL}")
	audit(t, r.Env, 0)["dbo.users"].want(t, "equal")

	skipChanges(r.Env, `UPDATE dbo.users SET name = 'Ada'`, "dbo.users")
	running := r.Stream()
	audit(t, r.Env, 3)["dbo.users"].want(t, "differs", "different id=1 [name]")
	r.wantText(audit(t, r.Env, 3, "--hash-key", hashKey+"0")["dbo.users"].Reason, "--hash-key")
	r.wantText(r.Start("audit", "--hash-key", "").WantExit(3).Stdout, "incomplete", "not compared")
	r.Run("audit", "--repair")
	running.Stop()
	if got := harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].Text("name"); got != hashOfAda {
		t.Errorf("the repair published %s", got)
	}
}

func TestAChangeInWhatIsHiddenHoldsTheTableUntilItIsAccepted(t *testing.T) {
	r := newHashingRig(t)
	r.configure("dbo.users", "{hash: [name], exclude: [pin]}")
	r.CatchUp()
	r.Exec(`UPDATE dbo.users SET name = 'Bo'`)
	r.wantText(r.catchUpWithHold("dbo.users", "--hash-key", hashKey+"0"), "--hash-key", "--accept-schema")
	r.configure("dbo.users", "{hash: [name]}")
	r.wantText(r.catchUpWithHold("dbo.users"), `"pin"`, "would now publish")
	r.configure("dbo.users", "{exclude: [pin]}")
	r.wantText(r.catchUpWithHold("dbo.users"), `"name"`, "would now publish")
	r.WantEvents("dbo.users", "r {id=1 name="+hashOfAda+"}")

	r.MustRun("snapshot", "dbo.users", "--accept-schema", "--wait", "0")
	r.CatchUp()
	if got := harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].String(); got != "{id=1 name=Bo}" {
		t.Errorf("got %s", got)
	}
	r.configure("dbo.users", "{hash: [name], exclude: [pin]}")
	r.wantText(r.catchUpWithHold("dbo.users"), "has its values")
}

func TestAFreshTopicDoesNotUnhideAColumn(t *testing.T) {
	r := newHashingRig(t)
	r.configure("dbo.users", "{hash: [name]}")
	r.CatchUp()
	r.configure("dbo.users", "{topic: "+r.Name+".moved}")
	r.MustRun("offsets", "reset", "dbo.users", "--wait", "0")
	r.wantText(r.catchUpWithHold("dbo.users"), `"name"`, "would now publish")

	// Hiding more is no surprise to a topic that has nothing yet.
	r.configure("dbo.users", "{topic: "+r.Name+".moved, hash: [name, pin]}")
	r.CatchUp()
	want := fmt.Sprintf("{id=1 name=%s pin=%s}", hashOfAda, hashOf42)
	if got := harness.Rebuild(r.Log(r.Name + ".moved"))["{id=1}"].String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAColumnStaysHiddenAfterATimeOutsideColumns(t *testing.T) {
	r := newHashingRig(t)
	for _, settings := range []string{"{hash: [name]}", "{columns: [id, pin]}"} {
		r.configure("dbo.users", settings)
		r.CatchUp()
	}
	r.configure("dbo.users", "{columns: [id, name, pin]}")
	r.wantText(r.catchUpWithHold("dbo.users"), `"name"`, "would now publish")
}

func TestAGlobThatHidesNothingIsReported(t *testing.T) {
	r := newHashingRig(t)
	r.configure("dbo.*", "{exclude: [pinn], hash: [NAME]}")
	r.Capture()
	for _, command := range [][]string{{"check"}, {"run", "--until-caught-up"}} {
		result := r.MustRun(command...)
		r.wantText(result.Stdout+result.Stderr, "hides nothing", "pinn")
		r.wantNoText(result.Stdout+result.Stderr, `column "NAME"`, `column \"NAME`)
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
		r.configure("dbo.users", settings)
		r.Start("run").WantExit(2, cause)
	}
	r.configure("dbo.users", "{hash: [name]}")
	r.Start("run", "--hash-key", "short").WantExit(2, "at least 16 bytes")
}

func TestCheckSelectsNoHiddenColumnOfATableThatItRefuses(t *testing.T) {
	r := newSimulatedStreamRig(t, sqlsim.Quirks{})
	r.create("dbo.users", "id int PRIMARY KEY, name nvarchar(20), pin int")
	r.Capture()
	var selected atomic.Bool
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		selected.CompareAndSwap(false, strings.Contains(statement.Text, "[pin]"))
		return nil
	})
	for _, hiding := range []string{"exclude: [PIN]", "columns: [id, NAME]"} {
		r.configure("dbo.users", "{key: [name], "+hiding+"}")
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
	r.configure("dbo.users", "{exclude: [TAX_ID]}")
	advice := r.CatchUp().Stderr
	r.wantText(advice, "[id], [name], [pin], [city]")
	r.wantNoText(advice, "tax_id")

	// The state stands in for a line that is lost.
	r.configure("dbo.users", "{}")
	r.CatchUp("--manage-capture")
	const captured = "SELECT COUNT(*) FROM cdc.captured_columns WHERE column_name = '%s'"
	for column, want := range map[string]int{"tax_id": 0, "city": 1} {
		if got := harness.Value[int](r.Env, fmt.Sprintf(captured, column)); got != want {
			t.Errorf("%d instances capture %s, want %d", got, column, want)
		}
	}
	r.configure("dbo.users", "{exclude: [TAX_ID]}")
	r.CatchUp("--manage-capture")
	r.wantText(harness.Rebuild(r.Log(r.Topic("dbo.users")))["{id=1}"].String(), "name=Ada")
}

func TestLosingTheListOfColumnsHoldsTheTable(t *testing.T) {
	r := newHashingRig(t)
	r.configure("dbo.users", "{columns: [id]}")
	r.CatchUp()
	r.configure("dbo.users", "{}")
	r.wantText(r.catchUpWithHold("dbo.users"), `"name"`, "`columns`", "--accept-schema")
	r.WantEvents("dbo.users", "r {id=1}")

	// To name a column is no slip.
	r.configure("dbo.users", "{columns: [id, name]}")
	r.CatchUp()
	r.configure("dbo.users", "{topic: "+r.Name+".moved}")
	r.MustRun("offsets", "reset", "dbo.users", "--wait", "0")
	r.wantText(r.catchUpWithHold("dbo.users"), `"pin"`, "`columns`")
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
		r.configure("dbo.users", settings)
		r.CatchUp()
	}
	r.WantEvents("dbo.users", "r {id=1}", "r {id=1 pin="+hashOf42+"}")
}
