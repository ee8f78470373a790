package producer

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/source"
)

// encodeValue fills w.value and w.headers with an event that the topic will take.
func (w *eventWriter) encodeValue(b *batch, t *table) (err error) {
	f := t.feed
	for omitted := false; ; omitted = true {
		if w.value, err = f.encoder.AppendValue(w.value[:0], f.valueID, &w.event); err != nil {
			return err
		}
		if err = f.encoder.SetHeaders(&w.headers, &w.event); err != nil {
			return err
		}
		size := len(w.key) + len(w.value) + extraHeaderBytes(w.headers.List)
		if size <= f.maxBytes {
			if omitted {
				b.omissions = append(b.omissions, omission{table: t, record: len(b.records)})
			}
			return nil
		}
		image, column := w.largestValue(f)
		if image == nil || !w.cfg.OmitOversized {
			w.postponeStream(t)
			return errOversized(f, size+w.unreadBytes(f), column)
		}
		*image = slices.Clone(*image)
		(*image)[column] = source.Value{State: source.Unavailable}
	}
}

// fit spares a read the values that the topic cannot take.
func (f *feed) fit(limit source.Limit) source.Limit {
	limit.ValueBytes, limit.Whole = f.maxBytes, f.hashed
	return limit
}

// unreadBytes is how much longer the event's values are than their stand-ins.
func (w *eventWriter) unreadBytes(f *feed) (unread int) {
	for _, row := range []source.Row{w.event.Before, w.event.After} {
		for i, value := range row {
			unread += value.Length(f.capture.Columns[i].Kind) - len(value.Bytes)
		}
	}
	return unread
}

// extraHeaderBytes leaves out the position, which recordOverhead covers.
func extraHeaderBytes(headers []kgo.RecordHeader) (size int) {
	const lengthBytes = 5
	for _, header := range headers {
		if header.Key != codec.PositionHeader {
			size += len(header.Key) + len(header.Value) + lengthBytes
		}
	}
	return size
}

// largestValue looks outside the key. It returns nil if nothing is left there.
func (w *eventWriter) largestValue(f *feed) (image *source.Row, column int) {
	largest, column := 0, -1
	for _, row := range []*source.Row{&w.event.Before, &w.event.After} {
		for i, value := range *row {
			length := value.Length(f.capture.Columns[i].Kind)
			if length > largest && !slices.Contains(keyNames(f.key), f.capture.Columns[i].Name) {
				image, column, largest = row, i, length
			}
		}
	}
	return image, column
}

func errOversized(f *feed, size, column int) error {
	mostly := "its key"
	if column >= 0 {
		mostly = f.capture.Columns[column].Name
	}
	return holdf("the event is too large: about %d bytes, most of all column %q, and topic %s takes %d. Raise that topic's max.message.bytes, "+
		"leave the column out with `exclude` under table-settings, or use --on-oversize omit", size, mostly, f.topic, f.maxBytes)
}
