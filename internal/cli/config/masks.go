package config

import (
	"errors"
	"maps"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

// columnSettings declares the keys of an entry under table-settings that replace values, leave
// out changes or describe types.
func columnSettings(table *producer.TableSettings) []tableSetting {
	return []tableSetting{
		{lengthsField("mask", &table.Mask, pseudonym.MostStars), "columns of text to publish as asterisks, each with the number of asterisks: {card: 12}"},
		{lengthsField("truncate", &table.Truncate, math.MaxInt32), "text or binary columns to cut short, each with the length to keep: {note: 100}"},
		{saltedHashField(&table.SaltedHash), "Debezium's hash, or a list of them, made with --hash-salt: {columns: [email], algorithm: SHA-256, version: 2, salt-line: 1}"},
		{skipField(&table.Skip), "changes to leave out: any of create, update, delete, and unchanged for updates that leave the published row as it was"},
		{sourceTypesField(&table.SourceTypes), "Debezium formats: the columns whose schemas name their declared types: {columns: [price], types: [varchar]}"},
	}
}

func lengthsField(key string, target *map[string]int, most int) field {
	return field{key, func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
			return errors.New("expected each column with a length, such as {card_number: 12}")
		}
		*target = map[string]int{}
		return eachEntry(node, asIs, func(column, value *yaml.Node) error {
			var length int
			if err := valueField(key, count(&length, 0, most)).read(value); err != nil {
				return errorAt(column, "%s: %.200s: %w", key, column.Value, err)
			}
			(*target)[column.Value] = length
			return nil
		})
	}}
}

func saltedHashField(target *[]producer.SaltedHash) field {
	return field{"salted-hash", func(node *yaml.Node) error {
		items := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
			items = node.Content
		}
		for _, item := range items {
			hash, err := readSaltedHash(resolve(item))
			if err != nil {
				return err
			}
			*target = append(*target, hash)
		}
		return nil
	}}
}

func readSaltedHash(node *yaml.Node) (hash producer.SaltedHash, _ error) {
	const mostSalts = 1000
	algorithms := pseudonym.Algorithms()
	err := readFields(node, []field{
		valueField("columns", &list{target: &hash.Columns}),
		valueField("algorithm", choice(&hash.Algorithm, named(algorithms))),
		valueField("version", count(&hash.Version, 1, 2)),
		valueField("salt-line", count(&hash.SaltLine, 1, mostSalts)),
		{"salt", func(*yaml.Node) error {
			return errors.New("a salt is a secret; remove it here, and give it as --hash-salt-file or CTCAST_HASH_SALT")
		}},
	})
	incomplete := hash.Columns == nil || hash.Algorithm == "" || hash.Version == 0
	if err == nil && incomplete {
		err = errorAt(node, "salted-hash needs columns, algorithm and version, such as {columns: [email], algorithm: SHA-256, version: 2}")
	}
	return hash, err
}

// named returns options that are spelt as their values are.
func named[T ~string](values []T) []option[T] {
	options := make([]option[T], len(values))
	for i, value := range values {
		options[i] = option[T]{string(value), value}
	}
	return options
}

// skipField takes [] too, with which an entry undoes the list of a less specific one.
func skipField(target *[]offsets.Skip) field {
	return field{"skip", func(node *yaml.Node) error {
		words, err := listOf(node)
		*target = make([]offsets.Skip, len(words))
		for i := 0; err == nil && i < len(words); i++ {
			err = choice(&(*target)[i], named(offsets.Skips())).Set(words[i])
		}
		return err
	}}
}

func sourceTypesField(target *producer.SourceTypes) field {
	return field{"source-types", func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
			return errors.New("expected columns or types, such as {columns: ['*']} or {types: [varchar, decimal]}")
		}
		return readFields(node, []field{
			valueField("columns", &list{target: &target.Columns}),
			valueField("types", &list{target: &target.Types}),
		})
	}}
}

// countMasks returns the number of names that columnSettings have read.
func countMasks(table *producer.TableSettings) int {
	names := len(table.Mask) + len(table.Truncate) + len(table.Skip) + len(table.SourceTypes.Columns) + len(table.SourceTypes.Types)
	for _, hash := range table.SaltedHash {
		names += len(hash.Columns)
	}
	return names
}

// inheritMasks adds the masks of the file's top level to those of a pipeline's own entry.
func inheritMasks(table *producer.TableSettings, top producer.TableSettings) {
	table.Mask, table.Truncate = shortest(table.Mask, top.Mask), shortest(table.Truncate, top.Truncate)
	table.SaltedHash = slices.Concat(table.SaltedHash, top.SaltedHash)
}

func shortest(lengths, more map[string]int) map[string]int {
	if lengths == nil {
		return maps.Clone(more)
	}
	for name, length := range more {
		if own, has := lengths[name]; !has || length < own {
			lengths[name] = length
		}
	}
	return lengths
}
