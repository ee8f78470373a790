package codec

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	// eventHeader holds the notes that a value has no field for, such as its revision. It
	// has the form of a URL's query.
	eventHeader   = "ctcast.event"
	contextHeader = "__debezium.context."
)

// Headers holds a record's headers, and a buffer for their values that is reused.
type Headers struct {
	List   []kgo.RecordHeader
	values []byte
}

// add adds a header. Its caller has appended the value to h.values, and passes the
// result. If nothing was appended, the header is null.
func (h *Headers) add(key string, values []byte) {
	header := kgo.RecordHeader{Key: key}
	if len(values) > len(h.values) {
		header.Value = values[len(h.values):]
	}
	h.List, h.values = append(h.List, header), values
}

func contextHeaders(table *schema.Table) []kgo.RecordHeader {
	modes := table.Format.Debezium
	if table.Format.Encoding == schema.NativeAvro || modes.NoContextHeaders || !releaseOf(modes.Version).atLeast(3, 2, 0) {
		return nil
	}
	headers := []kgo.RecordHeader{
		{Key: contextHeader + "connectorLogicalName", Value: []byte(table.Pipeline)},
		{Key: contextHeader + "taskId", Value: []byte("0")},
		{Key: contextHeader + "connectorName", Value: []byte(table.Connector)},
	}
	if releaseOf(modes.Version).atLeast(3, 4, 0) {
		headers = append(headers, kgo.RecordHeader{Key: contextHeader + "runId", Value: []byte(table.RunID)})
	}
	return headers
}

// SetHeaders fills h with the headers of an event and of its tombstone.
func (e *Encoder) SetHeaders(h *Headers, event *Event) error {
	h.List, h.values = h.List[:0], h.values[:0]
	if d := e.debezium; d != nil && event.OtherKey != nil && releaseOf(e.table.Format.Debezium.Version).atLeast(1, 2, 0) {
		name := "__debezium.oldkey"
		if event.Op == source.Delete {
			name = "__debezium.newkey"
		}
		key, err := d.appendCells(h.values, d.headerCells, event.OtherKey, false)
		if err != nil {
			return err
		}
		h.add(name, append(key, '}'))
	}
	h.List = append(h.List, e.context...)
	for i := range e.addedHeaders {
		h.add(e.addedHeaders[i].field, e.addedHeaders[i].appendPlain(h.values, event))
	}
	h.List = append(h.List, kgo.RecordHeader{Key: PositionHeader, Value: event.Position})
	if !SelfDescribing(e.table.Format) {
		if noted := e.appendNotes(h.values, event); len(noted) > len(h.values) {
			h.add(eventHeader, noted[:len(noted)-1])
		}
	}
	return e.addRowKey(h, event)
}

// appendPlain writes a fact as plain text, for a header.
func (n *node) appendPlain(dst []byte, event *Event) []byte {
	switch {
	case n.when != nil && !n.when(event):
		return dst
	case n.number != nil:
		return strconv.AppendInt(dst, n.number(event), 10)
	case n.text != nil:
		return append(dst, n.text(event)...)
	}
	return append(dst, n.fixed...)
}

// appendNotes writes the value of eventHeader, with an ampersand after each note.
func (e *Encoder) appendNotes(dst []byte, event *Event) []byte {
	if e.table.Revision > 0 {
		dst = appendNote(dst, "revision=", int64(e.table.Revision))
	}
	if e.table.Format.Flatten.Enabled {
		dst = appendNote(append(append(dst, "op="...), byte(event.Op)), "&ts_ms=", event.CommitMillis)
		dst = append(append(dst, "commit_lsn="...), event.CommitLSN...)
		dst = append(append(append(dst, "&change_lsn="...), event.ChangeLSN...), '&')
	}
	return appendLacking(appendLacking(dst, "no_before=", event.Before), "no_after=", event.After)
}

func appendLacking(dst []byte, key string, row source.Row) []byte {
	for i := range row {
		if row[i].State == source.Unavailable {
			dst = appendNote(dst, key, int64(i))
		}
	}
	return dst
}

func appendNote(dst []byte, key string, n int64) []byte {
	return append(strconv.AppendInt(append(dst, key...), n, 10), '&')
}
