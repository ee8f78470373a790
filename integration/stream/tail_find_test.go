package stream_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// eventsIn returns tail's lines without their times.
func eventsIn(result harness.Result) (events []string) {
	for line := range strings.Lines(result.Stdout) {
		_, event, _ := strings.Cut(line, " ")
		events = append(events, strings.Join(strings.Fields(event), " "))
	}
	return events
}

// lastCommit returns the LSN of the last event of a key.
func lastCommit(r *rig.Rig, table, key string) string {
	lines := slices.Collect(strings.Lines(r.MustRun("tail", table, "--key", key, "--json").Stdout))
	var event harness.JSON
	r.Must(json.Unmarshal([]byte(lines[len(lines)-1]), &event))
	return event.Text("source.commit_lsn")
}

func TestTailFindsAKeyOfEveryTypeInEveryFormat(t *testing.T) {
	t.Parallel()
	const columns = "a bigint, b decimal(20,4), c uniqueidentifier, d date, e varbinary(8), f nvarchar(20), g datetime2(7), h datetime, " +
		"i time(3), j datetimeoffset(2), k bit, l datetime2(3), m float, n int NULL, PRIMARY KEY (a, b, c, d, e, f, g, h, i, j, k, l, m)"
	const values = "9007199254740993, -12.5, '6F9619FF-8B86-D011-B42D-00C04FC964FF', '1969-07-20', 0x0A1B, N'é=1,a=2', '2026-03-01 09:00:00.1234567', " +
		"'2026-03-01 09:00:00.003', '09:30', '2026-03-01 09:00 +05:30', 1, '0001-01-01', 1e21, 0"
	typed := []string{
		"A=9007199254740993", "b=-12.50", "c={6f9619ff-8b86-D011-b42d-00c04fc964ff}", "d=1969-07-20", "e=0x0a1B", "f=é=1,a=2", "g=2026-03-01T09:00:00.1234567",
		"h=2026-03-01 09:00:00.003", "i=09:30", "j=2026-03-01T09:00:00+05:30", "k=true", "l=0001-01-01", "m=1e+21",
	}
	for name, flags := range map[string][]string{
		"avro": nil, "flattened": {"--flatten"}, "micros": {"--time-precision", "micros"}, "debezium-avro": {"--format", "debezium-avro"},
		"json":      {"--format", "debezium-json", "--decimal-mode", "string"},
		"bare json": {"--format", "debezium-json", "--json-key-schemas", "off", "--json-value-schemas", "off", "--time-mode", "isostring"},
		"string":    {"--format", "debezium-json", "--key-format", "string", "--binary-mode", "hex"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewStreaming(t)
			r.Create("dbo.t", columns)
			r.Exec("INSERT dbo.t VALUES (" + values + "), (1" + values[16:] + "); UPDATE dbo.t SET n = 1; DELETE dbo.t WHERE a > 1")
			r.CatchUp(append(flags, "--from", "earliest", "--partitions", "16")...)
			args := []string{"tail", "dbo.t"}
			for _, term := range typed {
				args = append(args, "--key", term)
			}
			found := r.MustRun(args...)
			r.WantNoWarning(found.Stderr)
			r.WantTimes(found.Stdout, "\n", 3)
			r.WantTimes(found.Stdout, "a=9007199254740993", 3)
			r.WantText(found.Stdout, "insert", "update", "delete")
		})
	}
}

func TestTailReadsOnlyAKeysPartitionAfterMoreAreAdded(t *testing.T) {
	r := rig.New(t, harness.FakeKafka())
	r.CreateWithRows("dbo.orders", 50)
	r.CatchUp("--partitions", "5")
	topic := r.Topic("dbo.orders")
	_, err := r.Admin.CreatePartitions(t.Context(), 6, topic)
	r.Must(err)
	r.Exec("UPDATE dbo.orders SET n = 1; UPDATE dbo.orders SET id = 99 WHERE id = 42")
	r.CatchUp()
	last := r.Records(topic)[0]
	for _, record := range r.Records(topic) {
		if record.Value == nil {
			last = record
		}
	}
	described, err := r.Admin.ListTopics(t.Context(), topic)
	r.Must(err)
	var fetched sync.Map
	r.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, asked := range request.(*kmsg.FetchRequest).Topics {
			for _, partition := range asked.Partitions {
				if asked.TopicID == described[topic].ID {
					fetched.Store(partition.Partition, true)
				}
			}
		}
		return nil, nil, false
	})
	found := r.MustRun("tail", "dbo.orders", "--key", "42")
	r.WantLines("events", eventsIn(found), "read dbo.orders id=42 n=0", "update dbo.orders id=42 n: 0 -> 1", "delete dbo.orders id=42 n=1")
	r.WantNoWarning(found.Stderr)
	var partitions []string
	for partition := range fetched.Range {
		partitions = append(partitions, fmt.Sprint(partition))
	}
	r.WantLines("fetched partitions", partitions, fmt.Sprint(last.Partition))
}

func TestTailSaysWhatARowsHistoryLacks(t *testing.T) {
	r := rig.New(t, harness.FakeKafka(kfake.NumBrokers(1)))
	r.Create("dbo.users", "code char(8) PRIMARY KEY, n int")
	r.CatchUp("--partitions", "1", "--keep-history", "1ms")
	r.Exec("INSERT dbo.users VALUES ('Ada', 0); UPDATE dbo.users SET n = 1; INSERT dbo.users VALUES ('Bob', 0); DELETE dbo.users WHERE n = 0; INSERT dbo.users VALUES ('Cy', 0)")
	r.CatchUp()
	found := r.Run("tail", "dbo.users", "--key", "code=ADA")
	rig.WantExit(t, found, 0, "no key is spelt exactly so", "n: 0 -> 1")
	r.WantTimes(found.Stdout, "\n", 2)
	r.WantNoText(found.Stderr, "Ada", "ADA", "compaction")
	rig.WantExit(t, r.Run("tail", "dbo.users", "--key", "code=Ada", "--from", "2999-01-01"), 0, "--from leaves out 2 of the 2 events")

	first := r.Records(r.Topic("dbo.users"))[0]
	commit := lastCommit(r, "dbo.users", "Bob")
	r.SetTopicConfig(first.Topic, "delete.retention.ms", "3600000")
	r.Fake.Compact()
	rig.WantExit(t, r.Run("tail", "dbo.users", "--key", "code=Ada     "), 0, "has removed older events", "n: 0 -> 1")
	rig.WantExit(t, r.Run("tail", "dbo.users", "--key", "code=Bob     "), 1, "left only its tombstone")
	rig.WantExit(t, r.Run("tail", "--transaction", commit), 1, "compaction or retention may have removed", "no event of that transaction")

	r.WriteUncommitted(&kgo.Record{Topic: first.Topic, Key: first.Key, Value: first.Value, Headers: first.Headers})()
	r.Write(&kgo.Record{Topic: first.Topic, Key: first.Key, Value: first.Value[:9], Headers: first.Headers})
	found = r.Run("tail", "dbo.users", "--key", "code=Ada     ")
	rig.WantExit(t, found, 1, "skipping this record")
	r.WantLines("events", eventsIn(found), `update dbo.users code="Ada " n: 0 -> 1`)
}

func TestTailFindsRowsAndTransactionsInEveryKindOfTable(t *testing.T) {
	r := rig.New(t)
	for _, table := range []string{"dbo.east", "dbo.west", "dbo.grouped", "dbo.bare"} {
		r.CreateWithRows(table, 2)
	}
	r.Create("dbo.log", "n int")
	r.Create("dbo.outbox", rig.OutboxColumns)
	shared := strings.TrimSuffix(strings.TrimSpace(r.ShareTopic(r.Name+".all", "dbo.east", "dbo.west")), "}")
	r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: "+shared+", dbo.grouped: {key: [n], key-uniqueness: shared, key-format: string, bare-key: true}, "+
		"dbo.bare: {key-format: long}, dbo.outbox: {outbox: {topic: '{prefix}.{route}'}}}"))
	r.CatchUp()
	r.Exec(`BEGIN TRANSACTION
		UPDATE dbo.west SET n = 1 WHERE id = 2; INSERT dbo.log VALUES (7); INSERT dbo.outbox VALUES (1, 'order', 'a', 'paid')
		UPDATE dbo.east SET n = 2 WHERE id = 2; INSERT dbo.grouped VALUES (3, NULL); DELETE dbo.bare WHERE id = 1; UPDATE dbo.west SET n = 3 WHERE id = 1
		COMMIT`)
	r.CatchUp()
	// These rows are loaded at that transaction's LSN or after it.
	r.Queue("snapshot", "dbo.bare")
	r.CatchUp()

	history := func(table, key string) []string { return eventsIn(r.MustRun("tail", table, "--key", key)) }
	r.WantLines("a shared topic", history("dbo.west", "id=2"), "read dbo.west id=2 n=0", "update dbo.west id=2 n: 0 -> 1")
	r.WantLines("a null key", history("dbo.grouped", "n=NULL"), "insert dbo.grouped id=3 n=NULL")
	r.WantLines("a bare key", history("dbo.bare", "id=1"), "read dbo.bare id=1 n=0", "delete dbo.bare id=1 n=0")
	rig.WantExit(t, r.Run("tail", "dbo.grouped", "--key", "n=0"), 0, "id=1", "id=2", "many rows may share this key")

	commit := lastCommit(r, "dbo.west", "id=2")
	found := r.MustRun("tail", "--transaction", "0x"+strings.ToUpper(strings.ReplaceAll(commit, ":", "")))
	r.WantNoWarning(found.Stderr)
	r.WantLines("the transaction", eventsIn(found), "update dbo.west id=2 n: 0 -> 1", "insert dbo.log n=7",
		`send dbo.outbox topic=`+r.Name+`.order id="1" key="\"a\"" value="\"paid\""`, "update dbo.east id=2 n: 0 -> 2",
		"insert dbo.grouped id=3 n=NULL", "delete dbo.bare id=1 n=0", "update dbo.west id=1 n: 0 -> 3")
	r.WantLines("one table's part", eventsIn(r.MustRun("tail", "dbo.east", "--transaction", commit)), "update dbo.east id=2 n: 0 -> 2")

	r.Queue("offsets", "set", "dbo.east", "--to", "earliest")
	r.CatchUp()
	found = r.MustRun("tail", "dbo.east", "--transaction", commit)
	r.WantText(found.Stderr, "several generations")
	r.WantLines("after a rewind", eventsIn(found), "update dbo.east id=2 n: 0 -> 2", "update dbo.east id=2 n: 0 -> 2")
	r.WantNoWarning(r.MustRun("tail", "dbo.east", "--key", "id=2").Stderr)

	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"dbo.west --key id=31337", 1, "no event of that key"},
		{"dbo.west --key id=Telltale", 2, `key column "id" has the type int: expected a whole number`},
		{"dbo.west --key id=313370000000", 2, "out of its column's range"},
		{"dbo.west --key n=Telltale", 2, "id=VALUE"},
		{"dbo.wets --key id=1", 2, "no table"},
		{"--key id=1", 2, "the name of one table"},
		{"dbo.log --key n=7", 2, "has no key"},
		{"dbo.outbox --key id=1", 2, "is an outbox"},
		{"--schema-changes", 1, "only with --schema-change-topic"},
		{"--transaction 42", 2, "not an LSN of this pipeline's source"},
		{"--transaction soon", 2, "not a position"},
		{"--transaction ffffffff:00000000:0001", 1, "has not published these tables up to that LSN"},
		{"dbo.west --key id=1 --transaction " + commit, 2, "only one of"},
	} {
		result := r.Run(append([]string{"tail"}, strings.Fields(c.args)...)...)
		rig.WantExit(t, result, c.code, c.want)
		r.WantNoText(result.Stderr, "Telltale", "31337")
	}
}
