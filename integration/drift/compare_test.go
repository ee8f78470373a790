package drift_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// row has a row's values by column, in whatever Go types its reader gives.
type row map[string]any

// compareTopic returns how a topic differs from its table, or "". It reads the
// topic as a compacting consumer would, with the registry as it is now.
func (w *world) compareTopic(t *table) string {
	type place struct {
		partition int32
		key       string
		// id tells apart the rows that share a key.
		id string
	}
	decode := w.registry.decoder(w.t.Context())
	if w.format == "debezium-json" {
		decode = decodeJSON
	}
	newest := map[place]*kgo.Record{}
	for _, record := range w.recordsOf(t) {
		at := place{partition: record.Partition, key: string(record.Key)}
		if t.sharesKey() {
			at.id = idOf(record, decode)
		}
		newest[at] = record
		if t.hidden != "" && bytes.Contains(record.Value, []byte(t.hidden)) {
			w.t.Fatalf("topic %s has a value of an excluded or masked column at %d@%d", t.topic, record.Partition, record.Offset)
		}
	}
	var rows []row
	for _, record := range newest {
		if record.Value == nil {
			continue
		}
		after, err := decode(record.Value, "after")
		if err != nil {
			return fmt.Sprintf("topic %s cannot be read at %d@%d: %v", t.topic, record.Partition, record.Offset, err)
		}
		if after != nil {
			rows = append(rows, after)
		}
	}
	return w.compare(t, "topic "+t.topic, rows)
}

// decoder returns an event's row "before" or "after", or nil if it has none.
type decoder func(value []byte, image string) (row, error)

// idOf returns "" for a tombstone, and for a value that cannot be read.
func idOf(record *kgo.Record, decode decoder) string {
	for _, image := range []string{"after", "before"} {
		if found, _ := decode(record.Value, image); found != nil {
			return fmt.Sprint(found["id"])
		}
	}
	return ""
}

func decodeJSON(value []byte, image string) (row, error) {
	var event struct{ Payload map[string]any }
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	err := decoder.Decode(&event)
	found, _ := event.Payload[image].(map[string]any)
	return found, err
}

// compare returns how the rows of a copy differ from those of the table, or "".
func (w *world) compare(t *table, copyName string, copied []row) string {
	source, err := w.selectAll(w.DB, t.publishedRows())
	w.must(err)
	want, got := spell(source, t.published()), spell(copied, t.published())
	if slices.Equal(want, got) {
		return ""
	}
	return fmt.Sprintf("%s has %d rows and %s has %d\n  only in the table:\n    %s\n  only in the copy:\n    %s",
		t, len(want), copyName, len(got), without(want, got), without(got, want))
}

// without returns the first few rows that are not among the others.
func without(rows, others []string) string {
	const shown = 4
	rest := slices.DeleteFunc(slices.Clone(rows), func(r string) bool { return slices.Contains(others, r) })
	return strings.Join(rest[:min(len(rest), shown)], "\n    ")
}

func (w *world) selectAll(db *sql.DB, table string) (all []row, err error) {
	rows, err := db.QueryContext(w.t.Context(), "SELECT * FROM "+table)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err has the same
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		values, into := make([]any, len(names)), make([]any, len(names))
		for i := range values {
			into[i] = &values[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		r := row{}
		for i, name := range names {
			r[name] = values[i]
		}
		all = append(all, r)
	}
	return all, rows.Err()
}

// spell returns the rows as sorted text, in which equal values look alike.
func spell(rows []row, columns []string) []string {
	texts := make([]string, len(rows))
	for i, r := range rows {
		for _, name := range columns {
			texts[i] += name + "=" + spellValue(name, r[name]) + " "
		}
	}
	slices.Sort(texts)
	return texts
}

func spellValue(column string, value any) string {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		text = string(value)
	case time.Time:
		return fmt.Sprint(value.UnixMicro())
	}
	if exact, ok := new(big.Rat).SetString(text); ok && column == "price" {
		return exact.FloatString(6)
	}
	if column == "stamp" {
		return spellTime(text)
	}
	return "'" + text + "'"
}

// spellTime gives microseconds since 1970. All times are in 2031, so the length
// of a number tells whether it counts milliseconds.
func spellTime(text string) string {
	const millisecondDigits = 13
	if parsed, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
		return fmt.Sprint(parsed.UnixMicro())
	}
	if len(text) == millisecondDigits {
		return text + "000"
	}
	return text
}
