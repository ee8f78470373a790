package stream_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestStreamIsTailedToItsTrueEnd(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.users", "id int PRIMARY KEY, name nvarchar(20)")
	r.CreateIDTables("dbo.empty", "dbo.other")
	r.Exec(`INSERT dbo.users VALUES (1, N'Ada'); UPDATE dbo.users SET name = N'A' + NCHAR(27) + N'[2J'; DELETE dbo.users; INSERT dbo.other VALUES (9)`)
	r.CatchUp("--from", "earliest")
	// The partitions are now empty, or end in a commit marker or an aborted record.
	first := r.Records(r.Topic("dbo.users"))[0]
	r.WriteUncommitted(&kgo.Record{Topic: first.Topic, Partition: first.Partition, Key: first.Key, Value: first.Value})()

	var readable []string
	for line := range strings.Lines(r.MustRun("tail", "dbo.users", "dbo.empty", "--from", "earliest", "--until-end").Stdout) {
		_, event, _ := strings.Cut(strings.TrimSpace(line), " ")
		readable = append(readable, event)
	}
	r.WantLines("readable lines", readable,
		`insert dbo.users id=1 name="Ada"`, `update dbo.users id=1 name: "Ada" -> "A\x1b[2J"`, `delete dbo.users id=1 name="A\x1b[2J"`)

	ops := map[string]string{}
	for line := range strings.Lines(r.MustRun("tail", "--json", "--from", "1h", "--until-end").Stdout) {
		var event harness.JSON
		r.Must(json.Unmarshal([]byte(line), &event))
		ops[event.Text("source.table")] += event.Text("op") + event.Text("key.id")
	}
	r.WantLines("JSON lines", []string{ops["users"], ops["other"], ops["empty"]}, "c1u1d1", "c9", "")
}

func TestStreamIsFollowedByTailWithoutDisturbance(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.orders")
	running := r.Stream()
	r.InsertIDs("dbo.orders", 1, 1)
	r.AwaitEvents("dbo.orders", 1)
	tail, last := r.Start("tail"), 1
	r.Await("tail to show a new row", func() bool {
		last++
		r.InsertIDs("dbo.orders", last, last)
		return strings.Contains(tail.Stdout(), "insert dbo.orders")
	})
	r.WantNoText(tail.Stop().Stdout, "id=1\n")
	r.AwaitCaughtUp()
	r.WantIDs("dbo.orders", 1, last)
	r.WantNoText(running.Stop().Stderr, "WARN")
}

func TestTailPrintsSchemaChanges(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"debezium-avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := rig.NewStreaming(t)
			r.CreateIDTables("dbo.orders", "dbo.other")
			flags := []string{"--format", format, "--schema-change-topic", r.Name + ".changes", "--field-names", "avro"}
			r.CatchUp(flags...)
			r.Exec("ALTER TABLE dbo.orders ADD [no\u202ete] varchar(9) NULL")
			r.AddInstance("dbo.orders", "wider")
			r.Exec("INSERT dbo.orders (id) VALUES (1)")
			r.CatchUp(flags...)
			tail := []string{"tail", "dbo.orders", "--schema-changes", "--from", "earliest", "--until-end"}
			r.WantLines("the changes", eventsIn(r.MustRun(tail...)), "create dbo.orders id:int", `alter dbo.orders id:int "no\u202ete":varchar`)
			r.WantText(r.MustRun(append(tail, "--json")...).Stdout, `"type":"ALTER"`, `"name":"no\u202ete"`)
		})
	}
}
