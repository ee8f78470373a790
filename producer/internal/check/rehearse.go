package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/advice"
	"github.com/ctcast/ctcast/producer/internal/bind"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/producer/internal/verify"
)

// rehearse verifies and binds each table as a session would, but creates and registers nothing.
func (c *checker) rehearse(ctx context.Context, selected []*candidate) {
	p := c.pipeline
	onlooker := topics.Onlooker{Cluster: topicend.Cluster{Client: c.client}, Pipeline: p.Name}
	inventory := topics.NewInventory(p.Topics, c.client, c.plan, onlooker, &topics.Refusals{})
	binder := &bind.Binder{
		Client: c.client, Feeds: feed.NewFactory(p.Feeds, c.db), Topics: p.Topics, Inventory: inventory, Registrar: c.registry.Registrar(),
	}
	candidates := c.verifiedCandidates(ctx, selected, inventory)
	formerFilters := map[*tables.Table]string{}
	for _, k := range candidates {
		if record := k.Table.Record(); record.ValueSchemaID != 0 {
			formerFilters[k.Table] = record.Where
		}
	}
	var bound []*tables.Table
	for i, err := range binder.Rehearse(ctx, candidates) {
		t := candidates[i].Table
		if err != nil && !errors.Is(err, schemas.ErrNotAsked) {
			c.report.hold(t, err)
			continue
		}
		if t.Hold() != nil {
			c.report.warn(tablesCheck, t.Name(), "it was held when the pipeline last tried it: "+t.Hold().Reason, "")
		}
		if err == nil {
			if former, published := formerFilters[t]; published && former != t.Record().Where {
				c.report.warn(tablesCheck, t.Name(), "its filter has changed; the pipeline will load the rows that now match, and delete those that no longer do", "")
			}
			c.reportNotes(t, inventory)
			bound = append(bound, t)
		}
	}
	c.checkTimes(ctx, bound)
	c.checkVouchedKeys(ctx, bound)
	if len(selected) > 0 {
		c.report.pass(tablesCheck, "tables whose columns, keys and schemas are fit to publish: %d", len(selected))
	}
	if p.NeedsRegistry {
		c.reportRegistry()
	}
}

// verifiedCandidates returns the tables that a run would try to bind. It takes a topic
// for missing where its records cannot be judged.
func (c *checker) verifiedCandidates(ctx context.Context, selected []*candidate, inventory *topics.Inventory) (candidates []bind.Candidate) {
	described := c.describeTopics(ctx, selected)
	var visible []tables.Choice
	for _, k := range selected {
		if described != nil && described[k.Table.TopicName()].Err == nil {
			visible = append(visible, k.Choice)
		}
	}
	var verified []tables.Choice
	if described != nil {
		verified = c.verify(ctx, visible, inventory)
	}
	for _, k := range selected {
		topic := described[k.Table.TopicName()]
		switch {
		case described == nil, topic.Err != nil:
			topic = kafka.Topic{} // the check of the cluster has said why
		case c.firstRun && !c.pipeline.Topics.Adopt && topic.Exists:
			if err := c.pipeline.Topics.CheckUnused(ctx, c.client, []*tables.Table{k.Table}); err != nil {
				c.report.fail(topicsCheck, k.Table.TopicName(), err)
				topic = kafka.Topic{}
			}
		case !slices.Contains(verified, k.Choice):
			continue
		}
		if !k.refused {
			candidates = append(candidates, bind.Candidate{Choice: k.Choice, Topic: topic})
		}
	}
	return candidates
}

// describeTopics returns nil if the topics cannot be compared with the state.
func (c *checker) describeTopics(ctx context.Context, selected []*candidate) map[string]kafka.Topic {
	if !c.stateKnown {
		return nil
	}
	var names []string
	for _, k := range selected {
		names = append(names, k.Table.Topics()...)
	}
	described, err := kafka.Describe(ctx, c.client, names...)
	if err != nil {
		c.report.fail(kafkaCheck, "", err)
		return nil
	}
	return described
}

// verify reports each hold that a run's verifiers would find, and returns the other tables.
func (c *checker) verify(ctx context.Context, chosen []tables.Choice, inventory *topics.Inventory) []tables.Choice {
	p := c.pipeline
	sideTopics := side.New(p.Side, c.client, c.plan, schemas.NewRegistrar(p.Registry))
	// No table has a feed yet, so the patrol makes no round, and has nothing to warn of.
	patrol := schemas.NewPatrol(p.Registry, sideTopics, job.NewGroup(), func(_, _ string) {})
	passed, err := verify.Run(ctx, verify.Standard(p.Source, inventory, patrol, p.NeedsRegistry), chosen, c.report.hold)
	if err != nil {
		c.report.fail(tablesCheck, "", err)
	}
	return passed
}

func (c *checker) reportNotes(t *tables.Table, inventory *topics.Inventory) {
	notes := slices.Concat(t.Feed().Capture.Warnings, inventory.Notes(t))
	switch t.Doubt().Kind() {
	case offsets.DoubtRows:
		notes = append(notes, "its rows may have changed without change rows; the pipeline will compare it with its topic")
	case offsets.DoubtStale:
		notes = append(notes, "its rows have changed without change rows; the pipeline will publish them again")
	default:
	}
	if outbox := t.Feed().Outbox; outbox != nil {
		c.report.skip(topicsCheck, fmt.Sprintf("table %q is an outbox, whose topics %s are made as messages need them; those that it does not have yet were not tested",
			t.Name(), outbox.TopicPattern()), "give the Kafka login the ACLs Create, Read, Write and DescribeConfigs on those topics, for instance by their prefix")
	}
	// With --manage-capture the pipeline would see to these itself.
	if !c.opts.Needs.ManageCapture {
		captureNotes, _ := advice.ForCaptures(t)
		notes = append(notes, captureNotes...)
	}
	for _, note := range notes {
		c.report.warn(tablesCheck, t.Name(), note, "")
	}
}

func (c *checker) reportRegistry() {
	if err := c.pipeline.CheckNamespaces(c.plan.Tables(), c.stateKnown && c.firstRun); err != nil {
		c.report.fail(registryCheck, "", err)
	}
	outcome := c.registry.Outcome()
	if outcome.Untested != nil {
		c.report.warn(registryCheck, "", "schemas could not be tested, and may be refused: "+outcome.Untested.Error(), "")
	}
	if !outcome.Tested {
		c.report.skip(registryCheck, "schemas were not tested against the registry", "")
	}
	c.report.pass(registryCheck, "the schema registry answers")
	if outcome.AnyNew {
		c.report.skip(registryCheck, "the right to register new schemas cannot be tested without registering one", "")
	}
}
