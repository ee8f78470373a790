package debezium_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// seamHistories is what dbo.seats leads to, once nothing is lost or repeated.
const seamHistories = "1:cdtcdt 2:cdtcdtc 3:cdtcdtcu 4:cu 5:c"

// newSeamEnv commits, in this order:
//
//	c1 c2 c3
//	d1 d2 d3 c1' c2' c3'        a deferred update
//	d1' d2' d3' c2'' c3'' c4    one that moves keys onto their neighbours
//	u3 u4 c5
func newSeamEnv(t *testing.T) *harness.Env {
	t.Helper()
	t.Parallel()
	env := harness.New(t, harness.FakeKafka())
	env.Exec("CREATE TABLE dbo.seats (id int PRIMARY KEY, slot int NOT NULL UNIQUE, n int)\nCREATE TABLE dbo.notes (id int)")
	env.EnableCDC("dbo.seats")
	env.EnableCDC("dbo.notes")
	env.Exec(`INSERT dbo.seats VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0)
		UPDATE dbo.seats SET slot = slot + 1
		UPDATE dbo.seats SET id = id + 1
		BEGIN TRANSACTION
		UPDATE dbo.seats SET n = 1 WHERE id > 2
		INSERT dbo.seats VALUES (5, 9, 0)
		COMMIT
		INSERT dbo.notes VALUES (1), (2)
		INSERT dbo.notes VALUES (3), (4)
		INSERT dbo.notes VALUES (5)`)
	env.Capture()
	return env
}

const (
	firstInserts = "c1 c2 c3 "
	bothDeferred = firstInserts + "d1 t1 d2 t2 d3 t3 c1' c2' c3' d1' t1 d2' t2 d3' t3 c2'' c3'' c4 "
)

func TestATakeoverSettlesTheSeamFromTheTopics(t *testing.T) {
	for name, seam := range map[string]struct {
		partitions        int
		published, offset string
		flattened         bool
	}{
		"a tombstone is missing":             {1, firstInserts + "d1 t1 d2", "c2", false},
		"the offset can mean two rows":       {1, firstInserts + "d1 t1 d2 t2 d3 t3 c1'", "d1", false},
		"the connector ordered by seqval":    {1, firstInserts + "d1 t1 c1' d2 t2 c2' d3", "c1", false},
		"partitions end at different places": {12, "c1 d1 t1 c1' d1' t1 c2 d2 c3", "c1", false},
		"the connector had started over":     {1, bothDeferred + "u3 u4 u3", "c4", false},
		"flattened, inside a transaction":    {3, bothDeferred + "u3", "u3", true},
	} {
		t.Run(name, func(t *testing.T) {
			env := newSeamEnv(t)
			c, flags := rig.NewConnector(t, env, "x", "dbo.seats", int32(seam.partitions)), []string{}
			if seam.flattened {
				c.Flatten()
				flags = append(flags, "--stopped-cleanly")
			}
			c.Publish(seam.partitions, seam.published)
			c.Produce(c.OffsetAt(seam.offset, ""))
			env.MustRun(c.ImportArgs(flags...)...)
			c.CatchUp()
			want := seamHistories
			if strings.HasSuffix(seam.published, "u4 u3") {
				want = strings.Replace(want, "cu 4:cu", "cuu 4:cuu", 1) // as the connector would have gone on
			}
			if got := c.Histories(); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestATakeoverFillsTheHolesOfATableWithoutAKey(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.notes", 2)
	for i, name := range []string{"c1", "c4"} {
		c.Produce(&kgo.Record{Topic: c.Topic(), Partition: int32(i), Value: c.Value(c.Event(name))})
	}
	offsets := env.WriteFile("offsets.json", string(c.OffsetAt("c1", "").Value))
	env.MustRun(c.ImportArgs("--offsets-file", offsets)...)
	c.CatchUp()
	if got, want := c.Histories(), "1:c 2:c 3:c 4:c 5:c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	// The seam has been passed, so a rewind repeats everything.
	env.MustRun("offsets", "set", "dbo.notes", "--to", "earliest", "--wait", "0", "--name", c.Name)
	c.CatchUp()
	if got, want := c.Histories(), "1:cc 2:cc 3:cc 4:cc 5:cc"; got != want {
		t.Errorf("after a rewind: got %s, want %s", got, want)
	}
}

func TestARewindRightAfterATakeoverSkipsNothing(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.notes", 1)
	for _, name := range []string{"c1", "c2", "c3"} {
		c.Produce(&kgo.Record{Topic: c.Topic(), Value: c.Value(c.Event(name))})
	}
	c.Produce(c.OffsetAt("c3", ""))
	env.MustRun(c.ImportArgs()...)
	env.MustRun("offsets", "set", "dbo.notes", "--to", "earliest", "--wait", "0", "--name", c.Name)
	c.CatchUp()
	if got, want := c.Histories(), "1:cc 2:cc 3:cc 4:c 5:c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATakeoverOfAnExpiredTopicGoesByTheOffset(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.seats", 3)
	c.Publish(3, bothDeferred+"u3")
	c.Produce(c.OffsetAt("u3", ""))
	expire(c)
	env.MustRun(c.ImportArgs("--stopped-cleanly")...)
	c.CatchUp()
	if got, want := c.Histories(), "4:u 5:c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATakeoverFinishesAChangeOfKey(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.FakeKafka())
	env.Exec("CREATE TABLE dbo.seats (pk int PRIMARY KEY, id int NOT NULL UNIQUE)\nINSERT dbo.seats VALUES (0, 1)")
	env.EnableCDC("dbo.seats")
	env.Exec("UPDATE dbo.seats SET id = 2 WHERE pk = 0")
	env.Capture()
	c := rig.NewConnector(t, env, "x", "dbo.seats", 1)
	c.Properties["message.key.columns"] = "dbo.seats:id"
	update := c.Event("u2")
	c.Events["d1"] = rig.ConnectorEvent{Op: "d", Commit: update.Commit, Change: update.Change, ID: 1}
	c.Publish(1, "d1 t1")
	c.Produce(c.OffsetAt("u2", ""))
	env.MustRun(c.ImportArgs()...)
	c.CatchUp()
	if got, want := c.Histories(), "1:dt 2:c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATakeoverReusesAKeySchemaThatMeansTheSame(t *testing.T) {
	env := newSeamEnv(t)
	for keyType, refusal := range map[string]string{
		`{"type":"int","connect.default":7}`:                    "",
		`{"type":"int","connect.name":"io.debezium.time.Date"}`: "are [{id int io.debezium.time.Date}] by schema",
	} {
		c := rig.NewConnector(t, env, fmt.Sprint(len(refusal)), "dbo.seats", 12)
		c.Properties["key.converter"], c.Properties["value.converter"] = rig.ConnectAvro, rig.ConnectAvro
		c.Properties["schema.name.adjustment.mode"] = "avro"
		c.Flatten()
		registered, err := env.Registry.CreateSchema(t.Context(), c.Topic()+"-key",
			sr.Schema{Schema: `{"type":"record","name":"Key","fields":[{"name":"id","type":` + keyType + `}]}`})
		if err != nil {
			t.Fatal(err)
		}
		for id := range int64(3) {
			key := binary.AppendVarint(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), id+1)
			c.Produce(&kgo.Record{Topic: c.Topic(), Key: key, Partition: rig.JavaPartition(key, 12), Value: []byte("row")})
		}
		c.Produce(c.OffsetAt("c3", ""))
		args := c.ImportArgs("--stopped-cleanly")
		if refusal != "" {
			env.Start(args...).WantExit(1, refusal)
			continue
		}
		env.MustRun(args...)
		c.CatchUp()
		keys := map[string]bool{}
		for _, record := range env.Records(c.Topic()) {
			keys[fmt.Sprintf("%d %x", record.Partition, record.Key)] = true
		}
		if len(keys) != 5 {
			t.Errorf("five rows have the keys %v", keys)
		}
	}
}

func TestATakeoverReportsPartitionsThatWereAddedAndLeavesThemEmpty(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.seats", 13)
	c.Publish(12, bothDeferred)
	c.Produce(c.OffsetAt("c4", ""))
	plan := env.MustRun(c.ImportArgs("--dry-run")...).Stdout
	if !strings.Contains(plan, "now has 13 partitions, but its keys were spread over 12") || !strings.Contains(plan, "debezium-version: 3.0.8") {
		t.Errorf("the plan is:\n%s", plan)
	}
	wantUntouched(c)

	other := env.WriteFile("other.yaml", "name: other")
	env.Start(c.ImportArgs("--output", other)...).WantExit(2, "exists, and is left as it is")
	wantUntouched(c)
	env.MustRun(c.ImportArgs()...)
	c.CatchUp()
	for _, record := range env.Records(c.Topic()) {
		if want := rig.JavaPartition(record.Key, 12); record.Partition != want {
			t.Errorf("key %s is in partition %d, not %d", record.Key, record.Partition, want)
		}
	}
	if got := c.Histories(); got != seamHistories {
		t.Errorf("got %s", got)
	}
	env.Start(c.ImportArgs()...).WantExit(1, "already has state")
}

func wantUntouched(c *rig.Connector) {
	c.T.Helper()
	if _, err := os.Stat(c.Output); err == nil || len(c.Env.Records(c.Name+".offsets")) > 0 {
		c.T.Errorf("%s: the settings or the state were written", c.Name)
	}
}

func TestATakeoverRefusesWhatItCannotSettle(t *testing.T) {
	env := newSeamEnv(t)
	const deferred = firstInserts + "d1 t1 d2 t2 d3 t3 c1' c2' c3' "
	strayKey := func(key string, partition int32) func(*rig.Connector) {
		return func(c *rig.Connector) {
			c.Produce(&kgo.Record{Topic: c.Topic(), Key: []byte(key), Partition: partition, Timestamp: time.Now().Add(time.Second)})
		}
	}
	for i, refusal := range []struct {
		want, published, offset, flag string
		before, after                 func(*rig.Connector)
	}{
		{want: "but not an earlier one", published: deferred + "d1' t1 c2''", offset: "c3'"},
		{want: "has other bytes", published: firstInserts, offset: "c3", after: strayKey(`{"id":"1"}`, 0)},
		{want: "would move to partition", published: deferred, offset: "c3", after: strayKey(`{"id":1}`, 1-rig.JavaPartition([]byte(`{"id":1}`), 2))},
		{want: "lacks it", offset: "c3"},
		{want: "has no offset", published: firstInserts},
		{want: "inside a snapshot", published: firstInserts, after: func(c *rig.Connector) { c.Produce(c.OffsetAt("c1", `,"snapshot":"INITIAL"`)) }},
		{want: "add --stopped-cleanly", published: firstInserts, offset: "c3", before: (*rig.Connector).Flatten},
		{want: "can mean two rows", published: deferred, offset: "c3'", flag: "--stopped-cleanly", before: (*rig.Connector).Flatten},
		{want: "did not stop cleanly", published: firstInserts, offset: "c3", flag: "--stopped-cleanly", before: (*rig.Connector).Flatten, after: strayKey(`{"id":1}`, rig.JavaPartition([]byte(`{"id":1}`), 2))},
		{want: "no longer has the records", published: firstInserts, offset: "c3", after: expire},
		{want: "that the source has not", published: firstInserts, offset: "c3", before: func(c *rig.Connector) {
			c.Events["c3"] = rig.ConnectorEvent{Op: "u", Commit: c.Events["c3"].Commit, Change: c.Events["c3"].Change, ID: 3}
		}},
		{want: "does not reach back", published: firstInserts, offset: "c3", after: func(*rig.Connector) {
			env.Exec("WAITFOR DELAY '00:00:00.020'\nINSERT dbo.notes VALUES (6)")
			env.Capture()
			env.CleanUp("dbo_seats")
		}},
	} {
		c := rig.NewConnector(t, env, fmt.Sprint(i), "dbo.seats", 2)
		if refusal.before != nil {
			refusal.before(c)
		}
		c.Publish(2, refusal.published)
		if refusal.offset != "" {
			c.Produce(c.OffsetAt(refusal.offset, ""))
		}
		if refusal.after != nil {
			refusal.after(c)
		}
		if result := env.Run(c.ImportArgs(strings.Fields(refusal.flag)...)...); result.Code != 1 || !strings.Contains(result.Stderr, refusal.want) {
			t.Errorf("want a refusal with %q, got %+v", refusal.want, result)
		}
		wantUntouched(c)
	}
}

// expire removes the topic's records, as retention would.
func expire(c *rig.Connector) {
	c.T.Helper()
	ends, err := c.Env.Admin.ListEndOffsets(c.T.Context(), c.Topic())
	var deleted kadm.DeleteRecordsResponses
	if err == nil {
		deleted, err = c.Env.Admin.DeleteRecords(c.T.Context(), ends.Offsets())
	}
	if err != nil || deleted.Error() != nil {
		c.T.Fatal(err, deleted.Error())
	}
}

func TestATakeoverWaitsForConsentAndForTheConnectorToStop(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.seats", 1)
	c.Publish(1, firstInserts)
	c.Produce(c.OffsetAt("c3", ""))
	c.Properties["column.exclude.list"] = `.*\.slot`
	c.Properties["heartbeat.interval.ms"], c.Properties["heartbeat.action.query"] = "60000", "UPDATE dbo.notes SET id = id"
	env.Exec("ALTER TABLE dbo.seats ADD CONSTRAINT no_n DEFAULT 0 FOR n")
	const both = "heartbeat.action.query,null-defaults"
	env.Start(c.ImportArgs()...).WantExit(2, "dbo.seats.n is written as its default", "--accept "+both)

	waiting := env.Start(c.ImportArgs("--accept", both, "--quiet-for", "1s")...)
	for waiting.Running() {
		c.Publish(1, "c3")
	}
	waiting.WantExit(1, "the connector is still running")
	wantUntouched(c)

	env.MustRun(c.ImportArgs("--accept", both)...)
	c.CatchUp()
	records := env.Records(c.Topic())
	if last := string(records[len(records)-1].Value); strings.Contains(last, "slot") || !strings.Contains(last, `"after":{"id":5,"n":0}`) {
		t.Errorf("the last event is %s", last)
	}
}

func TestATakeoverRefusesTablesAndTableSettingsThatItWouldNotKeep(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.seats", 1)
	c.Publish(1, firstInserts)
	c.Produce(c.OffsetAt("c3", ""))
	for settings, cause := range map[string]string{
		"table-settings: {dbo.seats: {exclude: [slot]}}": `table-settings of "dbo.seats"`,
		"table-settings: {'*': {hash: [slot]}}":          `table-settings of "*"`,
		"tables: [dbo.notes]":                            "`tables`",
	} {
		env.Start(c.ImportArgs("--config", env.WriteFile("own.yaml", settings))...).WantExit(2, cause, "--set")
		wantUntouched(c)
	}

	// An import that is run again may be given the file that it wrote.
	const excluding = "column.exclude.list=dbo.seats.slot"
	var report struct{ Settings string }
	if err := json.Unmarshal([]byte(env.MustRun(c.ImportArgs("--set", excluding, "--dry-run", "--json")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	env.MustRun(c.ImportArgs("--set", excluding, "--config", env.WriteFile("own.yaml", report.Settings))...)
}

func TestTopicThatAConnectorWritesAfterItsImportIsHeld(t *testing.T) {
	env := newSeamEnv(t)
	c := rig.NewConnector(t, env, "x", "dbo.seats", 1)
	c.Publish(1, "c1 c2 c3")
	c.Produce(c.OffsetAt("c3", ""))
	env.MustRun(c.ImportArgs()...)
	c.Publish(1, "d1 t1")
	env.Start("run", "--until-caught-up", "--config", c.Output, "--name", c.Name).WantExit(3, "has records that the pipeline's state does not know")
}
