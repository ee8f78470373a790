package schema

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The text of a key schema must never change: a registry would give it another
// id, the id is part of the key, and the key decides the partition. That is why
// schemas are spelt out here and not left to a serialiser.
const (
	variantName   = "ctcast.Variant"
	variantSchema = `{"type":"record","name":"Variant","namespace":"ctcast","fields":[` +
		`{"name":"base_type","type":"string"},{"name":"text","type":"string"}]}`

	// factFields stand between the row images and the two lists of names.
	factFields = `{"name":"source","type":{"type":"record","name":"Source","namespace":"ctcast","fields":[` +
		`{"name":"connector","type":"string"},{"name":"name","type":"string"},{"name":"db","type":"string"},` +
		`{"name":"schema","type":"string"},{"name":"table","type":"string"},{"name":"ts_ms","type":"long"},` +
		`{"name":"commit_lsn","type":["null","string"],"default":null},` +
		`{"name":"change_lsn","type":["null","string"],"default":null},` +
		`{"name":"position","type":"string"}]}},` +
		`{"name":"op","type":"string"},{"name":"ts_ms","type":"long"},` +
		`{"name":"transaction","type":["null",{"type":"record","name":"Transaction","namespace":"ctcast","fields":[` +
		`{"name":"id","type":"string"},{"name":"total_order","type":"long"},` +
		`{"name":"data_collection_order","type":"long"}]}],"default":null}`

	listFields = `{"name":"changed","type":["null",{"type":"array","items":"string"}],"default":null},` +
		`{"name":"unavailable","type":{"type":"array","items":"string"},"default":[]}`
)

// detail is how much a record's schema says about its fields.
type detail int

const (
	// bare leaves out logical types, which do not change the bytes.
	bare detail = iota
	typed
	// described adds what it takes to recreate the column.
	described
)

func keySchema(topic string, fields []field) string {
	return fmt.Sprintf(`{"type":"record","name":"Key","namespace":"%s","fields":[%s]}`,
		namespace(topic), fieldSchemas(fields, typed))
}

func envelopeSchema(topic string, fields []field) string {
	return fmt.Sprintf(`{"type":"record","name":"Envelope","namespace":"%s","fields":[`+
		`{"name":"before","type":["null",{"type":"record","name":"Value","fields":[%s]}],"default":null},`+
		`{"name":"after","type":["null","Value"],"default":null},%s,%s]}`,
		namespace(topic), fieldSchemas(fields, described), factFields, listFields)
}

func fieldSchemas(fields []field, level detail) string {
	schemas := make([]string, len(fields))
	variant := variantSchema
	for i := range fields {
		f := &fields[i]
		text := typeSchema(f.avroType(), level)
		if f.avroType().Type == "record" {
			// Avro defines a name once and refers to it from then on.
			text, variant = variant, `"`+variantName+`"`
		}
		if f.optional {
			text = `["null",` + text + `],"default":null`
		}
		if level == described {
			text += properties(f)
		}
		schemas[i] = `{"name":` + quote(f.Field) + `,"type":` + text + `}`
	}
	return strings.Join(schemas, ",")
}

func typeSchema(t avroType, level detail) string {
	switch {
	case t.LogicalType == "" || level == bare:
		return `"` + t.Type + `"`
	case t.LogicalType == "decimal":
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	default:
		return fmt.Sprintf(`{"type":"%s","logicalType":"%s"}`, t.Type, t.LogicalType)
	}
}

func properties(f *field) string {
	text := fmt.Sprintf(`,"ctcast.column":%s,"ctcast.sql_type":%s,"ctcast.nullable":%t`,
		quote(f.Name), quote(f.SQLType), f.Nullable)
	if f.timeAsText {
		text += `,"ctcast.iso8601":` + quote(f.textForm())
	}
	return text
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted)
}
