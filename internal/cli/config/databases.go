package config

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

const (
	databasesKey        = "databases"
	excludeDatabasesKey = "exclude-databases"
	databasePlaceholder = "{database}"
)

// Databases makes an entry of the file stand for a pipeline for each database that it matches.
type Databases struct {
	include, exclude []source.Pattern
	// name has databasePlaceholder once.
	name string
	// read returns the entry's settings under a pipeline's name.
	read func(name string) (*Settings, error)
}

// readDatabases returns nil for an entry of one pipeline.
func readDatabases(entry *yaml.Node, name string) (*Databases, error) {
	var include, exclude []string
	for key, target := range map[string]*[]string{databasesKey: &include, excludeDatabasesKey: &exclude} {
		if at, value := lookUp(entry, key, fold); at != nil {
			if err := valueField(key, patterns(target)).read(value); err != nil {
				return nil, errorAt(at, "%s: %w", key, err)
			}
		}
	}
	switch placeholders := strings.Count(name, databasePlaceholder); {
	case include == nil && (placeholders > 0 || exclude != nil):
		return nil, errorAt(entry, "the entry does not say which databases it stands for; add a line such as `databases: [tenant_*]`")
	case include == nil:
		return nil, nil
	case placeholders != 1:
		return nil, errorAt(entry, "each of the databases needs a pipeline of its own, so the name needs {database} once, as in `name: 'shop-{database}'`")
	}
	return &Databases{include: compile(include), exclude: compile(exclude), name: name}, nil
}

func compile(texts []string) (compiled []source.Pattern) {
	for _, text := range texts {
		compiled = append(compiled, source.Collation{}.Pattern(text))
	}
	return compiled
}

// checkForDatabases refuses settings that cannot work for several databases.
func (s *Settings) checkForDatabases() error {
	if s.kindOfSource() != sqlServerSource {
		return fmt.Errorf("`databases` is only for %s; list the pipelines one by one", sqlServerSource)
	}
	pipeline, debezium := &s.Pipeline, &s.Pipeline.Format.Debezium
	if debezium.Transactions && pipeline.TopicPrefix+debezium.TransactionTopic != "" {
		return errors.New("every database would publish its transactions to the same topic; remove `topic-prefix` and `transaction-topic`, or `transaction-metadata`")
	}
	standard := "{prefix}.{database}"
	if codec.IsLegacy(debezium.Version) {
		standard = "{prefix}"
	}
	differs := func(text string) bool {
		text = cmp.Or(text, standard)
		byPrefix := pipeline.TopicPrefix == "" && strings.Contains(text, "{prefix}")
		return byPrefix || strings.Contains(text, databasePlaceholder)
	}
	tables := pipeline.TableSettings
	// The star is also for the tables that no pattern matches.
	for _, pattern := range append(slices.Sorted(maps.Keys(tables)), "*") {
		topic := inherited(tables, pattern, func(t producer.TableSettings) string { return t.Topic })
		origin := inherited(tables, pattern, func(t producer.TableSettings) string { return t.Origin })
		sharing := inherited(tables, pattern, func(t producer.TableSettings) *bool { return t.SharedTopic })
		switch shared := sharing != nil && *sharing; {
		case tables[pattern].Outbox != nil:
		case !differs(origin) && (shared || origin != ""):
			return fmt.Errorf("every database would publish %q with the same origin; put {database} into its `origin`", pattern)
		case !differs(topic) && !shared:
			return fmt.Errorf("every database would publish %q to the same topic; under table-settings, put {database} into its `topic`, or add `shared-topic: true`", pattern)
		}
	}
	return nil
}

// inherited returns a pattern's setting, or else that of the narrowest pattern that covers it and has one.
func inherited[T comparable](tables map[string]producer.TableSettings, pattern string, get func(producer.TableSettings) T) (value T) {
	var unset T
	if own := get(tables[pattern]); own != unset {
		return own
	}
	var narrowest source.Pattern
	covered := source.Collation{}.Pattern(pattern)
	for _, other := range compile(slices.Sorted(maps.Keys(tables))) {
		theirs := get(tables[other.String()])
		closer := value == unset || other.Narrower(narrowest)
		if theirs != unset && covered.Narrower(other) && closer {
			value, narrowest = theirs, other
		}
	}
	return value
}

// checkApart refuses a database's pipeline that could be taken for another of the file's entries: one that was
// meant to take its place, and may hide more, or one whose variables, such as a password, it would get.
func (s *Settings) checkApart(pipeline, entry string, variables map[string]string) error {
	suffix := variableSuffix(pipeline)
	i := slices.Index(s.suffixes, suffix)
	if i < 0 || suffix == variableSuffix(entry) {
		return nil
	}
	other := s.listed[i].Pipeline.Name // --name narrows the list only after it has read its pipeline
	hasVariable := slices.ContainsFunc(s.table, func(row setting) bool { return variables[envName(row.key)+suffix] != "" })
	if !hasVariable && !strings.EqualFold(pipeline, other) {
		return nil
	}
	return fmt.Errorf("the names of pipeline %s and entry %s differ only in case or punctuation; if the entry is for that database, "+
		"add the database to `exclude-databases`, and otherwise rename the entry", pipeline, other)
}

// String returns the patterns of `databases`.
func (d *Databases) String() string {
	texts := make([]string, len(d.include))
	for i, pattern := range d.include {
		texts[i] = pattern.String()
	}
	return strings.Join(texts, ", ")
}

// Match reports whether the entry stands for a database.
func (d *Databases) Match(database string) bool {
	folded := source.Collation{}.Fold(database)
	fits := func(pattern source.Pattern) bool {
		fit := pattern.Fit(database, folded)
		return fit == source.FullName || fit == source.Glob
	}
	return slices.ContainsFunc(d.include, fits) && !slices.ContainsFunc(d.exclude, fits)
}

// PipelineOf returns the name of a database's pipeline.
func (d *Databases) PipelineOf(database string) string {
	return strings.Replace(d.name, databasePlaceholder, escapeDatabase(database), 1)
}

// DatabaseOf is the reverse of PipelineOf. It returns "" unless the entry could have a pipeline of that name.
func (d *Databases) DatabaseOf(pipeline string) string {
	before, after, _ := strings.Cut(d.name, databasePlaceholder)
	database := unescapeDatabase(strings.TrimSuffix(strings.TrimPrefix(pipeline, before), after))
	if !utf8.ValidString(database) || d.PipelineOf(database) != pipeline || !d.Match(database) {
		return ""
	}
	return database
}

// Settings returns those of a database's pipeline.
func (d *Databases) Settings(database string) (*Settings, error) {
	name := d.PipelineOf(database)
	if kafka.CheckTopicName(offsets.RequestsTopic(name)) != nil {
		return nil, fmt.Errorf("the name of database %q is too long for a pipeline's; give it an entry of its own, and add it to `exclude-databases`", database)
	}
	p, err := d.read(name)
	if err != nil {
		return nil, err
	}
	p.SQLServer.Database = database
	return p, nil
}

// Trim frees the table of settings, which is most of their size. After it, Require knows only the given keys.
func (s *Settings) Trim(keys ...string) {
	s.table = slices.Clone(slices.DeleteFunc(s.table, func(row setting) bool { return !slices.Contains(keys, row.key) }))
}

// fitsSuffix reports whether a variable's suffix may be that of one of the entry's pipelines.
func (d *Databases) fitsSuffix(suffix string) bool {
	before, after, _ := strings.Cut(d.name, databasePlaceholder)
	return strings.HasPrefix(suffix, variableSuffix(before)) && strings.HasSuffix(suffix, strings.TrimPrefix(variableSuffix(after), "__"))
}

var (
	punctuation = regexp.MustCompile(`[^A-Za-z0-9_]+`)
	escaped     = regexp.MustCompile(`--((?:[0-9a-f]{2})+)--`)
)

// escapeDatabase writes what a topic's name cannot have in hex, between double dashes. So no
// two databases get one name, and a name never depends on which other databases exist.
func escapeDatabase(database string) string {
	return punctuation.ReplaceAllStringFunc(database, func(run string) string {
		if run == "-" || run == "." {
			return run
		}
		return "--" + hex.EncodeToString([]byte(run)) + "--"
	})
}

func unescapeDatabase(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(run string) string {
		decoded, _ := hex.DecodeString(strings.Trim(run, "-")) // the pattern takes only hex
		return string(decoded)
	})
}

// checkEntryName takes a pipeline's name, or the template of several.
func checkEntryName(name string) error {
	if strings.ContainsAny(name, "{}") {
		_, err := template.ParseTopic(name, "database")
		return err
	}
	if kafka.CheckTopicName(offsets.RequestsTopic(name)) != nil {
		return unexpected(name, "at most 240 letters, digits, '.', '_' and '-', as it is part of topics' names")
	}
	return nil
}

func refuseOutsideEntry(*yaml.Node) error {
	return errors.New("it belongs in an entry of `pipelines`, beside `name: '{database}'`")
}
