package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// schemaNode is any Avro type. Registries reorder properties and shorten names,
// so a schema that comes back from one is read by structure, never as text.
type schemaNode struct {
	avroType
	Name   string        `json:"name"`
	Fields []schemaField `json:"fields"`
	// optional says that the type stood second in a union with null.
	optional bool
	// branches are those of a union.
	branches []schemaNode
}

type schemaField struct {
	Name     string     `json:"name"`
	Type     schemaNode `json:"type"`
	Column   string     `json:"ctcast.column"`
	SQLType  string     `json:"ctcast.sql_type"`
	Nullable bool       `json:"ctcast.nullable"`
	TextForm string     `json:"ctcast.iso8601"`
}

// UnmarshalJSON reads the three forms of a type: a name, a union and an object.
func (n *schemaNode) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '"':
		return json.Unmarshal(text, &n.Type)
	case '[':
		var branches []schemaNode
		if err := json.Unmarshal(text, &branches); err != nil {
			return err
		}
		n.Type = "union"
		if len(branches) == 2 && branches[0].Type == "null" {
			*n = branches[1]
			n.optional = true
		}
		n.branches = branches
		return nil
	default:
		type object schemaNode
		return json.Unmarshal(text, (*object)(n))
	}
}

// shape spells out what decides the bytes of a type.
func (n *schemaNode) shape() string {
	parts := make([]string, len(n.Fields))
	for i := range n.Fields {
		parts[i] = n.Fields[i].Name + ":" + n.Fields[i].Type.shape()
	}
	return fmt.Sprintf("%s/%t(%s)", n.Type, n.optional, strings.Join(parts, ","))
}

// record is the columns of a key schema or of an envelope's row images.
type record struct {
	isKey  bool
	fields []field
}

func parseSchema(text string) (record, error) {
	if nestsTooDeeply(text) {
		return record{}, fmt.Errorf("it %w", errTooDeep)
	}
	var root schemaNode
	if err := json.Unmarshal([]byte(text), &root); err != nil || root.Type != "record" || root.optional {
		return record{}, errors.New("it is not an Avro record")
	}
	isKey := root.Name == "Key" || strings.HasSuffix(root.Name, ".Key")
	columns := root.Fields
	if !isKey {
		if !isEnvelope(root) {
			return record{}, fmt.Errorf("the record %.100q is neither a key nor an envelope of this version of ctcast", root.Name)
		}
		columns = root.Fields[0].Type.Fields
	}
	fields := make([]field, len(columns))
	for i := range columns {
		var ok bool
		if fields[i], ok = parseField(&columns[i]); !ok {
			return record{}, fmt.Errorf("its field %.100q is not one that ctcast writes", columns[i].Name)
		}
	}
	return record{isKey: isKey, fields: fields}, nil
}

// isEnvelope reports whether root is our envelope around any columns.
func isEnvelope(root schemaNode) bool {
	var ours schemaNode
	if err := json.Unmarshal([]byte(envelopeSchema("topic", nil)), &ours); err != nil || len(root.Fields) != len(ours.Fields) {
		return false
	}
	root.Fields = slices.Clone(root.Fields)
	root.Fields[0].Type.Fields = nil
	if after := &root.Fields[1].Type; strings.HasSuffix(after.Type, ".Value") {
		after.Type = "Value"
	}
	return root.shape() == ours.shape()
}

// parseField finds the encoding that would have been written as s.
func parseField(s *schemaField) (field, bool) {
	want := s.Type.avroType
	if want.Type == variantName || want.Type == "Variant" {
		want.Type = "record"
	} else if want.Type == "record" && s.Type.Name != variantName && s.Type.Name != "Variant" {
		return field{}, false
	}
	column := source.Column{
		Name: cmp.Or(s.Column, s.Name), SQLType: s.SQLType, Precision: want.Precision,
		Nullable: s.Nullable || s.Column == "" && s.Type.optional,
	}
	for column.Kind = source.Bool; column.Kind <= source.Variant; column.Kind++ {
		column.Scale = carriedScale(column.Kind, want.Scale, s.TextForm != "")
		f, err := exactField(column, s.Name)
		if err == nil && f.avroType() == want && f.textForm() == s.TextForm {
			f.optional = s.Type.optional
			return f, true
		}
	}
	return field{}, false
}

func carriedScale(kind source.Kind, decimalScale int, timeAsText bool) int {
	switch {
	case timeAsText:
		return textDigits
	case kind == source.Millis:
		return millisDigits
	case kind == source.Time || kind == source.DateTime:
		return microsDigits
	default:
		return decimalScale
	}
}
