package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func fieldName(t *schema.Table, column string) string {
	if t.Format.Encoding == schema.NativeAvro {
		return t.Fields[column]
	}
	return adjustName(column, t.Format.Debezium.FieldNames, "")
}

// Event is the content of one envelope.
type Event struct {
	Op source.Op
	// Before and After are nil where the event has no such image.
	Before, After source.Row
	// Changed holds the indexes of the columns that an update set.
	Changed                     []int
	CommitMillis, PublishMillis int64
	// CommitLSN, ChangeLSN and Position are text. An empty LSN is written as null.
	CommitLSN, ChangeLSN, Position []byte
	// TotalOrder is zero for an event outside any transaction. The id of a
	// transaction is its CommitLSN.
	TotalOrder, TableOrder int64
	// TransactionID is set instead of the orders if the source records no order of commits.
	TransactionID []byte
	// Serial is Debezium's event_serial_no. It counts the change table's rows that have this
	// change's LSNs, up to the change's own last row.
	Serial int64
	// FirstLoad is true for the rows of a table's first load.
	FirstLoad bool
	// OtherKey is set if an update changed the key, and so became a delete and a create. It
	// is the row of the other event.
	OtherKey source.Row
	// Facts, unless empty, is what AppendFacts made of an event that differs only in its rows.
	Facts []byte
}

// Row returns the row as the event leaves it, or as it was before a delete.
func (e *Event) Row() source.Row {
	if e.Op == source.Delete {
		return e.Before
	}
	return e.After
}

// Encoder writes the keys and values of one table. It is safe for concurrent
// use, and allocates only to grow the buffer that it is given. Its errors name
// the column and never the value.
type Encoder struct {
	table  schema.Table
	fields []avro.Field
	// key is the records' key, and rowKey is the same unless many rows share that.
	key, rowKey tableKey
	// origin is the start of the source record, which is the same in every event.
	origin []byte
	// debezium is nil in the native format.
	debezium            *debeziumEncoder
	added, addedHeaders []node
	context             []kgo.RecordHeader
}

// NewEncoder returns the encoder of a table.
func NewEncoder(table schema.Table) (*Encoder, error) {
	if err := Validate(table.Format); err != nil {
		return nil, err
	}
	fields, err := valueFields(&table)
	if err != nil {
		return nil, err
	}
	e := &Encoder{table: table, fields: fields, context: append(contextHeaders(&table), originHeaders(&table)...)}
	if err := e.prepareKeys(); err != nil {
		return nil, err
	}
	if err := e.prepareFlat(); err != nil {
		return nil, err
	}
	if table.Format.Encoding == schema.NativeAvro {
		e.prepareNative()
	} else {
		e.debezium, err = newDebeziumEncoder(&e.table, e.fields, e.added)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Encoder) prepareNative() {
	table := &e.table
	for _, name := range []string{table.Connector, table.Pipeline, table.Database, table.Schema, table.Name} {
		e.origin = avro.AppendRepaired(e.origin, []byte(name))
	}
}

func valueFields(table *schema.Table) ([]avro.Field, error) {
	if len(table.Columns) == 0 {
		return nil, errors.New("the table has no columns to publish; check its columns setting")
	}
	fields := make([]avro.Field, len(table.Columns))
	taken := make(map[string]bool, len(fields))
	for i, column := range table.Columns {
		native, name := table.Format.Encoding == schema.NativeAvro, fieldName(table, column.Name)
		f, err := avro.ExactField(column, name)
		if !native {
			f, err = avro.ExactField(column, avro.Name(name))
			f.Field = name
		}
		switch {
		case err != nil:
			return nil, err
		case taken[f.Field] && !native:
			return nil, fmt.Errorf("column %q gets the field name %s of another column; set --field-names avro_unicode", f.Name, f.Field)
		case taken[f.Field]:
			return nil, fmt.Errorf("column %q has the Avro name %s of another column; take the names from FieldNames", f.Name, f.Field)
		}
		taken[f.Field], f.Optional = true, true
		if native && table.Mapping >= schema.SecondMapping {
			f.StringProperties = true
			f.PreferMillis()
		}
		// A key's columns stay exact, because losing data there could give two rows the same key.
		if !hasColumn(table.Key, i) && !hasColumn(table.Identity, i) {
			f.Replace = table.ReplaceInvalidText
			hasSevenDigits := f.TimeAsText && f.Kind != source.Zoned
			if native && table.MicrosecondTimes && hasSevenDigits {
				f.TimeAsText, f.Truncate = false, true
			}
		}
		fields[i] = f
	}
	return fields, nil
}

// ValueSchema returns the schema of the values. In JSON, it is Kafka Connect's.
func (e *Encoder) ValueSchema() string {
	// The native schema is large and seldom needed. It is built on demand, to save memory in
	// a pipeline with a thousand tables.
	switch {
	case e.debezium != nil:
		return e.debezium.value.schema
	case e.table.Format.Flatten.Enabled:
		return nativeFlatSchema(e.table.Topic, e.fields, e.added)
	}
	return avro.EnvelopeSchema(e.table.Topic, e.fields)
}

// SchemaBytes returns the size of the schema that each value carries, which only JSON may.
func (e *Encoder) SchemaBytes() int {
	if e.debezium == nil {
		return 0
	}
	return len(e.debezium.value.head)
}

// Columns returns the columns as a Reader gives them.
func (e *Encoder) Columns() []schema.Column {
	columns := make([]schema.Column, len(e.fields))
	for i := range columns {
		c, f := &columns[i], &e.fields[i]
		c.Column, c.Field = f.Column, f.Field
		c.Default, c.Scale = "", f.CarriedScale()
		if e.debezium != nil && avro.HasScaledUnit(c.Kind) && e.debezium.cellOf(i).digits() < f.Scale {
			c.Scale = e.debezium.cellOf(i).digits()
		}
	}
	return columns
}

// AppendValue appends the value of an event to dst. It appends
// nothing if it fails.
func (e *Encoder) AppendValue(dst []byte, schemaID int, event *Event) ([]byte, error) {
	if !avro.ValidOp(event.Op) {
		return dst, fmt.Errorf("%q is not an operation", rune(event.Op))
	}
	if err := e.checkImages(event); err != nil {
		return dst, err
	}
	var out []byte
	var err error
	switch {
	case e.debezium != nil:
		out, err = e.debezium.appendValue(dst, schemaID, event)
	case e.table.Format.Flatten.Enabled:
		out, err = e.appendNativeFlat(dst, schemaID, event)
	default:
		out, err = e.appendEnvelope(dst, schemaID, event)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// AppendFacts appends the part of a value that does not depend on the event's rows, so that
// many events can share it. It appends nothing in the native format, where that part is small.
func (e *Encoder) AppendFacts(dst []byte, event *Event) []byte {
	if e.debezium == nil {
		return dst
	}
	return appendFacts(dst, e.debezium.facts, e.debezium.value.converter, event)
}

func (e *Encoder) checkImages(event *Event) (err error) {
	if e.table.Format.Flatten.Enabled {
		return e.checkWidth(event.Row())
	}
	if event.Before != nil {
		err = e.checkWidth(event.Before)
	}
	if err == nil && event.After != nil {
		err = e.checkWidth(event.After)
	}
	return err
}

func (e *Encoder) appendEnvelope(dst []byte, schemaID int, event *Event) ([]byte, error) {
	out, err := avro.AppendFrame(dst, schemaID)
	if err != nil {
		return dst, err
	}
	out, err = e.appendImage(out, event.Before)
	if err != nil {
		return dst, err
	}
	out, err = e.appendImage(out, event.After)
	if err != nil {
		return dst, err
	}
	out, err = e.appendChanged(e.appendFacts(out, event), event)
	if err != nil {
		return dst, err
	}
	return e.appendUnavailable(out, event), nil
}

func (e *Encoder) checkWidth(row source.Row) error {
	if len(row) != len(e.fields) {
		return fmt.Errorf("a row has %d values, and its table %d columns", len(row), len(e.fields))
	}
	return nil
}

func (e *Encoder) appendImage(dst []byte, row source.Row) ([]byte, error) {
	if row == nil {
		return append(dst, avro.NullBranch), nil
	}
	var err error
	dst = append(dst, avro.ValueBranch)
	for i := 0; err == nil && i < len(row); i++ {
		dst, err = e.fields[i].Append(dst, &row[i])
	}
	return dst, err
}

func (e *Encoder) appendFacts(dst []byte, event *Event) []byte {
	dst = append(dst, e.origin...)
	dst = binary.AppendVarint(dst, event.CommitMillis)
	dst = avro.AppendOptional(dst, event.CommitLSN)
	dst = avro.AppendOptional(dst, event.ChangeLSN)
	dst = avro.AppendBytes(dst, event.Position)
	dst = append(avro.AppendCount(dst, 1), byte(event.Op))
	dst = binary.AppendVarint(dst, event.PublishMillis)
	if !streamed(event) {
		return append(dst, avro.NullBranch)
	}
	dst = avro.AppendBytes(append(dst, avro.ValueBranch), transactionID(event))
	dst = binary.AppendVarint(dst, event.TotalOrder)
	return binary.AppendVarint(dst, event.TableOrder)
}

func (e *Encoder) appendChanged(dst []byte, event *Event) ([]byte, error) {
	if event.Op != source.Update {
		return append(dst, avro.NullBranch), nil
	}
	dst = append(dst, avro.ValueBranch)
	if len(event.Changed) > 0 {
		dst = avro.AppendCount(dst, len(event.Changed))
	}
	for _, column := range event.Changed {
		if column < 0 || column >= len(e.fields) {
			return dst, fmt.Errorf("an update changed column %d of a table with %d", column+1, len(e.fields))
		}
		name := e.fields[column].Field
		dst = append(avro.AppendCount(dst, len(name)), name...)
	}
	return append(dst, avro.EndOfArray), nil
}

func (e *Encoder) appendUnavailable(dst []byte, event *Event) []byte {
	if count := countUnavailable(event.Before) + countUnavailable(event.After); count > 0 {
		dst = avro.AppendCount(dst, count)
		dst = e.appendUnavailableNames(dst, avro.BeforePrefix, event.Before)
		dst = e.appendUnavailableNames(dst, avro.AfterPrefix, event.After)
	}
	return append(dst, avro.EndOfArray)
}

func countUnavailable(row source.Row) int {
	count := 0
	for i := range row {
		if row[i].State == source.Unavailable {
			count++
		}
	}
	return count
}

func (e *Encoder) appendUnavailableNames(dst []byte, prefix string, row source.Row) []byte {
	for i := range row {
		if row[i].State == source.Unavailable {
			name := e.fields[i].Field
			dst = avro.AppendCount(dst, len(prefix)+len(name))
			dst = append(append(dst, prefix...), name...)
		}
	}
	return dst
}
