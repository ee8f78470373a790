package codec

import (
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/internal/format/avro"
)

// nativeFlatSchema is the native row followed by the added fields, which are
// plain Avro types here.
func nativeFlatSchema(topic string, fields []avro.Field, added []node) string {
	schemas := []string{avro.FieldSchemas(fields, avro.Described)}
	for i := range added {
		added[i].place(converter{}, false)
		schemas = append(schemas, avroScope{}.field(&node{field: added[i].field, kind: added[i].kind, optional: true}))
	}
	return fmt.Sprintf(`{"type":"record","name":"Value","namespace":"%s","fields":[%s]}`, avro.Namespace(topic), strings.Join(schemas, ","))
}

func (e *Encoder) appendNativeFlat(dst []byte, schemaID int, event *Event) ([]byte, error) {
	dst, err := avro.AppendFrame(dst, schemaID)
	for i, row := 0, event.Row(); err == nil && i < len(row); i++ {
		dst, err = e.fields[i].Append(dst, &row[i])
	}
	return appendFacts(dst, e.added, converter{}, event), err
}

// prepareFlat finds the added fields and headers.
func (e *Encoder) prepareFlat() (err error) {
	table := &e.table
	flat := table.Format.Flatten
	e.addedHeaders, err = addedFacts(table, "flatten-headers", flat.Headers, flat.HeaderPrefix)
	if err != nil {
		return err
	}
	e.added, err = flatFields(table)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for i := range e.fields {
		taken[e.fields[i].Field] = true
	}
	for i := range e.added {
		name := e.added[i].field
		if taken[name] || table.Format.Encoding.NeedsRegistry() && !avro.IsName(name) {
			return fmt.Errorf("the added field %q has the name of another field, or one that Avro forbids; "+
				"change --flatten-field-prefix, or rename it in --flatten-fields, as op:kind", name)
		}
		taken[name] = true
	}
	return nil
}
