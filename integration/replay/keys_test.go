package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// keysOf returns the distinct keys of a table's records, in order.
func keysOf(r *rig.Replay, table string) (keys []string) {
	for _, record := range r.Records(r.Topic(table)) {
		key := fmt.Sprintf("%q", record.Key)
		if record.Key == nil {
			key = "null"
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// wantSweptAndRepaired has the topic miss changes, and mends that first by a repair and then by a snapshot.
func wantSweptAndRepaired(r *rig.Replay, table, missedFirst, missedNext string, differences ...string) {
	r.T.Helper()
	name := strings.TrimPrefix(table, "dbo.")
	rig.SkipChanges(r.Env, missedFirst, table)
	running := r.Stream()
	rig.Audit(r.T, r.Env, 3, table)[table].Want(r.T, "differs", differences...)
	r.Run("audit", "--repair", table)
	r.AwaitCaughtUp()
	r.ReplayToEnd()
	r.WantEqual(name)
	running.Stop()

	rig.SkipChanges(r.Env, missedNext, table)
	r.Queue("snapshot", table)
	running = r.Stream()
	r.AwaitCaughtUp()
	r.ReplayToEnd()
	r.WantEqual(name)
	r.WantAudited(table)
	running.Stop()
}

func TestKeysInAnotherFormatAreReplayedSweptAndRepaired(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target, format, settings string
		keys                     []string
	}{
		"integer under Avro":  {rig.ToPostgres, "avro", "{key-format: integer}", []string{`"\x00\x00\x00\x01"`, `"\x00\x00\x00\x02"`, `"\x00\x00\x00\x03"`}},
		"text under JSON":     {rig.ToSQLite, "debezium-json", "{key: [code], key-format: string, bare-key: true}", []string{`""`, `"b"`, `"c"`}},
		"bare Avro with JSON": {rig.ToSQLServer, "debezium-json", "{key-format: debezium-avro, bare-key: true}", nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewReplay(t, c.target)
			r.Set("format", c.format)
			r.Create("dbo.items", "id int PRIMARY KEY, code varchar(9) NOT NULL UNIQUE, n int")
			r.Exec("INSERT dbo.items VALUES (1, '', 0), (2, 'b', 0)")
			r.Configure("dbo.items", c.settings)
			r.Capture()
			rig.Check(t, r.Env, 0)
			r.Sync()
			r.Exec("INSERT dbo.items VALUES (3, 'c', 0); UPDATE dbo.items SET n = 1; UPDATE dbo.items SET n = 2; DELETE dbo.items WHERE id = 2")
			r.Sync()
			r.WantEqual("items")
			if c.keys != nil {
				r.WantLines("the keys", keysOf(r, "dbo.items"), c.keys...)
			}
			r.WantText(r.MustRun("tail", "--from", "earliest", "--until-end").Stdout, "n: 1 -> 2")
			extra := "extra id=3"
			if strings.Contains(c.settings, "code") {
				extra = `extra code=c`
			}
			wantSweptAndRepaired(r, "dbo.items", "DELETE dbo.items WHERE id = 3", "DELETE dbo.items WHERE id = 1; INSERT dbo.items VALUES (4, 'd', 0)", extra)

			r.Set("config", "")
			r.RunUntilHeld("dbo.items", "key-format")
		})
	}
}

func TestRowsThatShareAKeyAreKeptApart(t *testing.T) { rig.OnEveryTarget(t, keepSharersApart) }

func TestFlattenedRowsThatShareAKeyAreKeptApart(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("format", "debezium-json")
	r.Set("flatten", "true")
	keepSharersApart(r)
}

func keepSharersApart(r *rig.Replay) {
	t := r.T
	r.Set("partitions", "4")
	r.Create("dbo.orders", "id int PRIMARY KEY, region varchar(9), n int")
	r.Exec("INSERT dbo.orders VALUES (1, 'west', 0), (2, 'west', 0), (3, 'east', 0), (4, NULL, 0), (5, 'west', 0), (6, '', 0)")
	r.Configure("dbo.orders", "{key: [region], key-uniqueness: shared, key-format: string, bare-key: true}")
	r.Sync()
	r.Exec(`DELETE dbo.orders WHERE id = 2; UPDATE dbo.orders SET region = 'east' WHERE id = 1; UPDATE dbo.orders SET region = 'west' WHERE id = 3;
				UPDATE dbo.orders SET region = NULL WHERE id = 1; UPDATE dbo.orders SET id = 7 WHERE id = 4; UPDATE dbo.orders SET n = 1`)
	r.Sync("--batch-events", "2")
	r.WantEqual("orders")
	r.WantLines("the keys", keysOf(r, "dbo.orders"), `""`, `"east"`, `"west"`, "null")
	if policy := r.TopicConfig(r.Topic("dbo.orders"), "cleanup.policy"); policy != "delete" {
		t.Errorf("the topic has cleanup.policy=%s", policy)
	}
	wantSweptAndRepaired(r, "dbo.orders", "UPDATE dbo.orders SET region = 'east' WHERE id = 5",
		"DELETE dbo.orders WHERE id = 7; UPDATE dbo.orders SET region = 'north' WHERE id = 3",
		`extra id=5 region=west`, `missing id=5 region=east`)

	r.SetTopicConfig(r.Topic("dbo.orders"), "cleanup.policy", "compact")
	r.RunUntilHeld("dbo.orders", "would keep only one")
	rig.WantExit(t, r.Run("replay", "--until-end"), 1, "is compacted")
	r.Configure("dbo.orders", "{key: [region], key-format: string, bare-key: true}")
	r.RunUntilHeld("dbo.orders", "no longer say `key-uniqueness: shared`")
}

func TestASharedKeyOnATableWithoutItsOwnIsALog(t *testing.T) { rig.OnEveryTarget(t, logUnderSharedKey) }

func logUnderSharedKey(r *rig.Replay) {
	t := r.T
	r.Create("dbo.visits", "region varchar(9) NOT NULL, n int")
	r.Exec("INSERT dbo.visits VALUES ('west', 1), ('west', 1)")
	r.Configure("dbo.visits", "{key: [region], key-uniqueness: shared}")
	r.Sync()
	r.Exec("INSERT dbo.visits VALUES ('east', 2); DELETE dbo.visits WHERE n = 2")
	r.Sync()
	r.WantLines("the log", rig.Lines(r.Copied("visits")["visits"], "ctcast_op", "region"), "c east", "d east", "r west", "r west")
	for _, event := range r.Events("dbo.visits") {
		if event.Key.Text("region") == "" {
			t.Errorf("%s has no key", event)
		}
	}
}

func TestADuplicateOfAVouchedKeyNeverDeletesALiveRow(t *testing.T) {
	rig.OnEveryTarget(t, keepLiveRowsOfVouchedKey)
}

func keepLiveRowsOfVouchedKey(r *rig.Replay) {
	t := r.T
	r.Create("dbo.badges", "id int NOT NULL, holder varchar(9)")
	r.Exec("INSERT dbo.badges VALUES (1, 'ada'), (2, 'bob'), (3, 'cy'), (3, 'twin')")
	r.Configure("dbo.badges", "{key: [id], key-uniqueness: vouched}")
	rig.WantExit(t, r.Run("check"), 3, "several rows have one key")
	r.RunUntilHeld("dbo.badges", "several rows have one key", "GROUP BY [id]")
	r.WantEvents("dbo.badges")
	r.Exec("DELETE dbo.badges WHERE holder = 'twin'")
	r.Sync()
	r.WantEqual("badges")

	// The last statement gives each row the next one's key, so each key but the first has two rows for a moment.
	r.Exec(`INSERT dbo.badges VALUES (2, 'twin'); DELETE dbo.badges WHERE holder = 'twin'; INSERT dbo.badges VALUES (3, 'twin');
		UPDATE dbo.badges SET id = 9 WHERE holder = 'twin'; UPDATE dbo.badges SET id = id + 1`)
	r.Sync("--batch-events", "1")
	r.WantEqual("badges")
	r.WantMirror("dbo.badges")
	isTombstoneOfLiveKey := func(e harness.Event) bool { return e.Tombstone && slices.Contains([]int64{2, 3}, e.Key.Int("id")) }
	if log := r.Log(r.Topic("dbo.badges")); slices.ContainsFunc(log, isTombstoneOfLiveKey) {
		t.Errorf("a key that always had a row has a tombstone in %q", harness.Strings(log))
	}
	wantSweptAndRepaired(r, "dbo.badges", "DELETE dbo.badges WHERE id = 10", "DELETE dbo.badges WHERE id = 2", "extra id=10")

	r.Exec("INSERT dbo.badges VALUES (3, 'twin')")
	r.Stream()
	rig.WantExit(t, r.Run("audit"), 3, "several rows have one key")
}
