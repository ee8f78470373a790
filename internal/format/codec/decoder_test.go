package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestDecoderReturnsWhatWasEncoded(t *testing.T) {
	table, g := tableOf(everyKind()), newGenerator(7)
	encoder := newEncoder(t, table)
	decoder := decoderFor(encoder)
	for range 2000 {
		e := g.event(table.Columns)
		value := encode(t, encoder, e)
		m, err := decoder.Decode(t.Context(), nil, value)
		if err != nil {
			t.Fatal(err)
		}
		clear(value) // the message must not point into the record
		origin := schema.Origin{
			Connector: "sqlserver", Pipeline: "ctcast", Database: "shop-eu", Schema: "dbo", Table: "2nd orders",
			CommitTime: time.UnixMilli(e.CommitMillis).UTC(),
			CommitLSN:  string(e.CommitLSN), ChangeLSN: string(e.ChangeLSN), Position: string(e.Position),
		}
		transaction := schema.Transaction{ID: string(e.CommitLSN), TotalOrder: e.TotalOrder, TableOrder: e.TableOrder}
		if m.Op != e.Op || !sameRow(m.Before, e.Before) || !sameRow(m.After, e.After) || !slices.Equal(m.Changed, e.Changed) ||
			m.Source != origin || m.Transaction != transaction || m.PublishTime.UnixMilli() != e.PublishMillis ||
			m.Key != nil || m.Tombstone {
			t.Fatalf("%+v\ncame back as\n%+v", e, m)
		}
	}
}

func TestMessageDescribesItsTable(t *testing.T) {
	table := keyedByEveryKind()
	encoder, row := newEncoder(t, table), newGenerator(8).fullRow(table.Columns)
	m, err := decoderFor(encoder).Decode(t.Context(), encodeKey(t, encoder, row),
		encode(t, encoder, &codec.Event{Op: source.Read, After: row}))
	if err != nil {
		t.Fatal(err)
	}
	for i, column := range table.Columns {
		if column.Kind == source.Millis {
			column.Scale = 3
		}
		want := schema.Column{Column: column, Field: table.Fields[column.Name]}
		if m.Columns[i] != want || m.KeyColumns[i] != want {
			t.Errorf("column %+v and key column %+v, want %+v", m.Columns[i], m.KeyColumns[i], want)
		}
	}
	if !sameRow(m.Key, row) {
		t.Errorf("key %v, want %v", m.Key, row)
	}
}

func TestTombstoneHasOnlyAKey(t *testing.T) {
	encoder := newEncoder(t, tableOf([]source.Column{columnNamed(t, "Unit Price")}, schema.KeyField{}))
	m, err := decoderFor(encoder).Decode(t.Context(), encodeKey(t, encoder, source.Row{text("-0.01")}), nil)
	if err != nil || !m.Tombstone || m.KeyColumns[0].Field != "Unit_Price" || m.KeyColumns[0].Format(m.Key[0]) != "-0.01" {
		t.Errorf("%+v (%v)", m, err)
	}
}

func TestEachMessageIsReadByItsOwnSchema(t *testing.T) {
	price := columnNamed(t, "Unit Price")
	old := newEncoder(t, tableOf([]source.Column{price}))
	price.Precision, price.Scale = 9, 4
	current := newEncoder(t, tableOf([]source.Column{columnNamed(t, "id"), price}))
	newer, err := current.AppendValue(nil, 3, &codec.Event{Op: source.Create, After: source.Row{number(1), text("1.2800")}})
	if err != nil {
		t.Fatal(err)
	}
	older := encode(t, old, &codec.Event{Op: source.Create, After: source.Row{text("1.28")}})
	schemas := schemaMap{valueID: old.ValueSchema(), 3: current.ValueSchema()}
	decoder := schema.NewDecoder(schemas)
	for range 2 {
		for want, value := range map[string][]byte{"1.28": older, "1.2800": newer} {
			m, err := decoder.Decode(t.Context(), nil, value)
			if err != nil || string(m.After[len(m.After)-1].Bytes) != want {
				t.Fatalf("%+v (%v), want %s", m, err, want)
			}
		}
		clear(schemas) // the second round must not fetch
	}
}

func TestSchemaThatARegistryRewroteIsStillOurs(t *testing.T) {
	table := tableOf(everyKind())
	encoder := newEncoder(t, table)
	qualified := strings.NewReplacer(
		`["null","Value"]`, `["null","ctcast.shop_eu.dbo._2nd_orders.Value"]`,
		`"name":"Variant","namespace":"ctcast"`, `"name":"ctcast.Variant"`,
		`"type":"string"}`, `"type":{"type":"string"}}`,
	).Replace(encoder.ValueSchema())
	var tree object
	if err := json.Unmarshal([]byte(qualified), &tree); err != nil {
		t.Fatal(err)
	}
	reordered, err := json.MarshalIndent(tree, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	row := newGenerator(9).fullRow(table.Columns)
	m, err := schema.NewDecoder(schemaMap{valueID: string(reordered)}).
		Decode(t.Context(), nil, encode(t, encoder, &codec.Event{Op: source.Read, After: row}))
	if err != nil || !sameRow(m.After, row) {
		t.Errorf("%+v (%v)", m, err)
	}
}

func TestMessageThatIsNotOursGetsAClearError(t *testing.T) {
	encoder := newEncoder(t, tableOf(everyKind()[:1], schema.KeyField{}))
	row := source.Row{number(1)}
	key, value := encodeKey(t, encoder, row), encode(t, encoder, &codec.Event{Op: source.Create, After: row})
	decoder := schema.NewDecoder(schemaMap{
		keyID: encoder.KeySchema(), valueID: encoder.ValueSchema(),
		3: `{"type":"record","name":"Click","fields":[{"name":"url","type":"string"}]}`,
		4: `syntax = "proto3";`,
		5: strings.Replace(encoder.ValueSchema(), `"position"`, `"event_serial_no"`, 1),
		6: strings.Replace(encoder.ValueSchema(), `["null","int"]`, `["null",{"type":"array","items":"int"}]`, 1),
	})
	withID := func(id byte) []byte { return slices.Concat([]byte{0, 0, 0, 0, id}, value[5:]) }
	for _, c := range []struct {
		cause      string
		key, value []byte
	}{
		{"neither key nor value", nil, nil},
		{"the value does not start with a zero byte", key, []byte(`{"op":"c"}`)},
		{"the key does not start with a zero byte", []byte("order-1"), value},
		{`"Click" is neither`, key, withID(3)},
		{"not an Avro record", key, withID(4)},
		{`"Envelope" is neither`, key, withID(5)},
		{`field "id"`, key, withID(6)},
		{"a key where a value belongs", key, key},
		{"cut short", key, value[:len(value)-3]},
		{"more bytes", key, append(bytes.Clone(value), 0)},
		{"cut short", key, binary.AppendVarint(bytes.Clone(value[:len(value)-1]), math.MaxInt32)},
	} {
		_, err := decoder.Decode(t.Context(), c.key, c.value)
		wantError(t, err, "not a ctcast message", c.cause)
		if !errors.Is(err, schema.ErrForeign) {
			t.Errorf("%v is not ErrForeign", err)
		}
	}
	if _, err := decoder.Decode(t.Context(), key, withID(99)); !errors.Is(err, schema.ErrNotFound) {
		t.Errorf("unknown id: %v", err)
	}
}

func TestFormatLosesNothing(t *testing.T) {
	for _, c := range []struct {
		kind  source.Kind
		scale int
		value source.Value
		want  string
	}{
		{source.Bool, 0, number(1), "true"},
		{source.Int64, 0, number(math.MinInt64), "-9223372036854775808"},
		{source.Float32, 0, float(float64(float32(0.1))), "0.1"},
		{source.Float64, 0, float(123456789012), "123456789012"},
		{source.Float64, 0, float(-math.MaxFloat64), "-1.7976931348623157e+308"},
		{source.Binary, 0, text("\x00\xab"), "0x00ab"},
		{source.Date, 0, number(-719_162), "0001-01-01"},
		{source.Millis, 3, clock(-1, 997_000_000), "1969-12-31T23:59:59.997"},
		{source.Zoned, 7, source.Value{State: source.Present, Offset: -30}, "1970-01-01T00:00:00.0000000-00:30"},
		{source.Variant, 0, source.Value{State: source.Present, Bytes: []byte("int42"), Int: 3}, "42"},
		{source.Int32, 0, source.Value{}, "NULL"},
		{source.UUID, 0, source.Value{State: source.Unavailable}, "unavailable"},
	} {
		if got := (schema.Column{Column: source.Column{Kind: c.kind, Scale: c.scale}}).Format(c.value); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	table, g := keyedByEveryKind(), newGenerator(10)
	encoder := newEncoder(f, table)
	for range 8 {
		f.Add(encodeKey(f, encoder, g.keyRow(table)), encode(f, encoder, g.event(table.Columns)))
	}
	decoder := decoderFor(encoder)
	f.Fuzz(func(t *testing.T, key, value []byte) { decodesOrRefuses(t, decoder, key, value) })
}

func FuzzDecoderSchema(f *testing.F) {
	columns := everyKind()[17:]
	encoder := newEncoder(f, tableOf(columns))
	value := encode(f, encoder, newGenerator(11).event(columns))
	f.Add(encoder.ValueSchema())
	f.Add(`{"type":"record","name":"Key","fields":[{"name":"a","type":[null,[]]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		decodesOrRefuses(t, schema.NewDecoder(schemaMap{valueID: text}), nil, value)
	})
}

func decodesOrRefuses(t *testing.T, decoder *schema.Decoder, key, value []byte) {
	m, err := decoder.Decode(t.Context(), key, value)
	if err != nil {
		if !errors.Is(err, schema.ErrForeign) && !errors.Is(err, schema.ErrNotFound) {
			t.Fatalf("an error of no known kind: %v", err)
		}
		return
	}
	for i, v := range m.After {
		if kind := m.Columns[i].Kind; m.Columns[i].Format(v) == "" && kind != source.Text && kind != source.Variant {
			t.Fatalf("column %d has no text", i)
		}
	}
}
