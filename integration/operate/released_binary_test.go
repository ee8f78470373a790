package operate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestUpgradeGoesOnFromTheReleasedBinary(t *testing.T) {
	t.Parallel()
	released := harness.Released(t, rig.ReleaseWithoutEvidence)
	for _, format := range []string{"avro", "debezium-avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			rig.OnEveryTarget(t, func(r *rig.Replay) { upgradeFrom(r, released, format) })
		})
	}
}

func upgradeFrom(r *rig.Replay, released, format string) {
	history := []string{"dbo.items", "--history", "--target-table", "versions"}
	old := func(args ...string) {
		r.Capture()
		r.StartProgram(released, args...).WantExit(0)
	}
	r.Set("format", format)
	r.Set("partitions", "2")
	r.Set("hash-key", rig.HashKey)
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings:\n  dbo.größe: {hash: [email], exclude: [secret]}\n"))
	r.Create("dbo.items", "id int PRIMARY KEY, n int")
	r.Create("dbo.journal", "n int")
	r.Create("dbo.größe", "id int PRIMARY KEY, email varchar(40), secret int")
	r.Exec(`INSERT dbo.items VALUES (1, 10), (2, 20); INSERT dbo.journal VALUES (1); INSERT dbo.[größe] VALUES (1, 'Ada', 7)`)
	old("run", "--until-caught-up")
	r.Exec(`UPDATE dbo.items SET n = 11 WHERE id = 1; DELETE dbo.items WHERE id = 2; INSERT dbo.journal VALUES (2)`)
	old("run", "--until-caught-up")
	old("replay", "--until-end")
	old(slices.Concat([]string{"replay", "--until-end"}, history)...)
	// The upgrade finds one change published and not replayed, and others not yet published.
	r.Exec(`INSERT dbo.items VALUES (3, 30)`)
	old("run", "--until-caught-up")
	r.Exec(`UPDATE dbo.items SET n = 12 WHERE id = 1; INSERT dbo.journal VALUES (3)`)
	before := r.Offsets().Tables

	r.WantEventsReplayed(1)
	r.MustRun("check")
	r.CatchUp()
	r.WantEventsReplayed(2)
	// The second start verifies what the first has recorded.
	r.Exec(`INSERT dbo.items VALUES (2, 21)`)
	r.CatchUp()
	r.WantEventsReplayed(1)
	r.ReplayToEnd(history...)
	r.ReplayToEnd("dbo.größe", "--target-table", "fresh")

	wantUpgraded(r, before, format)
	copied := r.Copied("journal", "versions", "größe", "fresh")
	r.WantEqual("items")
	r.WantLines("journal", rig.Lines(copied["journal"], "ctcast_op", "n"), "c 2", "c 3", "r 1")
	r.WantLines("history", r.Versions(copied["versions"]), "1 10", "1 11", "1 12 current", "2 20", "2 20 deleted", "2 21 current", "3 30 current")
	r.WantLines("hashes", rig.Lines(slices.Concat(copied["größe"], copied["fresh"]), "email"), rig.HashOfAda, rig.HashOfAda)
	r.WantAudited("dbo.items", "dbo.größe")
}

// wantUpgraded checks that each table has gained its evidence, and nothing else.
func wantUpgraded(r *rig.Replay, before map[string]harness.JSON, format string) {
	r.T.Helper()
	evidence := []string{"definition.types", "ends"}
	if format != "debezium-json" {
		evidence = append(evidence, "schemas.fingerprints")
	}
	after := r.Offsets().Tables
	// A delete of a key is two records.
	for name, records := range map[string]int{"dbo.items": 8, "dbo.journal": 3, "dbo.größe": 1} {
		was, is := before[name], after[name]
		for _, same := range []string{"generation", "topic", "topic_id", "key_schema_id", "value_schema_id", "hold", "load"} {
			if was.Text(same) != is.Text(same) {
				r.T.Errorf("%s of %s was %q, and is %q", same, name, was.Text(same), is.Text(same))
			}
		}
		for _, gained := range evidence {
			if was.Has(gained) || !is.Has(gained) {
				r.T.Errorf("%s has not gained %s: %v", name, gained, is)
			}
		}
		if n := len(r.Records(is.Text("topic"))); n != records {
			r.T.Errorf("the topic of %s has %d records, want %d", name, n, records)
		}
	}
	if r.Kind == rig.ToDelta {
		return
	}
	for _, row := range r.Query(r.Copy, "SELECT * FROM "+r.TableName("ctcast", "progress")) {
		if strings.Contains(row["table_name"], "items") && !strings.HasPrefix(row["evidence"], "{") {
			r.T.Errorf("the target's progress has no evidence: %v", row)
		}
	}
}
