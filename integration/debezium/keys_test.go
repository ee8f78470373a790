package debezium_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

const (
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	extractKey      = "org.apache.kafka.connect.transforms.ExtractField$Key"
)

// bareKeyOf returns the properties of a transform "bare", which makes a field the key of the records in some topics.
func bareKeyOf(field, topics string) string {
	return " transforms.bare.type=" + extractKey + " transforms.bare.field=" + field + " transforms.bare.predicate=some predicates=some " +
		"predicates.some.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches predicates.some.pattern=" + topics + " "
}

// keyPairs have keys that are bare, shared, or in another format than their values.
func keyPairs(registry string) []*peerPair {
	const json = "--format debezium-json --null-as-default "
	orders := []string{"dbo.orders", "dbo.zz_marks"}
	avro := func(side string) string {
		return side + ".converter=" + rig.ConnectAvro + " " + side + ".converter.schema.registry.url=" + registry + " schema.name.adjustment.mode=avro "
	}
	return []*peerPair{
		{
			name: "struct_as_string", tables: []string{"dbo.Order Lines", "dbo.orders", "dbo.zz_marks"},
			properties:    "key.converter=" + stringConverter + " binary.handling.mode=hex message.key.columns=dbo.orders:state",
			flags:         json + "--key-format string --binary-mode hex",
			tableSettings: "{dbo.orders: {key: [state], key-uniqueness: shared}}",
		},
		{
			name: "integer", tables: orders,
			properties: avro("value") + "key.converter=org.apache.kafka.connect.converters.IntegerConverter transforms=bare" + bareKeyOf("id", ".*"),
			flags:      "--format debezium-avro --null-as-default --schema-names avro --key-format integer",
		},
		{
			name: "long", tables: orders,
			properties: "key.converter=org.apache.kafka.connect.converters.LongConverter transforms=bare,wide" + bareKeyOf("id", ".*") +
				"transforms.wide.type=org.apache.kafka.connect.transforms.Cast$Key transforms.wide.spec=int64",
			flags: json + "--key-format long",
		},
		{
			name: "bare_json", tables: orders,
			properties:    "message.key.columns=dbo.orders:state transforms=bare" + bareKeyOf("state", ".*orders"),
			flags:         json,
			tableSettings: "{dbo.orders: {key: [state], key-uniqueness: shared, bare-key: true}}",
		},
		{
			name: "bare_avro", tables: []string{"dbo.keyless", "dbo.orders", "dbo.zz_marks"},
			properties: avro("key") + "message.key.columns=dbo.keyless:word transforms=bare,word" + bareKeyOf("id", ".*(orders|marks)") +
				"transforms.word.type=" + extractKey + " transforms.word.field=word transforms.word.predicate=some transforms.word.negate=true",
			flags:         json + "--schema-names avro --key-format debezium-avro",
			tableSettings: `{"*": {bare-key: true}, dbo.keyless: {key: [word], key-uniqueness: shared}}`,
		},
		{
			name: "value_to_key", tables: orders,
			properties: "key.converter=" + stringConverter + " transforms=flat,key,bare" + bareKeyOf("id", ".*") +
				"transforms.flat.type=io.debezium.transforms.ExtractNewRecordState transforms.flat.delete.tombstone.handling.mode=rewrite " +
				"transforms.key.type=org.apache.kafka.connect.transforms.ValueToKey transforms.key.fields=id",
			flags:         json + "--flatten --flatten-deletes rewrite --key-format string",
			tableSettings: `{"*": {bare-key: true}}`,
		},
	}
}

// keyPredecessors have the keys of the ledger's tables in other forms: a bare text that many
// rows share, and a bare Avro number beside JSON values.
func keyPredecessors(t *testing.T, env *harness.Env, worker *connect.Worker) []*predecessor {
	t.Helper()
	const tables = `.*\.dbo\..*`
	return []*predecessor{
		newPredecessor(t, env, worker, "shared", rig.ConnectJSON,
			withProperties("key.converter="+stringConverter+" message.key.columns=dbo.(.*):stamp transforms=short,bare"+bareKeyOf("stamp", tables))),
		newPredecessor(t, env, worker, "bare", rig.ConnectJSON, withProperties("key.converter="+rig.ConnectAvro+" transforms=short,bare"+bareKeyOf("id", tables))),
	}
}

// wantSameChanges wants each key in one partition, and every row that the events of a
// verified predecessor add or remove, as often as there.
func (p *predecessor) wantSameChanges(verified *predecessor) {
	p.t.Helper()
	for _, table := range ledger.Tables() {
		homes, ours := map[string]int32{}, 0
		for _, record := range p.env.Records(p.topic(table)) {
			if home, seen := homes[string(record.Key)]; seen && home != record.Partition {
				p.t.Errorf("key %q of %s is in partitions %d and %d", record.Key, record.Topic, home, record.Partition)
			}
			homes[string(record.Key)] = record.Partition
			if record.Attrs.IsTransactional() {
				ours++
			}
		}
		if got, want := p.changedRows(table), verified.changedRows(table); ours == 0 || !slices.Equal(got, want) {
			p.t.Errorf("%s has %d of ctcast's records, and other changes%s", p.topic(table), ours, firstDifference(want, got))
		}
	}
}

// changedRows lists a table's images, in a form that does not depend on whether an update changed the key.
func (p *predecessor) changedRows(table string) (rows []string) {
	for _, record := range p.env.Records(p.topic(table)) {
		value := rig.JSONRow(p.t, record.Value)
		origin, _ := value["source"].(harness.Row)
		for _, image := range []string{"before", "after"} {
			if row, has := value[image].(harness.Row); has {
				rows = append(rows, fmt.Sprint(origin["change_lsn"], image, row))
			}
		}
	}
	slices.Sort(rows)
	return rows
}

// withProperties adds properties, separated by blanks, to a predecessor's.
func withProperties(properties string) func(config map[string]string) {
	return func(config map[string]string) {
		for property := range strings.FieldsSeq(properties) {
			key, value, _ := strings.Cut(property, "=")
			config[key] = value
		}
	}
}
