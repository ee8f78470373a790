package drift_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicCopy is what a mirroring tool takes of a topic: its settings and committed records.
type topicCopy struct {
	name       string
	partitions int32
	configs    map[string]*string
	records    []*kgo.Record
}

func (w *world) copyTopic(name string) topicCopy {
	c := topicCopy{name: name, partitions: w.partitions(name), configs: map[string]*string{}, records: w.Records(name)}
	described, err := w.Admin.DescribeTopicConfigs(w.t.Context(), name)
	w.must(err)
	for _, config := range described[0].Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			c.configs[config.Key] = config.Value
		}
	}
	return c
}

func (w *world) partitions(topic string) int32 {
	ends, err := w.Admin.ListEndOffsets(w.t.Context(), topic)
	w.must(err)
	return int32(len(ends[topic]))
}

func (w *world) createFrom(c topicCopy) {
	_, err := w.Admin.CreateTopic(w.t.Context(), c.partitions, 1, c.configs, c.name)
	w.must(err)
	w.Await("topic "+c.name, func() bool { return w.exists(c.name) })
	var records []*kgo.Record
	for _, r := range c.records {
		records = append(records, &kgo.Record{Topic: c.name, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp})
	}
	w.must(w.Kafka.ProduceSync(w.t.Context(), records...).FirstErr())
}

func (w *world) exists(topic string) bool {
	ends, err := w.Admin.ListEndOffsets(w.t.Context(), topic)
	return err == nil && ends.Error() == nil
}

func (w *world) removeTopic(name string) {
	if _, err := w.Admin.DeleteTopic(w.t.Context(), name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		w.must(err)
	}
	reconnect(w.t, w.Env)
	w.Await("topic "+name+" to go", func() bool { return !w.exists(name) })
}

func (w *world) configure(topic string, settings map[string]string) {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	altered, err := w.Admin.AlterTopicConfigs(w.t.Context(), changes, topic)
	w.must(err)
	w.must(altered[0].Err)
}

func restartBroker(e *event) {
	e.broker.restart(func(string) {})
	e.begin()
}

func addPartitions(e *event) {
	e.begin()
	created, err := e.Admin.CreatePartitions(e.t.Context(), 1, e.table.topic)
	e.must(err)
	e.must(created.Error())
}

// compactTopic waits until Kafka's cleaner has removed a record.
func compactTopic(e *event) {
	if e.table.sharesKey() {
		e.table = e.stock
	}
	topic := e.table.topic
	e.changeColdRows()
	e.catchUp()
	before := e.Records(topic)
	e.changeColdRows()
	e.configure(topic, map[string]string{"min.compaction.lag.ms": "0", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
	e.publish()
	e.publish()
	e.begin()
	e.Await("compaction", func() bool {
		now := e.Records(topic)
		return slices.ContainsFunc(before, func(old *kgo.Record) bool {
			return !slices.ContainsFunc(now, func(r *kgo.Record) bool { return r.Partition == old.Partition && r.Offset == old.Offset })
		})
	})
	e.configure(topic, map[string]string{"min.compaction.lag.ms": "604800000", "segment.ms": "604800000"})
}

func deleteTopic(e *event) {
	e.begin()
	e.removeTopic(e.table.topic)
}

func recreateTopic(e *event) {
	empty := e.copyTopic(e.table.topic)
	empty.records = nil
	deleteTopic(e)
	e.createFrom(empty)
}

// coldPartition returns a partition to which a change of the cold rows has just gone.
func (e *event) coldPartition() int32 {
	e.changeColdRows()
	e.catchUp()
	return slices.MaxFunc(e.recordsOf(e.table), func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) }).Partition
}

// truncateTopic deletes the start of a partition, and with it the last events of live rows.
func truncateTopic(e *event) {
	topic, partition := e.table.topic, e.coldPartition()
	ends, err := e.Admin.ListEndOffsets(e.t.Context(), topic)
	e.must(err)
	e.publish()
	e.begin()
	for _, t := range e.tables() {
		t.flawed = t.flawed || t.topic == topic
	}
	// Kafka deletes no records from a topic that is only compacted.
	during, after := "compact,delete", "compact"
	if e.table.sharesKey() {
		during, after = "delete", "delete"
	}
	e.configure(topic, map[string]string{"cleanup.policy": during})
	var upTo kadm.Offsets
	upTo.AddOffset(topic, partition, ends[topic][partition].Offset, -1)
	e.Await("the records to be deleted", func() bool {
		deleted, err := e.Admin.DeleteRecords(e.t.Context(), upTo)
		e.must(err)
		return deleted.Error() == nil
	})
	e.configure(topic, map[string]string{"cleanup.policy": after})
}

// writeAsStranger publishes an old version of a cold row again, or a tombstone for it.
func writeAsStranger(e *event) {
	e.coldPartition()
	old := slices.MaxFunc(e.recordsOf(e.table), func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	e.coldPartition()
	e.begin()
	e.table.flawed = true
	stray := &kgo.Record{Topic: old.Topic, Partition: old.Partition, Key: old.Key}
	if e.oneIn(2) {
		stray.Value = old.Value
	}
	e.must(e.Kafka.ProduceSync(e.t.Context(), stray).FirstErr())
}

// startRival runs a second pipeline that wants the table's topic. It must write nothing.
func startRival(e *event) {
	e.begin()
	settings := e.WriteFile("rival.yaml", "{tables: ["+e.table.String()+"], table-settings: {"+e.table.String()+": {topic: "+e.table.topic+"}}}")
	if result := e.Run("run", "--name", e.newName(e.Name), "--config", settings, "--until-caught-up"); result.Code == 0 {
		e.failf("a second pipeline has published to topic %s", e.table.topic)
	}
}

// restorePartition brings an older copy of one partition back, as an unclean election does.
func restorePartition(e *event) {
	backup := e.broker.backUp()
	partition := e.broker.partitionDir(e.table.topic, e.coldPartition())
	e.begin()
	e.broker.restart(func(dir string) { replaceDir(e.t, filepath.Join(dir, partition), filepath.Join(backup, partition)) })
}

// restoreCluster takes the topics and the state back together.
func restoreCluster(e *event) {
	backup := e.broker.backUp()
	e.changeColdRows()
	e.publish()
	e.checkReplay(unharmed)
	e.beginStopped()
	e.broker.restart(func(dir string) { replaceDir(e.t, dir, backup) })
}

// restoreOffsets takes the state back, half of the time to before a snapshot.
func restoreOffsets(e *event) {
	backup := e.copyTopic(e.OffsetsTopic())
	if e.oneIn(2) {
		e.requestSnapshot()
		e.refresh()
	}
	e.changeColdRows()
	e.publish()
	e.beginStopped()
	e.removeTopic(backup.name)
	e.createFrom(backup)
	e.changeColdRows()
}

func deleteOffsets(e *event) {
	// Only the state knows that the settings mean a table which has since been renamed.
	for _, t := range e.tables() {
		if t.name != t.firstName {
			e.rename(t, t.firstName)
		}
	}
	e.beginStopped()
	e.removeTopic(e.OffsetsTopic())
	e.changeColdRows()
}

// preferSnapshotIfFlawed passes over the first remedy for a copy, which is the one without
// a load. That vouches only for a topic that has all its events and no others.
func (e *event) preferSnapshotIfFlawed() {
	if slices.ContainsFunc(e.tables(), func(t *table) bool { return t.flawed }) {
		e.preference, e.traits = 1, e.traits&^noLoad
	}
}

func copyCluster(e *event) {
	e.preference = 0
	e.preferSnapshotIfFlawed()
	e.beginStopped()
	e.moveToNewCluster(e.copyTopics())
}

// copyClusterInPart takes one topic from a mirror that was behind.
func copyClusterInPart(e *event) {
	e.preferSnapshotIfFlawed()
	behind := e.copyTopic(e.table.topic)
	e.changeColdRows()
	e.publish()
	e.beginStopped()
	copies := e.copyTopics()
	copies[behind.name] = behind
	e.moveToNewCluster(copies)
}

func (e *event) copyTopics() map[string]topicCopy {
	copies := map[string]topicCopy{}
	names := []string{e.OffsetsTopic(), e.Name + ".requests"}
	for _, t := range e.tables() {
		names = append(names, t.topic)
	}
	for _, name := range names {
		copies[name] = e.copyTopic(name)
	}
	return copies
}

func (e *event) moveToNewCluster(copies map[string]topicCopy) {
	e.target.killFollower()
	e.broker.restart(func(dir string) { e.must(os.RemoveAll(dir)) })
	for _, c := range copies {
		e.createFrom(c)
	}
}
