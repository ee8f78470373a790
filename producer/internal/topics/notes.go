package topics

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Notes returns what the operator should know about the topic of a table that has a feed.
func (inv *Inventory) Notes(t *tables.Table) (notes []string) {
	if t.IsOutbox() {
		return nil
	}
	f := t.Feed()
	facts := inv.of(t)
	topic := t.TopicName()
	if !f.Keyed() && t.Settings().Key == nil {
		notes = append(notes, "the table has no usable key, so it is published with null keys to a topic that is never compacted; "+
			"to key it, set `key` under table-settings before its first event")
	}
	used := t.Record().Partitions
	if wanted := t.Settings().Partitions; used > 0 && wanted > 0 && wanted != used {
		notes = append(notes, fmt.Sprintf("the settings say `partitions: %d`, but the table's events stay spread over the %d that topic %s began with; "+
			"to change that, give the table a new `topic` under table-settings and run %s", wanted, used, topic, fault.Command("offsets reset", t.Name())))
	}
	if used > 0 && facts.Topic.Partitions > used {
		notes = append(notes, fmt.Sprintf("topic %s now has %d partitions; only the first %d are used, so that every key stays in its partition",
			topic, facts.Topic.Partitions, used))
	}
	if configured := t.Topic().Configured(); configured != topic {
		notes = append(notes, fmt.Sprintf("the settings name topic %s, but the table stays in %s until you run %s",
			configured, topic, fault.Command("offsets reset", t.Name())))
	} else if t.Topic().ConfiguredShare() != t.Topic().Share() {
		notes = append(notes, fmt.Sprintf("`shared-topic`, `origin` or `origin-field` has changed, but the table's keys in topic %s stay as they began; "+
			"to change them, give the table a new `topic` under table-settings and run %s", topic, fault.Command("offsets reset", t.Name())))
	}
	for _, risk := range Risks(facts.configs, f.Keyed() && !f.SharesKey()) {
		notes = append(notes, fmt.Sprintf("topic %s: %s; %s", topic, risk.Cause, risk.Remedy))
	}
	if !kafka.OnlyCompacts(facts.configs) && len(truncated(t, facts.spans)) > 0 {
		notes = append(notes, fmt.Sprintf("the oldest records of topic %s are gone, so the table cannot be rebuilt or audited from it until you run %s",
			topic, fault.Command("snapshot", t.Name())))
	}
	return notes
}

// Risk is a setting under which a topic can lose events.
type Risk struct{ Cause, Remedy string }

// Risks returns those among a topic's settings.
func Risks(configs map[string]string, keyed bool) (risks []Risk) {
	if kafka.Expires(configs) {
		remedy := "set retention.ms and retention.bytes to -1"
		if keyed {
			remedy = "set cleanup.policy=compact"
		}
		risks = append(risks, Risk{"with cleanup.policy=" + configs["cleanup.policy"] + " its old records expire, so the table cannot be rebuilt or audited from it", remedy})
	}
	if configs[kafka.UncleanElection] == "true" {
		risks = append(risks, Risk{"with " + kafka.UncleanElection + "=true a replica that lacks committed records can take over", "set it to false"})
	}
	return risks
}

// refreshConfigs keeps the notes true while the topics' settings change. They are only
// notes, so a failure leaves them as they were.
func (inv *Inventory) refreshConfigs(ctx context.Context, known []*tables.Table) {
	stale := func(t *tables.Table) bool { return time.Since(inv.of(t).configsAt) > inv.opts.Schedule.LongPause() }
	if !slices.ContainsFunc(known, stale) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	configs := kafka.ReachableConfigs(ctx, inv.client, NamesOf(known), watchedConfigs())
	for _, t := range known {
		facts := inv.of(t)
		facts.configsAt = time.Now()
		if found := configs[t.TopicName()]; found != nil {
			facts.configs = found
		}
	}
}
