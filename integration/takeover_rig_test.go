package integration_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	connectJSON = "org.apache.kafka.connect.json.JsonConverter"
	connectAvro = "io.confluent.connect.avro.AvroConverter"
)

// fakeConnector writes by hand what a Debezium connector with schemaless JSON
// leaves behind, for one table with a column id.
type fakeConnector struct {
	t   *testing.T
	env *harness.Env
	// name is also the prefix of its topics, and the name of the pipeline that takes over.
	name, table string
	properties  map[string]string
	// events are the table's changes, by names such as d2 for the delete of key 2.
	events map[string]fakeEvent
	client *kgo.Client
	output string
}

type fakeEvent struct {
	op, commit, change string
	id, serial         int
}

func newFakeConnector(t *testing.T, env *harness.Env, name, table string, partitions int32) *fakeConnector {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(env.Brokers), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	c := &fakeConnector{t: t, env: env, name: env.Name + "-" + name, table: table, client: client, output: filepath.Join(t.TempDir(), "ctcast.yaml")}
	c.properties = map[string]string{
		"name": c.name, "connector.class": "io.debezium.connector.sqlserver.SqlServerConnector", "topic.prefix": c.name,
		"database.names": env.Database, "table.include.list": table, "offsets.storage.topic": c.name + ".connect",
	}
	for _, side := range []string{"key", "value"} {
		c.properties[side+".converter"], c.properties[side+".converter.schemas.enable"] = connectJSON, "false"
	}
	c.createTopic(c.topic(), partitions)
	c.createTopic(c.name+".connect", 1)
	c.readEvents()
	return c
}

func (c *fakeConnector) topic() string { return c.name + "." + c.env.Database + "." + c.table }

func (c *fakeConnector) createTopic(name string, partitions int32) {
	c.t.Helper()
	if _, err := c.env.Admin.CreateTopic(c.t.Context(), partitions, 1, nil, name); err != nil {
		c.t.Fatal(err)
	}
}

// readEvents gives an event that has the name of an earlier one a prime: c2, c2'.
func (c *fakeConnector) readEvents() {
	c.t.Helper()
	rows, err := c.env.DB.QueryContext(c.t.Context(), "SELECT __$start_lsn, __$seqval, __$operation, id FROM cdc."+strings.ReplaceAll(c.table, ".", "_")+
		"_CT WHERE __$operation <> 3 ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation")
	if err != nil {
		c.t.Fatal(err)
	}
	text := func(lsn []byte) string { return fmt.Sprintf("%x:%x:%x", lsn[:4], lsn[4:8], lsn[8:]) }
	c.events = map[string]fakeEvent{}
	for err == nil && rows.Next() {
		var commit, change []byte
		var operation, id int
		if err = rows.Scan(&commit, &change, &operation, &id); err != nil {
			break
		}
		e := fakeEvent{op: " dc u"[operation : operation+1], commit: text(commit), change: text(change), id: id, serial: 1 + operation/4}
		name := fmt.Sprint(e.op, id)
		for c.events[name].op != "" {
			name += "'"
		}
		c.events[name] = e
	}
	if err = errors.Join(err, rows.Err(), rows.Close()); err != nil {
		c.t.Fatal(err)
	}
}

func (c *fakeConnector) event(name string) fakeEvent {
	c.t.Helper()
	e, known := c.events[name]
	if !known {
		c.t.Fatalf("no event %s among %s", name, slices.Sorted(maps.Keys(c.events)))
	}
	return e
}

// publish writes events, and tombstones named like t2, to their keys' partitions.
func (c *fakeConnector) publish(partitions int, names string) {
	c.t.Helper()
	for name := range strings.FieldsSeq(names) {
		id, tombstone := strings.CutPrefix(name, "t")
		record := &kgo.Record{Topic: c.topic(), Key: fmt.Appendf(nil, `{"id":%s}`, id)}
		if !tombstone {
			record.Key, record.Value = fmt.Appendf(nil, `{"id":%d}`, c.event(name).id), c.value(c.event(name))
		}
		record.Partition = javaPartition(record.Key, partitions)
		c.produce(record)
	}
}

func javaPartition(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

func (c *fakeConnector) value(e fakeEvent) []byte {
	if c.properties["transforms"] != "" {
		return fmt.Appendf(nil, `{"id":%d,"__op":%q}`, e.id, e.op)
	}
	image := map[bool]string{true: "before", false: "after"}[e.op == "d"]
	return fmt.Appendf(nil, `{%q:{"id":%d},"source":{"version":"3.0.8.Final","change_lsn":%q,"commit_lsn":%q},"op":%q}`, image, e.id, e.change, e.commit, e.op)
}

func (c *fakeConnector) flatten() {
	maps.Copy(c.properties, map[string]string{
		"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.flat.delete.tombstone.handling.mode": "rewrite-with-tombstone", "transforms.flat.add.fields": "op",
	})
}

func (c *fakeConnector) produce(record *kgo.Record) {
	c.t.Helper()
	if err := c.client.ProduceSync(c.t.Context(), record).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
}

// offsetAt returns the record of the offset that an event carries, with further members.
func (c *fakeConnector) offsetAt(name, more string) *kgo.Record {
	c.t.Helper()
	e := c.event(name)
	return &kgo.Record{
		Topic: c.name + ".connect", Key: fmt.Appendf(nil, `[%q,{"server":%[1]q,"database":%q}]`, c.name, c.env.Database),
		Value: fmt.Appendf(nil, `{"event_serial_no":%d,"commit_lsn":%q,"change_lsn":%q%s}`, e.serial, e.commit, e.change, more),
	}
}

func (c *fakeConnector) importArgs(flags ...string) []string {
	c.t.Helper()
	file := c.env.WriteFile(c.name+".json", jsonText(c.t, c.properties))
	return append([]string{"import-debezium", file, "--name", c.name, "--output", c.output, "--quiet-for", "0"}, flags...)
}

func (c *fakeConnector) catchUp() {
	c.t.Helper()
	c.env.CatchUp("--config", c.output, "--name", c.name, "--batch-rows", "2")
}

// histories returns each key's operations in order, such as "1:cdt 2:c".
func (c *fakeConnector) histories() string {
	c.t.Helper()
	ops := map[int64]string{}
	for _, e := range jsonLog(c.t, c.env, c.topic()) {
		row := cmp.Or(e.Key.Int("id"), e.After.Int("id"), e.Before.Int("id"))
		ops[row] += cmp.Or(e.Op, "t")
	}
	var all []string
	for _, id := range slices.Sorted(maps.Keys(ops)) {
		all = append(all, fmt.Sprintf("%d:%s", id, ops[id]))
	}
	return strings.Join(all, " ")
}

func jsonText(t *testing.T, properties map[string]string) string {
	t.Helper()
	text, err := json.Marshal(properties)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// jsonLog is Env.Log for JsonConverter's records, with or without schemas.
func jsonLog(t *testing.T, env *harness.Env, topic string) []harness.Event {
	t.Helper()
	var log []harness.Event
	for _, record := range env.Records(topic) {
		value := jsonRow(t, record.Value)
		e := harness.Event{Record: record, Key: jsonRow(t, record.Key), Tombstone: record.Value == nil}
		for _, header := range record.Headers {
			if header.Key == "ctcast.position" {
				e.Position = string(header.Value)
			}
		}
		for field, into := range map[string]*harness.Row{"before": &e.Before, "after": &e.After, "source": &e.Source, "transaction": &e.Transaction} {
			*into, _ = value[field].(harness.Row)
		}
		for _, field := range []string{"op", "__op"} {
			if op, has := value[field].(string); has {
				e.Op = op
			}
		}
		log = append(log, e)
	}
	return log
}

func jsonRow(t *testing.T, text []byte) harness.Row {
	t.Helper()
	if text == nil {
		return nil
	}
	var object map[string]any
	if err := json.Unmarshal(text, &object); err != nil {
		t.Fatal(err)
	}
	if payload, wrapped := object["payload"].(map[string]any); wrapped {
		object = payload
	}
	return withIntegers(object)
}

func withIntegers(object map[string]any) harness.Row {
	for name, member := range object {
		switch member := member.(type) {
		case float64:
			object[name] = int64(member)
		case map[string]any:
			object[name] = withIntegers(member)
		}
	}
	return object
}

func sourcePassword(t *testing.T, env *harness.Env) string {
	t.Helper()
	source, err := url.Parse(env.SourceURL)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := source.User.Password()
	return password
}
