package kafka

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int
	// ReplicationFactor zero leaves it to the broker.
	ReplicationFactor int
	// Configs are the settings without which the topic is not created.
	Configs map[string]string
	// Tuning are those that it does without if the cluster refuses them, as hosted ones do.
	Tuning []Tuning
	// Flags names the flags that shape the topic besides --replication-factor, for a message.
	Flags []string
}

// Tuning is an optional setting of a topic.
type Tuning struct {
	Name, Value string
	// Fallback, unless empty, is asked for if Value is refused.
	Fallback string
	// AtMost says that a smaller number than Value does as well. Otherwise a larger one does.
	AtMost bool
	// Cost says what follows if the topic lacks the setting.
	Cost string
}

// String returns name=value.
func (t Tuning) String() string { return t.Name + "=" + t.Value }

// MetBy reports whether a topic's settings are as good as the tuning.
func (t Tuning) MetBy(configs map[string]string) bool {
	wanted, wantsNumber := amountOf(t.Value)
	actual, hasNumber := amountOf(configs[t.Name])
	switch {
	case !wantsNumber || !hasNumber:
		return configs[t.Name] == t.Value
	case t.AtMost:
		return actual <= wanted
	}
	return actual >= wanted
}

// amountOf parses a time or a size, of which -1 means no limit.
func amountOf(value string) (_ int64, isNumber bool) {
	n, err := strconv.ParseInt(value, 10, 64)
	if n == -1 {
		n = math.MaxInt64
	}
	return n, err == nil
}

// UncleanElection is the setting that lets a replica which lacks committed records become the leader.
const UncleanElection = "unclean.leader.election.enable"

// AllTuning returns the spec's own tuning and that of every topic, less what Configs decides.
func (s TopicSpec) AllTuning() []Tuning {
	cleanElections := Tuning{Name: UncleanElection, Value: "false", Cost: "a replica that lacks committed records may take over"}
	return slices.DeleteFunc(append(slices.Clone(s.Tuning), cleanElections), func(t Tuning) bool { return s.Configs[t.Name] != "" })
}

// choices returns each set of settings with which the topic may be created, the best
// first and Configs alone last. Clusters word their refusals as they like, so asking in
// this order is the only sure way to find all the tuning that one allows.
func (s TopicSpec) choices() []map[string]string {
	choices := []map[string]string{s.Configs}
	for _, tuning := range s.AllTuning() {
		var longer []map[string]string
		for _, choice := range choices {
			for _, value := range []string{tuning.Value, tuning.Fallback} {
				if value != "" {
					with := map[string]string{tuning.Name: value}
					maps.Copy(with, choice)
					longer = append(longer, with)
				}
			}
			longer = append(longer, choice)
		}
		choices = longer
	}
	return choices
}

// NeededConfigs returns Configs as name=value, sorted.
func (s TopicSpec) NeededConfigs() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.Configs)) {
		pairs = append(pairs, name+"="+s.Configs[name])
	}
	return pairs
}

// Explain says what to do about a cluster's refusal to create the topic, unless an ACL is the cause.
func (s TopicSpec) Explain(refusal error) string {
	// The name has been checked in itself.
	if errors.Is(refusal, kerr.InvalidTopicException) {
		return "Kafka refuses a name that differs from another topic's only in '.' and '_'; choose another name, or delete that topic"
	}
	asked := append([]string{fmt.Sprintf("partitions=%d", s.Partitions)}, s.NeededConfigs()...)
	flags := strings.Join(append([]string{"--replication-factor"}, s.Flags...), ", ")
	advice := fmt.Sprintf("ctcast asked only for what it needs (%s); check %s, or create the topic yourself", strings.Join(asked, ", "), flags)
	// This code is all that MSK Serverless documents of its answer.
	if errors.Is(refusal, kerr.InvalidRequest) && OnlyCompacts(s.Configs) {
		return "the cluster may have reached its limit of compacted partitions, which is 120 on MSK Serverless; " +
			"if so, give new tables fewer --partitions, delete unused compacted topics or have the limit raised; " + advice
	}
	return advice
}

// KeepForever returns the settings of a topic from which nothing is removed.
func KeepForever() map[string]string {
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

// OffsetsSpec describes a pipeline's offsets topic.
func OffsetsSpec(name string, replicationFactor int) TopicSpec {
	const confluentCloudMinimum = "52428800"
	return TopicSpec{
		Name: name, Partitions: 1, ReplicationFactor: replicationFactor,
		Configs: map[string]string{"cleanup.policy": "compact"},
		Tuning: []Tuning{
			{Name: "min.compaction.lag.ms", Value: "60000", Cost: "compaction may overtake a read of the state, which then takes longer"},
			{Name: "segment.bytes", Value: "8388608", Fallback: confluentCloudMinimum, AtMost: true, Cost: "a start has more old positions to read"},
		},
	}
}

// RequestsSpec describes a pipeline's requests topic. A request is needed only until it is carried out.
func RequestsSpec(name string, replicationFactor int) TopicSpec {
	const (
		eventHubsMaximum = "7776000000" // 90 days
		cost             = "old requests expire, even one that no pipeline has run to carry out"
	)
	return TopicSpec{
		Name: name, Partitions: 1, ReplicationFactor: replicationFactor,
		Configs: map[string]string{"cleanup.policy": "delete"},
		Tuning: []Tuning{
			{Name: "retention.ms", Value: "-1", Fallback: eventHubsMaximum, Cost: cost},
			{Name: "retention.bytes", Value: "-1", Cost: cost},
		},
	}
}
