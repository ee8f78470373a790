package integration_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/kafka"
)

const (
	saysAhead  = "has records that the pipeline's state does not know"
	saysBehind = "has lost events"
)

func TestTopicAheadOfARestoredStateIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		format string
		// earlier leaves the evidence out of the backup.
		earlier bool
	}{"avro": {"avro", false}, "debezium-json": {"debezium-json", false}, "state without evidence": {"avro", true}} {
		t.Run(name, func(t *testing.T) {
			r := newTopicRig(t)
			r.Set("format", c.format)
			r.CatchUp()
			if c.earlier {
				r.withoutEnds()
			}
			backup := r.Records(r.OffsetsTopic())
			for range 2 {
				r.queue("snapshot", "dbo.items")
				r.change()
				r.CatchUp()
			}
			wantResumed := r.wantReplayed()
			r.restore(r.OffsetsTopic(), backup)
			r.restore(r.Name+".requests", nil)
			r.Exec("DELETE dbo.items WHERE id = 7")

			before := len(r.Records(r.items))
			r.wantText("check", r.Start("check", "--json").WantExit(3).Stdout, saysAhead)
			r.runUntilHeld("dbo.items", saysAhead)
			// Neither is a remedy.
			r.queue("offsets", "set", "dbo.items", "--to", "now")
			r.Start("run", "--until-caught-up", "--on-gap", "snapshot").WantExit(3, saysAhead)
			if after := len(r.Records(r.items)); after != before {
				t.Fatalf("%d records were written", after-before)
			}
			r.mendBySnapshot()
			wantResumed()
		})
	}
}

// The restored state meets the request again, which must not repeat a generation.
func TestTopicAheadOfARestoredStateIsMendedByTheSnapshotThatItHadMissed(t *testing.T) {
	r := newTopicRig(t)
	r.CatchUp()
	backup := r.Records(r.OffsetsTopic())
	r.queue("snapshot", "dbo.items")
	r.CatchUp()
	r.change()
	r.CatchUp()
	r.restore(r.OffsetsTopic(), backup)
	r.change()
	r.CatchUp()
	r.wantMirror("dbo.items")
	r.wantReplayed()
}

func TestTopicBehindTheStateIsAGap(t *testing.T) {
	for name, regrow := range map[string]func(topicRig){
		"shorter":                     func(topicRig) {},
		"grown again by aborted ones": func(r topicRig) { r.writeUncommitted(r.strays(60)...)() },
		"grown again by old events":   func(r topicRig) { r.write(slices.Repeat(r.Records(r.items), 4)...) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newTopicRig(t, withoutTopicIDs())
			r.CatchUp()
			backup := r.Records(r.items)
			// Each partition ends with a tombstone, which compaction could have removed.
			r.Exec("DELETE dbo.items WHERE id > 10")
			r.CatchUp()
			wantResumed := r.wantReplayed()
			r.restore(r.items, backup)
			regrow(r)
			r.wantHeldUnwritten(saysBehind)
			if !r.record("dbo.items").Has("hold.gap") {
				t.Fatal("the hold is no gap")
			}
			r.mendBySnapshot()
			wantResumed()
		})
	}
}

func TestTopicThatLostPartOfALoadIsAGap(t *testing.T) {
	r := newTopicRig(t, withoutTopicIDs())
	r.CatchUp()
	loaded := r.Records(r.items) // which all have one position
	r.restore(r.items, loaded[:len(loaded)-1])
	r.wantHeldUnwritten(saysBehind)
	r.CatchUp("--on-gap", "snapshot")
	r.wantMirror("dbo.items")
}

func TestTopicWithAnOlderPartitionOnRealKafkaIsAGap(t *testing.T) {
	r := newTopicRig(t)
	broker := r.UseOwnBroker()
	r.CatchUp()
	if got := (streamRig{Env: r.Env, t: t}).topicConfig(r.items, "unclean.leader.election.enable"); got != "false" {
		t.Errorf("unclean.leader.election.enable is %s", got)
	}
	r.Records(r.items) // waits for the last marker
	partition, backup := filepath.Join(broker.DataDir(), r.items+"-0"), t.TempDir()
	r.must(os.CopyFS(backup, os.DirFS(partition)))
	r.change()
	r.CatchUp()

	r.must(broker.Kill())
	r.must(os.RemoveAll(partition))
	r.must(os.CopyFS(partition, os.DirFS(backup)))
	r.must(broker.Restart())
	r.must(kafka.AwaitReady(t.Context(), broker.Addr()))
	r.UseBrokers(broker.Addr())
	r.wantHeldUnwritten(saysBehind, "partition 0")
	r.mendBySnapshot()
}

func TestTopicThatChangesUnderARunningPipelineIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(r topicRig, backup []*kgo.Record)
		says    string
	}{
		"loses records":       {func(r topicRig, backup []*kgo.Record) { r.restore(r.items, backup) }, saysBehind},
		"gets an old event":   {func(r topicRig, backup []*kgo.Record) { r.write(backup[0]) }, saysAhead},
		"gets its last again": {func(r topicRig, _ []*kgo.Record) { r.write(r.Records(r.items)[39]) }, saysAhead},
		"gets a stray record": {func(r topicRig, _ []*kgo.Record) { r.write(r.strays(1)[0]) }, saysAhead},
	} {
		for _, busy := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, busy=%t", name, busy), func(t *testing.T) {
				r := newTopicRig(t, withoutTopicIDs())
				r.CatchUp()
				backup := r.Records(r.items)
				var flags []string
				if busy { // so that only a commit can notice
					flags = []string{"--refresh-interval", "1h"}
				}
				running := r.Stream(flags...)
				r.change()
				r.AwaitCaughtUp()
				running.Freeze()
				c.disturb(r, backup)
				before := len(r.Records(r.items))
				if busy {
					r.change()
				}
				running.Thaw()
				r.Await("a hold or an event", func() bool { return r.record("dbo.items").Has("hold") || len(r.Records(r.items)) > before })
				r.wantText("the hold", r.record("dbo.items").Text("hold.reason"), c.says)
				r.Exec("UPDATE dbo.other SET n = 1")
				r.AwaitEvents("dbo.other", 2)
				if after := len(r.Records(r.items)); after != before {
					t.Fatalf("%d records were committed after the topic had changed", after-before)
				}
				running.Stop()
				r.mendBySnapshot()
			})
		}
	}
}

func TestTopicOfAnotherPipelineIsHeldWhicheverProcessRunsIt(t *testing.T) {
	r := newTopicRig(t)
	r.Set("topic-prefix", r.Name)
	r.Set("snapshot", "never")
	r.Set("tables", "dbo.items")
	second := []string{"--name", r.Name + "b"}
	r.CatchUp()
	r.CatchUp(second...)
	r.change()
	r.CatchUp()
	r.Start(append([]string{"run", "--until-caught-up"}, second...)...).WantExit(3, saysAhead, "`ctcast offsets reset dbo.items`")
	r.Start(append([]string{"check"}, second...)...).WantExit(3)
	r.wantOps("dbo.items", "u=20")

	r.Set("snapshot", "")
	second = append(second, "--config", r.WriteFile("second.yaml", "table-settings: {dbo.items: {topic: "+r.Name+".second}}"))
	r.queue(append([]string{"offsets", "reset", "dbo.items"}, second...)...)
	r.CatchUp(second...)
	r.wantTopicHas(r.Name+".second", "SELECT * FROM dbo.items")
	r.CatchUp()
	r.wantOps("dbo.items", "u=20")
}

func TestTopicThatAConnectorWritesAfterItsImportIsHeld(t *testing.T) {
	env := newSeamEnv(t)
	c := newFakeConnector(t, env, "x", "dbo.seats", 1)
	c.publish(1, "c1 c2 c3")
	c.produce(c.offsetAt("c3", ""))
	env.MustRun(c.importArgs()...)
	c.publish(1, "d1 t1")
	env.Start("run", "--until-caught-up", "--config", c.output, "--name", c.name).WantExit(3, saysAhead)
}

func TestTopicThatWasLostIsNotMendedByMovingThePosition(t *testing.T) {
	r := newTopicRig(t)
	r.CatchUp()
	wantResumed := r.wantReplayed()
	r.deleteTopic(r.items)
	r.Exec("DELETE dbo.items WHERE id = 1")
	r.runUntilHeld("dbo.items", "was deleted")
	r.queue("offsets", "set", "dbo.items", "--to", "earliest")
	r.runUntilHeld("dbo.items", "was deleted")
	r.mendBySnapshot()
	wantResumed()
}

func TestTopicWithoutAnIDThatIsMadeAgainIsAGap(t *testing.T) {
	r := newTopicRig(t, withoutTopicIDs())
	r.CatchUp()
	r.restore(r.items, nil)
	r.wantHeldUnwritten(saysBehind)
	r.mendBySnapshot()
}

func TestTopicGainsAnIDWhenItsClusterIsUpgraded(t *testing.T) {
	r := newTopicRig(t, harness.FakeKafka())
	r.CatchUp()
	for _, table := range r.Offsets().Tables {
		table["topic_id"] = strings.Repeat("A", 22)
		streamRig{Env: r.Env, t: t}.storeOffsets("table/"+table.Text("topic"), []byte(jsonOfRecord(t, table)))
	}
	r.wantUndisturbed()
	r.restore(r.items, nil)
	r.runUntilHeld("dbo.items", "created again")
}

func TestTopicRaisesNoFalseAlarm(t *testing.T) {
	expireTombstones := func(r topicRig) {
		r.configureItems(map[string]string{"delete.retention.ms": "0"})
		r.Exec("DELETE dbo.items WHERE id > 10")
		r.CatchUp()
		r.Fake.Compact()
		if left := len(r.Records(r.items)); left != 10 {
			r.t.Fatalf("compaction left %d records", left)
		}
	}
	for name, harmless := range map[string]func(topicRig){
		"aborted records":    func(r topicRig) { r.writeUncommitted(r.strays(100)...)() },
		"expired tombstones": expireTombstones,
		"expired tombstones and aborted records": func(r topicRig) {
			expireTombstones(r)
			r.writeUncommitted(r.strays(100)...)()
		},
		"a run of a version that keeps no evidence": func(r topicRig) {
			tables := r.Offsets().Tables
			r.change()
			r.CatchUp()
			r.withoutEnds()
			streamRig{Env: r.Env, t: r.t}.storeOffsets("table/"+r.items, []byte(jsonOfRecord(r.t, tables["dbo.items"])))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTopicRig(t, harness.FakeKafka())
			r.CatchUp()
			harmless(r)
			r.wantNoWarning(r.CatchUp().Stderr)
			r.wantUndisturbed()
		})
	}
}

func TestTopicWhoseLastTombstonesRealKafkaHasRemovedGoesOn(t *testing.T) {
	r := newTopicRig(t, harness.RealKafka())
	r.CatchUp()
	r.Exec("DELETE dbo.items WHERE id > 10")
	r.CatchUp()
	r.configureItems(map[string]string{"delete.retention.ms": "0", "min.compaction.lag.ms": "0", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
	r.Await("the tombstones to expire", func() bool {
		r.writeUncommitted(r.strays(1)...)() // as only a write ends a segment
		return len(r.Records(r.items)) == 10
	})
	r.wantUndisturbed()
}

func TestTopicWithAnothersOpenTransactionWaitsForItsEnd(t *testing.T) {
	r := newTopicRig(t)
	r.CatchUp()
	r.Stream()
	abort := r.writeUncommitted(r.strays(1)...)
	r.wantText("the hold", r.AwaitHold("dbo.items"), "transaction open")
	r.change()
	abort()
	r.AwaitEvents("dbo.items", 40)
	r.wantOps("dbo.items", "r=20 u=20")
}

func TestTopicThatABusyPipelineWritesPassesACheck(t *testing.T) {
	r := newTopicRig(t)
	r.Stream()
	r.AwaitCaughtUp()
	// A commit comes between any two of the check's looks at offsets.
	proxy, looks := r.ProxyKafka(), make(chan chan struct{})
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if goOn := make(chan struct{}); key == kmsg.ListOffsets {
			select {
			case looks <- goOn:
				<-goOn
			case <-t.Context().Done():
			}
		}
		return harness.Deliver
	})
	check := r.Start("check", "--brokers", proxy.URL)
	r.Await("the check to end", func() bool {
		select {
		case goOn := <-looks:
			defer close(goOn)
			r.change()
			r.AwaitCaughtUp()
		default:
		}
		return !check.Running()
	})
	check.WantExit(0)
}

func TestTopicsThatAreIdleCostACommitNothing(t *testing.T) {
	r := newTopicRig(t)
	r.Stream()
	r.AwaitCaughtUp()
	r.change()
	r.AwaitCaughtUp()
	carries := func() bool { return strings.Contains(r.Offsets().Pipeline.Text("ends"), r.items) }
	if !carries() {
		t.Fatal("a change rewrote its table's record")
	}
	r.Await("the pipeline's record to drop the idle table", func() bool {
		r.Exec("UPDATE dbo.other SET n = n + 1")
		return !carries()
	})
}

func TestTopicSettingsThatLoseEventsAreStandingNotes(t *testing.T) {
	r := newTopicRig(t, harness.FakeKafka())
	r.must(r.Fake.CreateTopic(r.items, 2, map[string]string{
		"cleanup.policy": "delete", "retention.ms": "604800000", "unclean.leader.election.enable": "true",
	}))
	r.CatchUp()
	r.wantText("status", r.Run("status").Stdout, "cleanup.policy=delete", "unclean.leader.election.enable=true")
	if got := (streamRig{Env: r.Env, t: t}).topicConfig(r.Topic("dbo.other"), "unclean.leader.election.enable"); got != "false" {
		t.Errorf("a new topic has unclean.leader.election.enable=%s", got)
	}

	running := r.Stream()
	r.deleteAllRecords()
	r.awaitNote("dbo.items", "`ctcast snapshot dbo.items`")
	running.Stop()
	r.CatchUp() // a topic whose start is gone has not lost its end
	r.Stream()
	r.request("snapshot", "dbo.items")
	r.configureItems(map[string]string{"cleanup.policy": "compact"})
	r.AwaitTable("dbo.items", "the notes to end", func(record harness.JSON) bool {
		return !strings.Contains(record.Text("notes"), "are gone") && !strings.Contains(record.Text("notes"), "expire")
	})
	r.AwaitCaughtUp()
	r.wantReplayed()
}

func TestTopicWhoseRecordsWereDeletedIsLoadedAgain(t *testing.T) {
	r := newTopicRig(t)
	r.CatchUp()
	r.configureItems(map[string]string{"cleanup.policy": "compact,delete"})
	r.deleteAllRecords()
	r.configureItems(map[string]string{"cleanup.policy": "compact"})
	r.CatchUp()
	r.wantMirror("dbo.items")
	r.wantReplayed()
	r.CatchUp()
	r.wantOps("dbo.items", "r=20")
}

// Apache Kafka's cleaner leaves a topic's start where it is, but kfake's does not.
func TestTopicWhoseStartCompactionHasMovedIsNotLoadedAgain(t *testing.T) {
	r := newTopicRig(t, harness.FakeKafka())
	r.CatchUp()
	r.change()
	r.CatchUp()
	r.Fake.Compact()
	to := "--to=sqlite:" + filepath.Join(t.TempDir(), "copy.db")
	r.Start("replay", "--until-end", to).WantExit(1, "now starts at offset")
	if summary := r.MustRun("replay", "--until-end", to, "--rebuild").Stdout; strings.Contains(summary, "consistent at") {
		t.Errorf("replay vouched for a start that the pipeline has not verified: %s", summary)
	}
	r.wantText("the log", r.CatchUp().Stderr, "the table equals its topic")
	r.wantOps("dbo.items", "u=20")
	r.wantText("the summary", r.MustRun("replay", "--until-end", to, "--target-table", "new_{table}").Stdout, "consistent at")
	r.MustRun("audit")
}

func TestTopicsAreCreatedWhereUncleanElectionsMayNotBeSet(t *testing.T) {
	r := newTopicRig(t, harness.FakeKafka())
	r.Fake.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		asked := request.(*kmsg.CreateTopicsRequest)
		response := asked.ResponseKind().(*kmsg.CreateTopicsResponse)
		for _, topic := range asked.Topics {
			if slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return strings.HasPrefix(c.Name, "unclean") }) {
				response.Topics = append(response.Topics, kmsg.CreateTopicsResponseTopic{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code})
			}
		}
		return response, nil, len(response.Topics) > 0
	})
	r.MustRun("check")
	r.CatchUp()
	r.wantMirror("dbo.items")
}

func TestOffsetsTopicThatIsCleanedDuringAReadIsReadOn(t *testing.T) {
	r := newTopicRig(t, harness.FakeKafka())
	r.CatchUp()
	state := r.Records(r.OffsetsTopic())
	proxy, writer := r.ProxyKafka(), r.writer()
	clean := sync.OnceValue(func() error {
		// The last batch is never cleaned, so there are two.
		var err error
		for range 2 {
			for _, record := range state {
				err = cmp.Or(err, writer.ProduceSync(t.Context(), &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value}).FirstErr())
			}
		}
		r.Fake.Compact()
		return err
	})
	// A record that stays keeps the topic's start where it is, as in Apache Kafka.
	r.restore(r.OffsetsTopic(), append([]*kgo.Record{{Topic: r.OffsetsTopic(), Key: []byte("first"), Value: []byte("{}")}}, state...))
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key == kmsg.Fetch && clean() != nil {
			return harness.LoseRequest
		}
		return harness.Deliver
	})
	r.wantText("offsets show", r.MustRun("offsets", "show", "--brokers", proxy.URL).Stdout, "dbo.items", "dbo.other")
}

func TestOffsetsTopicThatLosesRecordsUnderARunningPipelineIsNoticed(t *testing.T) {
	r := newTopicRig(t, withoutTopicIDs())
	running := r.Stream()
	r.AwaitCaughtUp()
	backup := r.Records(r.OffsetsTopic())
	r.change()
	r.AwaitCaughtUp()
	running.Freeze()
	r.restore(r.OffsetsTopic(), backup)
	running.Thaw()
	r.change()
	r.Await("a hold or an event", func() bool { return r.record("dbo.items").Has("hold") || len(r.Records(r.items)) > 40 })
	r.wantText("the hold", r.record("dbo.items").Text("hold.reason"), saysAhead)
	running.Stop()
	r.mendBySnapshot()
}

func jsonOfRecord(t *testing.T, record harness.JSON) string {
	t.Helper()
	text, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
