package takeover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/source"
)

// An outbox's messages carry no LSN, but each has its row's id. So the seam is found by
// listing the inserts since the offset, and looking for their ids at the ends of their topics.

// outbox is the messages that a connector may have sent for one table since the takeover's start.
type outbox struct {
	table *tables.Table
	feed  *feed.Feed
	// messages are in log order. byID is keyed by topic, and then by id.
	messages []*message
	byID     map[string]map[string]*message
}

type message struct {
	at        source.Position
	committed time.Time
	topic     string
	// key has a stand-in for any schema id. hashed says that the key chooses the partition.
	key    []byte
	hashed bool
	// verdict is the offset's, and found says that the topic has the message.
	verdict verdict
	found   bool
}

// listMessages reads an outbox's inserts from the takeover's start on.
func (x *examiner) listMessages(ctx context.Context, c tables.Choice) (*outbox, error) {
	f, err := feed.NewFactory(x.pipeline.Feeds, x.db).New(c.Table.Origin(), c.Capture, c.Table.Settings(), new(c.Table.Record()))
	if err != nil {
		return nil, err
	}
	o, rule := &outbox{table: c.Table, feed: f, byID: map[string]map[string]*message{}}, offsetRule{offset: x.offset}
	return o, x.eachChange(ctx, &f.Capture, x.newest, func(change *source.Change) error {
		lsn := string(x.pipeline.Source.AppendChangeLSN(nil, change.Position))
		verdict := rule.judge(eventID{commit: change.Position.EndOfCommit(), changeLSN: lsn, op: change.Op})
		if change.Op != source.Create {
			return nil
		}
		return o.add(&message{at: change.Position, committed: change.CommitTime, verdict: verdict}, f.MaskAfter.Apply(change.After))
	})
}

func (o *outbox) add(m *message, row source.Row) error {
	const anySchemaID = 1
	encoder := o.feed.Outbox.Encoder
	o.messages = append(o.messages, m)
	route, noRoute := o.feed.Outbox.RouteOf(row)
	id, noID := encoder.AppendID(nil, row)
	key, noKey := encoder.AppendKey([]byte{}, anySchemaID, row)
	if errors.Join(noRoute, noID, noKey) != nil {
		return nil //nolint:nilerr // the offset alone decides, and a run says what is wrong with the message
	}
	m.topic, m.key, m.hashed = route.Topic, key, key != nil && !encoder.HasPartition(row)
	if o.byID[m.topic] == nil {
		o.byID[m.topic] = map[string]*message{}
	}
	if o.byID[m.topic][string(id)] != nil {
		return fmt.Errorf("two messages for topic %s have the same id, so the topic cannot show which of them the connector has sent; %s", m.topic, restartRemedy)
	}
	o.byID[m.topic][string(id)] = m
	return nil
}

func (o *outbox) topics() []string { return slices.Sorted(maps.Keys(o.byID)) }

// examineOutbox finds the seam across all the topics of an outbox, and reports on each.
func (x *examiner) examineOutbox(ctx context.Context, o *outbox, found *finding) error {
	var reports []TopicReport
	for _, topic := range o.topics() {
		if use := o.table.Routes().OtherUse(topic); use != "" {
			return fmt.Errorf("a message's route leads to %s, which is %s; import under another --name, or %s", topic, use, restartRemedy)
		}
		report := TopicReport{Table: o.table.Name(), Topic: topic, Partitions: x.topics[topic].Partitions}
		if err := x.findMessages(ctx, o, &report); err != nil {
			return err
		}
		reports = append(reports, report)
	}
	const note = "it is an outbox, whose other topics are found as messages need them; their keys and partitions were not checked"
	found.report = TopicReport{Table: o.table.Name(), Topic: o.feed.Outbox.TopicPattern(), Outbox: true, Notes: []string{note}}
	found.routes = reports
	seam, err := x.seamOf(o)
	found.inheritance.Seam = seam
	return err
}

// firstCommit returns when the first message for one of the topics was committed.
func (o *outbox) firstCommit(topic string) time.Time {
	return o.messages[slices.IndexFunc(o.messages, func(m *message) bool { return m.topic == topic })].committed
}

// findMessages reads each partition backwards, until a long stretch has none of the messages
// and is older than all of them. Others may have written any amount to the topic since.
func (x *examiner) findMessages(ctx context.Context, o *outbox, report *TopicReport) error {
	const stretch = 20_000
	if !x.topics[report.Topic].Exists {
		return nil
	}
	configs, err := kafka.Configs(ctx, x.client, report.Topic)
	if err != nil {
		return err
	}
	if err := topics.CompactionRisk(o.table, report.Topic, configs); err != nil {
		return err
	}
	var newest *kgo.Record
	since := o.firstCommit(report.Topic)
	for unread := x.spansOf(report.Topic); len(unread) > 0; {
		var stretches []kafka.Span
		stretches, unread = kafka.CutEnds(unread, stretch)
		readOn := map[int32]bool{}
		err := kafka.Read(ctx, x.client, stretches, func(record *kgo.Record) error {
			if !record.Timestamp.Before(since) {
				readOn[record.Partition] = true
			}
			m := o.byID[record.Topic][string(codec.MessageIDOf(record))]
			if m == nil || m.found || !codec.IsMessage(record) {
				return nil
			}
			m.found, readOn[record.Partition] = true, true
			report.Skipped++
			report.KeysChecked++
			if record.Key != nil {
				newest = &kgo.Record{Topic: record.Topic, Key: slices.Clone(record.Key)}
			}
			return o.checkKey(m, record, report.Partitions)
		})
		if err != nil {
			return err
		}
		unread = slices.DeleteFunc(unread, func(span kafka.Span) bool { return !readOn[span.Partition] })
	}
	return x.checkKeySchema(ctx, o, newest, report)
}

func (o *outbox) checkKey(m *message, record *kgo.Record, partitions int) error {
	const frameBytes = 5
	theirs, ours := record.Key, m.key
	if o.feed.Outbox.Encoder.KeySchema() != "" && min(len(theirs), len(ours)) >= frameBytes {
		theirs, ours = theirs[frameBytes:], ours[frameBytes:]
	}
	switch {
	case !bytes.Equal(theirs, ours):
		return fmt.Errorf("the key of %s has other bytes than ctcast would write; check the key's column, the key converter and the transforms", describeRecord(record))
	case m.hashed && codec.PartitionOf(record.Key, partitions) != record.Partition:
		return fmt.Errorf("the key of %s would move to another partition; check the partitioner, or if partitions were just added, %s", describeRecord(record), restartRemedy)
	}
	return nil
}

// checkKeySchema makes sure that the registry will give the keys their present id. The record may be nil.
func (x *examiner) checkKeySchema(ctx context.Context, o *outbox, record *kgo.Record, report *TopicReport) error {
	ours := o.feed.Outbox.Encoder.KeySchema()
	if ours == "" || record == nil {
		return nil
	}
	report.KeySchemaID = schemaIDOf(record.Key)
	theirs, err := x.pipeline.Registry.Schema(ctx, report.KeySchemaID)
	if err != nil {
		return fmt.Errorf("the schema of the keys in topic %s cannot be had: %w; check that --registry is the connector's", record.Topic, err)
	}
	if codec.Fingerprint(theirs) != codec.Fingerprint(ours) {
		return fmt.Errorf("the keys in topic %s have the schema %.200s, and ctcast would write %s; check --registry, the key's column and the connector's modes",
			record.Topic, theirs, ours)
	}
	return nil
}

// seamOf lists the messages that were sent, whatever their topics, under partition 0.
func (x *examiner) seamOf(o *outbox) (*offsets.Seam, error) {
	seam := &offsets.Seam{From: x.start, Until: x.offset.Commit}
	var published offsets.Published
	unbroken := true
	for _, m := range o.messages {
		sent, err := x.wasSent(m)
		switch {
		case err != nil:
			return nil, err
		case !sent:
			unbroken = false
			continue
		case unbroken:
			published.Through = offsets.Event{Position: m.at}
		case len(published.Also) == mostListedEvents:
			return nil, fmt.Errorf("the connector sent over %d messages ahead of others; %s", mostListedEvents, restartRemedy)
		default:
			published.Also = append(published.Also, offsets.Event{Position: m.at})
		}
		seam.Until = source.Later(seam.Until, m.at.EndOfCommit())
	}
	seam.Partitions = map[int32]offsets.Published{0: published}
	return seam, nil
}

func (x *examiner) wasSent(m *message) (bool, error) {
	expired := slices.ContainsFunc(x.spansOf(m.topic), func(span kafka.Span) bool { return span.From > 0 })
	switch {
	case m.found, m.verdict == notCovered:
		return m.found, nil
	case m.verdict == sentIfClean && x.format.Debezium.Transactions && !expired:
		return false, nil // the offset is that of its transaction's beginning
	case expired, m.topic == "":
		return true, nil
	}
	return false, fmt.Errorf("by its offset the connector has sent the message at position %s, but the end of topic %s lacks its id; "+
		"check the outbox's `topic` and `id`, and whether a transform drops or reroutes records", m.at, m.topic)
}
