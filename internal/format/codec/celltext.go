package codec

import (
	"bytes"
	"encoding/binary"
	"time"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/source"
)

// valueIn returns the value that the cell writes for a row, or nil for null.
func (c *cell) valueIn(row source.Row) *source.Value {
	switch v := &row[c.index]; {
	case v.State == source.Present:
		return v
	case c.hidesNull():
		return &c.defaultValue
	}
	return nil
}

// appendAsText writes a value as Kafka Connect writes a header or a string, and nothing for
// null. The cell's converter must be JSON.
func (c *cell) appendAsText(dst []byte, row source.Row) ([]byte, error) {
	v := c.valueIn(row)
	switch {
	case v == nil:
		return dst, nil
	case c.column.Kind == source.Text && utf8.Valid(v.Bytes):
		return append(dst, v.Bytes...), nil
	case c.column.Kind == source.Text && c.column.Replace:
		repaired := avro.AppendRepaired(nil, v.Bytes)
		_, lengthBytes := binary.Varint(repaired)
		return append(dst, repaired[lengthBytes:]...), nil
	case c.name == connectDate:
		return appendConnectTime(dst, time.Unix(v.Int*avro.SecondsPerDay, 0)), nil
	case c.name == connectTime, c.name == connectTimestamp:
		return appendConnectTime(dst, time.Unix(v.Int, int64(v.Nanos))), nil
	}
	// The JSON of every other value has no escapes, and so is its text in quotes.
	start := len(dst)
	dst, err := c.appendPresent(dst, v)
	if err != nil {
		return dst, c.column.Refusal(err)
	}
	return append(dst[:start], bytes.Trim(dst[start:], `"`)...), nil
}

// appendConnectTime chooses the layout by the value, as Kafka Connect does.
func appendConnectTime(dst []byte, t time.Time) []byte {
	const day = avro.SecondsPerDay * 1000
	layout := "2006-01-02T15:04:05.000Z"
	switch millis := t.UnixMilli(); {
	case millis >= 0 && millis < day:
		layout = "15:04:05.000Z"
	case millis%day == 0:
		layout = time.DateOnly
	}
	return t.UTC().AppendFormat(dst, layout)
}
