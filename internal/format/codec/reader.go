package codec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// ErrUnknownRevision means that a record was written under a state that has since been lost.
var ErrUnknownRevision = errors.New("the pipeline's state does not describe revision")

// Reader decodes the records of one table in any format. It is safe for
// concurrent use.
type Reader struct {
	schemas *topicSchemas
	native  *schema.Decoder
	avro    *avroReaders
	reload  Reload
	claim   Claim
	mutex   sync.Mutex
	// connector is nil until Owns needs it.
	connector *ConnectorReader
	// revisions are nil for a format that describes itself.
	revisions []*revision
}

// revision decodes the records of one offsets.Revision, by what its encoder would write.
type revision struct {
	*Encoder
	schemas                            *topicSchemas
	native                             *schema.Decoder
	avro                               *avroReaders
	keyColumns, rowKeyColumns, columns []schema.Column
}

func (r *Reader) learn(revisions []offsets.Revision) error {
	for _, stored := range revisions {
		if r.find(stored.Number) != nil {
			continue
		}
		encoder, err := NewEncoder(stored.Table())
		if err != nil {
			return fmt.Errorf("the stored description of topic %s is unusable: %w", stored.Topic, err)
		}
		known := &revision{Encoder: encoder, schemas: r.schemas, native: r.native, avro: r.avro, columns: encoder.Columns()}
		for _, part := range encoder.key.parts {
			known.keyColumns = append(known.keyColumns, known.columns[part.Column])
		}
		for _, column := range encoder.RowKeyColumns() {
			known.rowKeyColumns = append(known.rowKeyColumns, known.columns[column])
		}
		r.revisions = append(r.revisions, known)
	}
	return nil
}

func (r *Reader) find(number int) *revision {
	if i := slices.IndexFunc(r.revisions, func(known *revision) bool { return known.table.Revision == number }); i >= 0 {
		return r.revisions[i]
	}
	return nil
}

// CheckExact fails if the table cannot be rebuilt from its records.
func (r *Reader) CheckExact() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, known := range r.revisions {
		if loss := known.loss(); loss != "" {
			return fmt.Errorf("topic %s does not have the table's exact rows, as %s; publish the table to a new topic without that setting",
				known.table.Topic, loss)
		}
	}
	return nil
}

// Columns returns the row key's and the row's columns in the newest records, whose
// schemas have the given ids.
func (r *Reader) Columns(ctx context.Context, keyID, valueID int) (key, all []schema.Column, err error) {
	newest := r.newest()
	if newest == nil {
		key, all, err = r.native.Columns(ctx, keyID, valueID)
		return withoutOrigin(key, r.schemas.record.Share), all, err
	}
	if !newest.table.Format.Encoding.NeedsRegistry() {
		valueID = 0 // it only counts the revisions
	}
	for _, id := range []int{keyID, valueID} {
		if id != 0 {
			if err := r.schemas.verify(ctx, id); err != nil {
				return nil, nil, err
			}
		}
	}
	return newest.rowKeyColumns, newest.columns, nil
}

// DecodeKey is schema.Decoder.DecodeKey. It works only for ctcast's own envelope.
func (r *Reader) DecodeKey(ctx context.Context, key []byte, valueID int) (source.Row, error) {
	row, err := r.native.DecodeKey(ctx, key, valueID)
	return withoutOrigin(row, r.schemas.record.Share), err
}

func (r *Reader) newest() *revision {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.revisions) == 0 {
		return nil
	}
	return r.revisions[len(r.revisions)-1]
}

func (r *Reader) revision(ctx context.Context, number int) (*revision, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if number > r.revisions[len(r.revisions)-1].table.Revision {
		record, err := r.reload(ctx, func(record *offsets.Table) bool {
			return slices.ContainsFunc(record.Revisions, func(stored offsets.Revision) bool { return stored.Number >= number })
		})
		if record != nil {
			err = r.learn(record.Revisions)
		}
		if err != nil {
			return nil, err
		}
	}
	if known := r.find(number); known != nil {
		return known, nil
	}
	return nil, foreignf("%w %d of the table's columns; "+
		"load the table again with `ctcast snapshot`, after which replay and audit no longer need such records", ErrUnknownRevision, number)
}

// Decode reads a record, and fails as schema.Decoder.Decode does. A flattened update
// has no Before. Where events do not say what an update set, Changed lists the
// columns whose values differ.
func (r *Reader) Decode(ctx context.Context, record *kgo.Record) (*schema.Message, error) {
	m, _, err := r.decode(ctx, record)
	return m, err
}

// decode also returns the record's revision, which is nil in a format that describes itself.
func (r *Reader) decode(ctx context.Context, record *kgo.Record) (*schema.Message, *revision, error) {
	if r.newest() == nil {
		m, err := r.native.Decode(ctx, record.Key, record.Value)
		if share := r.schemas.record.Share; err == nil {
			m.Key, m.KeyColumns = withoutOrigin(m.Key, share), withoutOrigin(m.KeyColumns, share)
		}
		return m, nil, err
	}
	if err := avro.CheckRecordSize(record.Key, record.Value); err != nil {
		return nil, nil, foreignf("%w", err)
	}
	notes, err := url.ParseQuery(string(headerOf(record, eventHeader)))
	if err != nil {
		return nil, nil, foreignf("its %s header is damaged", eventHeader)
	}
	known, err := r.revision(ctx, revisionIn(notes))
	if errors.Is(err, schema.ErrForeign) && record.Value == nil {
		known, err = r.newest(), nil // all revisions have the same keys
	}
	if err != nil {
		return nil, nil, err
	}
	m, err := known.read(ctx, record, notes)
	return m, known, err
}

func (r *revision) read(ctx context.Context, record *kgo.Record, notes url.Values) (_ *schema.Message, err error) {
	m := &schema.Message{KeyColumns: r.keyColumns, Columns: r.columns, PublishTime: record.Timestamp.UTC()}
	m.Key, err = r.readKey(record.Key)
	if err != nil {
		return nil, err
	}
	if r.table.Format.KeyEncoding().NeedsRegistry() {
		if err := r.schemas.verifyFrame(ctx, record.Key); err != nil {
			return nil, err
		}
	}
	m.Source.Position = string(PositionOf(record))
	flat := r.table.Format.Flatten
	// By default, a flattened delete is a record without a value.
	emptyIsDelete := flat.Enabled && flat.Deletes == ""
	m.Tombstone = record.Value == nil && !emptyIsDelete
	switch {
	case m.Tombstone:
		return m, nil
	case flat.Enabled:
		err = r.readFlat(ctx, m, record, notes)
	case r.debezium == nil:
		return r.readNative(ctx, m.Key, record.Value)
	default:
		err = r.readEnvelope(ctx, m, record.Value, notes)
	}
	if err != nil {
		return nil, err
	}
	if m.Source.ChangeLSN != "" {
		m.Transaction.ID = m.Source.CommitLSN
	}
	return m, nil
}

// readNative reads ctcast's own envelope, which has a revision only for the sake of its key.
func (r *revision) readNative(ctx context.Context, key source.Row, message []byte) (*schema.Message, error) {
	m, err := r.native.Decode(ctx, nil, message)
	if err != nil {
		return nil, err
	}
	m.Key, m.KeyColumns = key, r.keyColumns
	return m, nil
}

func headerOf(record *kgo.Record, key string) []byte {
	for _, header := range record.Headers {
		if header.Key == key {
			return header.Value
		}
	}
	return nil
}

func (r *revision) payload(ctx context.Context, message []byte) (payload, error) {
	if r.debezium.value.json {
		return r.debezium.value.readJSON(message)
	}
	return r.avro.read(ctx, message)
}

func (r *revision) readEnvelope(ctx context.Context, m *schema.Message, message []byte, notes url.Values) error {
	value, err := r.payload(ctx, message)
	if err != nil {
		return err
	}
	m.Op, err = parseOp(value.textOf("op"))
	if err != nil {
		return err
	}
	m.Before, err = r.readRow(value.child("before"), notes["no_before"])
	if err != nil {
		return err
	}
	m.After, err = r.readRow(value.child("after"), notes["no_after"])
	if err != nil {
		return err
	}
	for i := 0; i < len(m.Before) && i < len(m.After); i++ {
		if !sameValue(&m.Before[i], &m.After[i]) {
			m.Changed = append(m.Changed, i)
		}
	}
	origin, transaction := value.child("source"), value.child("transaction")
	m.Source = schema.Origin{
		Connector: origin.textOf("connector"), Pipeline: origin.textOf("name"), Database: origin.textOf("db"),
		Schema: origin.textOf("schema"), Table: origin.textOf("table"), CommitTime: time.UnixMilli(origin.numberOf("ts_ms")).UTC(),
		CommitLSN: origin.textOf("commit_lsn"), ChangeLSN: origin.textOf("change_lsn"), Position: m.Source.Position,
	}
	if m.Source.Position == "" {
		m.Source.Position = connectorPosition(&m.Source, origin.numberOf("event_serial_no"))
	}
	m.PublishTime = time.UnixMilli(value.numberOf("ts_ms")).UTC()
	m.Transaction = schema.Transaction{TotalOrder: transaction.numberOf("total_order"), TableOrder: transaction.numberOf("data_collection_order")}
	return nil
}

func sameValue(a, b *source.Value) bool {
	return a.State == b.State && a.Int == b.Int && a.Nanos == b.Nanos && a.Offset == b.Offset && bytes.Equal(a.Bytes, b.Bytes)
}

// connectorPosition gives a position to an event that Debezium wrote. It is in
// generation zero, and so before all of ctcast's events. It has the length of SQL
// Server's positions.
func connectorPosition(origin *schema.Origin, serial int64) string {
	row := strings.Repeat("f", 30)
	if origin.ChangeLSN != "" {
		row = fmt.Sprintf("00000000%s%02x", origin.ChangeLSN, uint8(serial))
	}
	return strings.ReplaceAll("00000000"+origin.CommitLSN+row+"00", ":", "")
}

func (r *revision) readFlat(ctx context.Context, m *schema.Message, record *kgo.Record, notes url.Values) (err error) {
	message := record.Value
	if !notes.Has("op") {
		return foreignf("it is a flattened row without the %s header, so its operation and place in the log are unknown", eventHeader)
	}
	m.Op, err = parseOp(notes.Get("op"))
	if err != nil {
		return err
	}
	millis, _ := strconv.ParseInt(notes.Get("ts_ms"), 10, 64)
	t := &r.table
	m.Source = schema.Origin{
		Connector: t.Connector, Pipeline: t.Pipeline, Database: t.Database, Schema: t.Schema, Table: t.Name,
		CommitTime: time.UnixMilli(millis).UTC(), CommitLSN: notes.Get("commit_lsn"), ChangeLSN: notes.Get("change_lsn"), Position: m.Source.Position,
	}
	switch {
	case m.Op != source.Delete:
		m.After, err = r.readFlatRow(ctx, message, notes["no_after"])
	case message != nil:
		m.Before, err = r.readFlatRow(ctx, message, notes["no_before"])
	default:
		m.Before, err = r.deletedRow(record, m.Key)
	}
	return err
}

func parseOp(text string) (source.Op, error) {
	if len(text) != 1 || !avro.ValidOp(source.Op(text[0])) {
		return 0, foreignf("it has no known operation")
	}
	return source.Op(text[0]), nil
}

func (r *revision) readFlatRow(ctx context.Context, message []byte, lacking []string) (row source.Row, err error) {
	if r.debezium != nil {
		value, err := r.payload(ctx, message)
		if err != nil {
			return nil, err
		}
		return r.readRow(value, lacking)
	}
	if err := r.schemas.verifyFrame(ctx, message); err != nil {
		return nil, err
	}
	_, message, err = avro.SplitFrame(message)
	if err == nil {
		row, _, err = (&avro.RowCodec{Fields: r.fields}).Read(message)
	}
	if err != nil {
		return nil, foreignf("the value %w", err)
	}
	for i := range row {
		if lacks(lacking, i) {
			row[i] = source.Value{State: source.Unavailable}
		}
	}
	return row, nil
}

// lacks reports whether a record's notes list a column as unavailable.
func lacks(lacking []string, column int) bool {
	return len(lacking) > 0 && slices.Contains(lacking, strconv.Itoa(column))
}

func (r *revision) readRow(p payload, lacking []string) (row source.Row, err error) {
	if p == nil {
		return nil, nil
	}
	row = make(source.Row, len(r.fields))
	for i := range row {
		if lacks(lacking, i) {
			row[i].State = source.Unavailable
			continue
		}
		row[i], err = r.debezium.cellOf(i).read(p)
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}
