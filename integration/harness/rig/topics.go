package rig

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// Topics is a pipeline whose topics a test damages, restores or copies. Items is the
// topic of dbo.items; dbo.other is there to show that other tables keep flowing.
type Topics struct {
	*Rig
	Items string
}

// NewTopics creates both tables with some rows, and publishes nothing yet.
func NewTopics(t *testing.T, options ...harness.Option) Topics {
	t.Helper()
	r := Topics{Rig: New(t, options...)}
	r.Items = r.Topic("dbo.items")
	r.CreateWithRows("dbo.items", 20)
	r.CreateWithRows("dbo.other", 1)
	return r
}

// StrayRecords returns records that no pipeline wrote, for each partition of dbo.items.
func (r Topics) StrayRecords(each int) (records []*kgo.Record) {
	for i := range 2 * each {
		records = append(records, &kgo.Record{Topic: r.Items, Partition: int32(i % 2), Key: []byte("stray"), Value: []byte("stray")})
	}
	return records
}

// CreateTopic makes a topic like the pipeline's own of that name, with some records.
func (r Topics) CreateTopic(topic string, records []*kgo.Record) {
	r.T.Helper()
	partitions, configs := int32(2), map[string]*string{"cleanup.policy": new("compact"), "min.compaction.lag.ms": new("86400000")}
	if strings.HasSuffix(topic, ".offsets") || strings.HasSuffix(topic, ".requests") {
		partitions = 1
	}
	r.Await("topic "+topic+" to be created", func() bool {
		_, err := r.Admin.CreateTopic(r.T.Context(), partitions, -1, configs, topic)
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			r.Must(err)
		}
		return err == nil
	})
	r.Write(records...)
	r.UseBrokers(r.Brokers)
}

// RestoreTopic puts a backup of its records in a topic's place.
func (r Topics) RestoreTopic(topic string, backup []*kgo.Record) {
	r.T.Helper()
	r.DeleteTopic(topic)
	r.CreateTopic(topic, backup)
}

// MoveToNewCluster copies the committed records of all topics, and so leaves their
// markers and offsets behind. Those of dbo.items pass through spoil.
func (r Topics) MoveToNewCluster(spoil func([]*kgo.Record) []*kgo.Record, options ...kfake.Opt) {
	r.T.Helper()
	all := map[string][]*kgo.Record{r.Items: spoil(r.Records(r.Items))}
	for _, topic := range []string{r.Topic("dbo.other"), r.OffsetsTopic(), r.Name + ".requests"} {
		all[topic] = r.Records(topic)
	}
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	r.Must(err)
	r.T.Cleanup(cluster.Close)
	r.UseBrokers(cluster.ListenAddrs()[0])
	for topic, records := range all {
		r.CreateTopic(topic, records)
	}
}

// Unchanged makes MoveToNewCluster copy faithfully.
func Unchanged(records []*kgo.Record) []*kgo.Record { return records }

// ChangeItems updates every row of dbo.items, and so writes to both its partitions.
func (r Topics) ChangeItems() { r.Exec("UPDATE dbo.items SET n = n + 1") }

// WantHeldUnwritten wants dbo.items held before anything is written to its topic,
// with check agreeing, while dbo.other flows.
func (r Topics) WantHeldUnwritten(texts ...string) {
	r.T.Helper()
	before := len(r.UncommittedRecords(r.Items))
	r.ChangeItems()
	r.Exec("UPDATE dbo.other SET n = n + 1")
	r.RunUntilHeld("dbo.items", texts...)
	if after := len(r.UncommittedRecords(r.Items)); after != before {
		r.T.Fatalf("%d records were written to a topic that the state does not describe", after-before)
	}
	r.WantMirror("dbo.other")
	r.WantText(r.Start("check", "--json").WantExit(3).Stdout, texts[0])
}

// MendBySnapshot follows the printed remedy. The new events must rise above all
// that the topic has, and a new replay must end in the table's rows.
func (r Topics) MendBySnapshot() {
	r.T.Helper()
	r.WantText(r.TableState("dbo.items").Text("hold.reason"), "`ctcast snapshot dbo.items`")
	before := r.Records(r.Items)
	var highest string
	for _, record := range before {
		highest = max(highest, positionHeaderOf(record))
	}
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	for _, record := range r.Records(r.Items) {
		old := slices.ContainsFunc(before, func(b *kgo.Record) bool { return b.Partition == record.Partition && b.Offset == record.Offset })
		if position := positionHeaderOf(record); !old && position <= highest {
			r.T.Fatalf("position %s is not above %s, which the topic had", position, highest)
		}
	}
	r.WantReplayed()
	r.CatchUp()
}

// WantReplayed compares a new replay of dbo.items with the table. It returns a
// check that its target, later on, either goes on rightly or asks for a rebuild.
func (r Topics) WantReplayed() (wantResumedOrRebuilt func()) {
	r.T.Helper()
	path := filepath.Join(r.T.TempDir(), "copy.db")
	replay := []string{"replay", "--until-end", "--to", "sqlite:" + path}
	r.MustRun(replay...)
	replayed := &Replay{Rig: r.Rig, Kind: ToSQLite}
	replayed.Copy = replayed.Open("sqlite", path)
	replayed.WantEqual("items")
	return func() {
		r.T.Helper()
		if resumed := r.Run(replay...); resumed.Code != 0 {
			r.WantText(resumed.Stderr, "--rebuild")
			r.MustRun(append(replay, "--rebuild")...)
		}
		replayed.WantEqual("items")
	}
}

// WantUndisturbed wants dbo.items to go on in its first generation, without a warning.
func (r Topics) WantUndisturbed() {
	r.T.Helper()
	r.MustRun("check")
	r.ChangeItems()
	r.WantNoWarning(r.CatchUp().Stderr)
	r.WantMirror("dbo.items")
	if generation := r.TableState("dbo.items").Int("generation"); generation != 1 {
		r.T.Fatalf("dbo.items is in generation %d", generation)
	}
}

// DropTopicEvidence stores the pipeline's record as a version does that keeps no evidence of topics.
func (r Topics) DropTopicEvidence() {
	r.T.Helper()
	pipeline := r.Offsets().Pipeline
	delete(pipeline, "ends")
	delete(pipeline, "last_request")
	r.StorePipeline(pipeline)
}

// DeleteAllRecords empties the topic of dbo.items, as retention would.
func (r Topics) DeleteAllRecords() {
	r.T.Helper()
	ends, err := r.Admin.ListEndOffsets(r.T.Context(), r.Items)
	r.Must(err)
	deleted, err := r.Admin.DeleteRecords(r.T.Context(), ends.Offsets())
	r.Must(err)
	r.Must(deleted.Error())
}
