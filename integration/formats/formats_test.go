package formats_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func newFormatsEnv(t *testing.T) *harness.Env {
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.orders (id int PRIMARY KEY, twice AS id * 2, price decimal(9,2) NULL DEFAULT 1.5, at datetime2(7) NULL, body text NULL);
		INSERT dbo.orders (id, price, at, body) VALUES (1, NULL, '2026-03-01 09:00:00.1234567', 'one'), (2, 2.25, NULL, 'two')`)
	env.EnableCDC("dbo.orders")
	env.Set("partitions", "1")
	return env
}

const formatsChanges = `BEGIN TRAN; INSERT dbo.orders (id) VALUES (3); UPDATE dbo.orders SET price = 9 WHERE id = 1; DELETE dbo.orders WHERE id = 2; COMMIT`

func TestFormatsAreReadByTailReplayAndAudit(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"avro":      {"--format", "debezium-avro", "--tombstones", "off"},
		"bare_json": {"--format", "debezium-json", "--json-key-schemas", "off", "--json-value-schemas", "off"},
		"flat":      {"--flatten", "--flatten-fields", "op"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newFormatsEnv(t)
			if name == "bare_json" {
				env.Set("registry", "")
			}
			running := env.Stream(append(flags, "--manage-capture")...)
			env.AwaitCaughtUp()
			env.Exec(formatsChanges)
			env.Exec(`ALTER TABLE dbo.orders ADD note varchar(9) NULL`)
			env.AwaitTable("dbo.orders", "the new column", func(table harness.JSON) bool { return table.Has("fields.note") })
			env.Exec(`UPDATE dbo.orders SET note = 'late' WHERE id = 3`)
			env.AwaitCaughtUp()

			env.MustRun("snapshot", "dbo.orders")
			env.AwaitCaughtUp()

			shown := env.Run("tail", "--from", "earliest", "--until-end")
			if n := strings.Count(shown.Stdout, "delete dbo.orders"); n != 1 {
				t.Errorf("after a second load the topic has %d deletes, want 1", n)
			}
			rig.WantExit(t, shown, 0,
				"read   dbo.orders id=1 price=NULL at=2026-03-01T09:00:00.1234567", "insert dbo.orders id=3 price=1.50", "delete dbo.orders id=2", "late")
			target := "sqlite:" + filepath.Join(t.TempDir(), "copy.db")
			env.MustRun("replay", "--to", target, "--until-end")
			for _, against := range [][]string{nil, {"--against", target}} {
				if orders := rig.Audit(t, env, 0, against...)["dbo.orders"]; orders.Status != "equal" || orders.Rows != 2 {
					t.Errorf("audit %q: %+v", against, orders)
				}
			}
			running.Stop()
			if name == "avro" {
				env.Set("registry", "")
				rig.WantExit(t, env.Run("tail", "--from", "earliest", "--until-end"), 2, "missing --registry")
			}
		})
	}
}

func TestFormatsHoldATableRatherThanMisleadConsumers(t *testing.T) {
	t.Parallel()
	env := newFormatsEnv(t)
	run := func(flags ...string) harness.Result {
		env.Capture()
		return env.Run(append([]string{"run", "--until-caught-up"}, flags...)...)
	}
	flat := []string{"--format", "debezium-json", "--flatten", "--flatten-deletes", "drop"}
	rig.WantExit(t, run(flat...), 0)
	rig.WantExit(t, env.Run("replay", "--to", "sqlite:"+filepath.Join(t.TempDir(), "copy.db"), "--until-end"), 1, "--flatten-deletes drop")
	rig.WantExit(t, env.Run("audit"), 3, "--flatten-deletes drop")

	rig.WantExit(t, run(), 3, "--format debezium-json --flatten", "new `topic`")
	rig.WantExit(t, run(append(flat, "--json-key-schemas", "off")...), 3, "keys would get other bytes")
	rig.WantExit(t, run(append(flat, "--time-mode", "connect")...), 3, `column "at"`, "--accept-schema")
	env.Exec(formatsChanges + `; UPDATE dbo.orders SET at = '9999-12-31' WHERE id = 3`)
	rig.WantExit(t, run(flat...), 3, `column "at"`, "--time-overflow")
	rig.WantExit(t, run(append(flat, "--time-overflow", "clamp")...), 0)
	records := env.Records(env.Topic("dbo.orders"))
	if len(records) != 5 || !strings.Contains(string(records[4].Value), `"at":9223372036854775807`) {
		t.Errorf("want two rows, an insert and two updates, the last clamped; got %d records", len(records))
	}
}

func TestFormatsBoundEachTransactionOnceAcrossBatchesAndRestarts(t *testing.T) {
	t.Parallel()
	env := newFormatsEnv(t)
	flags := []string{"--format", "debezium-json", "--json-value-schemas", "off", "--transaction-metadata", "--heartbeat-interval", "1h", "--batch-rows", "1"}
	env.CatchUp(flags...)
	env.Exec(formatsChanges)
	env.Exec(`UPDATE dbo.orders SET id = 4 WHERE id = 3`)
	env.CatchUp(flags...)
	env.CatchUp(flags...)

	var got []string
	for _, record := range env.Records(env.Name + ".transaction") {
		var bound struct {
			Status string
			Events int `json:"event_count"`
			Tables []struct {
				Name string `json:"data_collection"`
			} `json:"data_collections"`
		}
		if err := json.Unmarshal(record.Value, &bound); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(bound.Status, " ", bound.Events, len(bound.Tables)))
	}
	if want := []string{"BEGIN 0 0", "END 3 1", "BEGIN 0 0", "END 2 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if beats := env.Records("__debezium-heartbeat." + env.Name); len(beats) != 3 {
		t.Errorf("got %d heartbeats, want one for each start", len(beats))
	}
}
