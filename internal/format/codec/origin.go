package codec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// OriginHeader holds the origin of each record that ctcast writes to a shared topic.
const OriginHeader = "ctcast.origin"

// OriginOf returns nil unless ctcast wrote the record to a shared topic.
func OriginOf(record *kgo.Record) []byte { return headerOf(record, OriginHeader) }

// Claim recognises one table's records in its topic, without decoding them. The zero
// Claim covers every record, as it is for a topic that is not shared.
type Claim struct {
	origin string
	// keyEnds are the ways in which a key with that origin can end, if keys have one.
	keyEnds [][]byte
}

// NewClaim returns the claim of a table with some share of its topic.
func NewClaim(share offsets.Share) Claim {
	c := Claim{origin: share.Origin}
	if share.Field != "" {
		inJSON := "," + jsonString(share.Field) + ":" + jsonString(share.Origin) + "}"
		withSchema, inText := inJSON+"}", ","+share.Field+"="+share.Origin+structEnd
		c.keyEnds = [][]byte{avro.AppendBytes(nil, []byte(share.Origin)), []byte(inJSON), []byte(withSchema), []byte(inText)}
	}
	return c
}

// Covers reports whether a record names the table's origin. A Debezium connector's
// record can do that only in its key.
func (c Claim) Covers(record *kgo.Record) bool {
	if c.origin == "" {
		return true
	}
	if origin := OriginOf(record); origin != nil {
		return string(origin) == c.origin
	}
	return slices.ContainsFunc(c.keyEnds, func(end []byte) bool { return bytes.HasSuffix(record.Key, end) })
}

// Decides reports whether Covers is the whole answer. It is not for a connector's
// record without an origin in its key, of which only the value names the table.
func (c Claim) Decides(record *kgo.Record) bool {
	return c.origin == "" || OriginOf(record) != nil || c.keyEnds != nil && record.Key != nil
}

// Owns reports whether a record of the table's topic is the table's. Where only the
// value could tell, a tombstone is no table's, as the delete before it says the same.
// A flattened row then fails with schema.ErrForeign.
func (r *Reader) Owns(ctx context.Context, record *kgo.Record) (bool, error) {
	if r.claim.Decides(record) {
		return r.claim.Covers(record), nil
	}
	newest := r.newest()
	if newest == nil || newest.debezium == nil || record.Value == nil {
		return false, nil
	}
	if newest.table.Format.Flatten.Enabled {
		return false, foreignf("it is a flattened row without an origin, so it may be any table's; " +
			"load the table again with `ctcast snapshot`, after which replay and audit no longer need such records")
	}
	r.mutex.Lock()
	if r.connector == nil {
		r.connector = NewConnectorReader(newest.table.Format, r.schemas.registry)
	}
	connector, revisions := r.connector, r.revisions
	r.mutex.Unlock()
	event, err := connector.Read(ctx, record.Value)
	if errors.Is(err, schema.ErrForeign) {
		return false, nil
	}
	return slices.ContainsFunc(revisions, func(known *revision) bool { return event.IsOf(&known.table) }), err
}

// IsOf reports whether an event's source is some table.
func (r *ConnectorRecord) IsOf(table *schema.Table) bool {
	// A connector spells the database as its settings do.
	sameDatabase := r.Source.Name == table.Pipeline && strings.EqualFold(r.Source.Database, table.Database)
	return sameDatabase && r.Source.Schema == table.Schema && r.Source.Table == table.Name
}

// withoutOrigin drops the field that is no column from a key of ctcast's own envelope, or from its columns.
func withoutOrigin[T any](key []T, share offsets.Share) []T {
	if share.Field == "" || len(key) == 0 {
		return key
	}
	return key[:len(key)-1]
}

// checkOriginField fails if the table's keys cannot have its origin field.
func (e *Encoder) checkOriginField() error {
	field, format := e.table.OriginField, &e.table.Format
	switch {
	case field == "":
		return nil
	case format.Key.IsBare():
		return errors.New("a bare key has no field for its origin in a shared topic; under table-settings, choose a key that is a record, " +
			"or set `origin-field: none` if no two tables have the same key")
	case format.KeyEncoding().NeedsRegistry() && !avro.IsName(field):
		return fmt.Errorf("the origin-field %q is no valid name in Avro; try %s", field, avro.Name(field))
	case slices.ContainsFunc(e.table.Key, func(part schema.KeyField) bool { return e.fields[part.Column].Field == field }):
		return fmt.Errorf("its key already has a field %s; set another `origin-field` under table-settings", field)
	}
	return nil
}

// originHeaders returns the header by which every record of a shared topic names its table.
func originHeaders(table *schema.Table) []kgo.RecordHeader {
	if table.Origin == "" {
		return nil
	}
	return []kgo.RecordHeader{{Key: OriginHeader, Value: []byte(table.Origin)}}
}
