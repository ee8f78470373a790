package topicreader

import (
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
)

// Witness identifies the last committed record before a cursor, so that a reader can
// tell later whether the partition still holds the same records.
type Witness struct {
	// next is the cursor's offset.
	next int64
	// offset and millis are the record's offset and timestamp. offset is negative
	// if there was no such record.
	offset, millis int64
	// sum is a checksum of the record's key and position.
	sum uint32
}

func witnessOf(record *kgo.Record, next int64) Witness {
	if record == nil {
		return Witness{next: next, offset: -1}
	}
	sum := crc32.Update(crc32.ChecksumIEEE(record.Key), crc32.IEEETable, codec.PositionOf(record))
	return Witness{next: next, offset: record.Offset, millis: record.Timestamp.UnixMilli(), sum: sum}
}

// outlivedBy reports whether last can have become the last record because compaction
// removed w. It must then be older: a record written after a restore would be newer.
func (w Witness) outlivedBy(last Witness) bool {
	return last.offset < w.offset && last.millis <= w.millis
}

const witnessFormat = "%d %d %d %x"

// MarshalText implements encoding.TextMarshaler.
func (w Witness) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, witnessFormat, w.next, w.offset, w.millis, w.sum), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Witness) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), witnessFormat, &w.next, &w.offset, &w.millis, &w.sum); err != nil {
		return fmt.Errorf("%.80q does not identify a record: %w", text, err)
	}
	return nil
}
