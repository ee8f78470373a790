package topics

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// errUnderWay is why a topic is missing while the cluster has not answered yet.
var errUnderWay = errors.New("its topic is being created")

// Creator creates the topics of one session. It does so in the background and on its own
// connections, so that a cluster which is slow at it delays only the tables that lack a topic.
type Creator struct {
	opts Options
	plan *tables.Plan
	jobs *job.Group

	// call is nil unless topics are being created.
	call  *job.Call[map[string]kafka.Topic]
	tries map[string]*try
	// throttledUntil is when the cluster may be asked again.
	throttledUntil time.Time
}

// try is how the creation of one topic last ended.
type try struct {
	topic   kafka.Topic
	retries job.Retries
}

// NewCreator returns a creator that has tried nothing yet.
func NewCreator(opts Options, plan *tables.Plan, jobs *job.Group) *Creator {
	return &Creator{opts: opts, plan: plan, jobs: jobs, tries: map[string]*try{}}
}

// Create takes all the topics that are missing, and returns each either as it was created
// or with an Err. It waits for a topic's first try, but only briefly if othersWait.
func (c *Creator) Create(ctx context.Context, specs []kafka.TopicSpec, othersWait bool) map[string]kafka.Topic {
	specs = OneForEachTopic(specs)
	tries, anyNew := make(map[string]*try, len(specs)), false
	for _, spec := range specs {
		tries[spec.Name] = c.tries[spec.Name]
		if tries[spec.Name] == nil {
			tries[spec.Name], anyNew = &try{topic: kafka.Topic{Err: errUnderWay}}, true
		}
	}
	c.tries = tries
	started := c.startDue(ctx, specs)
	if started && anyNew {
		wait := 30 * time.Second
		if othersWait {
			wait = time.Second
		}
		c.call.WaitAtMost(wait)
		c.collect()
	}
	topics := make(map[string]kafka.Topic, len(specs))
	for name, try := range c.tries {
		topics[name] = try.topic
	}
	// A topic that is asked for again has been deleted since.
	maps.DeleteFunc(c.tries, func(_ string, try *try) bool { return try.topic.Exists })
	return topics
}

// startDue begins to create the topics whose pause is over, and reports whether it has.
func (c *Creator) startDue(ctx context.Context, specs []kafka.TopicSpec) bool {
	due := slices.DeleteFunc(slices.Clone(specs), func(spec kafka.TopicSpec) bool {
		try := c.tries[spec.Name]
		return try.topic.Exists || !try.retries.Due()
	})
	if c.call != nil || len(due) == 0 || time.Now().Before(c.throttledUntil) {
		return false
	}
	c.call = job.StartCall(ctx, c.jobs, func(ctx context.Context) (map[string]kafka.Topic, error) {
		return createAll(ctx, c.opts.Kafka, due), nil
	})
	return true
}

func createAll(ctx context.Context, opts []kgo.Opt, specs []kafka.TopicSpec) map[string]kafka.Topic {
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		topics := make(map[string]kafka.Topic, len(specs))
		for _, spec := range specs {
			topics[spec.Name] = kafka.Topic{Err: err}
		}
		return topics
	}
	defer client.Close()
	return kafka.Create(ctx, client, specs...)
}

// collect takes the result of a call that has ended, and reports whether there was one.
func (c *Creator) collect() bool {
	if c.call == nil || !c.call.Done() {
		return false
	}
	topics, _ := c.call.Result() // each topic has its own error
	c.call = nil
	schedule := c.opts.Schedule
	for name, try := range c.tries {
		topic, asked := topics[name]
		if !asked {
			continue
		}
		try.topic = topic
		if throttled, isThrottled := errors.AsType[*kafka.ThrottledError](topic.Err); isThrottled {
			// The quota may be raised meanwhile, so a very long wait is cut short.
			c.throttledUntil = time.Now().Add(min(throttled.Wait, max(schedule.LongPause(), time.Second)))
		} else if topic.Err != nil {
			try.retries.Postpone(schedule)
		}
	}
	return true
}

// Step asks for a refresh once a creation has ended. It is a commit.Step.
func (c *Creator) Step(context.Context, *commit.Batch) (busy bool, _ error) {
	if c.collect() {
		c.plan.RefreshSoon()
	}
	return false, nil
}
