package topics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// RouteSpec returns how a topic of an outbox table is created. Many messages have one
// key, so it is compacted only if the table's own topic-config says so.
func (o Options) RouteSpec(t *tables.Table, topic string) kafka.TopicSpec {
	spec := o.Spec(t, true)
	spec.Name = topic
	spec.Configs["cleanup.policy"] = cmp.Or(t.Settings().TopicConfig["cleanup.policy"], "delete")
	if spec.Configs["cleanup.policy"] == "delete" {
		spec.Tuning = nil
		if spec.Configs["retention.ms"] == "" {
			keep := strconv.FormatInt(o.KeepHistory.Milliseconds(), 10)
			spec.Tuning = []kafka.Tuning{{Name: "retention.ms", Value: keep, Cost: "a reader that pauses for longer misses messages"}}
		}
	}
	return spec
}

// AddRoutes gives each outbox table the route for which its next message waits. It returns
// the chosen tables without those that it holds, or that must wait for their topic.
func (inv *Inventory) AddRoutes(ctx context.Context, chosen []tables.Choice, creator *Creator) ([]tables.Choice, error) {
	var specs []kafka.TopicSpec
	causes, needy := map[*tables.Table]error{}, map[*tables.Table]kafka.Topic{}
	for _, t := range tables.Of(chosen) {
		need := t.Routes().Needed()
		if need == nil {
			continue
		}
		if _, known := t.Routes().Of(need.Topic); known {
			continue
		}
		needy[t], causes[t] = inv.inspectRoute(ctx, t, need.Topic)
		if fault.ScopeOf(causes[t]) > fault.Table {
			return nil, causes[t]
		}
		alsoNeeded := slices.ContainsFunc(specs, func(spec kafka.TopicSpec) bool { return spec.Name == need.Topic })
		if causes[t] == nil && !needy[t].Exists && !alsoNeeded {
			specs = append(specs, inv.opts.RouteSpec(t, need.Topic))
		}
	}
	created := creator.Create(ctx, specs, true)
	for t, topic := range needy {
		name := t.Routes().Needed().Topic
		if causes[t] == nil && !topic.Exists {
			topic = created[name]
		}
		switch {
		case causes[t] != nil:
		case topic.Exists:
			causes[t] = inv.addRoute(ctx, t, name, topic)
		case kafka.Refused(topic.Err):
			causes[t] = holdMessage(t, topic.Err)
		default:
			t.Stream().AwaitTopic(topic.Err.Error())
			continue
		}
		switch fault.ScopeOf(causes[t]) {
		case fault.None:
			delete(needy, t)
		case fault.Table:
			t.Stream().Hold(causes[t])
		default:
			return nil, causes[t]
		}
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(c tables.Choice) bool {
		_, stillNeedy := needy[c.Table]
		return stillNeedy
	}), nil
}

// holdMessage holds a table because of the message that waits for its route.
func holdMessage(t *tables.Table, cause error) error {
	if t.Load().State() != tables.NoLoad {
		return fault.Holdf("an old row cannot be sent: %w. Or correct or delete that row, and run %s", cause, fault.Command("snapshot", t.Name()))
	}
	return fault.Holdf("a message cannot be sent: %w. To go on without that message, run %s", cause, t.Routes().SkipCommand(t.Routes().Needed().At))
}

// inspectRoute describes the topic of a new route, and holds the table if that has another use.
func (inv *Inventory) inspectRoute(ctx context.Context, t *tables.Table, name string) (topic kafka.Topic, err error) {
	use := t.Routes().OtherUse(name)
	if use == "" {
		topic, use, err = inv.foreignUse(ctx, t, name)
	}
	switch {
	case use != "":
		return topic, holdMessage(t, fmt.Errorf("its route leads to %s; give the outbox a `topic` with a beginning of its own", use))
	case fault.ScopeOf(err) == fault.Table:
		return topic, err
	case err != nil:
		return topic, fault.FromTopic(err)
	case topic.Err != nil:
		return topic, holdMessage(t, fmt.Errorf("%w; the Kafka login needs to describe, read and write it", topic.Err))
	}
	return topic, nil
}

// foreignUse recognises the topics of other pipelines, for which no route may be taken either.
func (inv *Inventory) foreignUse(ctx context.Context, t *tables.Table, name string) (_ kafka.Topic, use string, _ error) {
	described, err := kafka.Describe(ctx, inv.client, name)
	topic := described[name]
	if err != nil || !topic.Exists {
		return topic, "", err
	}
	for _, own := range []func(string) string{offsets.Topic, offsets.RequestsTopic} {
		pipeline, found := strings.CutSuffix(name, own(""))
		if !found {
			continue
		}
		pair, err := kafka.Describe(ctx, inv.client, offsets.Topic(pipeline), offsets.RequestsTopic(pipeline))
		if err != nil || pair[offsets.Topic(pipeline)].Exists && pair[offsets.RequestsTopic(pipeline)].Exists {
			return topic, "a topic of another pipeline's state", err
		}
	}
	spans, err := kafka.StableSpans(ctx, inv.client, name)
	if err != nil {
		return topic, "", err
	}
	err = kafka.ReadLast(ctx, inv.client, spans, func(record *kgo.Record) {
		if codec.PositionOf(record) != nil && !codec.IsMessage(record) {
			use = "a topic that has another table's events"
		}
	})
	if err != nil || use != "" {
		return topic, use, err
	}
	configs, err := kafka.Configs(ctx, inv.client, name)
	if err == nil {
		if risk := CompactionRisk(t, name, configs); risk != nil {
			return topic, "", holdMessage(t, risk)
		}
	}
	return topic, "", err
}

// CompactionRisk refuses a topic that would keep only the last message of each key,
// unless the table's settings ask for that.
func CompactionRisk(t *tables.Table, topic string, configs map[string]string) error {
	if !strings.Contains(configs["cleanup.policy"], "compact") || strings.Contains(t.Settings().TopicConfig["cleanup.policy"], "compact") {
		return nil
	}
	return fmt.Errorf("topic %s is compacted, so it would keep only the last message of each key; set its cleanup.policy to delete, "+
		"or, if that is meant, set `topic-config: {cleanup.policy: compact}` for the table", topic)
}

func (inv *Inventory) addRoute(ctx context.Context, t *tables.Table, name string, topic kafka.Topic) error {
	t.Routes().Pin(name, topic)
	*inv.routeFacts(t, name) = RouteFacts{isNew: true}
	return inv.verifyRoutes(ctx, t)
}

// RouteFacts are what is known of a route's topic.
type RouteFacts struct {
	Topic   kafka.Topic
	Configs map[string]string

	// found and trusted are as in Facts.
	found   topicend.Finding
	trusted bool
	// isNew says that the route has just been added, and its topic has not been read yet.
	isNew bool
}

func (inv *Inventory) routeFacts(t *tables.Table, topic string) *RouteFacts {
	facts := inv.of(t)
	if facts.routes == nil {
		facts.routes = map[string]*RouteFacts{}
	}
	if facts.routes[topic] == nil {
		facts.routes[topic] = &RouteFacts{}
	}
	return facts.routes[topic]
}

// RouteFacts returns what Verify last found out about an outbox table's topics.
func (inv *Inventory) RouteFacts(t *tables.Table) map[string]RouteFacts {
	all := map[string]RouteFacts{}
	for topic, facts := range inv.of(t).routes {
		all[topic] = *facts
	}
	return all
}

// verifyOutboxes adds the holds of outbox tables to some others.
func (inv *Inventory) verifyOutboxes(ctx context.Context, chosen []tables.Choice, holds map[*tables.Table]error) error {
	for _, t := range tables.Of(chosen) {
		if !t.IsOutbox() {
			continue
		}
		holds[t] = inv.verifyRoutes(ctx, t)
		if fault.ScopeOf(holds[t]) > fault.Table {
			return holds[t]
		}
	}
	return nil
}

// verifyRoutes holds an outbox table whose topics are not as its record says.
func (inv *Inventory) verifyRoutes(ctx context.Context, t *tables.Table) error {
	described, err := kafka.Describe(ctx, inv.client, t.Topics()...)
	if err != nil {
		return fault.FromKafka(err)
	}
	for _, name := range t.Topics() {
		if err := inv.verifyRoute(ctx, t, name, described[name]); err != nil {
			return err
		}
	}
	return inv.verifyRouteEnds(ctx, t)
}

func (inv *Inventory) verifyRoute(ctx context.Context, t *tables.Table, name string, topic kafka.Topic) error {
	route, _ := t.Routes().Of(name)
	facts := inv.routeFacts(t, name)
	facts.trusted = facts.trusted && route.TopicID != "" && facts.Topic.ID == topic.ID
	switch {
	case topic.Err != nil:
		return fault.Holdf("%w; the Kafka login needs to describe, read and write it", topic.Err)
	case route.TopicID == "" && !topic.Exists:
		t.Routes().Drop(name)
		return nil
	case route.TopicID == "":
		t.Routes().Pin(name, topic)
	case !topic.Exists:
		return nil // the comparison says so
	}
	// A hold's remedy may be a setting of the topic.
	if facts.Topic != topic || t.Hold() != nil {
		configs, err := kafka.Configs(ctx, inv.client, name)
		if err != nil {
			return fault.FromTopic(err)
		}
		facts.Topic, facts.Configs = topic, configs
		t.Stream().RenewFeed()
	}
	if risk := CompactionRisk(t, name, facts.Configs); risk != nil {
		return fault.Holdf("%w", risk)
	}
	return inv.refusals.holdOf(name)
}
