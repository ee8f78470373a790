package registry

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// schema is an Avro schema as a registry compares it: without logical types.
// Confluent's registry accepts a changed scale or unit, and so must this one.
type schema struct{ plain *avro.Schema }

func parse(text string) (schema, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return schema{}, err
	}
	dropLogicalTypes(tree)
	stripped, err := json.Marshal(tree)
	if err != nil {
		return schema{}, err
	}
	plain, err := avro.Parse(string(stripped))
	return schema{plain}, err
}

func dropLogicalTypes(tree any) {
	switch node := tree.(type) {
	case map[string]any:
		delete(node, "logicalType")
		for _, child := range node {
			dropLogicalTypes(child)
		}
	case []any:
		for _, child := range node {
			dropLogicalTypes(child)
		}
	}
}

// follows returns why s may not come after the earlier versions, or nil.
func (s schema) follows(earlier []string, level sr.CompatibilityLevel) error {
	direction, transitive := strings.CutSuffix(level.String(), "_TRANSITIVE")
	if !transitive {
		earlier = earlier[max(0, len(earlier)-1):]
	}
	for _, text := range earlier {
		old, err := parse(text)
		if err != nil {
			return err
		}
		if direction == "BACKWARD" || direction == "FULL" {
			if err := avro.CheckCompatibility(old.plain, s.plain); err != nil {
				return fmt.Errorf("%s: the new schema cannot read old data: %w", level, err)
			}
		}
		if direction == "FORWARD" || direction == "FULL" {
			if err := avro.CheckCompatibility(s.plain, old.plain); err != nil {
				return fmt.Errorf("%s: an old schema cannot read new data: %w", level, err)
			}
		}
	}
	return nil
}
