package codec_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func declarations() []source.Declaration {
	return []source.Declaration{
		{Name: "id", JDBCType: 4, TypeName: "int identity", Length: 10, HasScale: true, Identity: true, KeyPart: 2},
		{Name: "zone", JDBCType: 1, TypeName: "char", Length: 2, Default: "('eu')", KeyPart: 1},
	}
}

// schemaChange returns the value of a change and the schema of its topic's values.
func schemaChange(t *testing.T, encoding schema.Encoding, modes schema.Debezium, altered bool) (value []byte, valueSchema string) {
	t.Helper()
	table := debeziumTable(encoding, modes, typed("int", source.Int32, 0, 0))
	change := codec.SchemaChange{Altered: altered, Columns: declarations(), Millis: 7, CommitLSN: []byte("0a:0b:0c")}
	value, err := newEncoder(t, table).AppendSchemaChange(nil, &codec.Headers{}, valueID, change)
	if err != nil {
		t.Fatal(err)
	}
	_, valueSchema = codec.NewSchemaChangeEncoder(table.Format, table.Connector).Schemas()
	return value, valueSchema
}

func TestASchemaChangeDescribesTheColumnsAndTheKey(t *testing.T) {
	const table = `"id":"\"shop\".\"dbo\".\"t\"","table":{"defaultCharsetName":null,"primaryKeyColumnNames":["zone","id"],"columns":[` +
		`{"name":"id","jdbcType":4,"nativeType":null,"typeName":"int identity","typeExpression":"int identity","charsetName":null,"length":10,"scale":0,` +
		`"position":1,"optional":false,"autoIncremented":true,"generated":false,"comment":null,"defaultValueExpression":null,"enumValues":null},` +
		`{"name":"zone","jdbcType":1,"nativeType":null,"typeName":"char","typeExpression":"char","charsetName":null,"length":2,"scale":null,` +
		`"position":2,"optional":false,"autoIncremented":false,"generated":false,"comment":null,"defaultValueExpression":"('eu')","enumValues":null}` +
		`],"comment":null}}]}`
	for altered, want := range map[bool]string{false: `null,"tableChanges":[{"type":"CREATE",`, true: `"N/A","tableChanges":[{"type":"ALTER",`} {
		value, _ := schemaChange(t, schema.DebeziumJSON, schema.Debezium{NoValueSchemas: true}, altered)
		_, got, _ := strings.Cut(string(value), `},"ts_ms":7,"databaseName":"shop","schemaName":"dbo","ddl":`)
		wantText(t, "the value after its source", got, want+table)
	}
}

func TestEachPartOfASchemaChangeBeginsWithItsRelease(t *testing.T) {
	for _, tc := range []struct{ before, from, part string }{
		{"1.7.2", "1.8", `"field":"comment"`},
		{"1.9.8", "2.0", `"field":"source"},{"type":"int64","optional":false,"field":"ts_ms"}`},
		{"1.9.8", "2.0", `"field":"defaultValueExpression"`},
		{"1.9.8", "2.0", `schema.Column","version":1`},
		{"1.9.8", "2.0", `SchemaChangeValue","version":1`},
		{"2.3.7", "2.4", `"optional":true,"name":"io.debezium.connector.schema.Table"`},
	} {
		for version, want := range map[string]bool{tc.before: false, tc.from: true} {
			_, valueSchema := schemaChange(t, schema.DebeziumJSON, schema.Debezium{Version: version}, false)
			if got := strings.Contains(valueSchema, tc.part); got != want {
				t.Errorf("%s has %s: got %t", version, tc.part, got)
			}
		}
	}
}

func TestGoavroReadsTheSchemaChangesOfEachRelease(t *testing.T) {
	const frameBytes = 5
	for _, version := range []string{"1.2", "1.8", "2.0", "2.4", "3.6"} {
		value, valueSchema := schemaChange(t, schema.DebeziumAvro, schema.Debezium{Version: version}, true)
		reader, err := goavro.NewCodec(valueSchema)
		if err != nil {
			t.Fatal(err)
		}
		read, rest, err := reader.NativeFromBinary(value[frameBytes:])
		if err != nil || len(rest) > 0 {
			t.Fatalf("%s: %v, with %d bytes left", version, err, len(rest))
		}
		text, err := reader.TextualFromNative(nil, read)
		if err != nil || !bytes.Contains(text, []byte(`{"array":["zone","id"]}`)) {
			t.Errorf("%s: got %s and %v", version, text, err)
		}
	}
}

func TestThePartsOfASchemaChangeTellItsColumnsFromOthers(t *testing.T) {
	for _, encoding := range []schema.Encoding{schema.DebeziumJSON, schema.DebeziumAvro} {
		value, _ := schemaChange(t, encoding, schema.Debezium{}, true)
		encoder := newEncoder(t, debeziumTable(encoding, schema.Debezium{}, typed("int", source.Int32, 0, 0)))
		id, same := encoder.SchemaChangeParts(declarations())
		_, fewer := encoder.SchemaChangeParts(declarations()[:1])
		if !bytes.Contains(value, id) || !bytes.Contains(value, same) || bytes.Contains(value, fewer) {
			t.Errorf("%s: %q should have %q and %q, but not %q", encoding, value, id, same, fewer)
		}
	}
}
