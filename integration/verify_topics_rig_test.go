package integration_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ctcast/ctcast/integration/harness"
)

// topicRig has the loaded tables dbo.items and dbo.other, and does things to their topics.
type topicRig struct {
	*lifeRig
	items string
}

func newTopicRig(t *testing.T, options ...harness.Option) topicRig {
	t.Helper()
	r := topicRig{lifeRig: newLifeRig(t, options...)}
	r.items = r.Topic("dbo.items")
	r.numbered("dbo.items", 20)
	r.numbered("dbo.other", 1)
	return r
}

// withoutTopicIDs is a cluster in which a topic that is made again cannot be told
// from one that has come back with other records.
func withoutTopicIDs() harness.Option { return harness.FakeKafka(kfake.MaxVersions(kversion.V2_7_0())) }

func (r topicRig) writer(options ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.Brokers), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

func (r topicRig) writeWith(client *kgo.Client, records ...*kgo.Record) {
	r.t.Helper()
	copies := make([]*kgo.Record, len(records))
	for i, from := range records {
		copies[i] = &kgo.Record{Topic: from.Topic, Partition: from.Partition, Key: from.Key, Value: from.Value, Headers: from.Headers, Timestamp: from.Timestamp}
	}
	r.must(client.ProduceSync(r.t.Context(), copies...).FirstErr())
}

func (r topicRig) write(records ...*kgo.Record) {
	r.t.Helper()
	r.writeWith(r.writer(), records...)
}

// writeUncommitted returns the means to abort the transaction.
func (r topicRig) writeUncommitted(records ...*kgo.Record) (abort func()) {
	r.t.Helper()
	client := r.writer(kgo.TransactionalID("other." + r.Name))
	r.must(client.BeginTransaction())
	r.writeWith(client, records...)
	return func() { r.must(client.EndTransaction(r.t.Context(), kgo.TryAbort)) }
}

// strays returns records that no pipeline wrote, for each partition of dbo.items.
func (r topicRig) strays(each int) (records []*kgo.Record) {
	for i := range 2 * each {
		records = append(records, &kgo.Record{Topic: r.items, Partition: int32(i % 2), Key: []byte("stray"), Value: []byte("stray")})
	}
	return records
}

// create makes a topic like the pipeline's own of that name, with some records.
func (r topicRig) create(topic string, records []*kgo.Record) {
	r.t.Helper()
	partitions, configs := int32(2), map[string]*string{"cleanup.policy": new("compact"), "min.compaction.lag.ms": new("86400000")}
	if strings.HasSuffix(topic, ".offsets") || strings.HasSuffix(topic, ".requests") {
		partitions = 1
	}
	r.Await("topic "+topic+" to be created", func() bool {
		_, err := r.Admin.CreateTopic(r.t.Context(), partitions, -1, configs, topic)
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			r.must(err)
		}
		return err == nil
	})
	r.write(records...)
	r.UseBrokers(r.Brokers)
}

// restore puts a backup of its records in a topic's place.
func (r topicRig) restore(topic string, backup []*kgo.Record) {
	r.t.Helper()
	r.deleteTopic(topic)
	r.create(topic, backup)
}

// moveToNewCluster copies the committed records of all topics, and so leaves their
// markers and offsets behind. Those of dbo.items pass through spoil.
func (r topicRig) moveToNewCluster(spoil func([]*kgo.Record) []*kgo.Record, options ...kfake.Opt) {
	r.t.Helper()
	all := map[string][]*kgo.Record{r.items: spoil(r.Records(r.items))}
	for _, topic := range []string{r.Topic("dbo.other"), r.OffsetsTopic(), r.Name + ".requests"} {
		all[topic] = r.Records(topic)
	}
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	r.must(err)
	r.t.Cleanup(cluster.Close)
	r.UseBrokers(cluster.ListenAddrs()[0])
	for topic, records := range all {
		r.create(topic, records)
	}
}

func unspoilt(records []*kgo.Record) []*kgo.Record { return records }

// change updates every row of dbo.items, and so writes to both its partitions.
func (r topicRig) change() { r.Exec("UPDATE dbo.items SET n = n + 1") }

// wantHeldUnwritten wants dbo.items held before anything is written to its topic,
// with check agreeing, while dbo.other flows.
func (r topicRig) wantHeldUnwritten(texts ...string) {
	r.t.Helper()
	before := len(r.UncommittedRecords(r.items))
	r.change()
	r.Exec("UPDATE dbo.other SET n = n + 1")
	r.runUntilHeld("dbo.items", texts...)
	if after := len(r.UncommittedRecords(r.items)); after != before {
		r.t.Fatalf("%d records were written to a topic that the state does not describe", after-before)
	}
	r.wantMirror("dbo.other")
	r.wantText("check", r.Start("check", "--json").WantExit(3).Stdout, texts[0])
}

// mendBySnapshot follows the printed remedy. The new events must rise above all
// that the topic has, and a new replay must end in the table's rows.
func (r topicRig) mendBySnapshot() {
	r.t.Helper()
	r.wantText("the hold", r.record("dbo.items").Text("hold.reason"), "`ctcast snapshot dbo.items`")
	before := r.Records(r.items)
	var highest string
	for _, record := range before {
		highest = max(highest, positionHeaderOf(record))
	}
	r.queue("snapshot", "dbo.items")
	r.CatchUp()
	for _, record := range r.Records(r.items) {
		old := slices.ContainsFunc(before, func(b *kgo.Record) bool { return b.Partition == record.Partition && b.Offset == record.Offset })
		if position := positionHeaderOf(record); !old && position <= highest {
			r.t.Fatalf("position %s is not above %s, which the topic had", position, highest)
		}
	}
	r.wantReplayed()
	r.CatchUp()
}

func positionHeaderOf(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == "ctcast.position" {
			return string(header.Value)
		}
	}
	return ""
}

// wantReplayed compares a new replay of dbo.items with the table. It returns a
// check that its target, later on, either goes on rightly or asks for a rebuild.
func (r topicRig) wantReplayed() (wantResumedOrRebuilt func()) {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "copy.db")
	replay := []string{"replay", "--until-end", "--to", "sqlite:" + path}
	r.MustRun(replay...)
	replayed := &replayRig{Env: r.Env, t: r.t, kind: toSQLite}
	replayed.copy = replayed.open("sqlite", path)
	replayed.wantEqual("items")
	return func() {
		r.t.Helper()
		if resumed := r.Run(replay...); resumed.Code != 0 {
			r.wantText("the replay", resumed.Stderr, "--rebuild")
			r.MustRun(append(replay, "--rebuild")...)
		}
		replayed.wantEqual("items")
	}
}

// wantUndisturbed wants dbo.items to go on in its first generation, without a warning.
func (r topicRig) wantUndisturbed() {
	r.t.Helper()
	r.MustRun("check")
	r.change()
	r.wantNoWarning(r.CatchUp().Stderr)
	r.wantMirror("dbo.items")
	if generation := r.record("dbo.items").Int("generation"); generation != 1 {
		r.t.Fatalf("dbo.items is in generation %d", generation)
	}
}

// withoutEnds stores the pipeline's record as a version does that keeps no evidence of topics.
func (r topicRig) withoutEnds() {
	r.t.Helper()
	pipeline := r.Offsets().Pipeline
	delete(pipeline, "ends")
	delete(pipeline, "last_request")
	streamRig{Env: r.Env, t: r.t}.storePipeline(pipeline)
}

func (r topicRig) deleteAllRecords() {
	r.t.Helper()
	ends, err := r.Admin.ListEndOffsets(r.t.Context(), r.items)
	r.must(err)
	deleted, err := r.Admin.DeleteRecords(r.t.Context(), ends.Offsets())
	r.must(err)
	r.must(deleted.Error())
}

func (r topicRig) configureItems(settings map[string]string) {
	r.t.Helper()
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	altered, err := r.Admin.AlterTopicConfigs(r.t.Context(), changes, r.items)
	r.must(err)
	r.must(altered[0].Err)
}
