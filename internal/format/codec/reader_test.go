package codec_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// exactFormats lose no value of any column.
func exactFormats() []schema.Format {
	flat := schema.Flatten{Enabled: true, Deletes: "rewrite", Fields: []string{"op", "source.ts_ms", "total_order"}, Headers: []string{"table"}}
	iso := schema.Debezium{Times: "isostring", FieldNames: "avro"}
	texts := schema.Debezium{Times: "isostring", FieldNames: "avro_unicode", Decimals: "string", Binaries: "hex", Version: "2.0"}
	return []schema.Format{
		{Flatten: flat},
		{Encoding: schema.DebeziumAvro, Debezium: iso},
		{Encoding: schema.DebeziumAvro, Debezium: texts, Flatten: flat},
		{Encoding: schema.DebeziumJSON, Debezium: iso},
		{Encoding: schema.DebeziumJSON, Debezium: texts, Flatten: flat},
		{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Times: "isostring", Binaries: "base64-url-safe", NoValueSchemas: true, NumericDecimals: true}},
	}
}

func formatted(format schema.Format) schema.Table {
	table := tableOf(debeziumKinds(), schema.KeyField{Column: 0}, schema.KeyField{Column: 5})
	table.Format = format
	return table
}

func recordOf(t testing.TB, encoder *codec.Encoder, key source.Row, event *codec.Event) *kgo.Record {
	t.Helper()
	var headers codec.Headers
	if err := encoder.SetHeaders(&headers, event); err != nil {
		t.Fatal(err)
	}
	return &kgo.Record{Key: encodeKey(t, encoder, key), Value: encode(t, encoder, event), Headers: headers.List}
}

func readerOf(t testing.TB, tables ...schema.Table) *codec.Reader {
	t.Helper()
	encoder := newEncoder(t, tables[0])
	return readerWith(t, schemaMap{keyID: encoder.KeySchema(), valueID: encoder.ValueSchema()}, tables...)
}

// readerWith starts with the first revision, and a state that knows all the schemas.
func readerWith(t testing.TB, schemas schemaMap, tables ...schema.Table) *codec.Reader {
	t.Helper()
	known := offsets.Schemas{Fingerprints: map[int]string{}}
	for id, text := range schemas {
		known.Fingerprints[id] = codec.Fingerprint(text)
	}
	var revisions []offsets.Revision
	for _, table := range tables {
		revisions = append(revisions, offsets.RevisionOf(table))
	}
	reload := func(context.Context, func(*offsets.Table) bool) (*offsets.Table, error) {
		return &offsets.Table{Schemas: known, Revisions: revisions}, nil
	}
	reader, err := codec.NewDecoder(schemas).Reader(&offsets.Table{Schemas: known, Revisions: revisions[:1]}, reload)
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

// withoutStrayNulls keeps NULL out of NOT NULL columns, as sources do.
func withoutStrayNulls(columns []source.Column, rows ...source.Row) {
	for _, row := range rows {
		for i := range row {
			if row[i].State == source.Null && !columns[i].Nullable {
				row[i].State = source.Unavailable
			}
		}
	}
}

func TestReaderReturnsWhatWasEncodedInEveryFormat(t *testing.T) {
	for n, format := range exactFormats() {
		table, g := formatted(format), newGenerator(uint64(n))
		encoder, reader := newEncoder(t, table), readerOf(t, table)
		if err := reader.CheckExact(); err != nil {
			t.Error(err)
		}
		for range 200 {
			e, key := g.event(table.Columns), g.fullRow(table.Columns)
			withoutStrayNulls(table.Columns, e.Before, e.After)
			record := recordOf(t, encoder, key, e)
			if format.Flatten.Enabled && e.Op == source.Update {
				e.Before = nil
			}
			m, err := reader.Decode(t.Context(), record)
			if err != nil || m.Op != e.Op || !sameRow(m.Before, e.Before) || !sameRow(m.After, e.After) || !sameRow(m.Key, source.Row{key[0], key[5]}) ||
				m.Source.Position != string(e.Position) || m.Source.CommitTime.UnixMilli() != e.CommitMillis || m.Transaction.ID != string(e.CommitLSN) {
				t.Fatalf("format %d: %v\n got %+v\nwant %+v", n, err, m, e)
			}
			if row, err := encoder.DecodeKey(record.Key, keyID); err != nil || !sameRow(row[5:6], key[5:6]) {
				t.Fatalf("format %d: the key came back as %v, %v", n, row, err)
			}
		}
	}
}

func TestReaderUsesEachRecordsOwnRevision(t *testing.T) {
	bare := schema.Debezium{NoValueSchemas: true}
	old := debeziumTable(schema.DebeziumJSON, bare, everyKind()[0], typed("datetime2(3)", source.DateTime, 0, 3), source.Column{Name: "t", Kind: source.Time, Scale: 3})
	current := debeziumTable(schema.DebeziumJSON, bare, everyKind()[0], typed("datetime2(7)", source.DateTime, 0, 7), source.Column{Name: "t", Kind: source.Time, Scale: 6})
	current.Revision = 1
	if d := newEncoder(t, current).Differences(newEncoder(t, old)); len(d) != 2 || !d[0].Rescaled || !d[1].Rescaled {
		t.Errorf("the rescaled times went unnoticed: %+v", d)
	}
	reader, row := readerOf(t, old, current), source.Row{number(1), clock(-5, 7e6), clock(5, 7e6)}
	for _, table := range []schema.Table{current, old} {
		m, err := reader.Decode(t.Context(), recordOf(t, newEncoder(t, table), row, &codec.Event{Op: source.Create, After: row}))
		if err != nil || !sameRow(m.After, row) {
			t.Errorf("revision %d: %+v, %v", table.Revision, m, err)
		}
	}
}

func TestReaderPlacesTheConnectorsOwnEventsFirst(t *testing.T) {
	table := debeziumTable(schema.DebeziumJSON, schema.Debezium{}, typed("int", source.Int32, 0, 0))
	m, err := readerOf(t, table).Decode(t.Context(), &kgo.Record{
		Key: []byte(`{"schema":{},"payload":{"c":1}}`),
		Value: []byte(`{"schema":{},"payload":{"after":{"c":1},"op":"c","source":` +
			`{"commit_lsn":"0000002a:00000b58:0003","change_lsn":"0000002a:00000b58:0002","event_serial_no":1}}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, "position", m.Source.Position, "00000000"+"0000002a00000b580003"+"00000000"+"0000002a00000b580002"+"0100")
}

func TestLossyModesAreNamed(t *testing.T) {
	defaultValue := source.Column{Name: "n", Kind: source.Int32, Nullable: true, Default: "((1))"}
	columns := []source.Column{typed("datetime2(7)", source.DateTime, 0, 7), everyKind()[6], defaultValue}
	for setting, modes := range map[string]schema.Debezium{
		"--decimal-mode double": {Decimals: "double"}, "--time-overflow clamp": {TimeOverflow: "clamp"},
		"--null-as-default": {NullAsDefault: true}, "--time-mode connect": {Times: "connect"},
	} {
		wantError(t, readerOf(t, debeziumTable(schema.DebeziumJSON, modes, columns...)).CheckExact(), setting)
	}
	wantError(t, readerOf(t, formatted(schema.Format{Flatten: schema.Flatten{Enabled: true, Deletes: "drop"}})).CheckExact(), "--flatten-deletes drop")
}

func TestSettingsThatChangeKeyBytesAreNoticed(t *testing.T) {
	row, columns := source.Row{text("1.50"), text("x")}, []source.Column{everyKind()[5], everyKind()[9]}
	base := newEncoder(t, debeziumTable(schema.DebeziumJSON, schema.Debezium{}, columns...))
	for _, modes := range []schema.Debezium{
		{NoKeySchemas: true}, {NumericKeyDecimals: true}, {Decimals: "string"}, {FieldNames: "avro"},
		{NoValueSchemas: true}, {NumericDecimals: true}, {Binaries: "hex"}, {Version: "2.0"},
	} {
		other := newEncoder(t, debeziumTable(schema.DebeziumJSON, modes, columns...))
		if same := string(encodeKey(t, base, row)) == string(encodeKey(t, other, row)); other.SameKeys(base) != same {
			t.Errorf("%+v: SameKeys is not %t", modes, same)
		}
	}
}

func TestFlattenedRowHasItsAddedFieldsAndHeaders(t *testing.T) {
	table := debeziumTable(schema.DebeziumJSON, schema.Debezium{NoValueSchemas: true, Version: "3.2"}, typed("int", source.Int32, 0, 0))
	table.Computed = []source.Computed{{Column: source.Column{Name: "twice", Kind: source.Int32}}}
	table.Format.Flatten = schema.Flatten{
		Enabled: true, Deletes: "rewrite", Fields: []string{"op:kind", "table", "ts_ms", "source.ts_ms", "id"},
		Headers: []string{"source.ts_ms"}, HeaderPrefix: new(string),
	}
	row := source.Row{number(1)}
	record := recordOf(t, newEncoder(t, table), row, &codec.Event{
		Op: source.Delete, Before: row, OtherKey: source.Row{number(2)}, CommitMillis: 5, PublishMillis: 6, TotalOrder: 1,
		CommitLSN: []byte("a"), ChangeLSN: []byte("b"), Position: []byte("00"),
	})
	wantText(t, "value", record.Value, `{"twice":null,"c":1,"__deleted":"true","__kind":"d","__table":"t","__ts_ms":6,"__source_ts_ms":5,"__id":null}`)
	wantText(t, "headers", fmt.Sprintf("%s", record.Headers), `[{__debezium.newkey {"c":2}} {__debezium.context.connectorLogicalName p} `+
		`{__debezium.context.taskId 0} {__debezium.context.connectorName sqlserver} {source_ts_ms 5} {ctcast.position 00} `+
		`{ctcast.event op=d&ts_ms=5&commit_lsn=a&change_lsn=b}]`)
}

func TestFormatWithAnIdleOrUnknownSettingIsRefused(t *testing.T) {
	for want, format := range map[string]schema.Format{
		"--format debezium-avro": {Debezium: schema.Debezium{Decimals: "string"}},
		"--time-mode":            {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Times: "structured"}},
		"--debezium-version":     {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Version: "0.10"}},
		"--json-":                {Encoding: schema.DebeziumAvro, Debezium: schema.Debezium{NoKeySchemas: true}},
		"need --flatten":         {Flatten: schema.Flatten{Deletes: "drop"}},
		`no "txId"`:              {Flatten: schema.Flatten{Enabled: true, Fields: []string{"txId"}}},
		"name of another field":  {Flatten: schema.Flatten{Enabled: true, Fields: []string{"op", "table:op"}}},
	} {
		wantError(t, codec.Validate(format), want)
	}
}

func TestNoFormatAllocates(t *testing.T) {
	formats := append(exactFormats(), schema.Format{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{TimeOverflow: "clamp"}})
	for n, format := range formats {
		table, g := formatted(format), newGenerator(1)
		encoder, buffer := newEncoder(t, table), make([]byte, 0, 1<<16)
		event := &codec.Event{Op: source.Update, Before: g.fullRow(table.Columns), After: g.fullRow(table.Columns), TotalOrder: 1, CommitLSN: []byte("a")}
		var headers codec.Headers
		allocations := testing.AllocsPerRun(10, func() {
			_, keyErr := encoder.AppendKey(buffer, keyID, event.After)
			_, valueErr := encoder.AppendValue(buffer, valueID, event)
			if err := errors.Join(keyErr, valueErr, encoder.SetHeaders(&headers, event)); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("format %d: %v allocations for one event", n, allocations)
		}
	}
}

func FuzzReader(f *testing.F) {
	var readers []*codec.Reader
	for n, format := range exactFormats() {
		table, g := formatted(format), newGenerator(2)
		row := g.fullRow(table.Columns)
		record := recordOf(f, newEncoder(f, table), row, &codec.Event{Op: source.Create, After: row})
		readers = append(readers, readerOf(f, table))
		f.Add(uint8(n), record.Key, record.Value, "op=c&no_after=1")
		f.Add(uint8(n), record.Key, record.Value[:len(record.Value)/2], "op=c")
	}
	f.Fuzz(func(t *testing.T, n uint8, key, value []byte, notes string) {
		record := &kgo.Record{Key: key, Value: value, Headers: []kgo.RecordHeader{{Key: "ctcast.event", Value: []byte(notes)}}}
		if _, err := readers[int(n)%len(readers)].Decode(t.Context(), record); err != nil && !errors.Is(err, schema.ErrForeign) && !errors.Is(err, schema.ErrNotFound) {
			t.Error(err)
		}
	})
}

func FuzzColumnDefault(f *testing.F) {
	for _, seed := range []string{"((1.5))", "(N'a')", "(0x01)", "('2020-01-01 10:00:00 +01:00')", "((1e999))", ")("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, constraint string) {
		table := formatted(schema.Format{Encoding: schema.DebeziumAvro, Debezium: schema.Debezium{FieldNames: "avro", Version: "3.7"}})
		for i := range table.Columns {
			table.Columns[i].Default = constraint
		}
		if text := newEncoder(t, table).ValueSchema(); !json.Valid([]byte(text)) {
			t.Errorf("the schema is not JSON: %s", text)
		}
	})
}

func BenchmarkAppendDebeziumJSON(b *testing.B) {
	table, g := formatted(schema.Format{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{TimeOverflow: "clamp"}}), newGenerator(1)
	encoder, buffer := newEncoder(b, table), make([]byte, 0, 1<<16)
	event := &codec.Event{Op: source.Update, Before: g.fullRow(table.Columns), After: g.fullRow(table.Columns), TotalOrder: 1}
	for b.Loop() {
		if _, err := encoder.AppendValue(buffer, valueID, event); err != nil {
			b.Fatal(err)
		}
	}
}
