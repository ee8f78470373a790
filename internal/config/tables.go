package config

import (
	"errors"
	"math"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source/qlik/files"
)

const tableSettingsKey = "table-settings"

// maxTableNames bounds what YAML aliases can multiply a small file into.
const maxTableNames = 1_000_000

func (s *Settings) readTableSettings(mapping *yaml.Node) error {
	if isNull(mapping) {
		return nil
	}
	s.Pipeline.TableSettings = make(map[string]producer.TableSettings)
	s.qlikFiles.Types = map[string][]files.TypedColumn{}
	names := 0
	return eachEntry(mapping, asIs, func(name, value *yaml.Node) error {
		var table producer.TableSettings
		var types []files.TypedColumn
		if err := readFields(value, append(tableFields(&table), typesField(&types))); err != nil {
			return err
		}
		if types != nil {
			s.qlikFiles.Types[name.Value] = types
		}
		if names += len(types) + len(table.Key) + len(table.Columns) + len(table.Exclude) + len(table.Hash); names > maxTableNames {
			return errorAt(name, "the tables list over %d columns in all; list fewer", maxTableNames)
		}
		s.Pipeline.TableSettings[name.Value] = table
		return nil
	})
}

func tableFields(table *producer.TableSettings) []field {
	readKey := func(node *yaml.Node) (err error) {
		table.Key, err = listOf(node)
		if err == nil && len(table.Key) == 0 && node.Kind != yaml.SequenceNode {
			return errors.New("the value is empty; name the columns, or write [] for no key")
		}
		return err
	}
	return []field{
		{"key", readKey},
		valueField("columns", &list{target: &table.Columns}),
		valueField("exclude", &list{target: &table.Exclude}),
		valueField("hash", &list{target: &table.Hash}),
		valueField("topic", text(&table.Topic, "name")),
		valueField("partitions", count(&table.Partitions, 1, math.MaxInt32)),
		valueField("record-namespace", text(&table.RecordNamespace, "name")),
		valueField("capture-instance", text(&table.CaptureInstance, "name")),
	}
}
