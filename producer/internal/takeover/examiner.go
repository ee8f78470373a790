package takeover

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/preflight"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// examiner has what is the same for all of a connector's topics. Once that is known
// it does not change, so several topics can be examined at once.
type examiner struct {
	pipeline *preflight.Pipeline
	// client is closed when Examine returns.
	client    *kgo.Client
	connector Connector
	log       source.Log
	format    schema.Format
	limit     source.Limit

	db     source.Database
	offset Offset
	// release is the version of Debezium that wrote the newest event, if that says.
	release string
	// start precedes every change that the connector may not have published.
	start, newest source.Position
	mark          source.Mark
	// topics and spans are the topics as they were first seen.
	topics map[string]kafka.Topic
	spans  []kafka.Span
	// outboxes has an entry for each table that is one.
	outboxes map[*tables.Table]*outbox
}

func (x *examiner) findStart(ctx context.Context) (err error) {
	x.db, err = x.pipeline.Source.Describe(ctx)
	if err != nil {
		return err
	}
	x.offset, err = x.connector.Offset(ctx)
	if err != nil {
		return err
	}
	x.newest, x.mark, err = x.log.Newest(ctx)
	if err != nil {
		return err
	}
	commit, open := x.offset.Commit, x.offset.Open
	if !x.db.Fits(commit) || x.newest.Before(commit) {
		return fmt.Errorf("the connector's offset %s is not in the log of database %q, which ends at %s; check that --source is the server that the connector read",
			commit, x.db.Name, x.newest)
	}
	switch {
	case x.format.Debezium.Transactions && x.db.Fits(open) && !commit.Before(open):
		x.start = x.beforeFirstRow(open)
	case x.offset.ChangeLSN != "":
		x.start = x.beforeFirstRow(commit)
	default:
		x.start = commit
	}
	return nil
}

func (x *examiner) beforeFirstRow(commit source.Position) source.Position {
	return source.NewPosition(commit.Commit(), make([]byte, x.db.RowBytes))
}

func (x *examiner) spansOf(topic string) []kafka.Span {
	return slices.DeleteFunc(slices.Clone(x.spans), func(span kafka.Span) bool { return span.Topic != topic })
}

// firstEndOf returns where a span's partition ended when it was first seen, or zero if it did not exist.
func (x *examiner) firstEndOf(span kafka.Span) int64 {
	for _, first := range x.spans {
		if first.Partition == span.Partition && first.Topic == span.Topic {
			return first.To
		}
	}
	return 0
}

// finding is what one table's topic shows.
type finding struct {
	inheritance tables.Inheritance
	report      TopicReport
	sieve       *sieve
	described   offsets.Announced
	// routes report on the topics of an outbox.
	routes []TopicReport
}

func (x *examiner) examine(ctx context.Context, c tables.Choice, found *finding) error {
	t, record := c.Table, c.Table.Record()
	if t.IsOutbox() {
		return x.examineOutbox(ctx, x.outboxes[t], found)
	}
	found.report = TopicReport{Table: t.Name(), Topic: t.TopicName()}
	feeds := feed.NewFactory(x.pipeline.Feeds, x.db)
	f, err := feeds.New(t.Origin(), c.Capture, t.Settings(), &record)
	if err != nil {
		return err
	}
	if err := feeds.AddEncoder(f, &record); err != nil {
		return err
	}
	found.described, err = x.findDescriptions(ctx, f, t.Origin())
	if err != nil {
		return err
	}
	found.sieve = x.newSieve(f)
	ends, err := x.readTails(ctx, f, found.sieve)
	if err != nil {
		return err
	}
	if err := x.inheritKeys(ctx, f, ends.keys, &found.report); err != nil {
		return err
	}
	seam, err := x.findSeam(ctx, f, ends, &found.report)
	if topic := x.topics[f.Topic]; err == nil && topic.Exists {
		found.inheritance = tables.Inheritance{TopicID: topic.ID, Partitions: f.Partitions, KeySchemaID: f.KeyID, Generation: ends.generation, Seam: seam}
		found.report.Partitions, found.report.KeySchemaID = f.Partitions, f.KeyID
	}
	return err
}

// eachChange reads a capture from the takeover's start to the end of a commit.
func (x *examiner) eachChange(ctx context.Context, capture *source.Capture, until source.Position, each func(*source.Change) error) error {
	return stream.EachChange(ctx, x.log, source.Poll{Until: until, Mark: x.mark}, source.Cursor{Capture: capture, After: x.start}, x.limit, each)
}
