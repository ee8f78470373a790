package codec_test

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func connectorFormats() map[string]schema.Format {
	return map[string]schema.Format{
		"avro":                debeziumAvro(),
		"json":                {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Times: "isostring"}},
		"json without schema": {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Times: "isostring", NoValueSchemas: true}},
	}
}

func TestConnectorReaderFindsAnEventsPlaceInTheLog(t *testing.T) {
	for name, format := range connectorFormats() {
		format.Debezium.Version = "2.7.1"
		table := formatted(format)
		encoder := newEncoder(t, table)
		event := &codec.Event{Op: source.Create, After: newGenerator(2).fullRow(table.Columns), CommitLSN: []byte("0a"), ChangeLSN: []byte("0b")}

		want := codec.ConnectorRecord{Op: "c"}
		want.Source.Version, want.Source.CommitLSN, want.Source.ChangeLSN = "2.7.1.ctcast", "0a", "0b"
		want.Source.Name, want.Source.Database, want.Source.Schema, want.Source.Table = table.Pipeline, table.Database, table.Schema, table.Name
		got, err := codec.NewConnectorReader(format, schemaMap{valueID: encoder.ValueSchema()}).Read(t.Context(), encode(t, encoder, event))
		if err != nil || got != want {
			t.Errorf("%s: got %+v (%v), want %+v", name, got, err, want)
		}
	}
}

func TestAConnectorsEventsAreReadDespiteOddNamesAndDefaults(t *testing.T) {
	const envelope = `{"type":"record","name":"Envelope","namespace":"my-shop.db.dbo.items","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"price","type":{"type":"bytes","scale":2,"precision":9,"logicalType":"decimal"},"default":"\u0000"}]}],"default":null},
		{"name":"after","type":["null","my-shop.db.dbo.items.Value"],"default":null},
		{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium","fields":[
			{"name":"version","type":"string"},{"name":"commit_lsn","type":["null","string"]}]}},
		{"name":"op","type":"string"}]}`
	reader := codec.NewConnectorReader(debeziumAvro(), schemaMap{7: envelope})
	got, err := reader.Read(t.Context(), []byte("\x00\x00\x00\x00\x07"+"\x00"+"\x02\x02\x05"+"\x162.7.3.Final"+"\x02\x042a"+"\x02c"))
	if err != nil || got.Op != "c" || got.Source.CommitLSN != "2a" || got.Source.Version != "2.7.3.Final" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestConnectorReaderReadsTheTransactionTopic(t *testing.T) {
	for name, format := range connectorFormats() {
		encoder := codec.NewTransactionEncoder(format)
		_, valueSchema := encoder.Schemas()
		reader := codec.NewConnectorReader(format, schemaMap{valueID: valueSchema})
		for status, counts := range map[string][]codec.TableCount{"BEGIN": nil, "END": {{Table: "a", Events: 1}, {Table: "b", Events: 2}}} {
			value, err := encoder.AppendValue(nil, valueID, codec.Signal{Millis: 7, ID: []byte("lsn"), Counts: counts})
			if err != nil {
				t.Fatal(err)
			}
			got, err := reader.Read(t.Context(), value)
			if want := (codec.ConnectorRecord{Status: status, ID: "lsn"}); err != nil || got != want {
				t.Errorf("%s: got %+v (%v), want %+v", name, got, err, want)
			}
		}
	}
}

func TestConnectorReaderTellsAForeignValueFromAMissingSchema(t *testing.T) {
	const arrayOfNulls = `{"type":"record","name":"r","fields":[{"name":"a","type":{"type":"array","items":"null"}}]}`
	frame := binary.BigEndian.AppendUint32([]byte{0}, valueID)
	asJSON := codec.NewConnectorReader(schema.Format{Encoding: schema.DebeziumJSON}, nil)
	asAvro := codec.NewConnectorReader(debeziumAvro(), schemaMap{valueID: arrayOfNulls})
	for name, c := range map[string]struct {
		reader *codec.ConnectorReader
		value  []byte
		want   error
	}{
		"Avro read as JSON": {asJSON, frame, schema.ErrForeign},
		"a flattened row":   {asJSON, []byte(`{"name":"a"}`), schema.ErrForeign},
		"JSON read as Avro": {asAvro, []byte(`{"op":"c"}`), schema.ErrForeign},
		"an endless array":  {asAvro, binary.AppendVarint(frame, math.MaxInt64), schema.ErrForeign},
		"an unknown schema": {asAvro, []byte{0, 1, 2, 3, 4}, schema.ErrNotFound},
	} {
		if _, err := c.reader.Read(t.Context(), c.value); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
