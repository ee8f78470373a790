package connectorconfig

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	flatten       = debeziumTransforms + "ExtractNewRecordState"
	outbox        = debeziumTransforms + "outbox.EventRouter"
	logicalRouter = debeziumTransforms + "ByLogicalTableRouter"
	regexRouter   = kafkaTransforms + "RegexRouter"
)

// transformed returns the properties of one transform, x, with options and their values.
func transformed(class string, options ...string) Properties {
	p := Properties{"transforms": "x", "transforms.x.type": class}
	for i := 0; i < len(options); i += 2 {
		p["transforms.x."+options[i]] = options[i+1]
	}
	return p
}

func when(topics string) Properties {
	return Properties{"transforms.x.predicate": "p", "predicates": "p", "predicates.p.type": kafkaTransforms + "predicates.TopicNameMatches", "predicates.p.pattern": topics}
}

func only(tables string) Properties { return Properties{"table.include.list": tables} }

func with(parts ...Properties) Properties {
	all := Properties{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// beyondTheUsual returns, on one line, the settings of a file that not every translation has.
func beyondTheUsual(t *testing.T, file []byte) string {
	t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal(file, &document); err != nil {
		t.Fatal(err)
	}
	kept := yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for members := document.Content[0].Content; len(members) > 0; members = members[2:] {
		if !strings.Contains(" name source brokers topic-prefix format ", " "+members[0].Value+" ") {
			kept.Content = append(kept.Content, members[:2]...)
		}
	}
	line, err := yaml.Marshal(&kept)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer("'", "", `"`, "").Replace(string(line[1 : len(line)-2]))
}

func TestListsRoutersAndMasksBecomeSettings(t *testing.T) {
	const both = "tables: [dbo.users, dbo.users_old], "
	dbo, users := only(`dbo\..*`), only("dbo.users")
	for name, c := range map[string]struct {
		properties Properties
		want       string
	}{
		"whole names in any case": {only(`DBO\.Users, x{1\,2}`), `tables: [dbo.users]`},
		"live lists":              {with(dbo, Properties{"table.exclude.list": ".*_old,dbo[.]tmp"}), `tables: [/dbo\..*/], exclude-tables: [/.*_old/, /dbo[.]tmp/]`},
		"a list of schemas":       {Properties{"schema.exclude.list": "sales"}, `exclude-tables: [/sales\..*/]`},
		"both include lists":      {with(only(".*"), Properties{"schema.include.list": "dbo"}), `tables: [dbo.users, dbo.users_old]`},
		"the table of signals":    {Properties{"schema.include.list": "dbo", "signal.data.collection": "shop.dbo.users_old"}, `tables: [/dbo\..*/], exclude-tables: [dbo.users_old]`},
		"a column of all tables":  {with(dbo, Properties{"column.exclude.list": `.*\.ssn`}), `tables: [/dbo\..*/], table-settings: {*: {exclude: [ssn]}}`},
		"a column that comes later": {
			with(users, Properties{"column.exclude.list": `dbo.users.pin,dbo\.users\.s.*`}), `tables: [dbo.users], table-settings: {dbo.users: {exclude: [/pin/, /s.*/]}}`,
		},
		"a table that comes later": {with(dbo, Properties{"column.exclude.list": "dbo.cards.pin"}), `tables: [/dbo\..*/], exclude-tables: [/dbo.cards/]`},
		"a list of columns": {
			with(dbo, Properties{"column.include.list": `.*\.id,dbo\.users\.n\w+`}),
			both + `table-settings: {dbo.users: {columns: [id, /n[0-9A-Z_a-z]+/], exclude: [ssn]}, dbo.users_old: {columns: [id]}}`,
		},
		"a name that Debezium spells otherwise": {
			Properties{"message.key.columns": "shop.sales.Order.*:line,ID;"},
			`table-settings: {sales.Order \U0001F600: {key: [line, id], key-uniqueness: vouched, topic: erp.shop.sales.Order___}}`,
		},
		"a key that rows share": {
			with(users, Properties{"message.key.columns": "dbo.users:name"}), `tables: [dbo.users], table-settings: {dbo.users: {key: [name], key-uniqueness: shared}}`,
		},
		"a router for one table": {
			with(dbo, transformed(regexRouter, "regex", "erp.shop.dbo.users", "replacement", "people")),
			`tables: [/dbo\..*/], table-settings: {dbo.users: {topic: people, record-namespace: erp.shop.{schema}.{table}}}`,
		},
		"a key on a compacted topic": {
			with(users, Properties{"message.key.columns": "dbo.users:ssn", "topic.creation.default.cleanup.policy": "compact"}),
			`tables: [dbo.users], table-settings: {dbo.users: {key: [ssn], key-uniqueness: vouched}}`,
		},
		"a bare key": {
			with(users, transformed(kafkaTransforms+"ExtractField$Key", "field", "id"), Properties{"key.converter": "IntegerConverter"}),
			`key-format: integer, tables: [dbo.users], table-settings: {*: {bare-key: true}}`,
		},
		"a router": {
			with(dbo, transformed(regexRouter, "regex", `erp\.shop\.(\w+)\.(?<name>.*)`, "replacement", "$1_${name}")),
			`tables: [/dbo\..*/], table-settings: {*: {topic: {schema}_{table}, record-namespace: erp.shop.{schema}.{table}}}`,
		},
		"a router that no template describes": {
			with(dbo, transformed(regexRouter, "regex", `erp.shop.dbo.u(.*)`, "replacement", "$1")),
			both + `table-settings: {dbo.users: {topic: sers, record-namespace: erp.shop.dbo.users}, dbo.users_old: {topic: sers_old, record-namespace: erp.shop.dbo.users_old}}`,
		},
		"a router that merges": {
			with(dbo, transformed(regexRouter, "regex", `.*`, "replacement", "all")),
			`tables: [/dbo\..*/], table-settings: {*: {topic: all, record-namespace: erp.shop.{schema}.{table}, shared-topic: true, origin-field: none}}`,
		},
		"shards": {
			with(dbo, transformed(logicalRouter, "topic.regex", `(erp\.shop)\.dbo\.users.*`, "topic.replacement", "$1.people",
				"key.field.name", "shard", "key.field.regex", `erp\.shop\.dbo\.(.*)`, "key.field.replacement", "$1")),
			`tables: [/dbo\..*/], table-settings: {/(?-i:dbo\.users.*)/: {topic: erp.shop.people, shared-topic: true, origin: {table}, origin-field: shard}}`,
		},
		"an outbox": {
			with(users, Properties{"value.converter": "StringConverter"},
				transformed(outbox, "route.by.field", "name", "route.topic.replacement", "app.${routedByValue}", "table.fields.additional.placement", "ssn:header:n")),
			`tables: [dbo.users], table-settings: {*: {outbox: {route-by: name, topic: app.{route}, extra: [ssn:header:n], value-format: string}}}`,
		},
		"an outbox among tables": {with(dbo, when(`erp\.shop\.dbo\.users_old`), transformed(outbox)), `tables: [/dbo\..*/], table-settings: {dbo.users_old: {outbox: {}}}`},
		"a filter of operations": {
			with(users, transformed(debeziumTransforms+"Filter", "condition", `value.op != 'u' && value.op != "t"`), Properties{"skipped.operations": "t,d"}),
			`tables: [dbo.users], table-settings: {*: {skip: [update, delete]}}`,
		},
		"masks": {
			with(users, Properties{
				"column.mask.hash.v2.SHA-256.with.salt." + secret: "dbo.users.ssn", "column.truncate.to.3.chars": "shop.dbo.users.name",
				"column.mask.with.2.chars": "dbo.users.id,dbo.users.pin", "datatype.propagate.source.type": `.+\.decimal`,
			}),
			`tables: [dbo.users], table-settings: {*: {source-types: {types: [/decimal/]}}, /.+/: {source-types: {types: [/decimal/]}}, dbo.users: {mask: {/pin/: 2}, truncate: {name: 3}, ` +
				`salted-hash: [{columns: [ssn], algorithm: SHA-256, version: 2, salt-line: 1}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			translation, _ := imported(t, with(c.properties, Properties{"include.schema.changes": "false"}))
			file, err := translation.YAML()
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, beyondTheUsual(t, file), c.want)
			wantEqual(t, consentsOf(translation.Findings), nil)
		})
	}
}

func TestTheConnectorsOwnRecordsAreRoutedToo(t *testing.T) {
	translation, s := imported(t, transformed(regexRouter, "regex", "erp(.*)", "replacement", "new$1"))
	wantEqual(t, s.Pipeline.Format.Debezium.SchemaChangeTopic, "new")
	wantEqual(t, consentsOf(translation.Findings), nil)

	translation, s = imported(t, transformed(logicalRouter, "topic.regex", "(.*)", "topic.replacement", "all"))
	wantEqual(t, s.Pipeline.Format.Debezium.SchemaChangeTopic, "erp")
	wantEqual(t, consentsOf(translation.Findings), []string{"include.schema.changes"})
}

func TestAListedTableThatComesLaterKeepsAWarningAboutItsColumns(t *testing.T) {
	for _, property := range []string{"column.exclude.list", "column.mask.with.3.chars"} {
		translation, _ := imported(t, with(only("dbo.users,dbo.cards"), Properties{property: "dbo.cards.pin"}))
		warns := func(f Finding) bool { return f.Property == property && strings.Contains(f.Effect, "dbo.cards") }
		if !slices.ContainsFunc(translation.Findings, warns) {
			t.Errorf("%s: the findings are %+v", property, translation.Findings)
		}
	}
}
