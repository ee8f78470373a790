package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/kafka"
)

func (s *session) topicNotes(t *table) []string {
	var notes []string
	if !t.feed.keyed() && t.settings.Key == nil {
		notes = append(notes, "the table has no usable key, so it is published with null keys to a topic that is never compacted; "+
			"to key it, set `key` under table-settings before its first event")
	}
	if t.Partitions > 0 && t.topic.Partitions > t.Partitions {
		notes = append(notes, fmt.Sprintf("topic %s now has %d partitions; only the first %d are used, so that every key stays in its partition",
			t.Topic, t.topic.Partitions, t.Partitions))
	}
	if wanted := s.topicFor(t); wanted != t.Topic && (t.FirstName == "" || t.settings.Topic != "") {
		notes = append(notes, fmt.Sprintf("the settings name topic %s, but the table stays in %s until you run %s",
			wanted, t.Topic, command("offsets reset", t.Name)))
	}
	for _, r := range topicRisks(t.topic.configs, t.feed.keyed()) {
		notes = append(notes, fmt.Sprintf("topic %s: %s; %s", t.Topic, r.cause, r.remedy))
	}
	if !kafka.OnlyCompacts(t.topic.configs) && slices.ContainsFunc(t.topic.spans, t.lacksStartOf) {
		notes = append(notes, fmt.Sprintf("the oldest records of topic %s are gone, so the table cannot be rebuilt or audited from it until you run %s",
			t.Topic, command("snapshot", t.Name)))
	}
	return notes
}

// risk is a setting under which a topic can lose events.
type risk struct{ cause, remedy string }

// riskySettings are those that topicRisks reads.
var riskySettings = []string{"cleanup.policy", "retention.ms", "retention.bytes", kafka.UncleanElection}

func topicRisks(configs map[string]string, keyed bool) (risks []risk) {
	if kafka.Expires(configs) {
		remedy := "set retention.ms and retention.bytes to -1"
		if keyed {
			remedy = "set cleanup.policy=compact"
		}
		risks = append(risks, risk{"with cleanup.policy=" + configs["cleanup.policy"] + " its old records expire, so the table cannot be rebuilt or audited from it", remedy})
	}
	if configs[kafka.UncleanElection] == "true" {
		risks = append(risks, risk{"with " + kafka.UncleanElection + "=true a replica that lacks committed records can take over", "set it to false"})
	}
	return risks
}

// refreshTopicConfigs keeps the notes true while the topics' settings change. They
// are only notes, so a failure leaves them as they were.
func (s *session) refreshTopicConfigs(ctx context.Context, tables []*table) {
	const refreshes = 12
	stale := func(t *table) bool { return time.Since(t.topic.configsAt) > refreshes*s.cfg.RefreshInterval }
	if !slices.ContainsFunc(tables, stale) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patienceWithKafka)
	defer cancel()
	configs := kafka.ReachableConfigs(ctx, s.client, topicsOf(tables), riskySettings)
	for _, t := range tables {
		t.topic.configsAt = time.Now()
		if found := configs[t.Topic]; found != nil {
			t.topic.configs = found
		}
	}
}
