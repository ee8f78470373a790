// Package bind gives tables their feeds. For each it works out the columns and the key,
// creates or adopts the topic, registers the schemas, and pins all that in the record.
package bind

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
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
)

// Share is how long a refresh goes on beginning new tables while others wait to stream. A
// registry with a quota can take a minute over the schemas of many.
const Share = time.Second

// errPostponed ends the binding of a new table that is left to a later refresh.
var errPostponed = errors.New("other new tables are being prepared first")

// Limits is told the largest message of each topic. A commit.Committer implements it.
type Limits interface {
	SetLimit(topic, topicID string, bytes int) error
}

// Binder binds the tables of one session, or rehearses that.
type Binder struct {
	Client    *kgo.Client
	Feeds     *feed.Factory
	Topics    topics.Options
	Inventory *topics.Inventory
	Registrar schemas.Registrar
	// The rest is not needed for a rehearsal. RouteCreator makes the topics of outboxes.
	Creator, RouteCreator *topics.Creator
	Limits                Limits
	Neighbours            *Neighbours

	postponed bool
}

// HasPostponed reports whether the last BindAll left new tables to the next.
func (b *Binder) HasPostponed() bool { return b.postponed }

// BindAll gives a feed to each table that has none, or one that is out of date. It holds those
// that cannot have one, and leaves those waiting whose topic is not there yet, or that are postponed.
func (b *Binder) BindAll(ctx context.Context, chosen []tables.Choice) error {
	b.postponed = false
	chosen, err := b.Inventory.AddRoutes(ctx, chosen, b.RouteCreator)
	if err != nil {
		return err
	}
	needy := slices.DeleteFunc(slices.Clone(chosen), func(c tables.Choice) bool { return !c.Table.Stream().NeedsFeed(c.Capture) })
	for _, c := range needy {
		c.Table.Stream().Stop()
	}
	needy, err = b.Neighbours.yield(ctx, needy)
	if err != nil {
		return err
	}
	registrar := b.Registrar.Cautious()
	bindings := make([]*binding, len(needy))
	anyPinned := slices.ContainsFunc(chosen, func(c tables.Choice) bool { return c.Table.Record().TopicID != "" })
	for i, c := range needy {
		bindings[i] = b.newBinding(c, registrar)
		isNew := c.Table.Record().TopicID == "" && c.Table.Stream().State() == tables.Preparing
		bindings[i].mayPostpone = isNew && anyPinned
	}
	prepareAll(ctx, bindings)
	b.createTopics(ctx, bindings, len(chosen))
	for _, binding := range bindings {
		waits := errors.Is(binding.err, errNoTopic) || errors.Is(binding.err, errPostponed)
		if !waits && fault.ScopeOf(binding.err) > fault.Table {
			return binding.err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, binding := range bindings {
		if err := b.finish(binding); err != nil {
			return err
		}
	}
	return nil
}

func (b *Binder) finish(binding *binding) error {
	t := binding.Table
	b.Inventory.Update(t, binding.topic, binding.configs)
	if errors.Is(binding.err, errNoTopic) {
		t.Stream().AwaitTopic(binding.topicDelay.Error())
		return nil
	}
	if errors.Is(binding.err, errPostponed) {
		b.postponed = true
		t.Stream().AwaitTopic(errPostponed.Error())
		return nil
	}
	if binding.err != nil {
		t.Stream().Hold(binding.err)
		return nil
	}
	t.Stream().Bind(binding.draft, binding.feed)
	if t.IsOutbox() {
		return b.setRouteLimits(binding)
	}
	return b.Limits.SetLimit(t.TopicName(), binding.topic.ID, binding.feed.MaxBytes+recordOverhead)
}

// Candidate is a table to rehearse, and its topic. One that does not exist is left so.
type Candidate struct {
	tables.Choice
	Topic kafka.Topic
}

// Rehearse is BindAll for a plan that will never be committed: it creates nothing.
// It returns, for each candidate, why that would be held.
func (b *Binder) Rehearse(ctx context.Context, candidates []Candidate) []error {
	bindings := b.rehearseAll(ctx, candidates)
	holds := make([]error, len(bindings))
	for i, binding := range bindings {
		holds[i] = binding.err
		if binding.err == nil {
			binding.Table.Stream().Rehearse(binding.draft, binding.feed)
		}
	}
	return holds
}

// Try is Rehearse that leaves the plan as it is. It fails for the first candidate that
// would be held, and otherwise returns the topics that BindAll would create.
func (b *Binder) Try(ctx context.Context, candidates []Candidate) (missing []kafka.TopicSpec, _ error) {
	for _, binding := range b.rehearseAll(ctx, candidates) {
		if binding.err != nil {
			return nil, fmt.Errorf("table %q: %w", binding.Table.Name(), binding.err)
		}
		if !binding.topic.Exists && !binding.Table.IsOutbox() {
			missing = append(missing, b.Topics.Spec(binding.Table, binding.feed.Keyed()))
		}
	}
	return missing, nil
}

func (b *Binder) rehearseAll(ctx context.Context, candidates []Candidate) []*binding {
	bindings := make([]*binding, len(candidates))
	for i, c := range candidates {
		bindings[i] = b.newBinding(c.Choice, b.Registrar)
		bindings[i].topic, bindings[i].rehearsal = c.Topic, true
	}
	prepareAll(ctx, bindings)
	return bindings
}

func (b *Binder) newBinding(c tables.Choice, registrar schemas.Registrar) *binding {
	facts := b.Inventory.Facts(c.Table)
	return &binding{
		Choice: c, client: b.Client, feeds: b.Feeds, opts: b.Topics, registrar: registrar,
		draft: c.Table.Stream().Draft(), topic: facts.Topic, found: facts.Found, foundAt: facts.FoundAt, routes: b.Inventory.RouteFacts(c.Table),
	}
}

func prepareAll(ctx context.Context, bindings []*binding) {
	const atOnce = 8
	var group errgroup.Group
	group.SetLimit(atOnce)
	// The time counts from the first table that may be postponed, so that some always advance.
	var since time.Time
	for _, b := range bindings {
		if b.mayPostpone && b.topic.Exists {
			since = cmp.Or(since, time.Now())
			if time.Since(since) > Share {
				b.err = errPostponed
				continue
			}
		}
		group.Go(func() error {
			b.err = b.prepare(ctx)
			return nil
		})
	}
	_ = group.Wait() // each keeps its own error
}

// createTopics prepares again each binding that lacked only its topic, if that can be had now.
func (b *Binder) createTopics(ctx context.Context, bindings []*binding, allTables int) {
	topicless := slices.DeleteFunc(slices.Clone(bindings), func(binding *binding) bool { return !errors.Is(binding.err, errNoTopic) })
	specs := make([]kafka.TopicSpec, len(topicless))
	for i, binding := range topicless {
		specs[i] = b.Topics.Spec(binding.Table, binding.feed.Keyed())
	}
	othersWait := len(topicless) < allTables
	created := b.Creator.Create(ctx, specs, othersWait)
	var ready []*binding
	for _, binding := range topicless {
		switch topic := created[binding.Table.TopicName()]; {
		case topic.Exists:
			mayPostpone := binding.mayPostpone
			*binding = *b.newBinding(binding.Choice, binding.registrar)
			binding.mayPostpone = mayPostpone
			binding.topic, binding.found = topic, topicend.Finding{}
			ready = append(ready, binding)
		case kafka.Refused(topic.Err):
			binding.err = fault.Holdf("%w", topic.Err)
		default:
			binding.topicDelay = topic.Err
		}
	}
	prepareAll(ctx, ready)
}
