package connectorconfig

import (
	"strings"
	"testing"
)

const manifest = `# Our connectors
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: größe
  labels: {strimzi.io/cluster: main}
spec:
  class: io.debezium.connector.sqlserver.SqlServerConnector
  config:
    <<: {database.port: 1433}
    database.names: &name shop
    topic.prefix: *name
    database.password: 007
    tombstones.on.delete: false
    transforms:
    table.include.list: >
      dbo.a,
      dbo.b
---
kind: Secret
spec: 5
---
kind: List
items:
  - kind: KafkaConnector
    spec: {class: com.acme.Sink, config: {topics: a}}
  - kind: KafkaConnect
    metadata: {name: main}
    spec:
      bootstrapServers: localhost:1
      config: {value.converter: StringConverter}
---
`

func TestStrimzisResourcesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	want := Definition{
		Own: Properties{
			"name": "größe", "connector.class": "io.debezium.connector.sqlserver.SqlServerConnector", "database.port": "1433", "database.names": "shop",
			"topic.prefix": "shop", "database.password": "007", "tombstones.on.delete": "false", "table.include.list": "dbo.a, dbo.b",
		},
		Worker: Properties{
			"bootstrap.servers": "localhost:1", "key.converter": jsonConverter, "value.converter": "StringConverter", "offset.storage.topic": "connect-cluster-offsets",
		},
	}
	windows := strings.ReplaceAll(manifest, "\n", "\r\n")
	for _, content := range []string{manifest, "\uFEFF" + windows, inUTF16(windows)} {
		path := writeFile(t, content)
		got, err := ReadFile(path)
		wantEqual(t, err, nil)
		wantEqual(t, got, []Definition{want})
		worker, err := ReadWorker(path)
		wantEqual(t, err, nil)
		wantEqual(t, worker, want.Worker)
	}
}

func TestBadResourcesAreExplainedWithoutTheirContent(t *testing.T) {
	const head = "kind: KafkaConnector\nspec:\n  class: SqlServerConnector\n  config:\n"
	for content, want := range map[string]string{
		head + "    database.password: [hunter2]":   "line 5: the value of database.password is a list",
		head + "    database.password: *hunter2":    "line 5: a value begins with *",
		head + "    hunter2":                        "line 5 does not have the shape",
		head + "    hunter2: a\n    hunter2: b":     "line 6 repeats a key",
		head + "  database.password: hunter2":       "lacks spec.class or spec.config",
		head + "    a: {{ .Values.hunter2 }}":       "Helm template",
		"kind: KafkaConnect\nspec: {replicas: 1}\n": "no resource with `kind: KafkaConnector`",
	} {
		if _, err := ReadFile(writeFile(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestAConnectorGetsTheWorkerOfItsOwnNamespace(t *testing.T) {
	const pair = `{kind: KafkaConnect, metadata: {name: main, namespace: NS}, spec: {bootstrapServers: NS}}
---
{kind: KafkaConnector, metadata: {name: NS, namespace: NS, labels: {strimzi.io/cluster: main}}, spec: {class: SqlServerConnector, config: {a: b}}}
`
	all, err := ReadFile(writeFile(t, "---\n"+strings.ReplaceAll(pair, "NS", "live")+"---\n"+strings.ReplaceAll(pair, "NS", "test")))
	wantEqual(t, err, nil)
	wantEqual(t, len(all), 2)
	for _, d := range all {
		wantEqual(t, d.Worker["bootstrap.servers"], d.Name())
	}
}
