package gap_test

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
	"github.com/ctcast/ctcast/integration/harness/rig"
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
			r := rig.NewTopics(t)
			r.Set("format", c.format)
			r.CatchUp()
			if c.earlier {
				r.DropTopicEvidence()
			}
			backup := r.Records(r.OffsetsTopic())
			for range 2 {
				r.Queue("snapshot", "dbo.items")
				r.ChangeItems()
				r.CatchUp()
			}
			wantResumed := r.WantReplayed()
			r.RestoreTopic(r.OffsetsTopic(), backup)
			r.RestoreTopic(r.Name+".requests", nil)
			r.Exec("DELETE dbo.items WHERE id = 7")

			before := len(r.Records(r.Items))
			r.WantText(r.Start("check", "--json").WantExit(3).Stdout, saysAhead)
			r.RunUntilHeld("dbo.items", saysAhead)
			// Neither a new position nor --on-gap snapshot may lift this hold.
			r.Queue("offsets", "set", "dbo.items", "--to", "now")
			r.Start("run", "--until-caught-up", "--on-gap", "snapshot").WantExit(3, saysAhead)
			if after := len(r.Records(r.Items)); after != before {
				t.Fatalf("%d records were written", after-before)
			}
			r.MendBySnapshot()
			wantResumed()
		})
	}
}

// The restored state meets the request again, which must not repeat a generation.
func TestTopicAheadOfARestoredStateIsMendedByTheSnapshotThatItHadMissed(t *testing.T) {
	r := rig.NewTopics(t)
	r.CatchUp()
	backup := r.Records(r.OffsetsTopic())
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	r.ChangeItems()
	r.CatchUp()
	r.RestoreTopic(r.OffsetsTopic(), backup)
	r.ChangeItems()
	r.CatchUp()
	r.WantMirror("dbo.items")
	r.WantReplayed()
}

func TestTopicBehindTheStateIsAGap(t *testing.T) {
	for name, regrow := range map[string]func(rig.Topics){
		"shorter":                     func(rig.Topics) {},
		"grown again by aborted ones": func(r rig.Topics) { r.WriteUncommitted(r.StrayRecords(60)...)() },
		"grown again by old events":   func(r rig.Topics) { r.Write(slices.Repeat(r.Records(r.Items), 4)...) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewTopics(t, rig.WithoutTopicIDs())
			r.CatchUp()
			backup := r.Records(r.Items)
			// Each partition ends with a tombstone, which compaction could have removed.
			r.Exec("DELETE dbo.items WHERE id > 10")
			r.CatchUp()
			wantResumed := r.WantReplayed()
			r.RestoreTopic(r.Items, backup)
			regrow(r)
			r.WantHeldUnwritten(saysBehind)
			if !r.TableState("dbo.items").Has("hold.gap") {
				t.Fatal("the hold is no gap")
			}
			r.MendBySnapshot()
			wantResumed()
		})
	}
}

func TestTopicThatLostPartOfALoadIsAGap(t *testing.T) {
	r := rig.NewTopics(t, rig.WithoutTopicIDs())
	r.CatchUp()
	loaded := r.Records(r.Items) // which all have one position
	r.RestoreTopic(r.Items, loaded[:len(loaded)-1])
	r.WantHeldUnwritten(saysBehind)
	r.CatchUp("--on-gap", "snapshot")
	r.WantMirror("dbo.items")
}

func TestTopicWithAnOlderPartitionOnRealKafkaIsAGap(t *testing.T) {
	r := rig.NewTopics(t)
	broker := r.UseOwnBroker()
	r.CatchUp()
	if got := r.TopicConfig(r.Items, "unclean.leader.election.enable"); got != "false" {
		t.Errorf("unclean.leader.election.enable is %s", got)
	}
	r.Records(r.Items) // waits for the last marker
	partition, backup := filepath.Join(broker.DataDir(), r.Items+"-0"), t.TempDir()
	r.Must(os.CopyFS(backup, os.DirFS(partition)))
	r.ChangeItems()
	r.CatchUp()

	r.Must(broker.AwaitMarkers(t.Context()))
	r.Must(broker.Kill())
	r.Must(os.RemoveAll(partition))
	r.Must(os.CopyFS(partition, os.DirFS(backup)))
	r.Must(broker.Restart())
	r.Must(kafka.AwaitReady(t.Context(), broker.Addr()))
	r.UseBrokers(broker.Addr())
	r.WantHeldUnwritten(saysBehind, "partition 0")
	r.MendBySnapshot()
}

func TestTopicThatChangesUnderARunningPipelineIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(r rig.Topics, backup []*kgo.Record)
		says    string
	}{
		"loses records":       {func(r rig.Topics, backup []*kgo.Record) { r.RestoreTopic(r.Items, backup) }, saysBehind},
		"gets an old event":   {func(r rig.Topics, backup []*kgo.Record) { r.Write(backup[0]) }, saysAhead},
		"gets its last again": {func(r rig.Topics, _ []*kgo.Record) { r.Write(r.Records(r.Items)[39]) }, saysAhead},
		"gets a stray record": {func(r rig.Topics, _ []*kgo.Record) { r.Write(r.StrayRecords(1)[0]) }, saysAhead},
	} {
		for _, busy := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, busy=%t", name, busy), func(t *testing.T) {
				r := rig.NewTopics(t, rig.WithoutTopicIDs())
				r.CatchUp()
				backup := r.Records(r.Items)
				var flags []string
				if busy { // so that only a commit can notice
					flags = []string{"--refresh-interval", "1h"}
				}
				running := r.Stream(flags...)
				r.ChangeItems()
				r.AwaitCaughtUp()
				running.Freeze()
				c.disturb(r, backup)
				before := len(r.Records(r.Items))
				if busy {
					r.ChangeItems()
				}
				running.Thaw()
				r.Await("a hold or an event", func() bool { return r.TableState("dbo.items").Has("hold") || len(r.Records(r.Items)) > before })
				r.WantText(r.TableState("dbo.items").Text("hold.reason"), c.says)
				r.Exec("UPDATE dbo.other SET n = 1")
				r.AwaitEvents("dbo.other", 2)
				if after := len(r.Records(r.Items)); after != before {
					t.Fatalf("%d records were committed after the topic had changed", after-before)
				}
				running.Stop()
				r.MendBySnapshot()
			})
		}
	}
}

func TestTopicOfAnotherPipelineIsHeldWhicheverProcessRunsIt(t *testing.T) {
	r := rig.NewTopics(t)
	r.Set("topic-prefix", r.Name)
	r.Set("snapshot", "never")
	r.Set("tables", "dbo.items")
	second := []string{"--name", r.Name + "b"}
	r.CatchUp()
	r.CatchUp(second...)
	r.ChangeItems()
	r.CatchUp()
	r.Start(append([]string{"run", "--until-caught-up"}, second...)...).WantExit(3, saysAhead, "`ctcast offsets reset dbo.items`")
	r.Start(append([]string{"check"}, second...)...).WantExit(3)
	r.WantOps("dbo.items", "u=20")

	r.Set("snapshot", "")
	second = append(second, "--config", r.WriteFile("second.yaml", "table-settings: {dbo.items: {topic: "+r.Name+".second}}"))
	r.Queue(append([]string{"offsets", "reset", "dbo.items"}, second...)...)
	r.CatchUp(second...)
	r.WantTopicHas(r.Name+".second", "SELECT * FROM dbo.items")
	r.CatchUp()
	r.WantOps("dbo.items", "u=20")
}

func TestTopicThatWasLostIsNotMendedByMovingThePosition(t *testing.T) {
	r := rig.NewTopics(t)
	r.CatchUp()
	wantResumed := r.WantReplayed()
	r.DeleteTopic(r.Items)
	r.Exec("DELETE dbo.items WHERE id = 1")
	r.RunUntilHeld("dbo.items", "was deleted")
	r.Queue("offsets", "set", "dbo.items", "--to", "earliest")
	r.RunUntilHeld("dbo.items", "was deleted")
	r.MendBySnapshot()
	wantResumed()
}

func TestTopicWithoutAnIDThatIsMadeAgainIsAGap(t *testing.T) {
	r := rig.NewTopics(t, rig.WithoutTopicIDs())
	r.CatchUp()
	r.RestoreTopic(r.Items, nil)
	r.WantHeldUnwritten(saysBehind)
	r.MendBySnapshot()
}

func TestTopicGainsAnIDWhenItsClusterIsUpgraded(t *testing.T) {
	r := rig.NewTopics(t, harness.FakeKafka())
	r.CatchUp()
	for _, table := range r.Offsets().Tables {
		table["topic_id"] = strings.Repeat("A", 22)
		r.StoreOffsets("table/"+table.Text("topic"), []byte(jsonOfRecord(t, table)))
	}
	r.WantUndisturbed()
	r.RestoreTopic(r.Items, nil)
	r.RunUntilHeld("dbo.items", "created again")
}

func TestTopicRaisesNoFalseAlarm(t *testing.T) {
	expireTombstones := func(r rig.Topics) {
		r.SetTopicConfig(r.Items, "delete.retention.ms", "0")
		r.Exec("DELETE dbo.items WHERE id > 10")
		r.CatchUp()
		r.Fake.Compact()
		if left := len(r.Records(r.Items)); left != 10 {
			r.T.Fatalf("compaction left %d records", left)
		}
	}
	for name, harmless := range map[string]func(rig.Topics){
		"aborted records":    func(r rig.Topics) { r.WriteUncommitted(r.StrayRecords(100)...)() },
		"expired tombstones": expireTombstones,
		"expired tombstones and aborted records": func(r rig.Topics) {
			expireTombstones(r)
			r.WriteUncommitted(r.StrayRecords(100)...)()
		},
		"a run of a version that keeps no evidence": func(r rig.Topics) {
			tables := r.Offsets().Tables
			r.ChangeItems()
			r.CatchUp()
			r.DropTopicEvidence()
			r.StoreOffsets("table/"+r.Items, []byte(jsonOfRecord(r.T, tables["dbo.items"])))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewTopics(t, harness.FakeKafka())
			r.CatchUp()
			harmless(r)
			r.WantNoWarning(r.CatchUp().Stderr)
			r.WantUndisturbed()
		})
	}
}

func TestTopicWithAnothersOpenTransactionWaitsForItsEnd(t *testing.T) {
	r := rig.NewTopics(t)
	r.CatchUp()
	r.Stream()
	abort := r.WriteUncommitted(r.StrayRecords(1)...)
	r.WantText(r.AwaitHold("dbo.items"), "transaction open")
	r.ChangeItems()
	abort()
	r.AwaitEvents("dbo.items", 40)
	r.WantOps("dbo.items", "r=20 u=20")
}

func TestTopicThatABusyPipelineWritesPassesACheck(t *testing.T) {
	r := rig.NewTopics(t)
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
			r.ChangeItems()
			r.AwaitCaughtUp()
		default:
		}
		return !check.Running()
	})
	check.WantExit(0)
}

func TestTopicsThatAreIdleCostACommitNothing(t *testing.T) {
	r := rig.NewTopics(t)
	r.Stream()
	r.AwaitCaughtUp()
	r.ChangeItems()
	r.AwaitCaughtUp()
	carries := func() bool { return strings.Contains(r.Offsets().Pipeline.Text("ends"), r.Items) }
	if !carries() {
		t.Fatal("a change rewrote its table's record")
	}
	r.Await("the pipeline's record to drop the idle table", func() bool {
		r.Exec("UPDATE dbo.other SET n = n + 1")
		return !carries()
	})
}

func TestTopicSettingsThatLoseEventsAreStandingNotes(t *testing.T) {
	r := rig.NewTopics(t, harness.FakeKafka())
	r.Must(r.Fake.CreateTopic(r.Items, 2, map[string]string{
		"cleanup.policy": "delete", "retention.ms": "604800000", "unclean.leader.election.enable": "true",
	}))
	r.CatchUp()
	r.WantText(r.Run("status").Stdout, "cleanup.policy=delete", "unclean.leader.election.enable=true")
	if got := r.TopicConfig(r.Topic("dbo.other"), "unclean.leader.election.enable"); got != "false" {
		t.Errorf("a new topic has unclean.leader.election.enable=%s", got)
	}

	running := r.Stream()
	r.DeleteAllRecords()
	r.AwaitNote("dbo.items", "`ctcast snapshot dbo.items`")
	running.Stop()
	r.CatchUp() // a topic whose start is gone has not lost its end
	r.Stream()
	r.Request("snapshot", "dbo.items")
	r.SetTopicConfig(r.Items, "cleanup.policy", "compact")
	r.AwaitTable("dbo.items", "the notes to end", func(record harness.JSON) bool {
		return !strings.Contains(record.Text("notes"), "are gone") && !strings.Contains(record.Text("notes"), "expire")
	})
	r.AwaitCaughtUp()
	r.WantReplayed()
}

func TestTopicWhoseRecordsWereDeletedIsLoadedAgain(t *testing.T) {
	r := rig.NewTopics(t)
	r.CatchUp()
	r.SetTopicConfig(r.Items, "cleanup.policy", "compact,delete")
	r.DeleteAllRecords()
	r.SetTopicConfig(r.Items, "cleanup.policy", "compact")
	r.CatchUp()
	r.WantMirror("dbo.items")
	r.WantReplayed()
	r.CatchUp()
	r.WantOps("dbo.items", "r=20")
}

// Apache Kafka's cleaner leaves a topic's start where it is, but kfake's does not.
func TestTopicWhoseStartCompactionHasMovedIsNotLoadedAgain(t *testing.T) {
	r := rig.NewTopics(t, harness.FakeKafka())
	r.CatchUp()
	r.ChangeItems()
	r.CatchUp()
	r.Fake.Compact()
	to := "--to=sqlite:" + filepath.Join(t.TempDir(), "copy.db")
	r.Start("replay", "--until-end", to).WantExit(1, "now starts at offset")
	if summary := r.MustRun("replay", "--until-end", to, "--rebuild").Stdout; strings.Contains(summary, "consistent at") {
		t.Errorf("replay vouched for a start that the pipeline has not verified: %s", summary)
	}
	r.WantText(r.CatchUp().Stderr, "the table equals its topic")
	r.WantOps("dbo.items", "u=20")
	r.WantText(r.MustRun("replay", "--until-end", to, "--target-table", "new_{table}").Stdout, "consistent at")
	r.MustRun("audit")
}

func TestTopicsAreCreatedWhereUncleanElectionsMayNotBeSet(t *testing.T) {
	r := rig.NewTopics(t, harness.FakeKafka())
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
	r.WantMirror("dbo.items")
}

func TestOffsetsTopicThatIsCleanedDuringAReadIsReadOn(t *testing.T) {
	r := rig.NewTopics(t, harness.FakeKafka())
	r.CatchUp()
	state := r.Records(r.OffsetsTopic())
	proxy, writer := r.ProxyKafka(), r.Writer()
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
	r.RestoreTopic(r.OffsetsTopic(), append([]*kgo.Record{{Topic: r.OffsetsTopic(), Key: []byte("first"), Value: []byte("{}")}}, state...))
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key == kmsg.Fetch && clean() != nil {
			return harness.LoseRequest
		}
		return harness.Deliver
	})
	r.WantText(r.MustRun("offsets", "show", "--brokers", proxy.URL).Stdout, "dbo.items", "dbo.other")
}

func TestOffsetsTopicThatLosesRecordsUnderARunningPipelineIsNoticed(t *testing.T) {
	r := rig.NewTopics(t, rig.WithoutTopicIDs())
	running := r.Stream()
	r.AwaitCaughtUp()
	backup := r.Records(r.OffsetsTopic())
	r.ChangeItems()
	r.AwaitCaughtUp()
	running.Freeze()
	r.RestoreTopic(r.OffsetsTopic(), backup)
	running.Thaw()
	r.ChangeItems()
	r.Await("a hold or an event", func() bool { return r.TableState("dbo.items").Has("hold") || len(r.Records(r.Items)) > 40 })
	r.WantText(r.TableState("dbo.items").Text("hold.reason"), saysAhead)
	running.Stop()
	r.MendBySnapshot()
}

func jsonOfRecord(t testing.TB, record harness.JSON) string {
	t.Helper()
	text, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPartitionsThatCameTooLateAreANoteWhoseRemedyWorks(t *testing.T) {
	const note = "the settings say `partitions: 1`"
	r := rig.New(t)
	r.CreateWithRows("dbo.outbox", 20)
	r.CatchUp()
	r.Configure("dbo.outbox", "{partitions: 1}")
	r.WantText(r.CatchUp().Stderr, note, "offsets reset dbo.outbox")

	ordered := r.Name + ".ordered"
	r.Configure("dbo.outbox", "{partitions: 1, topic: "+ordered+"}")
	r.Queue("offsets", "reset", "dbo.outbox")
	r.CatchUp()
	r.WantNoText(r.CatchUp().Stderr, note)
	r.WantTopicHas(ordered, "SELECT * FROM dbo.outbox")
	for _, record := range r.Records(ordered) {
		if record.Partition != 0 {
			t.Fatalf("a record is in partition %d", record.Partition)
		}
	}
}
