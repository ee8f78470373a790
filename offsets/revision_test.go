package offsets_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// storedRevision is in users' offsets topics. Members may be added to it, but none may change.
const storedRevision = `{
  "connector": "sqlserver", "pipeline": "p", "database": "shop", "schema": "dbo", "name": "orders", "topic": "p.orders",
  "share": {"origin": "eu", "field": "region"},
  "format": {
    "encoding": "debezium-json", "no_tombstones": true, "key": {"encoding": "string", "bare": true, "shared": true},
    "flatten": {"enabled": true, "deletes": "rewrite", "fields": ["op"], "headers": ["table"], "field_prefix": "f_", "header_prefix": "h_"},
    "debezium": {
      "version": "2.7", "decimals": "string", "times": "connect", "binaries": "hex", "schema_names": "avro", "field_names": "avro_unicode",
      "time_overflow": "clamp", "null_as_default": true, "placeholder": "?", "no_key_schemas": true, "no_value_schemas": true,
      "numeric_decimals": true, "numeric_key_decimals": true, "no_context_headers": true,
      "transactions": true, "transaction_topic": "t", "heartbeat": 1000000000, "heartbeat_topic": "h", "schema_change_topic": "s"
    }
  },
  "mapping": 2,
  "revision": 3,
  "columns": [
    {"name": "id", "sql_type": "int", "kind": 2},
    {"name": "net sum", "sql_type": "decimal(9,2)", "kind": 6, "precision": 9, "scale": 2, "nullable": true, "default": "((0))"}
  ],
  "computed": [{"name": "gross", "sql_type": "float", "kind": 5, "place": 2}],
  "fields": {"net sum": "net_sum"},
  "key": [{"column": 0}, {"column": 1, "nullable": true}],
  "identity": [{"column": 0}],
  "microsecond_times": true,
  "parameters": {"id": [{"key": "k", "value": "v"}]}
}`

func describedTable() schema.Table {
	return schema.Table{
		Connector: "sqlserver", Pipeline: "p", Database: "shop", Schema: "dbo", Name: "orders", Topic: "p.orders",
		Origin: "eu", OriginField: "region",
		Format: schema.Format{
			Encoding: schema.DebeziumJSON, Key: schema.KeyFormat{Encoding: schema.StringKey, Bare: true, Shared: true}, NoTombstones: true,
			Flatten: schema.Flatten{
				Enabled: true, Deletes: "rewrite", Fields: []string{"op"}, Headers: []string{"table"}, FieldPrefix: new("f_"), HeaderPrefix: new("h_"),
			},
			Debezium: schema.Debezium{
				Version: "2.7", Decimals: "string", Times: "connect", Binaries: "hex", SchemaNames: "avro", FieldNames: "avro_unicode",
				TimeOverflow: "clamp", NullAsDefault: true, Placeholder: "?", NoKeySchemas: true, NoValueSchemas: true,
				NumericDecimals: true, NumericKeyDecimals: true, NoContextHeaders: true,
				Transactions: true, TransactionTopic: "t", Heartbeat: time.Second, HeartbeatTopic: "h", SchemaChangeTopic: "s",
			},
		},
		Mapping:  schema.SecondMapping,
		Revision: 3,
		Columns: []source.Column{
			{Name: "id", SQLType: "int", Kind: source.Int32},
			{Name: "net sum", SQLType: "decimal(9,2)", Kind: source.Decimal, Precision: 9, Scale: 2, Nullable: true, Default: "((0))"},
		},
		Computed:         []source.Computed{{Column: source.Column{Name: "gross", SQLType: "float", Kind: source.Float64}, Place: 2}},
		Fields:           map[string]string{"net sum": "net_sum"},
		Key:              []schema.KeyField{{Column: 0}, {Column: 1, Nullable: true}},
		Identity:         []schema.KeyField{{Column: 0}},
		MicrosecondTimes: true,
		Parameters:       map[string][]schema.Parameter{"id": {{Key: "k", Value: "v"}}},
	}
}

func TestARevisionKeepsItsJSON(t *testing.T) {
	var want bytes.Buffer
	if err := json.Compact(&want, []byte(storedRevision)); err != nil {
		t.Fatal(err)
	}
	table := describedTable()
	table.RunID, table.ReplaceInvalidText = "not stored", true
	got, err := json.Marshal(offsets.RevisionOf(table))
	if err != nil || string(got) != want.String() {
		t.Errorf("got (%v)\n%s\nwant\n%s", err, got, &want)
	}
}

func TestAStoredRevisionGivesItsTableBack(t *testing.T) {
	var revision offsets.Revision
	if err := json.Unmarshal([]byte(storedRevision), &revision); err != nil {
		t.Fatal(err)
	}
	if got, want := revision.Table(), describedTable(); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

// A field that the state lacks would be lost to every reader of the topic.
func TestEveryFieldOfATableIsStored(t *testing.T) {
	table := describedTable()
	table.RunID, table.ReplaceInvalidText = "not stored", true
	for _, part := range []reflect.Value{
		reflect.ValueOf(table), reflect.ValueOf(table.Format), reflect.ValueOf(table.Format.Key), reflect.ValueOf(table.Format.Flatten),
		reflect.ValueOf(table.Format.Debezium), reflect.ValueOf(table.Columns[1]), reflect.ValueOf(table.Key[1]),
	} {
		for i := range part.NumField() {
			if part.Field(i).IsZero() {
				t.Errorf("%s.%s is new; add it to offsets.Revision if readers need it, and to this file", part.Type(), part.Type().Field(i).Name)
			}
		}
	}
}
