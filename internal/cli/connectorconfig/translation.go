package connectorconfig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// Translation is a connector's configuration in ctcast's terms.
type Translation struct {
	// Findings are the properties and transforms that have no equivalent.
	Findings []Finding

	connector *Connector
	settings  []setting
	// tables is nil if every captured table is published.
	tables        []string
	tableSettings map[string]tableSettings
	// routes rename topics, in order.
	routes []route
}

// Finding is a property or a transform that has no equivalent.
type Finding struct {
	Property string `json:"property"`
	// Effect is what ctcast does instead.
	Effect string `json:"effect"`
	// NeedsConsent says that consumers would get other data than they do now.
	NeedsConsent bool `json:"needs_consent,omitempty"`
}

type setting struct{ key, value string }

type tableSettings struct {
	Key             []string `yaml:"key,flow,omitempty"`
	Columns         []string `yaml:"columns,flow,omitempty"`
	Exclude         []string `yaml:"exclude,flow,omitempty"`
	Topic           string   `yaml:"topic,omitempty"`
	RecordNamespace string   `yaml:"record-namespace,omitempty"`
}

// Translate resolves the connector's patterns against the captured tables of a
// database, and returns the settings of a pipeline that reaches it through conn.
func (c *Connector) Translate(pipeline string, conn Connection, database string, captured []source.Table) (*Translation, error) {
	c.names = allNames(database, captured)
	t := &Translation{Findings: slices.Clone(c.advice), connector: c, tableSettings: map[string]tableSettings{}}
	t.Set("name", pipeline)
	t.Set("source", mssqlclient.WithoutPassword(conn.Source))
	t.Set("brokers", strings.Join(conn.Brokers, ","))
	t.Set("registry", withoutSecrets(conn.Registry))
	t.Set("topic-prefix", c.Prefix)
	t.translateConverters()
	t.translateModes()
	t.translateLegacy()
	t.translateTransforms()
	t.translateSideTopics()
	t.translateOperation()
	t.translateTables(database, captured)
	t.listTheRest()
	if c.err != nil {
		return nil, c.err
	}
	slices.SortStableFunc(t.Findings, func(a, b Finding) int { return strings.Compare(a.Property, b.Property) })
	t.Findings = slices.Compact(t.Findings)
	return t, nil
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
	var open []string
	for _, f := range t.Findings {
		if f.NeedsConsent && !slices.Contains(accepted, f.Property) {
			open = append(open, fmt.Sprintf("%s: %s", f.Property, f.Effect))
		}
	}
	if len(open) == 0 {
		return nil
	}
	return fmt.Errorf("consumers would get other data than they do now:\n%s\nTo go on all the same, name each of these with --accept", strings.Join(open, "\n"))
}

// YAML returns the file that --config reads. It holds no password.
func (t *Translation) YAML() ([]byte, error) {
	var root yaml.Node
	err := root.Encode(struct {
		Tables        []string                 `yaml:"tables,omitempty"`
		TableSettings map[string]tableSettings `yaml:"table-settings,omitempty"`
	}{t.tables, t.tableSettings})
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
