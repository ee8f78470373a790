package tail

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// appendJSON writes an event in the envelope's shape, with the columns in their
// order and under their own names.
func appendJSON(line []byte, record *kgo.Record, m *schema.Message) []byte {
	w := jsonWriter{line}
	w.raw("{")
	w.field("topic").text(record.Topic)
	w.field("partition").number(int64(record.Partition))
	w.field("offset").number(record.Offset)
	w.field("op").text(string(m.Op))
	w.field("key").row(m.KeyColumns, m.Key)
	w.field("before").row(m.Columns, m.Before)
	w.field("after").row(m.Columns, m.After)
	w.field("changed").changed(m)
	w.field("unavailable").unavailable(m)
	w.field("source").origin(&m.Source)
	w.field("transaction").transaction(m.Transaction)
	w.field("ts_ms").number(m.PublishTime.UnixMilli())
	w.raw("}")
	return w.line
}

type jsonWriter struct{ line []byte }

func (w *jsonWriter) raw(text string) { w.line = append(w.line, text...) }

func (w *jsonWriter) number(n int64) { w.line = strconv.AppendInt(w.line, n, 10) }

// item starts an element of the open array or object.
func (w *jsonWriter) item() *jsonWriter {
	if last := w.line[len(w.line)-1]; last != '{' && last != '[' {
		w.raw(",")
	}
	return w
}

func (w *jsonWriter) field(name string) *jsonWriter {
	w.item().text(name)
	w.raw(":")
	return w
}

// text escapes all that is not printable. encoding/json would let through the
// C1 controls and direction overrides, on which terminals act.
func (w *jsonWriter) text(text string) {
	w.raw(`"`)
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			w.line = utf8.AppendRune(append(w.line, '\\'), r)
		case r == '\n':
			w.raw(`\n`)
		case strconv.IsPrint(r):
			w.line = utf8.AppendRune(w.line, r)
		default:
			w.line = appendEscape(w.line, r)
		}
	}
	w.raw(`"`)
}

func appendEscape(line []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		line = fmt.Appendf(line, `\u%04x`, unit)
	}
	return line
}

// appendPrintableJSON escapes as jsonWriter.text does, in JSON that has no spaces between its tokens.
func appendPrintableJSON(line, compact []byte) []byte {
	for _, r := range string(compact) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
		} else {
			line = appendEscape(line, r)
		}
	}
	return line
}

func (w *jsonWriter) textOrNull(text string) {
	if text == "" {
		w.raw("null")
		return
	}
	w.text(text)
}

func (w *jsonWriter) row(columns []schema.Column, row source.Row) {
	if row == nil {
		w.raw("null")
		return
	}
	w.raw("{")
	for i, column := range columns {
		w.field(column.Name).value(column, row[i])
	}
	w.raw("}")
}

func (w *jsonWriter) value(column schema.Column, value source.Value) {
	switch {
	case value.State != source.Present:
		w.raw("null")
	case isLiteral(column.Kind, value):
		w.raw(column.Format(value))
	case column.Kind == source.Variant:
		w.raw("{")
		w.field("base_type").text(baseType(value))
		w.field("text").text(column.Format(value))
		w.raw("}")
	default:
		w.text(column.Format(value))
	}
}

// isLiteral reports whether a value is written without quotes. A decimal is not, since most
// JSON readers would turn it into a float.
func isLiteral(kind source.Kind, value source.Value) bool {
	switch kind {
	case source.Bool, source.Int32, source.Int64:
		return true
	case source.Float32, source.Float64:
		number := math.Float64frombits(uint64(value.Int))
		return !math.IsNaN(number) && !math.IsInf(number, 0)
	default:
		return false
	}
}

func (w *jsonWriter) changed(m *schema.Message) {
	if m.Op != source.Update {
		w.raw("null")
		return
	}
	w.raw("[")
	for _, i := range m.Changed {
		w.item().text(m.Columns[i].Name)
	}
	w.raw("]")
}

func (w *jsonWriter) unavailable(m *schema.Message) {
	list := func(prefix string, row source.Row) {
		for i, value := range row {
			if value.State == source.Unavailable {
				w.item().text(prefix + m.Columns[i].Name)
			}
		}
	}
	w.raw("[")
	list("before.", m.Before)
	list("after.", m.After)
	w.raw("]")
}

func (w *jsonWriter) origin(o *schema.Origin) {
	w.raw("{")
	w.field("connector").text(o.Connector)
	w.field("name").text(o.Pipeline)
	w.field("db").text(o.Database)
	w.field("schema").text(o.Schema)
	w.field("table").text(o.Table)
	w.field("ts_ms").number(o.CommitTime.UnixMilli())
	w.field("commit_lsn").textOrNull(o.CommitLSN)
	w.field("change_lsn").textOrNull(o.ChangeLSN)
	w.field("position").text(o.Position)
	w.raw("}")
}

func (w *jsonWriter) transaction(t schema.Transaction) {
	if t == (schema.Transaction{}) {
		w.raw("null")
		return
	}
	w.raw("{")
	w.field("id").text(t.ID)
	w.field("total_order").number(t.TotalOrder)
	w.field("data_collection_order").number(t.TableOrder)
	w.raw("}")
}
