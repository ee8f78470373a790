package bind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
)

const (
	// mostMessageBytes stays under what a broker takes in one request by default.
	mostMessageBytes  = 96 << 20
	leastMessageBytes = 512
	// recordOverhead covers a batch's and a record's own fields, and the position's header.
	recordOverhead = 256
)

// errNoTopic ends a binding whose topic has to be created first.
var errNoTopic = errors.New("the table has no topic yet")

// binding prepares one table's feed. It changes only its own draft, so many can run at once.
type binding struct {
	tables.Choice
	client    *kgo.Client
	feeds     *feed.Factory
	opts      topics.Options
	registrar schemas.Registrar
	// rehearsal leaves a missing topic missing.
	rehearsal bool
	// mayPostpone says that the table is new, and that others wait for it to be prepared.
	mayPostpone bool

	topic kafka.Topic
	// topicDelay is why a topic that was asked for does not exist yet.
	topicDelay error
	// found is how the topic ended at foundAt.
	found   topicend.Finding
	foundAt time.Time
	// routes take the topic's place for an outbox.
	routes map[string]topics.RouteFacts

	draft   tables.Draft
	feed    *feed.Feed
	configs map[string]string
	err     error
}

func (b *binding) prepare(ctx context.Context) (err error) {
	record := &b.draft.Record
	unpinned := record.TopicID == ""
	if !b.topic.Exists {
		b.found = topicend.Finding{}
	}
	hasEvents := !unpinned || len(b.found.Lasts) > 0
	if !hasEvents && !record.IsOutbox() {
		b.draft.ForgetPins()
	}
	b.feed, err = b.feeds.New(b.Table.Origin(), b.Capture, b.Table.Settings(), record)
	if err != nil {
		return err
	}
	if err := b.feeds.PinHidden(b.feed, record); err != nil {
		return err
	}
	if err := b.feed.PinFilter(record); err != nil {
		return err
	}
	if err := b.feed.PinSkipped(record); err != nil {
		return err
	}
	if record.IsOutbox() {
		return b.prepareOutbox(ctx)
	}
	adopts := hasEvents && record.ValueSchemaID == 0 && record.Seam == nil
	sweeps := record.Load != nil && record.Load.Sweep
	unasked := adopts && !b.opts.Adopt && !sweeps
	if unasked && record.Share.Shared() {
		return fault.Holdf("topic %s already has records with the origin %q that this pipeline does not know; give the table another `origin` under table-settings "+
			"and run %s, or run %s to take those records over", record.Topic, record.Share.Origin, fault.Command("offsets reset", record.Name), fault.Command("snapshot", record.Name))
	}
	if unasked {
		return fault.Holdf("topic %s already has records that this pipeline does not know; give the table another `topic` under table-settings and run %s, "+
			"or run %s to take the topic over", record.Topic, fault.Command("offsets reset", record.Name), fault.Command("snapshot", record.Name))
	}
	if hasEvents && unpinned {
		if err := b.riseAboveTopic(ctx); err != nil {
			return err
		}
	}
	// A table that waits for its topic comes here at every refresh, and its draft is dropped.
	if b.topic.Exists || b.rehearsal {
		if err := b.registrar.PinMapping(ctx, record, b.feeds.Format(), hasEvents); err != nil {
			return err
		}
	}
	if err := b.feeds.AddEncoder(b.feed, record); err != nil {
		return err
	}
	if err := b.prepareTopic(ctx); err != nil {
		return err
	}
	repinned := unpinned && b.wasWritten()
	if err := b.prepareSchemas(ctx, repinned); err != nil || !adopts {
		return err
	}
	return b.adoptTopic(ctx)
}

// wasWritten reports whether the topic has had records that may have been the table's.
func (b *binding) wasWritten() bool {
	if b.draft.Record.Share.Shared() {
		return len(b.found.Lasts) > 0
	}
	return slices.ContainsFunc(b.found.Spans, func(span kafka.Span) bool { return !span.Empty() })
}

// prepareTopic pins the topic and learns its limit.
func (b *binding) prepareTopic(ctx context.Context) (err error) {
	f, record := b.feed, &b.draft.Record
	if !b.topic.Exists {
		if b.rehearsal {
			return nil
		}
		return errNoTopic
	}
	b.configs, err = kafka.Configs(ctx, b.client, f.Topic)
	if err != nil {
		return fault.FromTopic(err)
	}
	if !f.Keyed() && strings.Contains(b.configs["cleanup.policy"], "compact") {
		return fault.Holdf("it has no key, and topic %s is compacted, which needs one; set cleanup.policy=delete there, or a `key` under table-settings", f.Topic)
	}
	if err := topics.CheckUncompacted(f.Topic, b.configs); err != nil && f.SharesKey() {
		return err
	}
	record.TopicID, record.Partitions = b.topic.ID, cmp.Or(record.Partitions, b.topic.Partitions)
	f.Partitions, f.MaxBytes = record.Partitions, b.maxBytes(b.configs)
	if f.Partitions > b.topic.Partitions {
		return fault.Holdf("topic %s has %d partitions, not the %d that its keys were spread over; delete it and run %s",
			f.Topic, b.topic.Partitions, f.Partitions, fault.Command("snapshot", record.Name))
	}
	return nil
}

// maxBytes returns the most that a record's key and value may have in a topic with some settings.
func (b *binding) maxBytes(configs map[string]string) int {
	limit, _ := strconv.Atoi(configs["max.message.bytes"]) // zero if the broker does not say
	limit = max(leastMessageBytes, min(cmp.Or(limit, kafka.DefaultMessageBytes), mostMessageBytes, kafka.LargestMessage(b.client)))
	return limit - recordOverhead
}

func (b *binding) prepareSchemas(ctx context.Context, repinned bool) error {
	f, record := b.feed, &b.draft.Record
	if err := b.registrar.AddIDs(ctx, record, f, repinned); err != nil {
		return err
	}
	if repinned && record.ValueSchemaID == 0 && f.HasRevisions(record) {
		if err := b.avoidTakenRevision(ctx); err != nil {
			return err
		}
	}
	f.PinSchemas(record)

	stored := *record
	stored.Columns = f.ColumnNames()
	if err := statelog.CheckRoom(stored); err != nil {
		return fault.Holdf("%w, with %d columns and %d revisions of them; under table-settings, list fewer `columns`, "+
			"or give the table a new `topic` and run %s", err, len(stored.Columns), len(stored.Revisions), fault.Command("offsets reset", record.Name))
	}
	return nil
}
