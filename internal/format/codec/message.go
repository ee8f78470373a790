package codec

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// MessageIDHeader is the header in which EventRouter puts a row's id.
const MessageIDHeader = "id"

// MessageIDOf returns nil for a record that is no outbox message.
func MessageIDOf(record *kgo.Record) []byte { return headerOf(record, MessageIDHeader) }

// IsMessage reports whether a record has the header of an outbox message, even if that is null.
func IsMessage(record *kgo.Record) bool {
	return slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == MessageIDHeader })
}

// MessageEncoder writes the rows of an outbox table as Debezium's EventRouter does. It
// keeps a schema for each route, so only one goroutine may use it.
type MessageEncoder struct {
	settings schema.Outbox
	// namespace starts the name of an envelope's schema.
	namespace string
	modes     schema.Debezium

	key, payload bareCell
	// route, timestamp and partition are nil if no column gives them.
	route, timestamp, partition *cell
	// headers begin with the id. Context goes before them.
	headers []cell
	context []kgo.RecordHeader
	origin  []byte
	// envelope has the fields that follow the payload. If it is empty, the value is the payload alone.
	envelope  []cell
	envelopes map[string]frame
	// used are all the cells above.
	used []*cell
}

// SchemaIDs gives Avro schemas their ids in one topic.
type SchemaIDs interface {
	KeyID() int
	ValueID(schema string) (int, error)
}

// MessageOptions say what a MessageEncoder makes of a table.
type MessageOptions struct {
	// Settings have their defaults filled in. An empty RouteBy is not read.
	Settings schema.Outbox
	// Column returns the place in a row of the column that a setting names.
	Column func(setting, name string) (int, error)
	// Origin tells the table's messages from those that others write to the same topic.
	Origin string
}

// NewMessageEncoder returns the encoder of an outbox table. In ctcast's own format it
// writes what EventRouter does with Confluent's Avro converter.
func NewMessageEncoder(table schema.Table, opts MessageOptions) (*MessageEncoder, error) {
	settings := opts.Settings
	e := &MessageEncoder{
		settings: settings, namespace: table.Topic, modes: table.Format.Debezium,
		context: contextHeaders(&table), origin: []byte(opts.Origin), envelopes: map[string]frame{},
	}
	columns := messageColumns{table: &table, modes: &e.modes, find: opts.Column}
	w := converter{json: table.Format.Encoding == schema.DebeziumJSON}

	e.headers = []cell{columns.header("id", settings.ID, MessageIDHeader)}
	e.key = columns.bare("key", settings.Key, keyFormatOf(table.Format))
	e.payload = columns.bare("payload", settings.Payload,
		bareFormat{plain: settings.ValueFormat, converter: w, schemaless: e.modes.NoValueSchemas, numeric: e.modes.NumericDecimals})
	if settings.RouteBy != "" {
		e.route = new(columns.header("route-by", settings.RouteBy, ""))
	}
	if settings.Timestamp != "" {
		e.timestamp = new(columns.ofKind("timestamp", settings.Timestamp, "a date and time", source.Millis, source.DateTime, source.Zoned))
	}
	if settings.ExpandJSON {
		columns.ofKind("payload", settings.Payload, "text, for expand-json", source.Text)
	}
	if err := e.placeExtras(&columns, w); err != nil {
		return nil, err
	}
	e.used = slices.DeleteFunc([]*cell{&e.key.cell, &e.payload.cell, e.route, e.timestamp, e.partition}, func(c *cell) bool { return c == nil })
	for _, cells := range [][]cell{e.headers, e.envelope} {
		for i := range cells {
			e.used = append(e.used, &cells[i])
		}
	}
	return e, columns.err
}

func keyFormatOf(format schema.Format) bareFormat {
	switch encoding := format.KeyEncoding(); encoding {
	case schema.DebeziumJSONKey:
		return bareFormat{converter: converter{json: true}, schemaless: format.Debezium.NoKeySchemas, numeric: format.Debezium.NumericKeyDecimals}
	case schema.NativeAvroKey, schema.DebeziumAvroKey:
		return bareFormat{}
	default:
		return bareFormat{plain: string(encoding)}
	}
}

func (e *MessageEncoder) placeExtras(columns *messageColumns, w converter) error {
	placements, err := e.settings.Placements()
	for _, p := range placements {
		switch p.Place {
		case schema.InHeader:
			e.headers = append(e.headers, columns.header("extra", p.Column, p.Name))
		case schema.AsPartition:
			e.partition = new(columns.ofKind("extra", p.Column, "an integer, for a partition", source.Int32))
		case schema.InEnvelope:
			if !w.json && !avro.IsName(p.Name) {
				return fmt.Errorf("%q is no valid name in Avro; write it as %q under `extra`", p.Name, p.Column+":envelope:"+avro.Name(p.Name))
			}
			c := columns.cell("extra", p.Column, w, e.modes.NumericDecimals)
			c.field = p.Name
			c.place(w, false)
			e.envelope = append(e.envelope, c)
		}
	}
	return err
}

// KeySchema returns the Avro schema of the keys, or "" if they need no registry.
func (e *MessageEncoder) KeySchema() string {
	if !e.key.needsRegistry() {
		return ""
	}
	return e.key.frame.schema
}

// Forms describe how keys and values are written. While the first stays the same, so
// does each key's partition.
func (e *MessageEncoder) Forms() (key, value string) { return e.key.form(), e.payload.format.String() }

// Writes reports whether a column's value is in a message's key, value or headers.
func (e *MessageEncoder) Writes(column string) bool {
	return slices.ContainsFunc(e.used, func(c *cell) bool { return c.column.Name == column && c != e.timestamp })
}

// LongestValue returns the length of the longest value that a row's message is made from.
func (e *MessageEncoder) LongestValue(row source.Row) (length int) {
	for _, c := range e.used {
		length = max(length, row[c.index].Length(c.column.Kind))
	}
	return length
}

// AppendRoute appends the value that chooses a row's topic. It appends nothing for NULL.
func (e *MessageEncoder) AppendRoute(dst []byte, row source.Row) ([]byte, error) {
	if e.route == nil {
		return dst, nil
	}
	return e.route.appendAsText(dst, row)
}

// AppendID appends the value of a row's MessageIDHeader.
func (e *MessageEncoder) AppendID(dst []byte, row source.Row) ([]byte, error) {
	return e.headers[0].appendAsText(dst, row)
}

// AppendKey appends a row's key to dst. It returns nil if the message has none.
func (e *MessageEncoder) AppendKey(dst []byte, schemaID int, row source.Row) ([]byte, error) {
	return e.key.append(dst, schemaID, row)
}

// HasPartition reports whether a row chooses its message's partition.
func (e *MessageEncoder) HasPartition(row source.Row) bool {
	return e.partition != nil && e.partition.valueIn(row) != nil
}

// Message is one record, in buffers that are used again.
type Message struct {
	// Key and Value are nil where the record has none.
	Key, Value []byte
	Headers    Headers
	// Time is zero, and Partition is -1, unless the row gives them.
	Time      time.Time
	Partition int64

	key, value []byte
}

// Encode fills m with the message of a row that has some route and position.
func (e *MessageEncoder) Encode(m *Message, row source.Row, route string, ids SchemaIDs, position []byte) (err error) {
	for _, c := range e.used {
		if row[c.index].State == source.Unavailable {
			return fmt.Errorf("the source did not supply column %q", c.column.Name)
		}
	}
	if m.key == nil {
		m.key, m.value = []byte{}, []byte{} // an empty text is not null
	}
	m.Key, err = e.key.append(m.key[:0], ids.KeyID(), row)
	if err != nil {
		return err
	}
	m.Value, err = e.appendValue(m.value[:0], row, route, ids)
	if err != nil {
		return err
	}
	if m.Key != nil {
		m.key = m.Key
	}
	if m.Value != nil {
		m.value = m.Value
	}
	m.Time, m.Partition = e.timeOf(row), -1
	if e.HasPartition(row) {
		m.Partition = e.partition.valueIn(row).Int
		if m.Partition < 0 {
			return fmt.Errorf("column %q has a negative partition", e.partition.column.Name)
		}
	}
	return e.setHeaders(&m.Headers, row, position)
}

// timeOf passes over a time before 1970, which Kafka cannot store.
func (e *MessageEncoder) timeOf(row source.Row) time.Time {
	if e.timestamp == nil {
		return time.Time{}
	}
	v := e.timestamp.valueIn(row)
	if v == nil {
		return time.Time{}
	}
	seconds := v.Int - int64(v.Offset)*60
	if seconds < 0 {
		return time.Time{}
	}
	return time.Unix(seconds, int64(v.Nanos))
}

func (e *MessageEncoder) setHeaders(h *Headers, row source.Row, position []byte) error {
	h.List, h.values = append(h.List[:0], e.context...), slices.Grow(h.values[:0], 1)
	for i := range e.headers {
		values, err := e.headers[i].appendAsText(h.values, row)
		if err != nil {
			return err
		}
		header := kgo.RecordHeader{Key: e.headers[i].field}
		if e.headers[i].valueIn(row) != nil {
			header.Value = values[len(h.values):]
		}
		h.List, h.values = append(h.List, header), values
	}
	h.List = append(h.List, kgo.RecordHeader{Key: PositionHeader, Value: position}, kgo.RecordHeader{Key: OriginHeader, Value: e.origin})
	return nil
}

// appendValue returns nil for a record without a value.
func (e *MessageEncoder) appendValue(dst []byte, row source.Row, route string, ids SchemaIDs) ([]byte, error) {
	payload := e.payload.valueIn(row)
	empty := payload == nil || e.payload.column.Kind == source.Text && isBlank(payload.Bytes)
	if e.settings.EmptyAsTombstone && empty {
		return nil, nil
	}
	var expanded *expansion
	if e.settings.ExpandJSON && payload != nil {
		var err error
		expanded, err = e.expand(payload.Bytes)
		if err != nil {
			return nil, err
		}
	}
	if expanded == nil && len(e.envelope) == 0 {
		id, err := e.valueID(&e.payload.frame, ids)
		if err != nil {
			return nil, err
		}
		return e.payload.append(dst, id, row)
	}
	return e.appendStruct(dst, row, e.structFrame(route, expanded), expanded, ids)
}

// isBlank is Java's trim().isEmpty().
func isBlank(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r > ' ' })
}

func (e *MessageEncoder) valueID(f *frame, ids SchemaIDs) (int, error) {
	if !e.payload.needsRegistry() {
		return 0, nil
	}
	return ids.ValueID(f.schema)
}

// structFrame returns the frame of an envelope, or of an expanded payload that has none.
func (e *MessageEncoder) structFrame(route string, expanded *expansion) frame {
	format := e.payload.format
	if format.json && format.schemaless {
		return frame{converter: format.converter}
	}
	if known, ok := e.envelopes[route]; ok && expanded == nil {
		return known
	}
	root := e.payload.node
	if expanded != nil {
		root = expanded.schema
	}
	if len(e.envelope) > 0 {
		root.field = "payload"
		name := adjustName(e.namespace, e.modes.SchemaNames, ".") + "." + route + ".Value"
		if !format.json {
			name = avro.Namespace(name)
		}
		root = node{kind: "struct", name: name, fields: append([]node{root}, nodesOf(e.envelope)...)}
	}
	f := newFrame(format.converter, &root, format.schemaless)
	if expanded == nil {
		e.envelopes[route] = f
	}
	return f
}

func (e *MessageEncoder) appendStruct(dst []byte, row source.Row, f frame, expanded *expansion, ids SchemaIDs) ([]byte, error) {
	id, err := e.valueID(&f, ids)
	if err != nil {
		return nil, err
	}
	dst, err = f.open(dst, id)
	if err != nil {
		return nil, err
	}
	if f.json && len(e.envelope) > 0 {
		dst = append(dst, `{"payload":`...)
	}
	if expanded != nil {
		dst, err = expanded.append(dst, f.converter)
	} else {
		dst, err = e.payload.cell.append(dst, &row[e.payload.index])
	}
	for i := 0; err == nil && i < len(e.envelope); i++ {
		dst, err = e.envelope[i].append(dst, &row[e.envelope[i].index])
	}
	if len(e.envelope) == 0 {
		return f.closeBare(dst), err
	}
	return f.close(dst), err
}
