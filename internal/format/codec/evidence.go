package codec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// CheckSchema compares a registry's text for an id with what a table's record says
// of that id. It fails with schema.ErrNotFound if the id means something else, and
// with schema.ErrForeign if the topic was never written with it.
func CheckSchema(record *offsets.Table, id int, text string) error {
	fingerprint, known := record.Schemas.Fingerprints[id]
	inherited := record.Schemas.Fingerprints == nil || record.Schemas.Inherited != ""
	switch {
	case known && fingerprint == Fingerprint(text), !known && inherited && plausible(record, id, text):
		return nil
	case known, id == record.KeySchemaID, id == record.ValueSchemaID:
		return OtherSchema(record.Topic, id, text)
	}
	return foreignf("the pipeline's state does not know the registry's schema %d, named %.200q, as one of topic %s", id, recordName(text), record.Topic)
}

// OtherSchema returns the schema.ErrNotFound for an id under which the registry now has
// another schema.
func OtherSchema(topic string, id int, text string) error {
	return source.Errorf(schema.ErrNotFound, "the registry's schema %d, named %.200q, is not the one with which topic %s was written; "+
		"check that --registry is the one that the pipeline has always used", id, recordName(text), topic)
}

// plausible judges a schema id that was used before the state kept fingerprints. It
// compares the schema's namespace and fields with the table's record.
func plausible(record *offsets.Table, id int, text string) bool {
	namespace := avro.Namespace(record.Topic)
	if len(record.Revisions) > 0 {
		if strings.HasSuffix(recordName(text), "Key") && id != record.ValueSchemaID {
			return true // a connector may have named it otherwise, and keys are read by the revision
		}
		newest, err := NewEncoder(record.Revisions[len(record.Revisions)-1].Table())
		if err != nil {
			return false
		}
		if id == record.ValueSchemaID {
			return Fingerprint(text) == Fingerprint(newest.ValueSchema())
		}
		namespace = Namespace(newest.ValueSchema())
	}
	if Namespace(text) != cmp.Or(record.Schemas.Inherited, namespace) {
		return false
	}
	var wanted []string
	switch id {
	case record.ValueSchemaID:
		wanted = record.Columns
	case record.KeySchemaID:
		for _, part := range record.Key {
			wanted = append(wanted, part.Column)
		}
	}
	if len(wanted) == 0 {
		return true
	}
	parsed, err := avro.ParseSchema(text)
	return err == nil && slices.EqualFunc(parsed.Fields, wanted, func(f avro.Field, column string) bool { return f.Field == record.Fields[column] })
}
