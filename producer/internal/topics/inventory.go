package topics

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// patience is how long a refresh waits for what it can also learn at the next.
const patience = 5 * time.Second

// Inventory is what a session knows of the tables' topics besides their records.
type Inventory struct {
	opts     Options
	client   *kgo.Client
	plan     *tables.Plan
	viewer   Viewer
	refusals *Refusals
	facts    map[*tables.Table]*Facts
	// ownConfigs has the settings of Options.Own, as of ownConfigsAt.
	ownConfigs   map[string]map[string]string
	ownConfigsAt time.Time
}

// Facts are what is known of one topic.
type Facts struct {
	// Topic is as of the last refresh. It may have more partitions than are used.
	Topic kafka.Topic
	// Found is how the topic ended at FoundAt.
	Found   topicend.Finding
	FoundAt time.Time
	// trusted says that only a change in the topic's id or offsets is a reason to look again.
	trusted bool
	// searched is the table's ID and generation when Found was set without the help of a topic id.
	searched search

	// routes is keyed by topic, and set only for an outbox.
	routes map[string]*RouteFacts

	spans     []kafka.Span
	configs   map[string]string
	configsAt time.Time
}

// NewInventory returns an inventory that knows nothing yet.
func NewInventory(opts Options, client *kgo.Client, plan *tables.Plan, viewer Viewer, refusals *Refusals) *Inventory {
	return &Inventory{
		opts: opts, client: client, plan: plan, viewer: viewer, refusals: refusals,
		facts: map[*tables.Table]*Facts{}, ownConfigs: map[string]map[string]string{},
	}
}

func (inv *Inventory) of(t *tables.Table) *Facts {
	if inv.facts[t] == nil {
		inv.facts[t] = &Facts{}
	}
	return inv.facts[t]
}

// Facts returns what Verify last found out about a table's topic.
func (inv *Inventory) Facts(t *tables.Table) Facts { return *inv.of(t) }

// Update takes a topic that has been prepared for a new feed, and its settings if they were read.
func (inv *Inventory) Update(t *tables.Table, topic kafka.Topic, configs map[string]string) {
	facts := inv.of(t)
	facts.Topic = topic
	facts.configs, facts.configsAt = configs, time.Now()
}

// MayLackRows reports whether a table's topic is not meant to have every row: it was
// never loaded, or its records expire.
func (inv *Inventory) MayLackRows(t *tables.Table) bool {
	neverLoaded := inv.opts.SkipSnapshot && t.Record().Base == nil
	return neverLoaded || kafka.Expires(inv.of(t).configs)
}

// Verify returns a hold for each table whose topic does not end as the state says. It
// reads a topic's last records once in a session, and again only if the topic's id or
// offsets are not what the session's own commits lead to.
func (inv *Inventory) Verify(ctx context.Context, chosen []tables.Choice) (map[*tables.Table]error, error) {
	all := slices.DeleteFunc(tables.Of(chosen), (*tables.Table).IsOutbox)
	if err := inv.adoptPlainTopics(ctx, all); err != nil {
		return nil, fault.FromKafka(err)
	}
	described, err := kafka.Describe(ctx, inv.client, NamesOf(all)...)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	var doubtful, known []*tables.Table
	for _, t := range all {
		facts, topic := inv.of(t), described[t.TopicName()]
		sameTopic := topic.ID == facts.Topic.ID && (t.Record().TopicID != "" || facts.wasSearched(t))
		switch {
		case topic.Err != nil:
			facts.Topic, facts.trusted = topic, false
			facts.Found = topicend.Finding{Mismatch: topic.Err}
		case !facts.trusted || !sameTopic || t.Topic().CopyApproved():
			facts.Topic, facts.trusted = topic, false
			doubtful = append(doubtful, t)
		case topic.Exists:
			facts.Topic = topic
			known = append(known, t)
		}
	}
	if err := inv.compare(ctx, inv.withSharers(all, append(doubtful, inv.moved(ctx, known)...))); err != nil {
		return nil, err
	}
	inv.refreshConfigs(ctx, known)
	found := map[*tables.Table]error{}
	for _, t := range all {
		found[t] = errors.Join(withRemedy(t, inv.of(t).Found.Mismatch), inv.refusals.holdOf(t.TopicName()))
		if found[t] == nil {
			found[t] = inv.verifyUncompacted(t)
			inv.verifyStart(t)
		}
	}
	return found, inv.verifyOutboxes(ctx, chosen, found)
}

// adoptPlainTopics lets --adopt-topics find a topic by its plain name, where its consumers are.
func (inv *Inventory) adoptPlainTopics(ctx context.Context, all []*tables.Table) error {
	if !inv.opts.Adopt {
		return nil
	}
	for _, t := range all {
		plain := t.Topic().PlainAlternative()
		if plain == "" {
			continue
		}
		described, err := kafka.Describe(ctx, inv.client, t.TopicName(), plain)
		if err != nil {
			return err
		}
		if described[plain].Exists && !described[t.TopicName()].Exists {
			t.Topic().UsePlainAlternative()
		}
	}
	return nil
}

// moved returns the tables with an idle partition that has grown or shrunk. The
// committer watches the busy ones. A partition that does not answer is passed over, as
// it must not stop the other tables, and nothing can be written to it.
func (inv *Inventory) moved(ctx context.Context, known []*tables.Table) (moved []*tables.Table) {
	if len(known) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	names := NamesOf(known)
	expected := inv.viewer.Expected(names)
	reachable := kafka.ReachableSpans(ctx, inv.client, names...)
	disturbed, _ := inv.viewer.Disturbed(ctx, slices.Concat(slices.Collect(maps.Values(reachable))...)) // the next refresh tries again
	for _, t := range known {
		facts, spans := inv.of(t), reachable[t.TopicName()]
		if len(spans) == facts.Topic.Partitions {
			facts.spans = spans
		}
		if slices.ContainsFunc(spans, expected.Contradicts) || disturbed[t.TopicName()] != nil {
			moved = append(moved, t)
		}
	}
	return moved
}

func (inv *Inventory) compare(ctx context.Context, doubtful []*tables.Table) error {
	if len(doubtful) == 0 {
		return nil
	}
	state := &offsets.State{Pipeline: inv.plan.Pipeline()}
	growers, evidence := make([]commit.Grower, len(doubtful)), make([]topicend.Evidence, len(doubtful))
	for i, t := range doubtful {
		growers[i], evidence[i] = t.Topic(), topicend.EvidenceOf(state, new(t.Record()))
	}
	findings, err := inv.viewer.Compare(ctx, growers, evidence)
	if err != nil {
		return err
	}
	for _, t := range doubtful {
		inv.takeFinding(t, findings[t.ID()])
	}
	return nil
}

func (inv *Inventory) takeFinding(t *tables.Table, found topicend.Finding) {
	facts, record := inv.of(t), t.Record()
	switch {
	case t.Topic().CopyApproved() && errors.Is(found.Mismatch, topicend.ErrCopy):
		found.Mismatch = nil
		t.Topic().MoveToCopy(facts.Topic.ID, found.Ends)
	case record.Ends == nil && errors.Is(found.Mismatch, topicend.ErrAhead):
		t.Topic().SetEnds(offsets.Ends{}) // so that a later generation does not excuse it
	case found.Mismatch != nil:
	case record.TopicID == "":
		t.Topic().SetEnds(found.Ends)
	case record.Ends == nil || record.TopicID != facts.Topic.ID:
		t.Topic().Recognize(facts.Topic.ID, found.Ends)
	}
	t.Topic().DropApproval()
	// An open transaction may end, and a right be granted, without a change in the offsets.
	mayPass := errors.Is(found.Mismatch, topicend.ErrOpen) || kafka.RefusedByTopic(found.Mismatch)
	facts.Found, facts.FoundAt, facts.searched = found, time.Now(), searchOf(t)
	facts.spans, facts.trusted = found.Spans, !mayPass
}

// verifyStart doubts a table whose topic has lost its oldest records since it was last
// verified. Where the topic's own settings remove them, a load would not last.
func (inv *Inventory) verifyStart(t *tables.Table) {
	facts := inv.of(t)
	meantToBeWhole := facts.configs != nil && !kafka.Expires(facts.configs) && !inv.opts.SkipSnapshot
	if !meantToBeWhole || t.Load().State() != tables.NoLoad {
		return
	}
	for _, span := range truncated(t, facts.spans) {
		ends := maps.Clone(t.Topic().Ends())
		if end, written := ends[span.Partition]; written && span.From > end.Start {
			end.Start = span.From
			ends[span.Partition] = end
			t.Topic().SetEnds(ends)
			t.Doubt().RaiseAnew("the oldest records of topic " + t.TopicName() + " are gone")
		}
	}
}

// truncated returns the partitions that have lost records which no later load has made up for.
func truncated(t *tables.Table, spans []kafka.Span) (lost []kafka.Span) {
	base := t.Record().Base
	for _, span := range spans {
		if span.From > base.Offset(span.Partition) {
			lost = append(lost, span)
		}
	}
	return lost
}

// withRemedy turns a topic's mismatch into a hold. Only a topic that is behind is a
// gap: were the others loaded again unasked, two pipelines would take one topic from
// each other for ever.
func withRemedy(t *tables.Table, mismatch error) error {
	if mismatch == nil {
		return nil
	}
	snapshot := fault.Command("snapshot", t.Name())
	switch {
	case errors.Is(mismatch, topicend.ErrBehind):
		return source.Errorf(fault.ErrTopicGap, "%w. Run %s to load the table again; offsets set cannot bring the events back", mismatch, snapshot)
	case errors.Is(mismatch, topicend.ErrAhead):
		return fault.Holdf("%w. Once nothing else writes to it, run %s to load the table again above those records; "+
			"or give the table another `topic` under table-settings and run %s", mismatch, snapshot, fault.Command("offsets reset", t.Name()))
	case errors.Is(mismatch, topicend.ErrCopy):
		return fault.Holdf("%w. Once the copying has stopped, run %s to check all of it and go on from there, or else %s to load the table again",
			mismatch, fault.Command("offsets accept-copy", t.Name()), snapshot)
	case errors.Is(mismatch, topicend.ErrOpen):
		return fault.Holdf("%w; stop that producer, or abort a hanging transaction with kafka-transactions.sh", mismatch)
	}
	return fault.Holdf("%w; the Kafka login needs to describe, read and write it", mismatch)
}
