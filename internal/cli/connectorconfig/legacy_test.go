package connectorconfig

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// legacyShop changes shopConnector into one of Debezium 1.x.
func legacyShop(more Properties) Properties {
	own := Properties{"topic.prefix": "", "database.names": "", "database.server.name": "erp", "database.dbname": "shop"}
	maps.Copy(own, more)
	return own
}

func TestLegacyPropertiesMeanWhatTheirSuccessorsDo(t *testing.T) {
	const flatten = "transforms.flat."
	_, old := imported(t, legacyShop(Properties{
		"table.whitelist": `dbo\.users`, "column.blacklist": "dbo.users.ssn", "heartbeat.interval.ms": "1000", "heartbeat.topics.prefix": "beats",
		"provide.transaction.metadata": "true", "transaction.topic": "tx.${database.server.name}",
		"transforms": "flat", flatten + "type": olderUnwrapper,
	}))
	_, later := imported(t, Properties{"table.include.list": `dbo\.users`, "column.exclude.list": "dbo.users.ssn"})
	got, want := old.Pipeline, later.Pipeline
	if len(got.Tables) != 1 || !slices.Equal(got.Tables, want.Tables) || len(got.TableSettings) != 1 {
		t.Errorf("got the tables %q with %+v, want %q", got.Tables, got.TableSettings, want.Tables)
	}
	for name, settings := range want.TableSettings {
		if ours := got.TableSettings[name]; len(ours.Exclude) == 0 || !slices.Equal(ours.Exclude, settings.Exclude) || ours.Topic != "" {
			t.Errorf("%s: got %+v, want %+v", name, ours, settings)
		}
	}
	d := got.Format.Debezium
	if got.TopicPrefix != "erp" || d.Version != "1.9" || d.SchemaNames != "avro" || d.HeartbeatTopic != "beats.erp" || d.TransactionTopic != "tx.erp" {
		t.Errorf("got the prefix %q and %+v", got.TopicPrefix, d)
	}
	if flat := got.Format.Flatten; !flat.Enabled || flat.Deletes != "drop" {
		t.Errorf("got %+v, but these releases drop deletes", flat)
	}
}

func TestLegacySettingsFollowTheProperties(t *testing.T) {
	for want, own := range map[string]Properties{
		"debezium-version: 1.1": {"snapshot.mode": "initial_schema_only"},
		"snapshot: never":       {"snapshot.mode": "initial_schema_only"},
		"schema-names: none":    {"schema.name.adjustment.mode": "none"},
		"topic-prefix: erp":     {"topic.prefix": "ignored"},
		".shop.":                {"database.dbname": "", "database.names": "shop"},
	} {
		translation, _ := imported(t, legacyShop(own))
		if file, err := translation.YAML(); err != nil || !strings.Contains(string(file), want) {
			t.Errorf("%v: want %q, got %v and\n%s", own, want, err, file)
		}
	}
	if _, settings := imported(t, Properties{"database.server.name": "left-over"}); settings.Pipeline.Format.Debezium.Version != "" {
		t.Error("a later connector was taken for one of 1.x")
	}
}

func TestLegacyPropertiesThatChangeTheSourceNeedConsent(t *testing.T) {
	for property, value := range map[string]string{"source.struct.version": "v1", "source.timestamp.mode": "processing"} {
		translation, _ := imported(t, legacyShop(Properties{property: value}))
		if translation.CheckConsent(nil) == nil || translation.CheckConsent([]string{property}) != nil {
			t.Errorf("%s=%s: the findings are %+v", property, value, translation.Findings)
		}
	}
}

func TestALegacyConnectorFindsItsBrokersInItsHistory(t *testing.T) {
	c, err := NewConnector(legacyShop(Properties{
		"name": "shop-cdc", "connector.class": connectorClass, "database.hostname": "localhost",
		"database.history.kafka.bootstrap.servers": "localhost:3", "database.history.producer.security.protocol": "SSL",
	}), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if conn, err := c.Connection(Connection{}); err != nil || !slices.Equal(conn.Brokers, []string{"localhost:3"}) {
		t.Errorf("got %q and %v", conn.Brokers, err)
	}
	if security, err := c.KafkaSecurity(); err != nil || security["kafka-tls"] != "true" {
		t.Errorf("got %v and %v", security, err)
	}
}

func TestALegacyOffsetNamesTheDatabaseOnlyWithDatabaseNames(t *testing.T) {
	const alone, withDatabase = `["shop-cdc",{"server":"erp"}]`, `["shop-cdc",{"server":"erp","database":"shop"}]`
	for owned, more := range map[string]Properties{alone: nil, withDatabase: {"database.dbname": "", "database.names": "shop"}} {
		c, err := shopConnector(legacyShop(more))
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{alone, withDatabase, `["shop-cdc",{"server":"crm"}]`} {
			for _, stored := range []string{key, `{"schema":null,"payload":` + key + `}`} {
				if got := c.ownsKey([]byte(stored)); got != (key == owned) {
					t.Errorf("the connector of %s owns %s: %t", owned, stored, got)
				}
			}
		}
	}
	offset, err := parseOffset([]byte(`{"schema":null,"payload":{"commit_lsn":"0000002a:00000b58:0003","snapshot":true,"snapshot_completed":true}}`))
	if err != nil || offset.Commit.String() != "0000002a:00000b58:0003" {
		t.Errorf("got %+v and %v", offset, err)
	}
}

func TestALegacyOutboxKeepsItsKeyAndNamesWhatDiffers(t *testing.T) {
	const key = "table.field.event.key"
	for _, c := range []struct {
		properties Properties
		key        string
		consents   []string
	}{
		{legacyShop(transformed(outbox, payloadID, "name")), "name", nil},
		{legacyShop(transformed(outbox, payloadID, "name", key, "name")), "name", nil},
		{legacyShop(transformed(outbox, payloadID, "name", key, "ssn")), "ssn", []string{"transforms.x." + payloadID}},
		{legacyShop(with(transformed(outbox), Properties{"snapshot.mode": "initial_schema_only"})), "", []string{"transforms.x"}},
		{transformed(outbox, payloadID, "name"), "", nil}, // 2.0 dropped the option
	} {
		translation, _ := imported(t, c.properties)
		wantEqual(t, translation.tableSettings["*"].Outbox.Key, c.key)
		wantEqual(t, consentsOf(translation.Findings), c.consents)
	}
}

func TestALegacyPrefixCanBeSetByTheNameThatItsErrorGives(t *testing.T) {
	for _, database := range []string{"database.dbname", "database.names"} {
		d := Definition{Own: Properties{"name": "a", "connector.class": connectorClass, serverName: "${vault:prefix}", database: "shop"}}
		if _, err := d.Connector(nil); err == nil || !strings.Contains(err.Error(), "--set topic.prefix=VALUE") {
			t.Fatalf("got %v", err)
		}
		d.Set([]string{"topic.prefix=erp"})
		if c, err := d.Connector(nil); err != nil || c.Prefix != "erp" || !c.legacy() {
			t.Errorf("with %s: got %+v and %v", database, c, err)
		}
	}
}
