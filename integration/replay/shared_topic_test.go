package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// sharing has the tables dbo.east and dbo.west in one topic.
type sharing struct {
	*rig.Replay
	topic string
}

// newSharing gives east the ids 1 to 9, and west the nine from firstWest on.
func newSharing(t *testing.T, firstWest int) sharing {
	t.Helper()
	r := sharing{Replay: rig.NewReplay(t, rig.ToSQLite)}
	r.topic = r.Name + ".all"
	for table, first := range map[string]int{"dbo.east": 1, "dbo.west": firstWest} {
		r.Create(table, "id int PRIMARY KEY, shelf int NOT NULL, n int NOT NULL")
		r.Exec("INSERT "+table+" SELECT value, value % 2, 0 FROM GENERATE_SERIES(@p1, @p1 + 8)", first)
	}
	return r
}

// configure gives both tables some settings, and east further ones.
func (r sharing) configure(both, east string) {
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf(
		"table-settings:\n  '*': {topic: %s, shared-topic: true, origin: '{table}', %s}\n  dbo.east: {shared-topic: true, %s}", r.topic, both, east)))
}

func (r sharing) countWest() int {
	isWest := func(h kgo.RecordHeader) bool { return h.Key == "ctcast.origin" && string(h.Value) == "west" }
	return len(slices.DeleteFunc(r.Records(r.topic), func(record *kgo.Record) bool { return !slices.ContainsFunc(record.Headers, isWest) }))
}

// wantEast replays, and wants all of west and the rows of east that match a condition.
func (r sharing) wantEast(where string) {
	r.T.Helper()
	r.ReplayToEnd()
	r.WantEqual("west")
	want := r.Query(r.DB, "SELECT * FROM dbo.east WHERE "+where)
	r.WantLines("east", rig.Lines(r.Copied("east")["east"], "id", "shelf", "n"), rig.Lines(want, "id", "shelf", "n")...)
}

func TestEachKindOfKeyIsFilteredReloadedAndRepairedInASharedTopic(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, settings string
		firstWest       int
	}{
		"vouched":              {"format=avro", "key: [id], key-uniqueness: vouched", 1},
		"shared":               {"format=avro", "key: [shelf], key-uniqueness: shared", 1},
		"shared and flattened": {"format=debezium-json flatten=true", "key: [shelf], key-uniqueness: shared", 1},
		"shared and bare":      {"format=debezium-avro", "key: [shelf], key-uniqueness: shared, bare-key: true, origin-field: none", 1},
		"integer":              {"format=avro", "key-format: integer, origin-field: none", 101},
		"text":                 {"format=debezium-avro", "key-format: string", 1},
		"JSON under Avro":      {"format=avro", "key-format: debezium-json", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSharing(t, c.firstWest)
			for flag := range strings.FieldsSeq(c.flags) {
				name, value, _ := strings.Cut(flag, "=")
				r.Set(name, value)
			}
			r.configure(c.settings, "where: id <> 9 AND n < 5")
			r.CatchUp()
			r.Exec("UPDATE dbo.west SET shelf = 1 - shelf; UPDATE dbo.east SET n = 5 WHERE id = 1; UPDATE dbo.east SET shelf = 7 WHERE id = 2")
			r.CatchUp()
			r.wantEast("id <> 9 AND n < 5")
			west := r.countWest()

			const changed = "id <> 8"
			r.configure(c.settings, "where: "+changed)
			r.CatchUp()
			r.wantEast(changed)

			rig.SkipChanges(r.Env, "DELETE dbo.east WHERE id IN (3, 6); UPDATE dbo.east SET shelf = 4 WHERE id IN (4, 7)", "dbo.east")
			running := r.Stream()
			r.AwaitCaughtUp()
			r.Request("snapshot", "dbo.east", "--where", "id BETWEEN 3 AND 4")
			r.AwaitCaughtUp()
			for _, difference := range rig.Audit(t, r.Env, 3)["dbo.east"].Differences {
				if id := difference.Key[0].Value; id != "6" && id != "7" {
					t.Errorf("after the reload, the audit finds %+v", difference)
				}
			}
			r.Run("audit", "--repair")
			r.AwaitCaughtUp()
			rig.Audit(t, r.Env, 0)
			r.WantNoText(running.Stop().Stderr, "is held")
			r.wantEast(changed)
			if now := r.countWest(); now != west {
				t.Errorf("west got %d records through what happened to east", now-west)
			}
		})
	}
}

func TestABareKeyInASharedTopicNeedsTheUsersWordThatKeysDiffer(t *testing.T) {
	r := newSharing(t, 1)
	for _, settings := range []string{"bare-key: true", "key-format: long"} {
		r.configure(settings, "")
		r.RunUntilHeld("dbo.east", "a bare key has no field for its origin", "origin-field: none")
	}
}

func TestAVouchedKeysSurvivorStaysInItsTableOfASharedTopic(t *testing.T) {
	r := newSharing(t, 1)
	r.configure("", "key: [n], key-uniqueness: vouched, origin-field: side")
	r.Exec("UPDATE dbo.east SET n = id")
	r.CatchUp("--format", "debezium-json")
	r.Exec("INSERT dbo.east VALUES (50, 0, 2); DELETE dbo.east WHERE id = 50; DELETE dbo.west WHERE id = 2")
	r.CatchUp("--format", "debezium-json")
	r.wantEast("1 = 1")
}

func TestAKeyThatRowsShareKeepsItsSharedTopicFromCompaction(t *testing.T) {
	r := newSharing(t, 1)
	r.Set("format", "debezium-json")
	r.configure("", "key: [shelf], key-uniqueness: shared")
	r.CatchUp()
	r.wantEast("1 = 1")
	if policy := r.TopicConfig(r.topic, "cleanup.policy"); policy != "delete" {
		t.Errorf("the topic has cleanup.policy=%s", policy)
	}
	r.SetTopicConfig(r.topic, "cleanup.policy", "compact")
	r.RunUntilHeld("dbo.east", "would keep only one")
	r.WantFlowing("dbo.west")
}

func TestAPausedTableKeepsItsPlaceWhileItsSharedTopicGrows(t *testing.T) {
	r := newSharing(t, 1)
	r.configure("", "")
	running := r.Stream()
	r.AwaitCaughtUp()
	r.Request("pause", "dbo.east")
	before := len(r.Records(r.topic)) - r.countWest()
	r.Exec("DELETE dbo.east WHERE id < 3; UPDATE dbo.west SET n = 1")
	r.Request("snapshot", "dbo.west")
	running.Stop()
	r.Capture()
	r.Start("run", "--until-caught-up").WantExit(3, "dbo.east")
	if after := len(r.Records(r.topic)) - r.countWest(); after != before {
		t.Errorf("east got %d records while it was paused", after-before)
	}
	r.ReplayToEnd("dbo.west")
	r.WantEqual("west")

	r.Queue("resume", "dbo.east")
	r.WantNoWarning(r.CatchUp().Stderr)
	r.wantEast("1 = 1")
}
