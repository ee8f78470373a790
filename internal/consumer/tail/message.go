package tail

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// outboxesOf returns the selected outbox tables that send to a topic. It looks them up when
// the topic's first record arrives, and again for a message whose origin is new.
func (t *tailer) outboxesOf(ctx context.Context, record *kgo.Record) ([]offsets.Table, error) {
	from := sender{record.Topic, string(codec.OriginOf(record))}
	outboxes, known := t.outboxes[from]
	if known || t.readers[from] != nil {
		return outboxes, nil
	}
	state, err := statelog.Read(ctx, t.client, t.options.Pipeline)
	if err != nil {
		return nil, err
	}
	tables, _ := t.selectedTables(state) // finding the topics reports the unmatched
	for _, table := range tables {
		if table.IsOutbox() && slices.Contains(table.Topics(), record.Topic) {
			outboxes = append(outboxes, table)
		}
	}
	t.outboxes[from] = outboxes
	return outboxes, nil
}

// printMessage prints a record of some outboxes' topic, unless none of them sent it.
func (t *tailer) printMessage(ctx context.Context, record *kgo.Record, outboxes []offsets.Table) (err error) {
	i := slices.IndexFunc(outboxes, func(table offsets.Table) bool { return table.OutboxOrigin() == string(codec.OriginOf(record)) })
	if i < 0 {
		if !t.hasOtherWriters[record.Topic] {
			t.hasOtherWriters[record.Topic] = true
			t.options.Logger.Info("passing over the messages that other tables or producers have sent to this topic", "topic", record.Topic)
		}
		return nil
	}
	t.line, err = t.appendMessage(ctx, t.line[:0], record, &outboxes[i])
	if err != nil {
		return fmt.Errorf("offset %d in partition %d of %s: %w", record.Offset, record.Partition, record.Topic, err)
	}
	return t.writeLine()
}

func (t *tailer) appendMessage(ctx context.Context, line []byte, record *kgo.Record, table *offsets.Table) ([]byte, error) {
	key, value, err := t.decoder.MessageText(ctx, record, table.Outbox)
	if err != nil {
		return line, err
	}
	if t.options.JSON {
		return appendMessageJSON(line, record, table.Name, key, value), nil
	}
	line = record.Timestamp.UTC().AppendFormat(line, "2006-01-02T15:04:05.000Z")
	line = appendName(append(line, " send   "...), table.Name)
	line = appendName(append(line, " topic="...), record.Topic)
	line = appendShortened(append(line, " id="...), codec.MessageIDOf(record))
	line = appendShortened(append(line, " key="...), key)
	return appendShortened(append(line, " value="...), value), nil
}

func appendShortened(line, text []byte) []byte {
	if text == nil {
		return append(line, "NULL"...)
	}
	shown := fmt.Sprintf("%.*s", maxShown, text)
	line = strconv.AppendQuote(line, shown)
	if len(shown) < len(text) {
		line = fmt.Appendf(line, "...(%d bytes)", len(text))
	}
	return line
}

func appendMessageJSON(line []byte, record *kgo.Record, table string, key, value []byte) []byte {
	w := jsonWriter{line}
	w.raw("{")
	w.field("topic").text(record.Topic)
	w.field("partition").number(int64(record.Partition))
	w.field("offset").number(record.Offset)
	w.field("outbox").text(table)
	w.field("key").bytesOrNull(key)
	w.field("value").bytesOrNull(value)
	w.field("headers").raw("{")
	for _, header := range record.Headers {
		if !strings.HasPrefix(header.Key, "ctcast.") {
			w.field(header.Key).bytesOrNull(header.Value)
		}
	}
	w.raw("}")
	w.field("position").text(string(codec.PositionOf(record)))
	w.field("ts_ms").number(record.Timestamp.UnixMilli())
	w.raw("}")
	return w.line
}

func (w *jsonWriter) bytesOrNull(text []byte) {
	if text == nil {
		w.raw("null")
		return
	}
	w.text(string(text))
}
