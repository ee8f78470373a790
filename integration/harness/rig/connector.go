package rig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// The class names of Kafka Connect's converters.
const (
	ConnectJSON = "org.apache.kafka.connect.json.JsonConverter"
	ConnectAvro = "io.confluent.connect.avro.AvroConverter"
)

// Connector writes by hand what a Debezium connector with schemaless JSON
// leaves behind, for one table with a column id.
type Connector struct {
	T   *testing.T
	Env *harness.Env
	// Name is also the prefix of its topics, and the name of the pipeline that takes over.
	Name, table string
	Properties  map[string]string
	// Events are the table's changes, by names such as d2 for the delete of key 2.
	Events map[string]ConnectorEvent
	client *kgo.Client
	Output string
}

// ConnectorEvent is one change, with its LSNs as Debezium spells them.
type ConnectorEvent struct {
	Op, Commit, Change string
	ID, serial         int
}

// NewConnector creates the connector's topics, and reads the changes that the table's
// change table has by now. It publishes none of them.
func NewConnector(t *testing.T, env *harness.Env, name, table string, partitions int32) *Connector {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(env.Brokers), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	c := &Connector{T: t, Env: env, Name: env.Name + "-" + name, table: table, client: client, Output: filepath.Join(t.TempDir(), "ctcast.yaml")}
	c.Properties = map[string]string{
		"name": c.Name, "connector.class": "io.debezium.connector.sqlserver.SqlServerConnector", "topic.prefix": c.Name,
		"database.names": env.Database, "table.include.list": table, "offsets.storage.topic": c.Name + ".connect",
	}
	for _, side := range []string{"key", "value"} {
		c.Properties[side+".converter"], c.Properties[side+".converter.schemas.enable"] = ConnectJSON, "false"
	}
	c.createTopic(c.Topic(), partitions)
	c.createTopic(c.Name+".connect", 1)
	c.readEvents()
	return c
}

// Topic returns the topic of the connector's table.
func (c *Connector) Topic() string { return c.Name + "." + c.Env.Database + "." + c.table }

func (c *Connector) createTopic(name string, partitions int32) {
	c.T.Helper()
	if _, err := c.Env.Admin.CreateTopic(c.T.Context(), partitions, 1, nil, name); err != nil {
		c.T.Fatal(err)
	}
}

// readEvents gives an event that has the name of an earlier one a prime: c2, c2'.
func (c *Connector) readEvents() {
	c.T.Helper()
	rows, err := c.Env.DB.QueryContext(c.T.Context(), "SELECT __$start_lsn, __$seqval, __$operation, id FROM cdc."+strings.ReplaceAll(c.table, ".", "_")+
		"_CT WHERE __$operation <> 3 ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation")
	if err != nil {
		c.T.Fatal(err)
	}
	text := func(lsn []byte) string { return fmt.Sprintf("%x:%x:%x", lsn[:4], lsn[4:8], lsn[8:]) }
	c.Events = map[string]ConnectorEvent{}
	for err == nil && rows.Next() {
		var commit, change []byte
		var operation, id int
		err = rows.Scan(&commit, &change, &operation, &id)
		if err != nil {
			break
		}
		e := ConnectorEvent{Op: " dc u"[operation : operation+1], Commit: text(commit), Change: text(change), ID: id, serial: 1 + operation/4}
		name := fmt.Sprint(e.Op, id)
		for c.Events[name].Op != "" {
			name += "'"
		}
		c.Events[name] = e
	}
	err = errors.Join(err, rows.Err(), rows.Close())
	if err != nil {
		c.T.Fatal(err)
	}
}

// Event returns the change of a name, such as d2.
func (c *Connector) Event(name string) ConnectorEvent {
	c.T.Helper()
	e, known := c.Events[name]
	if !known {
		c.T.Fatalf("no event %s among %s", name, slices.Sorted(maps.Keys(c.Events)))
	}
	return e
}

// Publish writes events, and tombstones named like t2, to their keys' partitions.
func (c *Connector) Publish(partitions int, names string) {
	c.T.Helper()
	for name := range strings.FieldsSeq(names) {
		id, tombstone := strings.CutPrefix(name, "t")
		record := &kgo.Record{Topic: c.Topic(), Key: fmt.Appendf(nil, `{"id":%s}`, id)}
		if !tombstone {
			record.Key, record.Value = fmt.Appendf(nil, `{"id":%d}`, c.Event(name).ID), c.Value(c.Event(name))
		}
		record.Partition = JavaPartition(record.Key, partitions)
		c.Produce(record)
	}
}

// JavaPartition returns the partition that Kafka's Java client picks for a key.
func JavaPartition(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

// Value returns the record value that Debezium would write for a change.
func (c *Connector) Value(e ConnectorEvent) []byte {
	if c.Properties["transforms"] != "" {
		return fmt.Appendf(nil, `{"id":%d,"__op":%q}`, e.ID, e.Op)
	}
	image := map[bool]string{true: "before", false: "after"}[e.Op == "d"]
	return fmt.Appendf(nil, `{%q:{"id":%d},"source":{"version":"3.0.8.Final","change_lsn":%q,"commit_lsn":%q},"op":%q}`, image, e.ID, e.Change, e.Commit, e.Op)
}

// Flatten gives the connector the ExtractNewRecordState transform, whose records have
// no LSN.
func (c *Connector) Flatten() {
	maps.Copy(c.Properties, map[string]string{
		"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.flat.delete.tombstone.handling.mode": "rewrite-with-tombstone", "transforms.flat.add.fields": "op",
	})
}

// Produce writes records to the partitions that they name.
func (c *Connector) Produce(records ...*kgo.Record) {
	c.T.Helper()
	if err := c.client.ProduceSync(c.T.Context(), records...).FirstErr(); err != nil {
		c.T.Fatal(err)
	}
}

// OffsetAt returns the record in which Kafka Connect would store the offset of a
// change. more is added to its JSON object, and starts with a comma.
func (c *Connector) OffsetAt(name, more string) *kgo.Record {
	c.T.Helper()
	e := c.Event(name)
	return &kgo.Record{
		Topic: c.Name + ".connect", Key: fmt.Appendf(nil, `[%q,{"server":%[1]q,"database":%q}]`, c.Name, c.Env.Database),
		Value: fmt.Appendf(nil, `{"event_serial_no":%d,"commit_lsn":%q,"change_lsn":%q%s}`, e.serial, e.Commit, e.Change, more),
	}
}

// ImportArgs returns the arguments of an `import-debezium` for this connector.
func (c *Connector) ImportArgs(flags ...string) []string {
	c.T.Helper()
	file := c.Env.WriteFile(c.Name+".json", JSONText(c.T, c.Properties))
	return append([]string{"import-debezium", file, "--name", c.Name, "--output", c.Output, "--quiet-for", "0"}, flags...)
}

// CatchUp runs the imported pipeline until it has caught up.
func (c *Connector) CatchUp() {
	c.T.Helper()
	c.Env.CatchUp("--config", c.Output, "--name", c.Name, "--batch-rows", "2")
}

// Histories returns each key's operations in order, such as "1:cdt 2:c".
func (c *Connector) Histories() string {
	c.T.Helper()
	ops := map[int64]string{}
	for _, e := range JSONLog(c.T, c.Env, c.Topic()) {
		row := cmp.Or(e.Key.Int("id"), e.After.Int("id"), e.Before.Int("id"))
		ops[row] += cmp.Or(e.Op, "t")
	}
	var all []string
	for _, id := range slices.Sorted(maps.Keys(ops)) {
		all = append(all, fmt.Sprintf("%d:%s", id, ops[id]))
	}
	return strings.Join(all, " ")
}

// JSONText returns a connector's properties as JSON.
func JSONText(t testing.TB, properties map[string]string) string {
	t.Helper()
	text, err := json.Marshal(properties)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// JSONLog is Env.Log for JsonConverter's records, with or without schemas.
func JSONLog(t testing.TB, env *harness.Env, topic string) []harness.Event {
	t.Helper()
	var log []harness.Event
	for _, record := range env.Records(topic) {
		value := JSONRow(t, record.Value)
		e := harness.Event{Record: record, Key: JSONRow(t, record.Key), Tombstone: record.Value == nil}
		e.Position = positionHeaderOf(record)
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

// JSONRow parses a key or value of JsonConverter, with or without its schema.
func JSONRow(t testing.TB, text []byte) harness.Row {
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
