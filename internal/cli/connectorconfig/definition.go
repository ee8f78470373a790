package connectorconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/smallfile"
)

// Definition is one connector as a file or Kafka Connect describes it.
type Definition struct {
	Own Properties
	// Worker is nil unless the same file describes the connector's worker.
	Worker Properties
	// Running says that Kafka Connect has not stopped or paused it.
	Running bool

	// databases are all of the connector's, of which Set may have kept one.
	databases []string
}

// Name returns the connector's name, if it has one.
func (d *Definition) Name() string { return d.Own["name"] }

// Set replaces properties, each given as property=value.
func (d *Definition) Set(assignments []string) {
	d.databases = splitList(d.Own["database.names"])
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		// Messages ask for topic.prefix, which Debezium 1.x knows by another name.
		if name == "topic.prefix" && d.Own.isLegacy() {
			name = serverName
		}
		d.Own[name] = value
	}
}

// Connector fills in placeholders from the given environment.
func (d *Definition) Connector(environ []string) (*Connector, error) {
	c, err := NewConnector(d.Own, d.Worker, environ)
	if err == nil {
		c.databases = d.databases
	}
	return c, err
}

// document is the content of a file: its connectors, and the workers of a Strimzi manifest.
type document struct {
	connectors []Definition
	workers    []Properties
}

var strimziKind = regexp.MustCompile(`(?m)(^[ -]*|[{,]\s*|^\s*)"?kind"?\s*:\s*["']?KafkaConnect(or)?\b`)

func readDocument(path string) (document, error) {
	data, err := smallfile.Read(path, maxFileBytes)
	if err != nil {
		return document{}, fmt.Errorf("%s: %w; check that it is the right file", path, err)
	}
	doc, err := parseDocument(data, slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))))
	if err != nil {
		return doc, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

// parseDocument reads JSON and YAML as UTF-8, and properties as ISO 8859-1, as Kafka does.
func parseDocument(data []byte, namedYAML bool) (document, error) {
	text, err := config.DecodeText(data, charmap.ISO8859_1)
	isYAML := strimziKind.MatchString(text) || namedYAML && !isJSONObject(text)
	if isYAML || isJSONObject(text) {
		text, err = config.DecodeText(data, unicode.UTF8)
	}
	switch {
	case err != nil:
		return document{}, err
	case isYAML:
		return parseYAML(text)
	}
	own, err := parseProperties(text)
	return document{connectors: []Definition{{Own: own}}}, err
}

// ReadFile returns the connectors in a file: Kafka Connect's JSON, bare or wrapped in
// "config", a Java properties file, or Strimzi's resources.
func ReadFile(path string) ([]Definition, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	if len(doc.connectors) == 0 {
		return nil, fmt.Errorf("%s: it has no resource with `kind: KafkaConnector`; check the spelling, and that it is the right file", path)
	}
	connectors, err := forSQLServer(doc.connectors)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return connectors, nil
}

// ReadWorker reads a worker's properties, or Strimzi's KafkaConnect.
func ReadWorker(path string) (Properties, error) {
	doc, err := readDocument(path)
	switch {
	case err != nil:
		return nil, err
	case len(doc.workers) == 1:
		return doc.workers[0], nil
	case len(doc.workers) == 0 && len(doc.connectors) == 1:
		return doc.connectors[0].Own, nil
	}
	return nil, fmt.Errorf("%s has %d resources of kind KafkaConnect; give --worker a file with one", path, len(doc.workers))
}

// forSQLServer leaves out other kinds of connector. It keeps a lone one, whose fault NewConnector explains.
func forSQLServer(all []Definition) ([]Definition, error) {
	if len(all) == 1 {
		return all, nil
	}
	all = slices.DeleteFunc(all, func(d Definition) bool { return !strings.HasSuffix(d.Own["connector.class"], connectorClass) })
	if len(all) == 0 {
		return nil, errors.New("it has no connector of the class io.debezium.connector.sqlserver.SqlServerConnector; check that it is the right one")
	}
	return all, nil
}
