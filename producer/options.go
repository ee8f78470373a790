package producer

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/preflight"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/producer/internal/side"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/producer/internal/track"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// No part of the producer takes the whole Config. These give each the settings that concern it.

// describe validates the settings, and sorts out those that a run, a check and a takeover all need.
func (c Config) describe(src source.Source) (*preflight.Pipeline, error) {
	order, err := stream.OrderOf(src)
	if err := cmp.Or(c.validateRegistry(), c.validate(), err, c.validateFor(src)); err != nil {
		return nil, fault.FromConfig(err)
	}
	return &preflight.Pipeline{
		Name: c.Name, Source: src, Order: order, Kafka: c.Kafka, Registry: c.Registry, NeedsRegistry: c.NeedsRegistry(), Log: c.Logger,
		Tables: tables.Options{
			Selection: selection.Options{
				Pipeline: c.Name, TopicPrefix: c.TopicPrefix, Tables: c.Tables, ExcludeTables: c.ExcludeTables, TableSettings: c.TableSettings,
				DebeziumTopics: c.Format.Encoding != schema.NativeAvro, SideTopics: c.sideOptions().Names(),
				TopicsOmitDatabase: codec.IsLegacy(c.Format.Debezium.Version),
			},
			PerTable: order.PerTable(), SkipSnapshot: c.SkipSnapshot, FromEarliest: c.FromEarliest, SnapshotOnGap: c.SnapshotOnGap,
		},
		Feeds: feed.Options{
			Pipeline: c.Name, TopicPrefix: c.TopicPrefix, Format: c.Format, Secrets: c.secrets(),
			MicrosecondTimes: c.MicrosecondTimes, ReplaceInvalidText: c.ReplaceInvalidText, RunID: uuid.NewString(),
		},
		Topics: topics.Options{
			Pipeline: c.Name, Kafka: c.Kafka, Schedule: c.schedule(),
			Partitions: c.Partitions, ReplicationFactor: c.ReplicationFactor, MaxMessageBytes: c.MaxMessageBytes, KeepHistory: c.KeepHistory,
			Config: c.TopicConfig, Own: c.ownTopics(), Adopt: c.AdoptTopics, SkipSnapshot: c.SkipSnapshot,
		},
		Side: c.sideOptions(),
	}, nil
}

// ownTopics describes the pipeline's topics that belong to no table.
func (c *Config) ownTopics() []kafka.TopicSpec {
	specs := []kafka.TopicSpec{
		kafka.OffsetsSpec(offsets.Topic(c.Name), c.ReplicationFactor),
		kafka.RequestsSpec(offsets.RequestsTopic(c.Name), c.ReplicationFactor),
	}
	for _, name := range c.sideOptions().Names() {
		specs = append(specs, c.sideOptions().Spec(name))
	}
	return specs
}

func (c *Config) secrets() pseudonym.Secrets {
	return pseudonym.Secrets{Key: c.HashKey, Salts: c.HashSalt}
}

func (c *Config) schedule() job.Schedule {
	return job.Schedule{Poll: c.PollInterval, Refresh: c.RefreshInterval}
}

func (c *Config) sideOptions() side.Options {
	return side.Options{Format: c.Format, TopicPrefix: c.TopicPrefix, ReplicationFactor: c.ReplicationFactor, KeepHistory: c.KeepHistory}
}

func (c *Config) commitOptions() commit.Options {
	opts := commit.Options{
		Pipeline: c.Name, Kafka: c.Kafka, Timeout: c.TransactionTimeout, BatchesPerCommit: c.BatchesPerCommit,
		Committed: c.Monitor.tracked.Committed,
	}
	if c.Fleet != nil {
		opts.Spare = c.Fleet.spare
	}
	return opts
}

func (c *Config) trackOptions() track.Options {
	return track.Options{
		Pipeline: c.Name, Interval: c.StatusInterval, TransactionTimeout: c.TransactionTimeout, HeartbeatTopic: c.sideOptions().HeartbeatTopic(),
	}
}
