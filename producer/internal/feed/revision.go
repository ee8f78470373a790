package feed

import (
	"reflect"
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// In formats whose records do not describe themselves, the table's record keeps a
// numbered description, a revision, of each form that its records have had.

// HasRevisions reports whether the feed's records, or the earlier ones of its table, are of that kind.
func (f *Feed) HasRevisions(record *offsets.Table) bool {
	return !codec.SelfDescribing(f.Described.Format) || len(record.Revisions) > 0
}

// LastRevision returns the zero table if the record has no revisions.
func LastRevision(record *offsets.Table) schema.Table {
	if len(record.Revisions) == 0 {
		return schema.Table{}
	}
	return record.Revisions[len(record.Revisions)-1].Table()
}

// revise gives a table the number of its last revision, or the next free number if
// it differs from that. The table arrives with the highest number in its topic.
func revise(table, last schema.Table) schema.Table {
	// Key columns keep their defaults, as those are part of the key's schema.
	table.Columns = slices.Clone(table.Columns)
	for i, key := range table.Key[:min(len(table.Key), len(last.Key))] {
		table.Columns[key.Column].Default = last.Columns[last.Key[i].Column].Default
	}
	if table.Format.Encoding != schema.NativeAvro {
		table.Mapping = last.Mapping
	}
	inTopic := table.Revision
	table.Revision = last.Revision
	if inTopic > last.Revision || !reflect.DeepEqual(asRead(table), asRead(last)) {
		table.Revision = max(inTopic, last.Revision) + 1
	}
	return table
}

// asRead clears what does not concern a reader, and gives one form to what the state
// may store in two: an empty list, and the first mapping.
func asRead(table schema.Table) schema.Table {
	table.Mapping = max(table.Mapping, schema.FirstMapping)
	d := &table.Format.Debezium
	d.Heartbeat, d.HeartbeatTopic, d.TransactionTopic = 0, "", ""
	d.SchemaChangeTopic = ""
	table.Format.Flatten.Fields, table.Format.Flatten.Headers = nil, nil
	table.Key, table.Computed = append([]schema.KeyField{}, table.Key...), append([]source.Computed{}, table.Computed...)
	return table
}

// PinSchemas stores in a record what readers need to decode the feed's records.
func (f *Feed) PinSchemas(record *offsets.Table) {
	format := f.Described.Format
	if !format.Encoding.NeedsRegistry() {
		f.ValueID = f.Described.Revision + 1
	}
	record.Key, record.Identity = f.Key, f.Identity
	record.VouchedKey, record.SharedKey = f.Capture.Vouched, f.SharesKey()
	record.KeySchemaID = f.KeyID
	record.ValueSchemaID = f.ValueID
	record.AcceptSchema = false
	if codec.SelfDescribing(format) {
		return
	}
	// No revision is ever dropped, as compaction keeps the record of an unchanged row for good.
	others := slices.DeleteFunc(slices.Clone(record.Revisions), func(r offsets.Revision) bool { return r.Number == f.Described.Revision })
	record.Revisions = append(others, offsets.RevisionOf(f.Described))
}
