package connectorconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// Translation is a connector's configuration in ctcast's terms.
type Translation struct {
	// Findings are the properties, transforms and columns that have no equivalent.
	Findings []Finding
	// Salts are the lines of --hash-salt. They are secrets, and not in the YAML.
	Salts []string

	connector *Connector
	// database is spelt as the server spells it. Captured names all its tables with change data capture.
	database string
	captured []string

	selection selection
	columns   filter
	delimiter string
	steps     []step
	// topicPatterns match the tables whose topics one of the steps looks for.
	topicPatterns patterns
	// flattener names the transform that flattens rows, and deletes says what it makes of a delete.
	flattener, deletes string
	// valueFormat is set if the value converter writes only an outbox's payloads. Delegated
	// says that it leaves other records to a second converter.
	valueFormat string
	delegated   bool
	// replacesNulls says that the value converter writes a column's default in place of NULL.
	replacesNulls bool

	settings []setting
	// tables is nil if every captured table is published.
	tables, excluded []string
	tableSettings    map[string]*tableSettings
}

// Finding is something that has no equivalent.
type Finding struct {
	// Property is the name by which the user accepts it: a property, a transform or a kind of column.
	Property string `json:"property"`
	// Effect is what ctcast does instead.
	Effect string `json:"effect"`
	// NeedsConsent says that consumers would get other data than they do now.
	NeedsConsent bool `json:"needs_consent,omitempty"`
}

type setting struct{ key, value string }

type tableSettings struct {
	Key             []string        `yaml:"key,flow,omitempty"`
	KeyUniqueness   string          `yaml:"key-uniqueness,omitempty"`
	BareKey         bool            `yaml:"bare-key,omitempty"`
	Columns         []string        `yaml:"columns,flow,omitempty"`
	Exclude         []string        `yaml:"exclude,flow,omitempty"`
	Mask            map[string]int  `yaml:"mask,omitempty"`
	Truncate        map[string]int  `yaml:"truncate,omitempty"`
	SaltedHash      []saltedHash    `yaml:"salted-hash,omitempty"`
	SourceTypes     sourceTypes     `yaml:"source-types,omitempty"`
	Skip            []string        `yaml:"skip,flow,omitempty"`
	Topic           string          `yaml:"topic,omitempty"`
	RecordNamespace string          `yaml:"record-namespace,omitempty"`
	SharedTopic     bool            `yaml:"shared-topic,omitempty"`
	Origin          string          `yaml:"origin,omitempty"`
	OriginField     string          `yaml:"origin-field,omitempty"`
	Outbox          *outboxSettings `yaml:"outbox,omitempty"`
}

// entry returns the entry of table-settings under a heading, which it adds if need be.
func (t *Translation) entry(heading string) *tableSettings {
	if t.tableSettings[heading] == nil {
		t.tableSettings[heading] = &tableSettings{}
	}
	return t.tableSettings[heading]
}

// Translate returns the settings of a pipeline that reaches a database with these tables
// through conn. If it fails, the translation still has its Findings.
func (c *Connector) Translate(pipeline string, conn Connection, database string, captured []source.Table) (*Translation, error) {
	c.names = allNames(database, captured)
	t := &Translation{
		Findings: slices.Clone(c.advice), connector: c, database: database,
		delimiter: cmp.Or(c.get("topic.delimiter"), "."), tableSettings: map[string]*tableSettings{},
	}
	for _, table := range captured {
		t.captured = append(t.captured, table.String())
	}
	t.Set("name", pipeline)
	t.Set("source", mssqlclient.WithoutPassword(conn.Source))
	t.Set("brokers", strings.Join(conn.Brokers, ","))
	t.Set("registry", withoutSecrets(conn.Registry))
	t.Set("topic-prefix", c.Prefix)
	t.translateConverters()
	t.translateModes()
	t.translateLegacy()
	t.translateOperation()
	t.translateTransforms()
	t.selectTables(captured)
	t.translateColumnLists()
	t.translateRoutes()
	t.translateCommonEffects()
	t.translateKeys()
	t.translateMasks()
	t.translateSkipped()
	t.translateSideTopics()
	t.writeSelection()
	t.listTheRest()
	maps.DeleteFunc(t.tableSettings, func(_ string, entry *tableSettings) bool { return reflect.ValueOf(*entry).IsZero() })
	t.sortFindings()
	return t, c.err
}

func (t *Translation) sortFindings() {
	slices.SortFunc(t.Findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.Property, b.Property), strings.Compare(a.Effect, b.Effect))
	})
	t.Findings = slices.Compact(t.Findings)
}

// Settings reads the translation back, as `run` will.
func (t *Translation) Settings() (*config.Settings, error) {
	file, err := t.YAML()
	if err != nil {
		return nil, err
	}
	settings, err := config.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("its translation is not valid: %w", err)
	}
	return settings, nil
}

// Set adds or replaces a setting, unless the value is empty.
func (t *Translation) Set(key, value string) {
	if value != "" {
		t.put(key, value)
	}
}

func (t *Translation) put(key, value string) {
	t.settings = append(slices.DeleteFunc(t.settings, func(s setting) bool { return s.key == key }), setting{key, value})
}

func (t *Translation) setIf(condition bool, key, value string) {
	if condition {
		t.Set(key, value)
	}
}

func (t *Translation) note(property, effect string) {
	t.Findings = append(t.Findings, Finding{Property: shownName(property), Effect: effect})
}

func (t *Translation) needConsent(property, effect string) {
	t.Findings = append(t.Findings, Finding{Property: shownName(property), Effect: effect, NeedsConsent: true})
}

// CheckConsent fails unless every finding that needs consent is among the accepted properties.
func (t *Translation) CheckConsent(accepted []string) error {
	var open, names []string
	for _, f := range t.Findings {
		if f.NeedsConsent && !slices.Contains(accepted, f.Property) {
			open = append(open, fmt.Sprintf("%s: %s", f.Property, f.Effect))
			names = appendNew(names, f.Property)
		}
	}
	if len(open) == 0 {
		return nil
	}
	return fmt.Errorf("consumers would get other data than they do now:\n%s\nTo go on all the same, add --accept %s", strings.Join(open, "\n"), strings.Join(names, ","))
}

// YAML returns the file that --config reads. It holds no password.
func (t *Translation) YAML() ([]byte, error) {
	var root yaml.Node
	err := root.Encode(struct {
		Tables        []string                  `yaml:"tables,omitempty"`
		Excluded      []string                  `yaml:"exclude-tables,omitempty"`
		TableSettings map[string]*tableSettings `yaml:"table-settings,omitempty"`
	}{t.tables, t.excluded, t.tableSettings})
	if err != nil {
		return nil, err
	}
	var scalars []*yaml.Node
	for _, s := range t.settings {
		value := &yaml.Node{Kind: yaml.ScalarNode, Value: s.value}
		if s.value == "" || s.value == "~" || strings.EqualFold(s.value, "null") {
			value.Style = yaml.DoubleQuotedStyle
		}
		scalars = append(scalars, &yaml.Node{Kind: yaml.ScalarNode, Value: s.key}, value)
	}
	root.Content = append(scalars, root.Content...)
	root.Style = 0

	text := bytes.NewBufferString("# Written by `ctcast import-debezium`. Give the database's password as CTCAST_SOURCE_PASSWORD.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&root), encoder.Close()); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}
