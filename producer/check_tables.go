package producer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// rehearse binds each table as a session would, but creates and registers nothing.
func (c *checkup) rehearse(ctx context.Context, selected []*candidate) {
	bindings := c.rehearsals(ctx, selected)
	const atOnce = 8
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, b := range bindings {
		group.Go(func() error {
			b.err = c.bind(ctx, b, c.registry)
			return nil
		})
	}
	_ = group.Wait() // each keeps its own error
	for _, b := range bindings {
		t := b.table
		if b.err != nil && !errors.Is(b.err, errNotAsked) {
			c.refuse(t, b.err)
			continue
		}
		if t.Hold != nil {
			c.warn(tablesCheck, t.Name, "it was held when the pipeline last tried it: "+t.Hold.Reason, "")
		}
		if b.feed != nil {
			t.Table, t.feed = b.record, b.feed
			c.addNotes(ctx, t)
		}
	}
	if len(selected) > 0 {
		c.pass(tablesCheck, "tables whose columns, keys and schemas are fit to publish: %d", len(selected))
	}
	c.reportRegistry()
}

// rehearsals take a topic for missing where its records cannot be judged.
func (c *checkup) rehearsals(ctx context.Context, selected []*candidate) (bindings []*binding) {
	var topics map[string]kafka.Topic
	if c.stateKnown {
		tables := make([]*table, len(selected))
		for i, k := range selected {
			tables[i] = k.table
		}
		var err error
		if topics, err = describeTopics(ctx, c.client, tables); err != nil {
			c.fail(kafkaCheck, "", err)
		}
	}
	verified := c.verifyAll(ctx, selected, topics)
	for _, k := range selected {
		t, topic := k.table, topics[k.table.Topic]
		switch {
		case topic.Err != nil:
			topic = kafka.Topic{} // checkCluster has said why
		case topics == nil:
		case c.firstRun && !c.cfg.AdoptTopics && topic.Exists:
			if err := c.checkTopicsUnused(ctx, c.client, []*table{t}); err != nil {
				c.fail(topicsCheck, t.Topic, err)
				topic = kafka.Topic{}
			}
		default:
			if !verified[t] {
				continue
			}
		}
		if !k.refused {
			bindings = append(bindings, &binding{choice: k.choice, record: t.Table, topic: topic, rehearsal: true})
		}
	}
	return bindings
}

// verifyAll reports each mismatch that a run would find, and returns the tables
// that would not be held for one. It passes over those whose topics it cannot see.
func (c *checkup) verifyAll(ctx context.Context, selected []*candidate, topics map[string]kafka.Topic) map[*table]bool {
	if topics == nil {
		return nil
	}
	var chosen []choice
	for _, k := range selected {
		if topics[k.table.Topic].Err == nil {
			chosen = append(chosen, k.choice)
		}
	}
	passed, err := c.verify(ctx, chosen, c.distrust, c.refuse)
	if err != nil {
		c.fail(tablesCheck, "", err)
	}
	verified := map[*table]bool{}
	for _, k := range passed {
		verified[k.table] = true
	}
	return verified
}

func (c *checkup) addNotes(ctx context.Context, t *table) {
	notes := slices.Concat(t.feed.capture.Warnings, c.topicNotes(t))
	switch t.Doubt {
	case offsets.DoubtRows:
		notes = append(notes, "its rows may have changed without change rows; the pipeline will compare it with its topic")
	case offsets.DoubtStale:
		notes = append(notes, "its rows have changed without change rows; the pipeline will publish them again")
	default:
	}
	// With --manage-capture the pipeline would act on these, and so would asking for them.
	if !c.cfg.ManageCapture {
		more, _ := c.captureNotes(ctx, t) // only acting can fail
		notes = append(notes, more...)
	}
	for _, note := range notes {
		c.warn(tablesCheck, t.Name, note, "")
	}
}

func (c *checkup) reportRegistry() {
	if !c.cfg.Format.NeedsRegistry() {
		return
	}
	r := c.registry
	if r.doubt != nil {
		c.warn(registryCheck, "", "schemas could not be tested, and may be refused: "+r.doubt.Error(), "")
	}
	if r.tester == nil {
		c.skip(registryCheck, "schemas were not tested against the registry", "")
	}
	c.pass(registryCheck, "the schema registry answers")
	if r.anyNew {
		c.skip(registryCheck, "the right to register new schemas cannot be tested without registering one", "")
	}
}

// errNotAsked ends a rehearsal that needs a registry which does not answer.
var errNotAsked = errors.New("the registry was not asked")

// schemaTester is a Registry that can say what Register would do.
type schemaTester interface {
	WouldRegister(ctx context.Context, subject, schema string) (isNew bool, err error)
}

// dryRegistry refuses what the registry would, and registers nothing.
type dryRegistry struct {
	Registry
	answers bool
	tester  schemaTester

	mu sync.Mutex
	// anyNew says that a run would add a schema, and doubt why one could not be tested.
	anyNew bool
	doubt  error
}

func newDryRegistry(registry Registry, answers bool) *dryRegistry {
	r := &dryRegistry{Registry: registry, answers: answers}
	if answers {
		r.tester, _ = registry.(schemaTester)
	}
	return r
}

func (r *dryRegistry) Register(ctx context.Context, subject, text string) (int, error) {
	const anyID = 1
	if r.tester == nil || r.inDoubt() {
		return anyID, nil
	}
	isNew, err := r.tester.WouldRegister(ctx, subject, text)
	if errors.Is(err, schema.ErrIncompatible) || errors.Is(err, schema.ErrReadOnly) {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.anyNew = r.anyNew || isNew; err != nil {
		r.doubt = err
	}
	return anyID, nil
}

// inDoubt spares each further table the wait for a registry that has gone silent.
func (r *dryRegistry) inDoubt() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Is(r.doubt, schema.ErrUnavailable)
}

func (r *dryRegistry) Schema(ctx context.Context, id int) (string, error) {
	if !r.answers || r.inDoubt() {
		return "", source.Errorf(errNotAsked, "schema %d was not fetched", id)
	}
	return r.Registry.Schema(ctx, id)
}
