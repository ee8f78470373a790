package producer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Validate refuses settings that are wrong whatever the source, the brokers and the registry are.
// Run, Check and TakeOver do so too.
func (c Config) Validate() error { return c.withDefaults().validate() }

func (c Config) validate() error {
	if err := errors.Join(c.validateFormat(), c.validateColumns(), c.validatePatterns()); err != nil {
		return err
	}
	leastNumber := min(c.Partitions, c.ReplicationFactor, c.MaxMessageBytes, c.BatchRows, c.BatchBytes, c.BatchesPerCommit,
		c.ChunkRows, c.SnapshotWorkers, c.SnapshotRate)
	leastDuration := min(c.PurgeMargin, c.CatchUpTimeout, c.KeepHistory, c.PollInterval, c.RefreshInterval, c.TransactionTimeout, c.StatusInterval)
	if leastNumber < 0 || leastDuration < 0 {
		return errors.New("sizes, counts and durations cannot be negative")
	}
	if err := kafka.CheckTopicName(offsets.RequestsTopic(c.Name)); err != nil {
		return fmt.Errorf("the pipeline's name is part of its topics' names: %w; choose another --name", err)
	}
	if err := topics.CheckConfig(c.TopicConfig); err != nil {
		return fmt.Errorf("--topic-config: %w", err)
	}
	for table, settings := range c.TableSettings {
		if settings.Outbox != nil {
			if err := validateOutbox(settings); err != nil {
				return fmt.Errorf("the outbox of %q: %w", table, err)
			}
		} else if err := topics.CheckConfig(settings.TopicConfig); err != nil {
			return fmt.Errorf("the topic-config of %q: %w", table, err)
		}
		for _, text := range settings.Conditions() {
			if _, err := condition.Parse(text); err != nil {
				return fmt.Errorf("the `where` of %q: %w", table, err)
			}
		}
		if err := template.CheckTopic(settings.Topic); err != nil {
			return fmt.Errorf("the topic set for %q: %w", table, err)
		}
		if err := template.CheckNamespace(settings.RecordNamespace); err != nil {
			return fmt.Errorf("the record-namespace set for %q: %w", table, err)
		}
		if err := template.CheckText(settings.Origin); err != nil {
			return fmt.Errorf("the origin set for %q: %w", table, err)
		}
	}
	return nil
}

func validateOutbox(settings TableSettings) error {
	return cmp.Or(settings.Outbox.Validate(), template.CheckRoute(settings.Outbox.Topic), topics.CheckRouteConfig(settings.TopicConfig))
}

func (c Config) validateRegistry() error {
	if c.Registry == nil && c.NeedsRegistry() {
		return errors.New("no schema registry is set; give --registry, or choose --format debezium-json, which needs none")
	}
	return nil
}

func (c Config) validateFormat() error {
	if c.MicrosecondTimes && c.Format.Encoding != schema.NativeAvro {
		return errors.New("--time-precision applies only to --format avro; use --time-mode microseconds")
	}
	taken := []string{offsets.Topic(c.Name), offsets.RequestsTopic(c.Name)}
	for _, settings := range c.TableSettings {
		taken = append(taken, settings.Topic)
	}
	return errors.Join(c.validateKeys(), c.sideOptions().Validate(taken))
}

// validateKeys also validates the format, whose settings of JSON keys may be meant for only some tables.
func (c Config) validateKeys() error {
	format := c.Format
	for table, settings := range c.TableSettings {
		switch {
		case !slices.Contains([]Uniqueness{"", UniqueByIndex, VouchedKey, SharedKey}, settings.KeyUniqueness):
			return fmt.Errorf("the key-uniqueness of %q is %.40q; choose index, vouched or shared", table, settings.KeyUniqueness)
		case settings.KeyFormat != "" && !slices.Contains(schema.KeyEncodings(), settings.KeyFormat):
			return fmt.Errorf("the key-format of %q is %.40q; choose one of %q", table, settings.KeyFormat, schema.KeyEncodings())
		case settings.KeyFormat == schema.DebeziumJSONKey:
			format.Key.Encoding = settings.KeyFormat
		}
	}
	return codec.Validate(format)
}

func (c Config) validatePatterns() error {
	patterns := slices.Concat(c.Tables, c.ExcludeTables)
	for table, settings := range c.TableSettings {
		patterns = append(patterns, slices.Concat([]string{table}, settings.Key, settings.Columns, settings.Exclude, settings.MaskedColumns(),
			settings.SourceTypes.Columns, settings.SourceTypes.Types)...)
	}
	for _, pattern := range patterns {
		if err := source.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// validateFor refuses settings that ask more of a source than it can do.
func (c Config) validateFor(src source.Source) error {
	_, canPurge := src.(source.Purger)
	_, canManage := src.(source.CaptureManager)
	_, ordersCommits := src.(source.Log)
	_, needsNoIndex := src.(source.UniquenessChecker)
	for table, settings := range c.TableSettings {
		if settings.LacksIndex() && !needsNoIndex {
			return fmt.Errorf("this source's changes may lack the old values of columns outside a unique index, so %q cannot have `key-uniqueness: %s`; "+
				"set its `key` to the columns of such an index", table, settings.KeyUniqueness)
		}
		if settings.Outbox != nil && settings.Outbox.OldRows && !ordersCommits {
			return fmt.Errorf("with this source, a row of outbox %q that is inserted during a load could be sent twice; leave out its old-rows", table)
		}
	}
	switch {
	case c.Purge && !canPurge:
		return errors.New("this source cannot purge its change tables; leave out --purge")
	case c.ManageCapture && !canManage:
		return errors.New("this source cannot manage its captures; leave out --manage-capture")
	case c.Format.Debezium.Transactions && !ordersCommits:
		return errors.New("this source records no order of commits, so their beginnings and ends cannot be published; turn the transaction topic off")
	}
	return nil
}
