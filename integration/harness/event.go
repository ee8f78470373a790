package harness

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Event is one decoded record of a table's topic.
type Event struct {
	Record *kgo.Record
	// Position is the ctcast.position header.
	Position string
	// MarkersBefore counts the transactions of the table's writers that ended earlier in the partition.
	MarkersBefore int

	// Key is nil for a table without one.
	Key                        Row
	KeySchemaID, ValueSchemaID int

	// Tombstone says that the record has no value, and so none of the rest.
	Tombstone     bool
	Op            string
	Before, After Row
	// Source and Transaction are the envelope's blocks of those names.
	Source, Transaction  Row
	PublishMillis        int64
	Changed, Unavailable []string
}

// Generation returns the generation with which the event's position begins, or 0 if it has none.
func (e Event) Generation() (generation int64) {
	_, _ = fmt.Sscanf(e.Position, "%8x", &generation)
	return generation
}

// Row is an Avro record as goavro decodes it, with unions unwrapped: nil, bool,
// int32, int64, float32, float64, string, []byte, *big.Rat, time.Time,
// time.Duration or Row. Local timestamps are int64.
type Row map[string]any

// Int returns an int or long field, or 0 if it is anything else.
func (r Row) Int(field string) int64 {
	if n, ok := r[field].(int32); ok {
		return int64(n)
	}
	n, _ := r[field].(int64)
	return n
}

// Text returns a field as it appears in String: NULL for nil, bytes as 0x0a1b,
// decimals without trailing zeros, and dates as 2006-01-02.
func (r Row) Text(field string) string {
	switch value := r[field].(type) {
	case nil:
		return "NULL"
	case []byte:
		return fmt.Sprintf("0x%x", value)
	case *big.Rat:
		digits, _ := value.FloatPrec()
		return value.FloatString(digits)
	case time.Time:
		return strings.TrimSuffix(value.UTC().Format(time.RFC3339Nano), "T00:00:00Z")
	default:
		return fmt.Sprint(value)
	}
}

// String returns the fields sorted by name, such as "{id=1 name=Ada}".
func (r Row) String() string {
	fields := slices.Sorted(maps.Keys(r))
	for i, field := range fields {
		fields[i] = field + "=" + r.Text(field)
	}
	return "{" + strings.Join(fields, " ") + "}"
}

// String returns the operation and the images that the event has, such as
// "c {id=1}", "u {id=1 n=1} {id=1 n=2}" or "tombstone {id=1}".
func (e Event) String() string {
	if e.Tombstone {
		return "tombstone " + e.Key.String()
	}
	text := e.Op
	for _, image := range []Row{e.Before, e.After} {
		if image != nil {
			text += " " + image.String()
		}
	}
	return text
}

// Strings returns the String of each event.
func Strings(events []Event) []string {
	texts := make([]string, len(events))
	for i, event := range events {
		texts[i] = event.String()
	}
	return texts
}

// Rebuild applies a topic's Log as a compacting consumer would, and returns the
// rows that remain, by the String of their keys.
func Rebuild(log []Event) map[string]Row {
	rows := map[string]Row{}
	for _, event := range log {
		if event.After == nil {
			delete(rows, event.Key.String())
		} else {
			rows[event.Key.String()] = event.After
		}
	}
	return rows
}
