package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fingerprint hashes what an Avro schema means to a reader: its names, types and field
// order, and the properties that say how to interpret a value. Unlike Avro's own
// canonical form, it keeps logical types. It leaves out what registries rewrite: spaces,
// the order of properties, the way a name is qualified, and defaults.
//
// Fingerprints are stored, so the result for a schema must never change.
func Fingerprint(text string) string {
	const keptBytes = 12
	var root any
	var spelt bytes.Buffer
	if json.Unmarshal([]byte(text), &root) == nil {
		spellType(&spelt, root, "")
	}
	sum := sha256.Sum256(spelt.Bytes())
	return hex.EncodeToString(sum[:keptBytes])
}

func spellType(w *bytes.Buffer, node any, namespace string) {
	switch node := node.(type) {
	case string:
		fmt.Fprintf(w, "%q", fullName(node, namespace))
	case []any:
		w.WriteString("[")
		for _, item := range node {
			spellType(w, item, namespace)
		}
		w.WriteString("]")
	case map[string]any:
		spellObject(w, node, namespace)
	}
}

// spellObject writes a type or a field. It writes {"type":"int"} and "int" alike.
func spellObject(w *bytes.Buffer, object map[string]any, namespace string) {
	name, _ := object["name"].(string)
	if object["fields"] != nil {
		if own, ok := object["namespace"].(string); ok {
			namespace = own
		}
		name = fullName(name, namespace)
		namespace = namespaceOfName(name)
	}
	if name != "" {
		fmt.Fprintf(w, "%q:", name)
	}
	for _, part := range []string{"type", "fields", "items"} {
		spellType(w, object[part], namespace)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if bearsMeaning(key, object[key]) {
			fmt.Fprintf(w, "(%q=%q)", key, fmt.Sprint(object[key]))
		}
	}
}

func bearsMeaning(key string, value any) bool {
	switch key {
	case "logicalType", "precision", "connect.name", "connect.type", "connect.parameters":
		return true
	case "scale":
		return value != 0.0 // which is the default
	}
	return strings.HasPrefix(key, "ctcast.")
}

func fullName(name, namespace string) string {
	builtIn := []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "record", "array"}
	if namespace == "" || strings.Contains(name, ".") || slices.Contains(builtIn, name) {
		return name
	}
	return namespace + "." + name
}

func namespaceOfName(name string) string { return name[:max(0, strings.LastIndexByte(name, '.'))] }

// Namespace returns the namespace of a record's schema, or "".
func Namespace(text string) string { return namespaceOfName(recordName(text)) }

func recordName(text string) string {
	var root struct{ Name, Namespace string }
	if json.Unmarshal([]byte(text), &root) != nil {
		return ""
	}
	return fullName(root.Name, root.Namespace)
}
