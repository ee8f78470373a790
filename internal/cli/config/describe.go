package config

import (
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/schema"
)

// Description is what help and the reference say of one setting.
type Description struct {
	// Key is the setting's name in the file.
	Key   string
	Usage string
	// Flag is its name on the command line, Type what the flag takes, and Default
	// the value that applies without it. A table setting has none of the three.
	Flag, Type, Default string
	Section             Section
}

// Describe returns every setting that has a flag, in the order of declaration.
func Describe() []Description {
	var all []Description
	table := New().table
	sections := sectionsOf(table)
	for _, s := range table {
		all = append(all, Description{
			Key: s.key, Usage: s.usage, Flag: s.flagName(), Type: s.value.Type(), Default: s.value.String(), Section: sections[s.key],
		})
	}
	return all
}

// DescribeOutboxSettings returns the keys under a table's `outbox`.
func DescribeOutboxSettings() []Description {
	var all []Description
	for _, s := range outboxSettings(new(schema.Outbox)) {
		all = append(all, Description{Key: s.key, Usage: s.usage})
	}
	return all
}

// DescribeTableSettings returns the keys of an entry under table-settings.
func DescribeTableSettings() []Description {
	var all []Description
	for _, s := range tableSettings(new(producer.TableSettings), nil) {
		all = append(all, Description{Key: s.key, Usage: s.usage})
	}
	return all
}
