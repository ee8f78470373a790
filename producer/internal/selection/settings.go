package selection

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// TableSettings is one entry of table-settings. It overrides the defaults for the tables that it matches.
type TableSettings struct {
	// Key names the columns of the records' key. Nil takes the table's own key,
	// and an empty list publishes without one.
	Key           []string
	KeyUniqueness Uniqueness
	// KeyFormat and BareKey, unless zero, override those of the pipeline's format.
	KeyFormat schema.KeyEncoding
	BareKey   *bool
	// Columns, unless empty, are the only ones read and published.
	Columns []string
	// Exclude are never read. The values of Hash are replaced by their
	// HMAC-SHA256. Both add up over all the entries that match a table.
	Exclude, Hash []string
	// Mask has the number of asterisks that replace a column's values, and Truncate the length
	// to which they are cut. These, SaltedHash and SourceTypes add up too.
	Mask, Truncate map[string]int
	SaltedHash     []SaltedHash
	SourceTypes    SourceTypes
	// Skip are the changes to leave out. An empty list, unlike nil, overrides a less specific entry's.
	Skip []offsets.Skip

	// Where, unless empty, is a condition that rows must match to be published. A row must
	// match that of every entry that matches its table. InheritedWhere is a second one, for an
	// entry that has a condition both at the top of a file and under its pipeline.
	Where, InheritedWhere string

	// Topic and RecordNamespace may have the placeholders {prefix}, {database}, {schema} and {table}.
	Topic      string
	Partitions int
	// TopicConfig has Kafka's settings for a new topic. Each is merged as if it were a field.
	TopicConfig map[string]string
	// RecordNamespace takes the topic's place in the names of its schemas.
	RecordNamespace string
	// SharedTopic lets other tables, of this pipeline or of others, have the same topic. Origin is
	// the template of what tells their records apart, and OriginField the field of the key that has it.
	SharedTopic         *bool
	Origin, OriginField string
	// CaptureInstance pins the change table: no other is read or dropped.
	CaptureInstance string
	// Outbox, unless nil, has the table's inserts sent as messages. Key and Topic then do not apply.
	Outbox *schema.Outbox
}

// Settings are the entries that match one table, merged. Each field is that of
// the most specific entry that sets it, but Exclude and SourceTypes add up.
type Settings struct {
	TableSettings
	// Masks take the place of Hash, Mask, SaltedHash and Truncate.
	Masks []MaskRule
	// Entries are the patterns of those entries, and ColumnsEntry the one that gave Columns.
	Entries      []string
	ColumnsEntry string
	// TopicIsTemplate says that Topic had placeholders, which are now filled in.
	TopicIsTemplate bool
	// WhereEntries has, for each condition in Where, the pattern of the entry that gave it.
	WhereEntries []string
	// Names are what the placeholders of a template stand for.
	Names template.Values
	// Own is the entry under exactly the table's name.
	Own       TableSettings
	Collation source.Collation
	// Conflict says that equally specific entries disagree, or that two settings do not go together.
	Conflict error
}

func merge(t Table, entries []entry, collation source.Collation) Settings {
	s := Settings{Entries: []string{}, Collation: collation}
	for _, e := range entries {
		s.Entries = append(s.Entries, e.pattern.String())
		if e.pattern.String() == t.Record.Name {
			s.Own = e.TableSettings
		}
		s.Exclude = append(s.Exclude, e.columnsOf(t, e.Exclude, collation)...)
		s.Masks = append(s.Masks, e.masksOf(t, collation)...)
		s.SourceTypes.Columns = append(s.SourceTypes.Columns, e.columnsOf(t, e.SourceTypes.Columns, collation)...)
		s.SourceTypes.Types = append(s.SourceTypes.Types, e.SourceTypes.Types...)
	}
	s.joinFilters(entries)
	foldAll := func(names []string) []string {
		folded := slices.Clone(names)
		for i, name := range names {
			folded[i] = collation.Fold(name)
		}
		return folded
	}
	columns := decide(&s, entries, "columns", func(e entry) []string { return slices.Sorted(slices.Values(foldAll(e.Columns))) })
	s.Columns, s.ColumnsEntry = columns.Columns, columns.pattern.String()
	s.Skip = decide(&s, entries, "skip", func(e entry) []offsets.Skip {
		sorted := slices.Clone(e.Skip)
		slices.Sort(sorted)
		return sorted
	}).Skip
	ofRows := s.mergeOutbox(entries)
	s.Key = decide(&s, ofRows, "key", func(e entry) []string { return foldAll(e.Key) }).Key
	s.KeyUniqueness = decide(&s, ofRows, "key-uniqueness", func(e entry) Uniqueness { return e.KeyUniqueness }).KeyUniqueness
	s.KeyFormat = decide(&s, entries, "key-format", func(e entry) schema.KeyEncoding { return e.KeyFormat }).KeyFormat
	s.BareKey = decide(&s, ofRows, "bare-key", func(e entry) *bool { return e.BareKey }).BareKey
	s.Topic = decide(&s, ofRows, "topic", func(e entry) string { return e.Topic }).Topic
	s.Partitions = decide(&s, entries, "partitions", func(e entry) int { return e.Partitions }).Partitions
	s.RecordNamespace = decide(&s, entries, "record-namespace", func(e entry) string { return e.RecordNamespace }).RecordNamespace
	s.CaptureInstance = decide(&s, entries, "capture-instance", func(e entry) string { return collation.Fold(e.CaptureInstance) }).CaptureInstance
	s.mergeShare(ofRows)
	s.TopicConfig = map[string]string{}
	for _, setter := range entries {
		for _, name := range slices.Sorted(maps.Keys(setter.TopicConfig)) {
			s.TopicConfig[name] = decide(&s, entries, "topic-config: "+name, func(e entry) string { return e.TopicConfig[name] }).TopicConfig[name]
		}
	}
	return s
}

// refuse keeps the first conflict.
func (s *Settings) refuse(conflict error) { s.Conflict = cmp.Or(s.Conflict, conflict) }

// decide returns the most specific entry that sets one setting, or the zero entry.
// If the most specific ones disagree, it records the conflict and returns the first.
func decide[T any](s *Settings, entries []entry, setting string, valueOf func(entry) T) entry {
	var unset T
	setters := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return reflect.DeepEqual(valueOf(e), unset) })
	best := slices.DeleteFunc(slices.Clone(setters), func(e entry) bool {
		return slices.ContainsFunc(setters, func(other entry) bool { return other.outranks(e) })
	})
	if len(best) == 0 {
		return entry{}
	}
	for _, rival := range best[1:] {
		if s.Conflict == nil && !reflect.DeepEqual(valueOf(rival), valueOf(best[0])) {
			s.Conflict = fault.Misconfiguredf("entries %q and %q of table-settings both match it and disagree on `%s`, and neither is more specific; "+
				"make them agree, or set `%[3]s` in one entry under the table's schema.table", best[0].pattern, rival.pattern, setting)
		}
	}
	return best[0]
}
