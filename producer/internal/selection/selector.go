// Package selection applies --tables and table-settings: it says which tables are
// published, with which settings and to which topics.
package selection

import (
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Options are the settings that concern the choice of tables.
type Options struct {
	Pipeline, TopicPrefix string
	// Tables, ExcludeTables and the keys of TableSettings are names or globs.
	Tables        []string
	ExcludeTables []string
	TableSettings map[string]TableSettings
	// DebeziumTopics names topics as Debezium does.
	DebeziumTopics bool
	// TopicsOmitDatabase names them as Debezium 1.x does.
	TopicsOmitDatabase bool
	// SideTopics are the pipeline's topics that belong to no table, besides its offsets and requests.
	SideTopics []string
}

// Selector applies Options to the tables of one database.
type Selector struct {
	opts      Options
	database  string
	collation source.Collation
	excluded  []source.Pattern
}

// New returns a selector that compares names as the database does.
func New(opts Options, db source.Database) *Selector {
	s := &Selector{opts: opts, database: db.Name, collation: db.Collation()}
	for _, text := range source.Exclusions(opts.ExcludeTables) {
		s.excluded = append(s.excluded, s.collation.Pattern(text))
	}
	return s
}

// Table is a table that is to be matched. Origin is nil if it is no longer captured.
type Table struct {
	Record *offsets.Table
	Origin *source.Table
}

// Match is what the options say of one table.
type Match struct {
	Selected bool
	Settings Settings
}

// Result is what the options say of all tables.
type Result struct {
	// Matches has an element for each table.
	Matches []Match
	// Names are all that a pattern may stand for, the first names of renamed tables included.
	Names []string
	// Warnings tell of settings that have no effect.
	Warnings []string
}

// Match applies the options to all of a pipeline's tables. A renamed table still
// answers to its first name.
func (s *Selector) Match(tables []Table) Result {
	result := Result{Matches: make([]Match, len(tables))}
	entries, warnings := s.entriesOf(tables)
	result.Warnings = warnings
	var tableOfName []int
	for i, t := range tables {
		settings := merge(t, entries[i], s.collation)
		settings.Names = s.Values(t.Record)
		settings.TopicIsTemplate = strings.Contains(settings.Topic, "{")
		settings.Topic, settings.RecordNamespace = s.expand(settings.Topic, t.Record), s.expand(settings.RecordNamespace, t.Record)
		result.Matches[i] = Match{Selected: len(s.opts.Tables) == 0, Settings: settings}
		result.Names, tableOfName = append(result.Names, t.Record.Name), append(tableOfName, i)
		if t.Record.FirstName != "" {
			result.Names, tableOfName = append(result.Names, t.Record.FirstName), append(tableOfName, i)
		}
	}
	for _, pattern := range s.opts.Tables {
		for _, name := range s.collation.Match(pattern, result.Names) {
			result.Matches[tableOfName[name]].Selected = true
		}
	}
	s.exclude(tables, &result)
	return result
}

// Unmatched returns the patterns that match none of the names. If no tables are
// named, and there are none, it includes "*".
func (s *Selector) Unmatched(names []string) []string {
	patterns := slices.Concat(s.opts.Tables, slices.Sorted(maps.Keys(s.opts.TableSettings)))
	if len(s.opts.Tables) == 0 {
		patterns = append(patterns, "*")
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return len(s.collation.Match(pattern, names)) > 0 })
}

// IsOpenEnded reports whether tables may be selected that the options do not name.
func (s *Selector) IsOpenEnded() bool {
	return len(s.opts.Tables) == 0 || slices.ContainsFunc(s.opts.Tables, source.IsGlob)
}

// HasOwnEntry reports whether an entry of table-settings was written for this very table.
func (s *Selector) HasOwnEntry(table string) bool {
	for pattern := range s.opts.TableSettings {
		if !source.IsGlob(pattern) && len(s.collation.Match(pattern, []string{table})) > 0 {
			return true
		}
	}
	return false
}

// Topic returns the topic that the options give a table whose present one, if any,
// is given. In ctcast's own format, names in other alphabets get distinct topics,
// but a table that already has the plain topic keeps it.
func (s *Selector) Topic(origin *source.Table, settings Settings, present string) string {
	if settings.Outbox != nil {
		return offsets.OutboxTopic(s.Topic(origin, Settings{}, ""))
	}
	if settings.Topic != "" {
		return settings.Topic
	}
	plain := s.PlainTopic(origin)
	if s.opts.DebeziumTopics || present == plain {
		return plain
	}
	return kafka.DistinctTopicName(s.opts.TopicPrefix, s.database, origin.Schema, origin.Name)
}

// Reserved says what each topic that no table may have is for, by its kafka.CollisionKey.
func (s *Selector) Reserved() map[string]string {
	uses := map[string]string{
		kafka.CollisionKey(offsets.Topic(s.opts.Pipeline)):         "the pipeline's offsets",
		kafka.CollisionKey(offsets.RequestsTopic(s.opts.Pipeline)): "the pipeline's requests",
	}
	for _, topic := range s.opts.SideTopics {
		uses[kafka.CollisionKey(topic)] = "the pipeline's own records"
	}
	return uses
}

// PlainTopic returns Debezium's name for a table's topic, in which _ replaces each
// character that Kafka does not allow.
func (s *Selector) PlainTopic(origin *source.Table) string {
	if s.opts.TopicsOmitDatabase {
		return kafka.TopicName(s.opts.TopicPrefix, origin.Schema, origin.Name)
	}
	return kafka.TopicName(s.opts.TopicPrefix, s.database, origin.Schema, origin.Name)
}
