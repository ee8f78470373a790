package schemachange_test

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// The pipeline compares such a table with its topic, though `ctcast audit` would refuse.
func TestATableThatCannotBeAuditedIsLoadedAfterASwitchButNotAfterARebuild(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key      string
		settings map[string]string
	}{
		"no key":          {},
		"no key, as JSON": {settings: map[string]string{"format": "debezium-json"}},
		"rounded":         {"PRIMARY KEY", map[string]string{"format": "debezium-avro", "decimal-mode": "double"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, harness.Simulator(sqlsim.Options{}))
			for setting, value := range c.settings {
				r.Set(setting, value)
			}
			columns := fmt.Sprintf("(id int NOT NULL %s, price decimal(38,20), note text)", c.key)
			r.Exec("CREATE TABLE dbo.t " + columns + "; CREATE TABLE dbo.old " + columns + "; CREATE TABLE dbo.new " + columns)
			r.Exec(`INSERT dbo.t SELECT value, 1.00000000000000000001, 'a' FROM GENERATE_SERIES(1, 4)`)
			r.EnableCDC("dbo.t")
			r.CatchUp()
			generation := func() int64 { return r.Offsets().Tables["dbo.t"].Int("generation") }
			r.Exec(`UPDATE dbo.t SET price = 2.5, note = 'b' WHERE id = 1; DELETE dbo.t WHERE id = 2; ALTER TABLE dbo.t REBUILD`)
			r.WantText(r.CatchUp().Stderr, "equals its topic")
			if generation() != 1 {
				t.Fatalf("a rebuild led to generation %d", generation())
			}

			// As many rows as before, with the same ids.
			r.Exec(`INSERT dbo.new SELECT id, price + 1, note FROM dbo.t; ALTER TABLE dbo.t SWITCH TO dbo.old; ALTER TABLE dbo.new SWITCH TO dbo.t`)
			r.WantText(r.CatchUp().Stderr, "differs from its topic")
			if generation() == 1 {
				t.Error("a switch led to no load")
			}
		})
	}
}
