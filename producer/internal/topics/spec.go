// Package topics knows the tables' topics: how new ones are made, whether each still
// ends as the state says, and what its settings put at risk.
package topics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Options are the settings that concern topics.
type Options struct {
	Pipeline string
	Kafka    []kgo.Opt
	Schedule job.Schedule

	// These apply to new topics, as in producer.Config.
	Partitions, ReplicationFactor, MaxMessageBytes int
	KeepHistory                                    time.Duration
	Config                                         map[string]string
	// Own are the pipeline's topics that belong to no table.
	Own []kafka.TopicSpec
	// Adopt lets a table without state take over a topic that has records.
	Adopt bool
	// SkipSnapshot says that topics are not meant to have every row.
	SkipSnapshot bool
}

// Spec returns how a table's topic is created.
func (o Options) Spec(t *tables.Table, keyed bool) kafka.TopicSpec {
	spec := kafka.TopicSpec{
		Name: t.TopicName(), ReplicationFactor: o.ReplicationFactor, Configs: map[string]string{},
		Flags: []string{"--partitions", "--max-message-bytes", "--topic-config"},
	}
	if o.MaxMessageBytes > 0 {
		spec.Configs["max.message.bytes"] = strconv.Itoa(o.MaxMessageBytes)
	}
	maps.Copy(spec.Configs, o.ConfigOf(t))
	if !keyed {
		// Without a key, only a single partition keeps the changes in order.
		spec.Partitions = cmp.Or(t.Settings().Partitions, 1)
		maps.Copy(spec.Configs, kafka.KeepForever())
		return spec
	}
	spec.Partitions = cmp.Or(t.Settings().Partitions, o.Partitions)
	if t.Settings().SharesKey() {
		maps.Copy(spec.Configs, kafka.KeepForever())
		return spec
	}
	spec.Configs["cleanup.policy"] = "compact"
	keep := strconv.FormatInt(o.KeepHistory.Milliseconds(), 10)
	spec.Tuning = []kafka.Tuning{
		{Name: "min.compaction.lag.ms", Value: keep, Cost: "a reader that falls behind may see only the newest change of a row, and `replay --as-of` reaches less far back"},
		{Name: "delete.retention.ms", Value: keep, Cost: "a reader that pauses for longer may miss deletes, and replay then needs --rebuild"},
	}
	return spec
}

// ConfigOf returns what the operator has asked of a table's topic.
func (o Options) ConfigOf(t *tables.Table) map[string]string {
	config := map[string]string{}
	maps.Copy(config, o.Config)
	maps.Copy(config, t.Settings().TopicConfig)
	return config
}

// NamesOf returns the topics of some tables, each once.
func NamesOf(all []*tables.Table) []string {
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.TopicName()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FirstWithRecords returns one of some topics that exists and has records, or "".
func FirstWithRecords(ctx context.Context, client *kgo.Client, names ...string) (string, error) {
	described, err := kafka.Describe(ctx, client, names...)
	if err != nil {
		return "", err
	}
	existing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !described[name].Exists })
	spans, err := kafka.Spans(ctx, client, existing...)
	if i := slices.IndexFunc(spans, func(span kafka.Span) bool { return !span.Empty() }); i >= 0 {
		return spans[i].Topic, err
	}
	return "", err
}

// CheckUnused keeps a pipeline that has lost its state from passing for a new one. In a
// shared topic only a table's own records count, which are found when it starts.
func (o Options) CheckUnused(ctx context.Context, client *kgo.Client, added []*tables.Table) error {
	added = slices.DeleteFunc(slices.Clone(added), func(t *tables.Table) bool { return t.Topic().Share().Shared() || t.IsOutbox() })
	names := NamesOf(added)
	for _, t := range added {
		if plain := t.Topic().PlainAlternative(); plain != "" {
			names = append(names, plain)
		}
	}
	slices.Sort(names)
	used, err := FirstWithRecords(ctx, client, slices.Compact(names)...)
	if err != nil || used == "" {
		return err
	}
	return fmt.Errorf("topic %s already has records, but offsets topic %s has no state: it was lost, or those records are another "+
		"producer's. Choose another --name or --topic-prefix, or start with --adopt-topics to load every table into these topics again",
		used, offsets.Topic(o.Pipeline))
}
