package debezium_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

const outboxSchema = `CREATE TABLE dbo.outbox (
	id uniqueidentifier PRIMARY KEY, aggregatetype varchar(60) NOT NULL, aggregateid nvarchar(60), payload nvarchar(max),
	number int NOT NULL, shard int, body varbinary(max) NOT NULL, amount decimal(10, 2), sent datetime2(7), kind varchar(20) NOT NULL DEFAULT 'plain')`

// outboxPayloads are those with which the router's output is defined under every converter.
func outboxPayloads() []string {
	return []string{
		`{"id":1,"big":12345678901,"price":1.10,"huge":1e10,"name":"Zoë \"Z\" \u00e9 😀","ok":true,"none":null,"empty":[],"id":2}`,
		`{"lines":[{"sku":"a","n":1},null,{"sku":"b","n":2}],"tags":["x",null],"to":{"city":"Ulm","geo":{"lat":48.4}},"grid":[[1],[2,3]]}`,
		`{"mixed":[1,"a"]}`, `{"numbers":[1,1.5]}`, `{"nulls":[null]}`, ` {"indented":1}`, `{broken`, `plain text`, ``,
	}
}

// insertMessages gives each payload a route of its own, as a registry lets a topic have few schemas.
func insertMessages(env *harness.Env) {
	const insert = `INSERT dbo.outbox (id, aggregatetype, aggregateid, payload, number, shard, body, amount, sent)
		VALUES (NEWID(), @p1, @p2, @p3, @p4, @p5, 0x00FF10, 12.50, '2020-01-02T03:04:05.6789012')`
	for i, payload := range outboxPayloads() {
		env.Exec(insert, fmt.Sprint("Route", i), fmt.Sprint("ké", i), payload, i, i%3)
	}
	env.Exec(`BEGIN TRANSACTION
		INSERT dbo.outbox (id, aggregatetype, aggregateid, number, body) VALUES (NEWID(), 'Route8', 'k', 20, 0x)
		INSERT dbo.outbox (id, aggregatetype, payload, number, body) VALUES (NEWID(), 'Route7', 'no key', 21, 0x01)
		UPDATE dbo.outbox SET payload = 'changed'
		DELETE dbo.outbox
		COMMIT`)
	env.Exec(insert, "Last", "k", "the end", 22, 0)
}

// outboxPairs have the event router. Their properties may begin with its dot.
func outboxPairs(registry string) []*peerPair {
	const (
		json, text = "--format debezium-json ", "org.apache.kafka.connect.storage.StringConverter "
		bare       = json + "--json-key-schemas off --json-value-schemas off "
		extras     = "kind:header:type,amount:header,sent:header,body:header,shard:header"
		envelope   = "kind:envelope:type,amount:envelope,id:envelope:messageId"
		expand     = ".table.expand.json.payload=true "
		place      = ".table.fields.additional.placement="
	)
	schemaless := converters(rig.ConnectJSON, "schemas.enable=false")
	avro := converters(rig.ConnectAvro, "schema.registry.url="+registry) + "schema.name.adjustment.mode=avro "
	pair := func(name, properties, flags, outbox string) *peerPair {
		return &peerPair{
			name: "outbox-" + name, tables: []string{rig.OutboxTable}, properties: properties, flags: flags, prepare: addEventRouter,
			tableSettings: fmt.Sprintf("{%s: {outbox: {%s topic: '{prefix}.{route}'}}}", rig.OutboxTable, outbox),
		}
	}
	legacy := func(p *peerPair) *peerPair {
		p.legacy = true
		return p
	}
	return []*peerPair{
		pair("json", "", json, ""),
		legacy(pair("legacy-envelope", place+envelope, json, "extra: '"+envelope+"',")),
		legacy(pair("legacy-expanded", expand, json, "expand-json: true,")),
		pair("expanded", expand+".table.json.payload.null.behavior=optional_bytes .table.field.event.key=number "+place+envelope, json,
			"expand-json: true, keep-json-nulls: true, key: number, extra: '"+envelope+"',"),
		pair("bare", schemaless+expand+".table.field.event.timestamp=sent .route.tombstone.on.empty.payload=true "+place+extras, bare,
			"expand-json: true, timestamp: sent, empty-as-tombstone: true, extra: '"+extras+"',"),
		pair("string", "key.converter="+text+"value.converter="+text+place+"shard:partition", json+"--key-format string",
			"value-format: string, extra: 'shard:partition',"),
		pair("binary", "value.converter=org.apache.kafka.connect.converters.ByteArrayConverter .table.field.event.payload=body "+
			"key.converter=org.apache.kafka.connect.converters.IntegerConverter .table.field.event.key=number", json+"--key-format integer",
			"value-format: binary, payload: body, key: number,"),
		pair("avro", avro+expand, "--format debezium-avro --schema-names avro", "expand-json: true,"),
		pair("avro-bytes", avro+".table.field.event.payload=body .table.field.event.key=id", "", "payload: body, key: id,"),
		pair("avro-envelope", avro+place+envelope, "--format debezium-avro --schema-names avro", "extra: '"+envelope+"',"),
	}
}

func addEventRouter(p *peerPair) {
	config := p.config
	config["transforms"], config["transforms.outbox.type"] = "outbox", "io.debezium.transforms.outbox.EventRouter"
	config["transforms.outbox.route.topic.replacement"] = p.ours.Name + ".${routedByValue}"
	for name, value := range config {
		if strings.HasPrefix(name, ".") {
			config["transforms.outbox"+name] = value
			delete(config, name)
		}
	}
}

func wantSameMessages(t *testing.T, p *peerPair) {
	t.Helper()
	theirs, ours := map[string][]string{}, map[string][]string{}
	for i := range outboxPayloads() {
		topic := fmt.Sprint(p.ours.Name, ".Route", i)
		theirs[topic], ours[topic] = p.messages(t, p.theirs, topic), p.messages(t, p.ours, topic)
		if len(theirs[topic]) == 0 {
			t.Errorf("%s: Debezium published nothing", topic)
		}
	}
	wantSameHistories(t, "messages", theirs, ours)
}

// messages returns a topic's records as text, each with all its bytes and any Avro schema.
func (p *peerPair) messages(t *testing.T, env *harness.Env, topic string) (messages []string) {
	t.Helper()
	allow := peerRewrites(
		`(\[__debezium\.context\.runId=)[\w-]+`, "$1",
		`\[ctcast\.\w+=[^\]]*\]`, "",
		// Debezium names every envelope after the first route that had such a payload.
		`\.dbo\.outbox\.(Route\d|First)`, ".dbo.outbox.ROUTE",
	)
	for _, r := range env.Records(topic) {
		value, headers := fmt.Sprintf("%#v", string(r.Value)), r.Headers
		if strings.Contains(p.name, "avro") && bytes.HasPrefix(r.Value, []byte{0}) {
			schema, err := p.theirs.Registry.SchemaByID(t.Context(), int(binary.BigEndian.Uint32(r.Value[1:])))
			if err != nil {
				t.Fatal(err)
			}
			value = fmt.Sprintf("%s %q", schema.Schema, r.Value[5:])
		}
		if p.flags == "" {
			headers = headers[slices.IndexFunc(headers, isIDHeader):] // ctcast's own format has no context
		}
		text := fmt.Sprintf("%s key %q (null: %v) value %s (null: %v) %s", rig.Header(r, "id"), r.Key, r.Key == nil, value, r.Value == nil, headerText(headers))
		if r.Key != nil {
			text += fmt.Sprint(" partition ", r.Partition)
		}
		if r.Timestamp.Year() == 2020 {
			text += fmt.Sprint(" at ", r.Timestamp.UnixMilli())
		}
		messages = append(messages, allow(text))
	}
	slices.Sort(messages)
	return messages
}

func isIDHeader(header kgo.RecordHeader) bool { return header.Key == "id" }

func compareOutboxes(r *peerRound) {
	env := r.env
	awaitRoute := func(route string) {
		r.runPipelines()
		for _, p := range r.pairs {
			r.awaitConnector(p, p.ours.Name+"."+route, 1)
		}
	}
	env.Exec(outboxSchema)
	env.EnableCDC(rig.OutboxTable)
	// Debezium's snapshot sends this row, and so shows that it has started.
	env.Exec("INSERT dbo.outbox (id, aggregatetype, aggregateid, payload, number, shard, body) VALUES (NEWID(), 'First', 'k', 'first', 0, 0, 0x01)")
	env.Capture()
	r.start(outboxPairs(env.RegistryURL))
	awaitRoute("First")
	insertMessages(env)
	env.Capture()
	awaitRoute("Last")
	r.finish(wantSameMessages)
}

// outboxPredecessor is a connector with the event router, and the application that writes to its outbox.
type outboxPredecessor struct {
	*predecessor
	outbox *rig.Outbox
}

// newOutboxPredecessor returns once the connector has stored an offset, which its messages then pass.
func newOutboxPredecessor(t *testing.T, env *harness.Env, worker *connect.Worker) *outboxPredecessor {
	t.Helper()
	p := &outboxPredecessor{predecessor: &predecessor{t: t, env: env, worker: worker, name: "outbox-" + env.Name}, outbox: rig.NewOutbox(t, env, 1)}
	p.config = env.Debezium(p.name)
	maps.Copy(p.config, map[string]string{
		"name": p.name, "table.include.list": rig.OutboxTable, "topic.creation.default.partitions": "3", "include.schema.changes": "false",
		"poll.interval.ms": "200", "transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.route.topic.replacement": p.outbox.Prefix + "${routedByValue}",
	})
	for _, side := range []string{"key", "value"} {
		p.config[side+".converter"], p.config[side+".converter.schema.registry.url"] = rig.ConnectAvro, env.RegistryURL
	}
	env.Exec("INSERT dbo.outbox VALUES (0, 'first', 'k', 'the snapshot sends this')")
	env.Capture()
	p.must(worker.Add(t.Context(), p.name, p.config))
	p.await(p.outbox.Prefix+"first", 1)
	p.writer = startWriter(t, p.outbox.Send)
	p.awaitMore(p.outbox.Prefix+"route0", 3)
	p.must(worker.Stop(t.Context(), p.name))
	p.must(worker.Resume(t.Context(), p.name))
	p.awaitMore(p.outbox.Prefix+"route0", 3)
	p.awaitMore(p.outbox.Prefix+"route1", 1)
	return p
}

// succeed takes over from the killed connector, while the application goes on.
func (p *outboxPredecessor) succeed() {
	p.t.Helper()
	p.settings = filepath.Join(p.t.TempDir(), "ctcast.yaml")
	p.writer.goOn()
	result := p.env.MustRun("import-debezium", p.env.WriteFile(p.name+".json", rig.JSONText(p.t, p.config)), "--name", p.name,
		"--offsets-topic", p.worker.OffsetsTopic(), "--output", p.settings, "--quiet-for", "500ms")
	if topics := len(regexp.MustCompile(`events to skip: [1-9]`).FindAllString(result.Stdout, -1)); topics < 2 {
		p.t.Errorf("the seam spans only %d topics:\n%s", topics, result.Stdout)
	}
	p.catchUp(successorBatchRows)
	p.writer.stop()
	p.outbox.MustSend(10)
	p.catchUp(successorBatchRows)
	p.outbox.Verify()
}
