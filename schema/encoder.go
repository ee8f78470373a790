package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/source"
)

// Table is everything that decides a table's schemas and bytes.
type Table struct {
	Connector string `json:"connector"`
	// Pipeline is the name in each event's source: in Debezium's formats, the topic prefix.
	Pipeline string `json:"pipeline"`
	Database string `json:"database"`
	Schema   string `json:"schema"`
	Name     string `json:"name"`
	Topic    string `json:"topic"`

	Format Format `json:"format"`
	// Revision counts the changes to a table whose format is not SelfDescribing.
	Revision int `json:"revision"`
	// RunID identifies the process in Debezium's context headers.
	RunID string `json:"-"`

	Columns []source.Column `json:"columns"`
	// Computed columns are fields that are always null, in Debezium's formats only.
	Computed []source.Computed `json:"computed,omitempty"`
	// Fields maps column names to Avro names, as FieldNames does. Debezium's
	// formats name fields by their own rules.
	Fields map[string]string `json:"fields,omitempty"`
	// Key is empty for a table whose messages have no key.
	Key []KeyField `json:"key,omitempty"`
	// MicrosecondTimes drops the seventh digit of times in the native format, and
	// ReplaceInvalidText writes U+FFFD for what is not UTF-8. Neither applies to the key's columns.
	MicrosecondTimes   bool `json:"microsecond_times,omitempty"`
	ReplaceInvalidText bool `json:"-"`
}

func (t *Table) fieldName(column string) string {
	if t.Format.Encoding == NativeAvro {
		return t.Fields[column]
	}
	return adjustName(column, t.Format.Debezium.FieldNames, "")
}

// KeyField is one column of a key, by its index in Table.Columns.
type KeyField struct {
	Column   int  `json:"column"`
	Nullable bool `json:"nullable,omitempty"`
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
	// Serial counts the change table's rows that share this change's LSNs, up to its last.
	Serial int64
	// FirstLoad tells the rows of a table's first load from those of later ones.
	FirstLoad bool
	// OtherKey is the row on the other side of an update that changed the key.
	OtherKey source.Row
}

// row returns the row as the event leaves it, or as it was before a delete.
func (e *Event) row() source.Row {
	if e.Op == source.Delete {
		return e.Before
	}
	return e.After
}

// Encoder writes the keys and values of one table. It is safe for concurrent
// use, and allocates only to grow the buffer that it is given. Its errors name
// the column and never the value.
type Encoder struct {
	table      Table
	fields     []field
	key        *rowCodec
	keyColumns []int
	// origin is the start of the source record, which is the same in every event.
	origin    []byte
	keySchema string
	// debezium is nil in the native format.
	debezium            *debeziumEncoder
	added, addedHeaders []node
	context             []kgo.RecordHeader
}

// NewEncoder returns the encoder of a table.
func NewEncoder(table Table) (*Encoder, error) {
	if err := table.Format.Validate(); err != nil {
		return nil, err
	}
	fields, err := valueFields(&table)
	if err != nil {
		return nil, err
	}
	e := &Encoder{table: table, fields: fields, context: contextHeaders(&table)}
	for i, key := range table.Key {
		if key.Column < 0 || key.Column >= len(fields) || slices.Contains(e.keyColumns, key.Column) {
			return nil, fmt.Errorf("part %d of the key is repeated or is not among the table's columns", i+1)
		}
		e.keyColumns = append(e.keyColumns, key.Column)
	}
	if err = e.prepareFlat(); err == nil && table.Format.Encoding == NativeAvro {
		err = e.prepareNative()
	} else if err == nil {
		err = e.prepareDebezium()
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Encoder) prepareNative() (err error) {
	table := &e.table
	for _, name := range []string{table.Connector, table.Pipeline, table.Database, table.Schema, table.Name} {
		e.origin = appendRepaired(e.origin, []byte(name))
	}
	if len(table.Key) == 0 {
		return nil
	}
	keyFields := make([]field, len(table.Key))
	for i, key := range table.Key {
		keyFields[i] = e.fields[key.Column]
		keyFields[i].optional = key.Nullable
	}
	e.keySchema = keySchema(table.Topic, keyFields)
	e.key, err = newRowCodec(keyFields)
	return err
}

func (e *Encoder) prepareDebezium() (err error) {
	if e.debezium, err = newDebeziumEncoder(&e.table, e.fields, e.added); err != nil {
		return err
	}
	if len(e.keyColumns) == 0 {
		return nil
	}
	if e.keySchema = e.debezium.key.schema; e.table.Format.NeedsRegistry() {
		e.debezium.keyCodec, err = newAvroReader(e.keySchema)
	}
	return err
}

func valueFields(table *Table) ([]field, error) {
	if len(table.Columns) == 0 {
		return nil, errors.New("the table has no columns to publish; check its columns setting")
	}
	fields := make([]field, len(table.Columns))
	taken := make(map[string]bool, len(fields))
	for i, column := range table.Columns {
		native, name := table.Format.Encoding == NativeAvro, table.fieldName(column.Name)
		f, err := exactField(column, name)
		if !native {
			f, err = exactField(column, avroName(name))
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
		taken[f.Field], f.optional = true, true
		// A loss in a key's column could make two rows one.
		if !slices.ContainsFunc(table.Key, func(key KeyField) bool { return key.Column == i }) {
			f.replace = table.ReplaceInvalidText
			if native && table.MicrosecondTimes && f.timeAsText && f.Kind != source.Zoned {
				f.timeAsText, f.truncate = false, true
			}
		}
		fields[i] = f
	}
	return fields, nil
}

// KeySchema returns the schema of the keys, or "" for a table without one.
func (e *Encoder) KeySchema() string { return e.keySchema }

// ValueSchema returns the schema of the values. In JSON, both are Kafka Connect's.
func (e *Encoder) ValueSchema() string {
	// The native text is large and seldom needed, so a thousand tables do not keep it.
	switch {
	case e.debezium != nil:
		return e.debezium.value.schema
	case e.table.Format.Flatten.Enabled:
		return nativeFlatSchema(e.table.Topic, e.fields, e.added)
	}
	return envelopeSchema(e.table.Topic, e.fields)
}

// Columns returns the columns as a Reader gives them.
func (e *Encoder) Columns() []Column {
	columns := columnsOf(e.fields)
	for i := range columns {
		c, f := &columns[i], &e.fields[i]
		c.Default, c.Scale = "", carriedScale(c.Kind, c.Scale, f.timeAsText)
		if e.debezium != nil && (c.Kind == source.Time || c.Kind == source.DateTime) && e.debezium.cellOf(i).digits() < f.Scale {
			c.Scale = e.debezium.cellOf(i).digits()
		}
	}
	return columns
}

// AppendValue appends the value of an event to dst. It appends
// nothing if it fails.
func (e *Encoder) AppendValue(dst []byte, schemaID int, event *Event) ([]byte, error) {
	if !validOp(event.Op) {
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

func (e *Encoder) checkImages(event *Event) (err error) {
	if e.table.Format.Flatten.Enabled {
		return e.checkWidth(event.row())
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
	out, err := appendFrame(dst, schemaID)
	if err != nil {
		return dst, err
	}
	if out, err = e.appendImage(out, event.Before); err != nil {
		return dst, err
	}
	if out, err = e.appendImage(out, event.After); err != nil {
		return dst, err
	}
	if out, err = e.appendChanged(e.appendFacts(out, event), event); err != nil {
		return dst, err
	}
	return e.appendUnavailable(out, event), nil
}

func validOp(op source.Op) bool {
	return op == source.Create || op == source.Update || op == source.Delete || op == source.Read
}

func (e *Encoder) checkWidth(row source.Row) error {
	if len(row) != len(e.fields) {
		return fmt.Errorf("a row has %d values, and its table %d columns", len(row), len(e.fields))
	}
	return nil
}

func (e *Encoder) appendImage(dst []byte, row source.Row) ([]byte, error) {
	if row == nil {
		return append(dst, nullBranch), nil
	}
	var err error
	dst = append(dst, valueBranch)
	for i := 0; err == nil && i < len(row); i++ {
		dst, err = e.fields[i].append(dst, &row[i])
	}
	return dst, err
}

func (e *Encoder) appendFacts(dst []byte, event *Event) []byte {
	dst = append(dst, e.origin...)
	dst = binary.AppendVarint(dst, event.CommitMillis)
	dst = appendOptional(dst, event.CommitLSN)
	dst = appendOptional(dst, event.ChangeLSN)
	dst = appendBytes(dst, event.Position)
	dst = append(appendCount(dst, 1), byte(event.Op))
	dst = binary.AppendVarint(dst, event.PublishMillis)
	if !streamed(event) {
		return append(dst, nullBranch)
	}
	dst = appendBytes(append(dst, valueBranch), transactionID(event))
	dst = binary.AppendVarint(dst, event.TotalOrder)
	return binary.AppendVarint(dst, event.TableOrder)
}

func (e *Encoder) appendChanged(dst []byte, event *Event) ([]byte, error) {
	if event.Op != source.Update {
		return append(dst, nullBranch), nil
	}
	dst = append(dst, valueBranch)
	if len(event.Changed) > 0 {
		dst = appendCount(dst, len(event.Changed))
	}
	for _, column := range event.Changed {
		if column < 0 || column >= len(e.fields) {
			return dst, fmt.Errorf("an update changed column %d of a table with %d", column+1, len(e.fields))
		}
		name := e.fields[column].Field
		dst = append(appendCount(dst, len(name)), name...)
	}
	return append(dst, endOfArray), nil
}

// The prefixes of the entries in an envelope's unavailable list.
const (
	beforePrefix = "before."
	afterPrefix  = "after."
)

func (e *Encoder) appendUnavailable(dst []byte, event *Event) []byte {
	if count := countUnavailable(event.Before) + countUnavailable(event.After); count > 0 {
		dst = appendCount(dst, count)
		dst = e.appendUnavailableNames(dst, beforePrefix, event.Before)
		dst = e.appendUnavailableNames(dst, afterPrefix, event.After)
	}
	return append(dst, endOfArray)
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
			dst = appendCount(dst, len(prefix)+len(name))
			dst = append(append(dst, prefix...), name...)
		}
	}
	return dst
}

const frameBytes = 5

func appendFrame(dst []byte, schemaID int) ([]byte, error) {
	if schemaID < 0 || schemaID > math.MaxInt32 {
		return dst, fmt.Errorf("the schema id %d does not fit the four bytes of a message's frame", schemaID)
	}
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(schemaID)), nil
}

func splitFrame(message []byte) (schemaID int, data []byte, err error) {
	if len(message) < frameBytes || message[0] != 0 {
		return 0, nil, errors.New("does not start with a zero byte and a schema id")
	}
	return int(binary.BigEndian.Uint32(message[1:])), message[frameBytes:], nil
}
