package connectorconfig

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const secret = "s3cr3t"

func shopTables() []source.Table {
	var tables []source.Table
	for _, definition := range []string{"dbo.users:id,name,ssn", "dbo.users_old:id", "sales.Order 😀:id,line,note"} {
		name, columns, _ := strings.Cut(definition, ":")
		table := source.Table{Captures: []source.Capture{{}}}
		table.Schema, table.Name, _ = strings.Cut(name, ".")
		for column := range strings.SplitSeq(columns, ",") {
			kind := source.Text
			if column == "id" {
				kind = source.Int32
			}
			table.Captures[0].Columns = append(table.Captures[0].Columns, source.Column{Name: column, Kind: kind})
		}
		table.Captures[0].Keys = []source.Key{{Columns: []string{"id"}}}
		tables = append(tables, table)
	}
	return tables
}

func shopConnector(more Properties, environ ...string) (*Connector, error) {
	own := Properties{
		"name": "shop-cdc", "connector.class": "io.debezium.connector.sqlserver.SqlServerConnector", "topic.prefix": "erp",
		"database.hostname": "localhost", "database.user": "cdc", "database.password": secret, "database.names": "shop",
	}
	maps.Copy(own, more)
	worker := Properties{"bootstrap.servers": "PLAINTEXT://localhost:1, localhost:2", "key.converter": jsonConverter, "value.converter": jsonConverter}
	return NewConnector(own, worker, environ)
}

func translate(more Properties, environ ...string) (*Translation, error) {
	c, err := shopConnector(more, environ...)
	if err != nil {
		return nil, err
	}
	conn, err := c.Connection(Connection{})
	if err != nil {
		return nil, err
	}
	return c.Translate(c.Name, conn, "shop", shopTables())
}

// imported returns a translation and the settings that ctcast reads from its file.
func imported(t *testing.T, more Properties, environ ...string) (*Translation, *config.Settings) {
	t.Helper()
	translation, err := translate(more, environ...)
	if err != nil {
		t.Fatal(err)
	}
	file, err := translation.YAML()
	if err != nil {
		t.Fatal(err)
	}
	if shown := fmt.Sprint(string(file), translation.Findings, translation.CheckConsent(nil)); strings.Contains(shown, secret) {
		t.Errorf("a secret shows in %s", shown)
	}
	settings, err := config.Parse(file)
	if err != nil {
		t.Fatalf("%v in\n%s", err, file)
	}
	return translation, settings
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestTheConnectionIsCarriedOverWithoutSecrets(t *testing.T) {
	_, s := imported(t, Properties{
		"database.hostname": "${env:HOST}", "database.user": "${file:" + writeFile(t, "user=a@b") + ":user}", "database.port": "${PORT}",
		"driver.encrypt": "false", "database.applicationIntent": "ReadOnly", "driver.trustStorePassword": secret, secret: "",
		"key.converter": avroConverter, "value.converter": avroConverter,
		"value.converter.schema.registry.url": "http://u:" + secret + "@localhost:3,http://localhost:4", "value.converter.basic.auth.user.info": "u:" + secret,
	}, "HOST=127.0.0.1", "PORT=5")
	wantEqual(t, []string{s.Source.URL, s.Source.Password, s.Registry, s.Pipeline.Name, s.Pipeline.TopicPrefix}, []string{
		"sqlserver://a%40b@127.0.0.1:5?ApplicationIntent=ReadOnly&TrustServerCertificate=true&database=shop&encrypt=false", "", "http://localhost:3", "shop-cdc", "erp",
	})
	wantEqual(t, s.Brokers, []string{"localhost:1", "localhost:2"})
	wantEqual(t, s.Pipeline.Format, schema.Format{Encoding: schema.DebeziumAvro, Debezium: schema.Debezium{FieldNames: "avro", SchemaChangeTopic: "erp"}})
}

func TestFormatPropertiesBecomeSettings(t *testing.T) {
	translation, s := imported(t, Properties{
		"value.converter": jsonConverter, "value.converter.schemas.enable": "FALSE", "value.converter.decimal.format": "NUMERIC",
		"key.converter.schemas.enable": "false", // without its own key.converter, Connect ignores this
		"decimal.handling.mode":        "String", "time.precision.mode": "connect", "binary.handling.mode": "bytes", "tombstones.on.delete": "false",
		"provide.transaction.metadata": "true", "topic.transaction": "tx", "heartbeat.interval.ms": "1500", "snapshot.mode": "no_data",
		"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.flat.add.fields": "op, source.ts_ms",
		"transforms.flat.add.fields.prefix": "", "transforms.flat.delete.handling.mode": "rewrite", "transforms.flat.drop.tombstones": "false",
	})
	wantEqual(t, s.Pipeline.Format, schema.Format{
		Encoding: schema.DebeziumJSON, NoTombstones: true,
		Flatten: schema.Flatten{Enabled: true, Deletes: "rewrite-with-tombstone", Fields: []string{"op", "source.ts_ms"}, FieldPrefix: new("")},
		Debezium: schema.Debezium{
			Decimals: "string", Times: "connect", NoValueSchemas: true, NumericDecimals: true,
			Transactions: true, TransactionTopic: "erp.tx", Heartbeat: 1500 * time.Millisecond, SchemaChangeTopic: "erp",
		},
	})
	if err := translation.CheckConsent(nil); err != nil || !s.Pipeline.SkipSnapshot {
		t.Errorf("got %v and SkipSnapshot %v", err, s.Pipeline.SkipSnapshot)
	}
}

func consentsOf(findings []Finding) (properties []string) {
	for _, f := range findings {
		if f.NeedsConsent {
			properties = appendNew(properties, f.Property)
		}
	}
	return properties
}

func TestWhatWouldChangeTheDataNeedsConsent(t *testing.T) {
	translation, _ := imported(t, Properties{
		"column.mask.hash.SHA-256.with.salt." + secret: "dbo.users.ssn", "column.propagate.source.type": "dbo.users.s.*", "column.mask.with.1.chars": "dbo.users_old.*",
		"skipped.operations": "d", "column.hide": "x", "poll.interval.ms": "5", "no.such.thing": secret,
		"heartbeat.interval.ms": "100", "heartbeat.action.query": "UPDATE dbo.beat SET at = '" + secret + "'",
		"transforms": "hide,flat", "transforms.hide.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.hide.fields": "ssn",
		"transforms.flat.type": flatten, "transforms.flat.predicate": "some",
	})
	open := consentsOf(translation.Findings)
	wantEqual(t, open, []string{"column.hide", "column.mask.hash.SHA-256", "column.mask.with.1.chars", "heartbeat.action.query", "transforms.flat", "transforms.hide"})
	for _, want := range []string{"poll.interval.ms", "no.such.thing", "dbo.users.ssn matches several rules", "dbo.users_old.id unchanged", "MaskField$Value"} {
		if !strings.Contains(fmt.Sprint(translation.Findings), want) {
			t.Errorf("%q is not in %v", want, translation.Findings)
		}
	}
	if err := translation.CheckConsent(open[1:]); err == nil || !strings.HasSuffix(err.Error(), "--accept "+open[0]) || translation.CheckConsent(open) != nil {
		t.Errorf("with all but one accepted: %v", err)
	}
}

func TestLinesThatDoNotApplyAreLeftOut(t *testing.T) {
	translation, s := imported(t, Properties{"heartbeat.action.query": "UPDATE dbo.beat SET n += 1", "table.include.list": "dbo.users"})
	translation.CompareColumns(s.Pipeline.Format)
	wantEqual(t, len(translation.Findings), 0)
}

func TestColumnsThatWouldLookDifferentAreNamed(t *testing.T) {
	capture := source.Capture{
		Columns: []source.Column{
			{Name: "until", Kind: source.DateTime, Scale: 7, SQLType: "datetime2(7)"},
			{Name: "hidden", Kind: source.DateTime, Scale: 7, SQLType: "datetime2(7)"},
			{Name: "made", Kind: source.DateTime, Scale: 3, SQLType: "datetime2(3)", Nullable: true, Default: "(getdate())"},
			{Name: "rank", Kind: source.Int32, SQLType: "int", Nullable: true, Default: "((5))"},
			{Name: "count", Kind: source.Int32, SQLType: "int", Default: "((5))"},
		},
		Computed: []source.Computed{{Column: source.Column{Name: "total", Kind: source.Int32}}, {Column: source.Column{Name: "half", Kind: source.Int32, Nullable: true}}},
	}
	for want, modes := range map[string]schema.Debezium{
		"computed-columns dbo.a.total, null-defaults dbo.a.rank, time-overflow dbo.a.until": {},
		"computed-columns dbo.a.total":                           {NullAsDefault: true, TimeOverflow: "wrap"},
		"computed-columns dbo.a.total, null-defaults dbo.a.rank": {Times: "connect"},
	} {
		c, err := shopConnector(Properties{"column.exclude.list": "dbo.a.hidden"})
		if err != nil {
			t.Fatal(err)
		}
		translation, err := c.Translate("p", Connection{}, "shop", []source.Table{{Schema: "dbo", Name: "a", Captures: []source.Capture{capture}}})
		if err != nil {
			t.Fatal(err)
		}
		translation.CompareColumns(schema.Format{Debezium: modes})
		var got []string
		for _, f := range translation.Findings {
			if f.NeedsConsent {
				got = append(got, f.Property+" "+strings.Fields(f.Effect)[0])
			}
		}
		wantEqual(t, strings.Join(got, ", "), want)
	}
}

func TestOnlyTheColumnsInAnOutboxsMessagesAreCompared(t *testing.T) {
	var capture source.Capture
	for _, name := range []string{"sent", "made"} {
		capture.Columns = append(capture.Columns, source.Column{Name: name, Kind: source.DateTime, Scale: 7, SQLType: "datetime2(7)"})
	}
	c, err := shopConnector(transformed(outbox, "table.fields.additional.placement", "sent:header"))
	if err != nil {
		t.Fatal(err)
	}
	translation, err := c.Translate("p", Connection{}, "shop", []source.Table{{Schema: "dbo", Name: "a", Captures: []source.Capture{capture}}})
	if err != nil {
		t.Fatal(err)
	}
	translation.CompareColumns(schema.Format{})
	if found := fmt.Sprint(translation.Findings); !strings.Contains(found, "dbo.a.sent would hold") || strings.Contains(found, "dbo.a.made") {
		t.Errorf("the findings are %s", found)
	}
}

func TestAConnectorThatNeverStreamsNeedsConsent(t *testing.T) {
	translation, _ := imported(t, Properties{"snapshot.mode": "initial_only"})
	wantEqual(t, consentsOf(translation.Findings), []string{"snapshot.mode"})
}

func TestAnotherHeaderConverterOrKeyRegistryNeedsConsent(t *testing.T) {
	translation, _ := imported(t, Properties{
		"header.converter": jsonConverter, "key.converter": avroConverter, "value.converter": avroConverter,
		"key.converter.schema.registry.url": "http://localhost:3", "value.converter.schema.registry.url": "http://localhost:4",
	})
	both := []string{"header.converter", "key.converter.schema.registry.url"}
	if translation.CheckConsent(both[:1]) == nil || translation.CheckConsent(both[1:]) == nil || translation.CheckConsent(both) != nil {
		t.Errorf("the findings are %+v", translation.Findings)
	}
}

func TestUnusableConnectorsAreRefusedByProperty(t *testing.T) {
	for want, more := range map[string]Properties{
		"connector.class is not":                                  {"connector.class": "io.debezium.connector.mysql.MySqlConnector"},
		"in quotes":                                               {"connector.class": `"SqlServerConnector"`},
		"--set database.names=NAME":                               {"database.names": "a,b"},
		"--set column.exclude.list=VALUE":                         {"column.exclude.list": "${vault:" + secret + "}"},
		"set CTCAST_SOURCE_PASSWORD":                              {"database.password": "${env:" + secret + "}"},
		"table.exclude.list has a regular":                        {"table.exclude.list": "(?!dbo).*"},
		`leave no column of table "dbo.users_old`:                 {"column.include.list": "dbo.users.id,sales.*"},
		"selects none of the 3 tables":                            {"table.include.list": "users"},
		"value of time.precision.mode":                            {"time.precision.mode": "structured"},
		"key.converter is com.acme.KeyConverter":                  {"key.converter": "com.acme.KeyConverter"},
		"value.converter is no class's name":                      {"value.converter": secret},
		"StringConverter, which ctcast writes only for an outbox": {"value.converter": "StringConverter"},
		"flatten rows for some tables only":                       with(when("erp.shop.dbo.*"), transformed(flatten)),
		"takes a part of the route's value":                       transformed(outbox, "route.topic.regex", "order_(.*)"),
		"a schema without a name":                                 with(transformed(flatten), Properties{"transforms": "x,k", "transforms.k.type": kafkaTransforms + "ValueToKey", "transforms.k.fields": "id"}),
		"neither true nor false":                                  {"tombstones.on.delete": "no"},
	} {
		if _, err := translate(more); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheSourcesTrustStoreGetsItsOwnAdvice(t *testing.T) {
	for _, property := range []string{"driver.trustStore", "database.trustStore", "driver.truststore", "database.ssl.truststore"} {
		translation, _ := imported(t, Properties{property: "/etc/ssl/db.jks"})
		i := slices.IndexFunc(translation.Findings, func(f Finding) bool { return f.Property == property })
		if i < 0 || !strings.Contains(translation.Findings[i].Effect, "--source-ca") {
			t.Errorf("%s: the findings are %+v", property, translation.Findings)
		}
	}
}

func TestTheWorkersHeaderConverterIsADifferenceUnlessItIsReplaced(t *testing.T) {
	d := Definition{
		Own:    Properties{"connector.class": connectorClass, "topic.prefix": "erp", "database.names": "shop"},
		Worker: Properties{"key.converter": jsonConverter, "value.converter": jsonConverter, "header.converter": jsonConverter},
	}
	wantEqual(t, consentsOf(Assess(d, nil).Differences), []string{"header.converter"})
	d.Own["header.converter"] = "org.apache.kafka.connect.storage.SimpleHeaderConverter"
	wantEqual(t, Assess(d, nil), Assessment{})
}
