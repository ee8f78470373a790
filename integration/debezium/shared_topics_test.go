package debezium_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const logicalRouter = "io.debezium.transforms.ByLogicalTableRouter"

// sharingPairs put all their tables but dbo.zz_marks into the topic <prefix>.all.
func sharingPairs(registry string) []*peerPair {
	const router = "transforms=all transforms.all.type=" + logicalRouter +
		` transforms.all.topic.regex=([^.]+)\.[^.]+\.dbo\.(?!zz).* transforms.all.topic.replacement=$1.all `
	settings := func(more string) string {
		return `{"*": {topic: "{prefix}.all", shared-topic: true, partitions: 3` + more + `},
  dbo.zz_marks: {topic: "{prefix}.{database}.{schema}.{table}", shared-topic: false}}`
	}
	return []*peerPair{
		{
			name: "shared", tables: []string{"dbo.indexed", "dbo.keyless", "dbo.Order Lines", "dbo.orders", "dbo.zz_marks"}, shared: true,
			properties:    router,
			flags:         "--format debezium-json --null-as-default",
			tableSettings: settings(""),
		},
		{
			name: "shared-legacy", tables: []string{"dbo.indexed", "dbo.keyless", "dbo.zz_marks"}, shared: true, legacy: true,
			properties:    router + `transforms.all.topic.regex=([^.]+)\.dbo\.(?!zz).*`,
			flags:         "--format debezium-json --null-as-default",
			tableSettings: `{"*": {topic: "{prefix}.all", shared-topic: true, partitions: 3}, dbo.zz_marks: {topic: "{prefix}.{schema}.{table}", shared-topic: false}}`,
		},
		{
			// The tables' columns differ, and the registry would not take both in one subject.
			name: "shared-avro", tables: []string{"dbo.orders", "dbo.zz_marks"}, shared: true,
			properties: router + converters(rig.ConnectAvro, "schema.registry.url="+registry) +
				`schema.name.adjustment.mode=avro transforms.all.schema.name.adjustment.mode=avro transforms.all.key.field.name=shard ` +
				`transforms.all.key.field.regex=[^.]+\.([^.]+)\.dbo\.(.*) transforms.all.key.field.replacement=$2@$1`,
			flags:         "--format debezium-avro --null-as-default --schema-names avro",
			tableSettings: settings(`, origin-field: shard, origin: "{table}@{database}"`),
		},
	}
}

// intoOneTopic gives a predecessor a router that puts all tables into one topic, with their names as origins.
func intoOneTopic(config map[string]string) {
	maps.DeleteFunc(config, func(name, _ string) bool { return strings.HasPrefix(name, "transforms") })
	maps.Copy(config, map[string]string{
		"transforms": "all", "transforms.all.type": logicalRouter, "transforms.all.schema.name.adjustment.mode": "avro",
		"transforms.all.topic.regex": `(\w+)\.[^.]+\.dbo\..*`, "transforms.all.topic.replacement": "$1.all",
		"transforms.all.key.field.regex": `\w+\.[^.]+\.(dbo\..*)`, "transforms.all.key.field.replacement": "$1",
	})
}

// sharedLog returns the records that such a predecessor would otherwise have in a table's own topic.
func (p *predecessor) sharedLog(topic string) []harness.Event {
	table := strings.TrimPrefix(topic, p.name+".")
	log := slices.DeleteFunc(p.env.Log(p.topic("all")), func(e harness.Event) bool { return e.Key.Text(harness.OriginField) != table })
	for _, e := range log {
		delete(e.Key, harness.OriginField)
	}
	return log
}
