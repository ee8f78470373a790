package config

import (
	"cmp"
	"errors"
	"math"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/qlik/files"
)

const tableSettingsKey = "table-settings"

// maxTableNames limits how many column names a small file can expand to through YAML aliases.
const maxTableNames = 1_000_000

func (s *Settings) readTableSettings(mapping *yaml.Node) error {
	if isNull(mapping) {
		return nil
	}
	s.Pipeline.TableSettings = make(map[string]producer.TableSettings)
	s.qlikFiles.Types = map[string][]files.TypedColumn{}
	names := 0
	return eachEntry(mapping, asIs, func(name, value *yaml.Node) error {
		if err := source.CheckPattern(name.Value); err != nil {
			return errorAt(name, "%w", err)
		}
		var table producer.TableSettings
		var types []files.TypedColumn
		if err := readFields(value, tableFields(&table, &types)); err != nil {
			return err
		}
		if types != nil {
			s.qlikFiles.Types[name.Value] = types
		}
		names += len(types) + len(table.Key) + len(table.Columns) + len(table.Exclude) + len(table.Hash) + countMasks(&table)
		if names > maxTableNames {
			return errorAt(name, "the tables list over %d columns in all; list fewer", maxTableNames)
		}
		s.Pipeline.TableSettings[name.Value] = table
		return nil
	})
}

// tableSetting is one key of an entry under table-settings.
type tableSetting struct {
	field
	usage string
}

// tableSettings declares the keys that an entry may have, and where each is stored.
func tableSettings(table *producer.TableSettings, types *[]files.TypedColumn) []tableSetting {
	readKey := func(node *yaml.Node) (err error) {
		table.Key, err = listOf(node)
		if err == nil && len(table.Key) == 0 && node.Kind != yaml.SequenceNode {
			return errors.New("the value is empty; name the columns, or write [] for no key")
		}
		for _, name := range table.Key {
			err = cmp.Or(err, source.CheckPattern(name))
		}
		return err
	}
	readBareKey := func(node *yaml.Node) error {
		table.BareKey = new(bool)
		return valueField("bare-key", toggle(table.BareKey)).read(node)
	}
	return append([]tableSetting{
		{field{"key", readKey}, "columns to use as the message key, in place of the table's own key; [] publishes without a key"},
		{valueField("key-uniqueness", oneOf(&table.KeyUniqueness, []producer.Uniqueness{producer.UniqueByIndex, producer.VouchedKey, producer.SharedKey})),
			"what keeps `key` unique: a unique index (index, the default), your word (vouched), or nothing, as many rows may have one key (shared)"},
		{valueField("key-format", oneOf(&table.KeyFormat, schema.KeyEncodings())), "format of the keys, in place of --key-format"},
		{field{"bare-key", readBareKey}, "true makes the key the value of its one column, with no record around it"},
		{valueField("columns", patterns(&table.Columns)), "the only columns to read and publish"},
		{valueField("exclude", patterns(&table.Exclude)), "columns that are never read"},
		{valueField("hash", patterns(&table.Hash)), "columns to publish as a hash, made with --hash-key"},
		{valueField(whereKey, conditionText(&table.Where)), "condition that rows must match to be published, such as status = 'open'"},
		{templateField("topic", &table.Topic, template.CheckTopic), "full name of the table's topic, which may have {prefix}, {database}, {schema} and {table}"},
		{valueField("shared-topic", optionalToggle(&table.SharedTopic)), "lets several tables, of this pipeline or of others, have the same topic"},
		{templateField("origin", &table.Origin, template.CheckText), "what tells the table's records from the others in a shared topic (default {prefix}.{database}.{schema}.{table})"},
		{valueField("origin-field", text(&table.OriginField, "name")), "field of the key that has the origin (default __dbz__physicalTableIdentifier), or none if no two tables have the same key"},
		{valueField("partitions", count(&table.Partitions, 1, math.MaxInt32)), "number of partitions, if ctcast creates the topic"},
		{valueField("topic-config", &pairs{target: &table.TopicConfig}), "Kafka's settings for the table's topic, if ctcast creates it; each overrides that of --topic-config"},
		{templateField("record-namespace", &table.RecordNamespace, template.CheckNamespace), "namespace of the table's schemas, in place of the topic's name; it may have {prefix}, {database}, {schema} and {table}"},
		{valueField("capture-instance", text(&table.CaptureInstance, "name")), "the only one of the table's capture instances to read"},
		{outboxField(&table.Outbox), "send each inserted row as a message, as Debezium's EventRouter does; {} takes the defaults"},
		{typesField(types), "each column with its type, for Replicate's files that have no metadata files"},
	}, columnSettings(table)...)
}

func tableFields(table *producer.TableSettings, types *[]files.TypedColumn) []field {
	var fields []field
	for _, setting := range tableSettings(table, types) {
		fields = append(fields, setting.field)
	}
	return fields
}
