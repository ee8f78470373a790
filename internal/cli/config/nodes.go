package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// lookUp returns the first entry of a mapping that has a name, or nils.
func lookUp(mapping *yaml.Node, name string, identity func(string) string) (key, value *yaml.Node) {
	for entry := range slices.Chunk(mapping.Content, 2) {
		if identity(entry[0].Value) == identity(name) {
			return entry[0], resolve(entry[1])
		}
	}
	return nil, nil
}

// without returns a copy of a mapping that lacks one of its keys.
func without(mapping, key *yaml.Node) *yaml.Node {
	rest := *mapping
	i := slices.Index(mapping.Content, key)
	rest.Content = slices.Concat(mapping.Content[:i], mapping.Content[i+2:])
	return &rest
}

// overlay merges two mappings, to as many levels as there are ways to compare
// their keys. Either may be nil.
func overlay(under, over *yaml.Node, identities ...func(string) string) *yaml.Node {
	switch {
	case over == nil:
		return under
	case under == nil || len(identities) == 0 || under.Kind != yaml.MappingNode:
		return over
	case isNull(over):
		return under
	case over.Kind != yaml.MappingNode:
		return over
	}
	identity := identities[0]
	inherited := make(map[string]*yaml.Node)
	for entry := range slices.Chunk(under.Content, 2) {
		inherited[identity(entry[0].Value)] = resolve(entry[1])
	}
	merged := *over
	merged.Content = nil
	for entry := range slices.Chunk(over.Content, 2) {
		name := identity(entry[0].Value)
		merged.Content = append(merged.Content, entry[0], overlay(inherited[name], resolve(entry[1]), identities[1:]...))
		delete(inherited, name)
	}
	for entry := range slices.Chunk(under.Content, 2) {
		if inherited[identity(entry[0].Value)] != nil {
			merged.Content = append(merged.Content, entry...)
		}
	}
	return &merged
}

// spend subtracts the size of a node, with its aliases written out, from a budget, and
// reports whether the budget was enough.
func spend(budget *int, node *yaml.Node, depth int) bool {
	// No setting lies deeper, and an alias may contain itself.
	const deepest, punctuation = 8, 4
	node = resolve(node)
	*budget -= punctuation + len(node.Value)
	if *budget < 0 || depth == deepest {
		return *budget >= 0
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !spend(budget, child, depth+1) })
}
