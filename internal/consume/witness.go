package consume

import (
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
)

// Witness identifies the last committed record before an offset.
type Witness struct {
	next int64
	// offset is negative if there was no such record.
	offset, millis int64
	sum            uint32
}

func witnessOf(record *kgo.Record, next int64) Witness {
	if record == nil {
		return Witness{next: next, offset: -1}
	}
	sum := crc32.Update(crc32.ChecksumIEEE(record.Key), crc32.IEEETable, codec.PositionOf(record))
	return Witness{next: next, offset: record.Offset, millis: record.Timestamp.UnixMilli(), sum: sum}
}

// outlivedBy reports whether another record can have become the last because
// compaction removed this one. Whatever took its place would be newer.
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
