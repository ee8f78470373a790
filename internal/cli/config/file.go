package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/ctcast/ctcast/internal/spelling"
)

// placeholder is ${NAME} or ${env:NAME}, which other tools fill in. Taken as it
// stands, one would make a hash key that anybody can guess.
var placeholder = regexp.MustCompile(`\$\{[A-Za-z_][^{}]*\}`)

// field is a key of the file and what takes its value.
type field struct {
	key  string
	read func(*yaml.Node) error
}

// lineError is a fault at a line of the file.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Errorf(format, args...)}
}

// loadFile applies the file to the settings that no flag or variable has given.
func (s *Settings) loadFile(variables map[string]string, settled map[string]bool) (err error) {
	if s.data == nil {
		s.data, err = readFile(s.file)
		if err != nil {
			return err
		}
	}
	err = s.loadData(s.data, variables, settled)
	if err != nil && strings.Contains(string(s.data), "io.debezium.connector.") {
		return fmt.Errorf("%w; if this is a Debezium connector's file, `ctcast import-debezium` turns it into ctcast's", err)
	}
	return err
}

// Parse returns the settings that a file's content gives by itself.
func Parse(data []byte) (*Settings, error) {
	s := New()
	return s, s.loadData(data, nil, nil)
}

func (s *Settings) loadData(data []byte, variables map[string]string, settled map[string]bool) error {
	text, err := DecodeText(data, unicode.UTF8)
	if err != nil {
		return err
	}
	root, err := parseDocument(text)
	if err != nil || root == nil {
		return err
	}
	fields := append(s.fields(settled), field{tableSettingsKey, s.readTableSettings}, skip(pipelinesKey), field{databasesKey, refuseOutsideEntry})
	if err := readFields(root, fields); err != nil {
		return err
	}
	s.Revision = revisionOf(s.isProcessKey, root)
	return s.readPipelines(root, variables)
}

// fields returns a field for each setting that a file may have.
func (s *Settings) fields(settled map[string]bool) []field {
	var fields []field
	// An overridden value is still checked, so that the file works without the override.
	discarded := New()
	for i, setting := range s.table {
		if settled[setting.slot()] {
			setting = discarded.table[i]
		}
		if setting.key == whereKey {
			fields = append(fields, field{whereKey, func(*yaml.Node) error { return errStrayWhere }})
		} else if setting.key != fileKey && !setting.isOnlyFlag() {
			fields = append(fields, valueField(setting.key, setting.value))
		}
	}
	return fields
}

// skip is the field of a key that is read elsewhere.
func skip(key string) field { return field{key, func(*yaml.Node) error { return nil }} }

// readFields gives each value of a mapping to the field that its key names.
func readFields(mapping *yaml.Node, fields []field) error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = fold(f.key)
	}
	return eachEntry(mapping, fold, func(key, value *yaml.Node) error {
		i := slices.Index(keys, fold(key.Value))
		if i < 0 {
			return unknownKey(key, fields)
		}
		err := fields[i].read(value)
		if _, placed := errors.AsType[*lineError](err); err != nil && !placed {
			return errorAt(key, "%s: %w", fields[i].key, err)
		}
		return err
	})
}

func unknownKey(key *yaml.Node, fields []field) error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	name := LeadingName(key.Value)
	if name != key.Value && slices.Contains(keys, name) {
		return errorAt(key, "expected a colon and a space after %s", name)
	}
	if meant, ok := spelling.Meant(name, keys); ok {
		return errorAt(key, "unknown key %q; the nearest valid one is %q", name, meant)
	}
	return errorAt(key, "unknown key %q; `ctcast help settings` says which keys there are", name)
}

// eachEntry walks a mapping, and refuses two keys of the same identity.
func eachEntry(mapping *yaml.Node, identity func(string) string, visit func(key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return errorAt(mapping, "expected lines of `key: value`, with a space after the colon")
	}
	firstLines := make(map[string]int)
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], resolve(entry[1])
		if key.Kind != yaml.ScalarNode {
			return errorAt(key, "expected a name before the colon; put one with brackets in single quotes")
		}
		if first, seen := firstLines[identity(key.Value)]; seen {
			return errorAt(key, "%q is already set on line %d; remove one of them", key.Value, first)
		}
		firstLines[identity(key.Value)] = key.Line
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func valueField(key string, value pflag.Value) field {
	return field{key, func(node *yaml.Node) error {
		if settings, ok := value.(*pairs); ok {
			return settings.read(node)
		}
		if items, ok := value.(*list); ok {
			names, err := listOf(node)
			if err != nil {
				return err
			}
			return items.add(names)
		}
		text, err := textOf(node)
		if err != nil {
			return err
		}
		return value.Set(text)
	}}
}

// textOf returns a scalar as it was typed, so that 007 keeps its zeros.
func textOf(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("expected one value; put one that begins with [ or { in single quotes")
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		return "", errors.New("the value begins with !; put it in single quotes")
	case isNull(node):
		return "", errors.New("there is no value; give one, in single quotes if it begins with # or &, or remove the line")
	case placeholder.MatchString(node.Value):
		return "", errors.New("${...} is not filled in here; remove the line, and give the setting as its CTCAST_ variable, or a secret as a file")
	}
	return node.Value, nil
}

// listOf takes a YAML list, whose items stay whole, or one text with commas.
func listOf(node *yaml.Node) ([]string, error) {
	if node.Kind != yaml.SequenceNode {
		text, err := textOf(node)
		if err != nil {
			return nil, err
		}
		return splitList(text)
	}
	items := make([]string, len(node.Content))
	for i, item := range node.Content {
		text, err := textOf(resolve(item))
		if err != nil {
			return nil, errorAt(item, "%w", err)
		}
		items[i] = text
	}
	return items, nil
}
