package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/preflight"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Takeover is one attempt to continue a connector's topics.
type Takeover struct {
	// Plan has each of the Chosen tables ready to be bound.
	Plan   *tables.Plan
	Chosen []tables.Choice
	Report *Report

	examiner *examiner
	// watched are the names of all the connector's topics.
	watched []string
	// sieves has one for each table that has been examined.
	sieves []*sieve
	// transactionKeyID is the schema id of the keys in the transaction topic, if it has any.
	transactionKeyID int
}

// Examine reads the connector's offset and topics, and the source's changes between the
// two. It refuses where they do not show how to go on. Reads of changes have some limit.
func Examine(ctx context.Context, p *preflight.Pipeline, from Connector, limit source.Limit) (*Takeover, error) {
	log, oneLog := p.Source.(source.Log)
	if !oneLog {
		return nil, fault.FromConfig(errors.New("a connector can be continued only from a source with one log"))
	}
	if p.Feeds.Format.Encoding == schema.NativeAvro {
		return nil, fault.FromConfig(errors.New("a connector's topics can be continued only in one of Debezium's formats"))
	}
	client, err := kafka.Connect(ctx, p.Kafka)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	_, err = statelog.Read(ctx, client, p.Name)
	if err := CheckNoState(p.Name, err); err != nil {
		return nil, err
	}
	t := &Takeover{examiner: &examiner{pipeline: p, client: client, connector: from, log: log, format: p.Feeds.Format, limit: limit}}
	if err := t.locate(ctx); err != nil {
		return nil, err
	}
	quiet := time.After(from.Quiet)
	if err := t.examiner.findRelease(ctx); err != nil {
		return nil, err
	}
	refused := t.examineAll(ctx)
	if refused == nil {
		refused = t.rehearse(ctx)
	}
	select {
	case <-quiet:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A connector that is still running explains whatever else was wrong.
	if err := cmp.Or(t.CheckStill(ctx, client), refused); err != nil {
		return nil, err
	}
	return t, nil
}

// CheckNoState takes the error of reading a pipeline's state, and fails unless there is none.
func CheckNoState(pipeline string, readErr error) error {
	switch {
	case errors.Is(readErr, statelog.ErrNoState):
		return nil
	case readErr != nil:
		return readErr
	}
	return fmt.Errorf("pipeline %q already has state in topic %s; continue it with `ctcast run`, or import under another --name",
		pipeline, offsets.Topic(pipeline))
}

// locate finds the offset, the tables and the present ends of their topics.
func (t *Takeover) locate(ctx context.Context) (err error) {
	x := t.examiner
	if err := x.findStart(ctx); err != nil {
		return err
	}
	if err := t.chooseTables(ctx); err != nil {
		return err
	}
	t.watched, x.outboxes = x.pipeline.Side.Names(), map[*tables.Table]*outbox{}
	for _, c := range t.Chosen {
		t.watched = append(t.watched, c.Table.Topics()...)
		if !c.Table.IsOutbox() {
			continue
		}
		x.outboxes[c.Table], err = x.listMessages(ctx, c)
		if err != nil {
			return fmt.Errorf("table %q: %w", c.Table.Name(), err)
		}
		t.watched = append(t.watched, x.outboxes[c.Table].topics()...)
	}
	t.watched = slices.Compact(slices.Sorted(slices.Values(t.watched)))
	x.topics, x.spans, err = observe(ctx, x.client, t.watched)
	return err
}

func (t *Takeover) chooseTables(ctx context.Context) error {
	x, opts := t.examiner, t.examiner.pipeline.Tables
	captured, err := x.pipeline.Source.Tables(ctx)
	if err != nil {
		return err
	}
	opts.FromEarliest = false // the connector's offset says where to begin
	t.Plan = tables.New(opts, x.db, x.start, x.mark)
	added, err := x.pipeline.CheckTables(ctx, t.Plan, captured, true)
	if err != nil {
		return err
	}
	for _, table := range added {
		capture, err := table.Captures().StartingAt(x.start)
		if err == nil {
			err = capture.Fault
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table.Name(), err)
		}
		if !capture.Covers(x.start) {
			return fmt.Errorf("capture instance %q of table %q does not reach back to the connector's offset %s: cleanup has passed it, or capture began later. "+
				"Let the connector publish a new change and stop it again, or leave the table out", capture.Name, table.Name(), x.offset.Commit)
		}
		t.Chosen = append(t.Chosen, tables.Choice{Table: table, Capture: capture})
	}
	return nil
}

// observe describes some topics, and where the partitions of those that exist end.
func observe(ctx context.Context, client *kgo.Client, names []string) (map[string]kafka.Topic, []kafka.Span, error) {
	described, err := kafka.Describe(ctx, client, names...)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range described {
		if topic.Err != nil {
			return nil, nil, fmt.Errorf("%w; the Kafka login needs to describe, read and write it", topic.Err)
		}
	}
	existing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !described[name].Exists })
	spans, err := kafka.Spans(ctx, client, existing...)
	return described, spans, err
}

// CheckStill fails if the connector's topics or its offset have moved since they were examined.
func (t *Takeover) CheckStill(ctx context.Context, client *kgo.Client) error {
	const remedy = "the connector is still running. Stop it with PUT /connectors/NAME/stop, or delete it if Kafka is older than 3.5, and try again"
	x := t.examiner
	_, spans, err := observe(ctx, client, t.watched)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if span.To != x.firstEndOf(span) {
			if byOthers, err := t.grewByOthers(ctx, client, span); !byOthers || err != nil {
				return cmp.Or(err, fmt.Errorf("topic %s has just grown: %s", span.Topic, remedy))
			}
		}
	}
	offset, err := x.connector.Offset(ctx)
	if err == nil && offset != x.offset {
		err = errors.New("a new offset has just been stored: " + remedy)
	}
	return err
}

// examineAll examines the topics at once, and then gives the plan and the report what they show.
func (t *Takeover) examineAll(ctx context.Context) error {
	x := t.examiner
	if len(x.outboxes) == 0 && !slices.ContainsFunc(t.Chosen, func(c tables.Choice) bool { return x.topics[c.Table.TopicName()].Exists }) {
		return fmt.Errorf("none of the tables' topics exists, such as %s; check --brokers, and whether a transform renames them", t.Chosen[0].Table.TopicName())
	}
	const atOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	var transactions transactionEnds
	group.Go(func() (err error) {
		transactions, err = x.examineTransactions(ctx)
		return err
	})
	found := make([]finding, len(t.Chosen))
	for i, c := range t.Chosen {
		group.Go(func() error {
			if err := x.examine(ctx, c, &found[i]); err != nil {
				return fmt.Errorf("table %q: %w", c.Table.Name(), err)
			}
			return nil
		})
	}
	refused := group.Wait()
	for i := range found {
		t.sieves = append(t.sieves, found[i].sieve)
	}
	if err := cmp.Or(refused, t.checkOriginsFound()); err != nil {
		return err
	}

	t.transactionKeyID = transactions.keyID
	t.Plan.InheritTransactions(transactions.last)
	t.Report = &Report{Offset: x.offset, Release: x.release}
	for i, c := range t.Chosen {
		c.Table.Stream().Inherit(c.Capture, found[i].inheritance, time.Now())
		c.Table.InheritDescriptions(found[i].described)
		for _, route := range found[i].routes {
			if topic := x.topics[route.Topic]; topic.Exists {
				c.Table.Routes().Pin(route.Topic, topic)
			}
		}
		t.Report.Topics = append(append(t.Report.Topics, found[i].report), found[i].routes...)
	}
	return nil
}

// CheckTransactionKeys makes sure that a transaction's end will join its beginning in that topic, if there is one.
func (t *Takeover) CheckTransactionKeys(topic *event.SideTopic) error {
	if t.transactionKeyID == 0 || topic.KeyID == t.transactionKeyID {
		return nil
	}
	return fmt.Errorf("the keys in topic %s have schema %d, but the registry gives ctcast's the id %d; check --registry, and the key converter's options",
		topic.Name, t.transactionKeyID, topic.KeyID)
}
