package codec_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// sampleRecord returns the table of a format, and an insert into it.
func sampleRecord(t testing.TB, format schema.Format) (schema.Table, *kgo.Record) {
	table := formatted(format)
	row := newGenerator(2).fullRow(table.Columns)
	return table, recordOf(t, newEncoder(t, table), row, &codec.Event{Op: source.Create, After: row})
}

// readerBy returns a reader whose registry has the given text as the schema of values.
func readerBy(t testing.TB, table schema.Table, valueSchema string) *codec.Reader {
	return readerWith(t, schemaMap{keyID: newEncoder(t, table).KeySchema(), valueID: valueSchema}, table)
}

func debeziumAvro() schema.Format {
	return schema.Format{Encoding: schema.DebeziumAvro, Debezium: schema.Debezium{Times: "isostring", FieldNames: "avro"}}
}

func TestARecordOverTheLimitIsRefusedInEveryFormat(t *testing.T) {
	record := &kgo.Record{Key: []byte{0}, Value: make([]byte, 100<<20)}
	_, err := schema.NewDecoder(schemaMap{}).Decode(t.Context(), record.Key, record.Value)
	wantError(t, err, "over the limit of 100 MiB")
	for _, format := range exactFormats() {
		_, err := readerOf(t, formatted(format)).Decode(t.Context(), record)
		wantError(t, err, "over the limit of 100 MiB")
	}
}

func TestASchemaThatNestsTooDeeplyIsRefused(t *testing.T) {
	table, record := sampleRecord(t, debeziumAvro())
	deep := `{"type":"record","name":"r","fields":[{"name":"a","type":` + strings.Repeat("[", 30) + `"int"` + strings.Repeat("]", 30) + `}]}`
	_, err := schema.NewDecoder(schemaMap{valueID: deep}).Decode(t.Context(), nil, record.Value)
	wantError(t, err, "limit of 32 levels")
	_, err = readerBy(t, table, deep).Decode(t.Context(), record)
	wantError(t, err, "limit of 32 levels")

	bracketsInText := `{"doc":"\\\"` + strings.Repeat("[{", 40) + `",` + newEncoder(t, table).ValueSchema()[1:]
	if _, err := readerBy(t, table, bracketsInText).Decode(t.Context(), record); err != nil {
		t.Error(err)
	}
}

func TestADecimalOfTooManyDigitsIsRefused(t *testing.T) {
	table := tableOf([]source.Column{{Name: "id", SQLType: "int", Kind: source.Int32}, {Name: "n", SQLType: "decimal(5,2)", Kind: source.Decimal, Precision: 5, Scale: 2}},
		schema.KeyField{Column: 0})
	table.Format = schema.Format{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Decimals: "string"}}
	row := source.Row{number(1), text("123.45")}
	for decimals, accepted := range map[int]bool{40: true, 41: false} {
		record := recordOf(t, newEncoder(t, table), row, &codec.Event{Op: source.Create, After: row})
		record.Value = bytes.Replace(record.Value, []byte("123.45"), []byte("123.45"+strings.Repeat("0", decimals-2)), 1)
		if _, err := readerOf(t, table).Decode(t.Context(), record); (err == nil) != accepted {
			t.Errorf("%d decimals: %v", decimals, err)
		}
	}
}

// FuzzReader has the formats that lose nothing.
func FuzzReaderOfLossyFormats(f *testing.F) {
	var readers []*codec.Reader
	for _, encoding := range []schema.Encoding{schema.DebeziumAvro, schema.DebeziumJSON} {
		for _, modes := range []schema.Debezium{{}, {Times: "connect", Decimals: "double", Binaries: "base64"}} {
			modes.FieldNames, modes.TimeOverflow = "avro", "clamp"
			table, record := sampleRecord(f, schema.Format{Encoding: encoding, Debezium: modes})
			f.Add(uint8(len(readers)), record.Key, record.Value)
			readers = append(readers, readerOf(f, table))
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, key, value []byte) {
		readsOrRefuses(t, readers[int(n)%len(readers)], &kgo.Record{Key: key, Value: value})
	})
}

func FuzzReaderSchema(f *testing.F) {
	table, record := sampleRecord(f, debeziumAvro())
	f.Add(newEncoder(f, table).ValueSchema(), record.Value)
	f.Add(`{"type":"record","name":"e","fields":[{"name":"op","type":"string"},{"name":"after","type":["null",`+
		`{"type":"record","name":"v","fields":[{"name":"a","type":"long"}]}]},{"name":"before","type":"v"}]}`, append(record.Value[:5:5], 2, 'c', 2, 4, 6))
	f.Fuzz(func(t *testing.T, valueSchema string, value []byte) {
		readsOrRefuses(t, readerBy(t, table, valueSchema), &kgo.Record{Key: record.Key, Value: value})
	})
}

func readsOrRefuses(t *testing.T, reader *codec.Reader, record *kgo.Record) {
	m, err := reader.Decode(t.Context(), record)
	if err != nil {
		if !errors.Is(err, schema.ErrForeign) && !errors.Is(err, schema.ErrNotFound) {
			t.Fatalf("an error of no known kind: %v", err)
		}
		return
	}
	for _, row := range []source.Row{m.Before, m.After} {
		if row != nil && len(row) != len(m.Columns) {
			t.Fatalf("%d values for %d columns", len(row), len(m.Columns))
		}
	}
}
