package config

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// templateField is a key whose value may have placeholders, such as {table}.
func templateField(key string, target *string, check func(string) error) field {
	plain := valueField(key, text(target, "template"))
	return field{key, func(node *yaml.Node) error {
		// The template's error comes first, since ${table} is more likely {table} than a variable.
		if node.Kind == yaml.ScalarNode && !isNull(node) {
			if err := check(strings.TrimSpace(node.Value)); err != nil {
				return err
			}
		}
		return plain.read(node)
	}}
}
