package codec

import (
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
)

const commonFamily = "io.debezium.connector.common."

// SideEncoder writes the records of Debezium's heartbeat, transaction or schema change topic.
// Their keys are one string: the topic prefix, the transaction's id, or the database's name.
type SideEncoder struct {
	key, value frame
	keyField   node
	// keyAsString writes keys as Kafka's StringConverter does, in place of key.
	keyAsString bool
	fields      []node
}

// TableCount is the number of events that a transaction has in one table.
type TableCount struct {
	// Table is database.schema.table.
	Table  string
	Events int64
}

// Signal is a heartbeat, which has only Millis, or the BEGIN or END of a transaction.
type Signal struct {
	Millis int64
	ID     []byte
	// Counts is empty for a BEGIN.
	Counts []TableCount
}

// NewHeartbeatEncoder returns the encoder of heartbeats.
func NewHeartbeatEncoder(format schema.Format) *SideEncoder {
	return newSideEncoder(format, commonFamily+"ServerNameKey", "serverName", commonFamily+"Heartbeat", []node{{field: "ts_ms", kind: "int64"}})
}

// NewTransactionEncoder returns the encoder of BEGIN and END records.
func NewTransactionEncoder(format schema.Format) *SideEncoder {
	r := releaseOf(format.Debezium.Version)
	fields := []node{
		{field: "status", kind: "string"}, {field: "id", kind: "string"}, {field: "event_count", kind: "int64", optional: true},
		{field: "data_collections", kind: "array", optional: true, fields: []node{{
			kind: "struct", optional: !r.isLegacy(), name: r.structName("event.collection"), version: r.schemaVersion(),
			fields: []node{{field: "data_collection", kind: "string"}, {field: "event_count", kind: "int64"}},
		}}},
	}
	if !r.isLegacy() {
		fields = append(fields, node{field: "ts_ms", kind: "int64"})
	}
	return newSideEncoder(format, commonFamily+"TransactionMetadataKey", "id", commonFamily+"TransactionMetadataValue", fields)
}

func newSideEncoder(format schema.Format, keyName, keyField, valueName string, fields []node) *SideEncoder {
	w, key := converter{json: format.Encoding == schema.DebeziumJSON}, []node{{field: keyField, kind: "string"}}
	keys, version := SideKeyEncoding(format), releaseOf(format.Debezium.Version).schemaVersion()
	e := &SideEncoder{
		keyAsString: keys == schema.StringKey,
		key:         newFrame(converter{json: keys == schema.DebeziumJSONKey}, &node{kind: "struct", name: keyName, version: version, fields: key}, format.Debezium.NoKeySchemas),
		value:       newFrame(w, &node{kind: "struct", name: valueName, version: version, fields: fields}, format.Debezium.NoValueSchemas),
	}
	e.keyField, e.fields = key[0], fields
	return e
}

// SideKeyEncoding returns the encoding of the side topics' keys: that of other keys, if
// Debezium could write its struct in it, and else that of the values.
func SideKeyEncoding(format schema.Format) schema.KeyEncoding {
	switch keys := format.Key.Encoding; keys {
	case schema.DebeziumAvroKey, schema.DebeziumJSONKey, schema.StringKey:
		return keys
	default:
		return format.Encoding.OwnKeys()
	}
}

// Schemas returns the schemas of keys and values.
func (e *SideEncoder) Schemas() (key, value string) { return e.key.schema, e.value.schema }

// AppendKey appends a key to dst.
func (e *SideEncoder) AppendKey(dst []byte, schemaID int, text []byte) ([]byte, error) {
	if e.keyAsString {
		return fmt.Appendf(dst, "%s%s=%s%s", structStart, e.keyField.field, text, structEnd), nil
	}
	dst, err := e.key.open(dst, schemaID)
	return e.key.close(e.key.text(append(dst, e.keyField.present...), text)), err
}

// AppendValue appends a value to dst.
func (e *SideEncoder) AppendValue(dst []byte, schemaID int, signal Signal) ([]byte, error) {
	dst, err := e.value.open(dst, schemaID)
	last := len(e.fields) - 1
	isTransaction := last > 0 // a heartbeat has only its time
	if isTransaction {
		if len(signal.ID) == 0 {
			return dst, errors.New("a transaction has no id")
		}
		dst = e.appendTransaction(dst, signal)
	}
	if e.fields[last].field == "ts_ms" {
		dst = e.value.integer(append(dst, e.fields[last].present...), signal.Millis)
	}
	return e.value.close(dst), err
}

func (e *SideEncoder) appendTransaction(dst []byte, signal Signal) []byte {
	w := e.value.converter
	status, id := &e.fields[0], &e.fields[1]
	total, tables := &e.fields[2], &e.fields[3]
	word := "END"
	if len(signal.Counts) == 0 {
		word = "BEGIN"
	}
	dst = w.text(append(dst, status.present...), []byte(word))
	dst = w.text(append(dst, id.present...), signal.ID)
	if len(signal.Counts) == 0 {
		return append(append(dst, total.null...), tables.null...)
	}
	var events int64
	for _, count := range signal.Counts {
		events += count.Events
	}
	dst = append(w.integer(append(dst, total.present...), events), tables.present...)
	dst = w.mark(dst, '[')
	if !w.json {
		dst = avro.AppendCount(dst, len(signal.Counts))
	}
	item := tables.fields[0].fields
	for i, count := range signal.Counts {
		if !w.json && tables.fields[0].optional {
			dst = append(dst, avro.ValueBranch)
		} else if w.json && i > 0 {
			dst = append(dst, ',')
		}
		dst = w.text(append(dst, item[0].present...), []byte(count.Table))
		dst = w.mark(w.integer(append(dst, item[1].present...), count.Events), '}')
	}
	if !w.json {
		return append(dst, avro.EndOfArray)
	}
	return append(dst, ']')
}
