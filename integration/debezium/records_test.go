package debezium_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

func peerTables() []string {
	return []string{"dbo.defaults", "dbo.far_times", "dbo.indexed", "dbo.keyless", "dbo.Order Lines", "dbo.orders", "dbo.types", "dbo.zz_marks"}
}

// converters gives keys and values a converter, with settings.
func converters(class string, settings ...string) string {
	var properties []string
	for _, part := range []string{"key", "value"} {
		properties = append(properties, part+".converter="+class)
		for _, setting := range settings {
			properties = append(properties, part+".converter."+setting)
		}
	}
	return strings.Join(properties, " ") + " "
}

const flatten = "transforms=flat transforms.flat.type=io.debezium.transforms.ExtractNewRecordState "

func typedTables() []string {
	return []string{"dbo.defaults", "dbo.Order Lines", "dbo.types", "dbo.zz_marks"}
}

// modePairs have each mode of the connector and its converters.
func modePairs(registry string) []*peerPair {
	const (
		json      = "org.apache.kafka.connect.json.JsonConverter"
		keepNulls = "replace.null.with.default=false"
		format    = "--format debezium-json "
	)
	all, typed := peerTables(), typedTables()
	return []*peerPair{
		{
			name: "standard", tables: all,
			properties: "provide.transaction.metadata=true heartbeat.interval.ms=1000",
			flags:      format + "--null-as-default --transaction-metadata --heartbeat-interval 1ms",
		},
		{
			name: "avro", tables: all,
			properties: converters("io.confluent.connect.avro.AvroConverter", "schema.registry.url="+registry) +
				"schema.name.adjustment.mode=avro field.name.adjustment.mode=avro",
			flags: "--format debezium-avro --null-as-default --schema-names avro --field-names avro",
		},
		{
			name: "connect", tables: typed,
			properties: converters(json, keepNulls) + "decimal.handling.mode=double time.precision.mode=connect binary.handling.mode=base64",
			flags:      format + "--decimal-mode double --time-mode connect --binary-mode base64",
		},
		{
			name: "text", tables: typed,
			properties: converters(json, keepNulls) + "decimal.handling.mode=string time.precision.mode=isostring binary.handling.mode=hex " +
				"field.name.adjustment.mode=avro_unicode tombstones.on.delete=false extended.headers.enabled=false",
			flags: format + "--decimal-mode string --time-mode isostring --binary-mode hex --field-names avro_unicode --tombstones off --context-headers off",
		},
		{
			name: "bare", tables: typed,
			properties: converters(json, keepNulls, "schemas.enable=false", "decimal.format=NUMERIC") +
				"time.precision.mode=nanoseconds binary.handling.mode=base64-url-safe",
			flags: format + "--json-key-schemas off --json-value-schemas off --json-key-decimals numeric --json-value-decimals numeric " +
				"--time-mode nanoseconds --binary-mode base64-url-safe",
		},
		{
			name: "flat", tables: []string{"dbo.defaults", "dbo.keyless", "dbo.orders", "dbo.zz_marks"},
			properties: flatten + "time.precision.mode=adaptive_time_microseconds decimal.handling.mode=string",
			flags:      format + "--null-as-default --flatten --time-mode adaptive_time_microseconds --decimal-mode string",
		},
		{
			name: "rewritten", tables: []string{"dbo.orders", "dbo.types", "dbo.zz_marks"},
			properties: flatten + "transforms.flat.delete.tombstone.handling.mode=rewrite-with-tombstone time.precision.mode=microseconds " +
				"transforms.flat.add.fields=op,table,source.ts_ms,commit_lsn:lsn transforms.flat.add.headers=db,op",
			flags: format + "--null-as-default --flatten --flatten-deletes rewrite-with-tombstone --time-mode microseconds " +
				"--flatten-fields op,table,source.ts_ms,commit_lsn:lsn --flatten-headers db,op",
		},
		{name: "misreading", tables: []string{"dbo.misread", "dbo.zz_marks"}, flags: format + "--time-overflow clamp"},
	}
}

// legacyPairs have connectors of Debezium 1.x.
func legacyPairs(registry string) []*peerPair {
	const format = "--format debezium-json "
	return []*peerPair{
		{
			// This release publishes the deferred updates of dbo.orders in the wrong order.
			name: "legacy", legacy: true, tables: slices.DeleteFunc(peerTables(), func(table string) bool { return table == "dbo.orders" }),
			properties: "provide.transaction.metadata=true heartbeat.interval.ms=1000",
			flags:      format + "--null-as-default --transaction-metadata --heartbeat-interval 1ms",
		},
		{
			name: "legacy-avro", tables: typedTables(), legacy: true,
			properties: converters("io.confluent.connect.avro.AvroConverter", "schema.registry.url="+registry) + "provide.transaction.metadata=true",
			flags:      "--format debezium-avro --null-as-default --field-names avro --transaction-metadata",
		},
		{
			name: "legacy-flat", tables: []string{"dbo.defaults", "dbo.types", "dbo.zz_marks"}, legacy: true,
			properties: flatten + "transforms.flat.delete.handling.mode=rewrite transforms.flat.add.fields=op,table,source.ts_ms " +
				"transforms.flat.add.headers=db decimal.handling.mode=string time.precision.mode=connect binary.handling.mode=hex",
			flags: format + "--null-as-default --flatten --flatten-deletes rewrite --flatten-fields op,table,source.ts_ms --flatten-headers db " +
				"--decimal-mode string --time-mode connect --binary-mode hex",
		},
	}
}

// listedDifferences hides clocks, the version, and those differences of
// docs/reference/debezium-format.md that are not wrong values.
func listedDifferences() func(string) string {
	rewrite := peerRewrites(
		`(ts_[mun]s":(?:\{"long":)?)\d{13,19}`, "${1}0",
		`"version":"[^"]+"`, `"version":""`,
		`(\[__debezium\.context\.runId=)[\w-]+`, "$1",
		`\[ctcast\.\w+=[^\]]*\]`, "",
		`("snapshot":(?:\{"string":)?)"(first|last)\w*"`, `$1"true"`,
		`"snapshot":null`, `"snapshot":"false"`,
		`"doubled":(\d+|\{"int":\d+\})`, `"doubled":null`, // a computed column
		`^\{"schema":.*,"payload":null\}`, "", // a flattened delete
		`(\[__op=d\]){2}`, "$1", // its tombstone
	)
	tables := regexp.MustCompile(`\{"data_collection":".*"event_count":\d+\}`)
	return func(text string) string {
		return tables.ReplaceAllStringFunc(rewrite(text), func(list string) string {
			return fmt.Sprint(slices.Sorted(strings.SplitSeq(strings.Trim(list, "{}"), "},{")))
		})
	}
}

// withRoundedTimes turns the workload's exact times of day into what Debezium before 2.7 makes of
// them in a change, which is the nearest millisecond. Its snapshots are exact.
func withRoundedTimes(record string) string {
	if strings.Contains(record, `op":"r"`) {
		return record
	}
	return strings.NewReplacer(
		":45296789512", ":45296790000", ":45296123456800", ":45296123000000",
		":86398123500", ":86398124000", ":86398123456700", ":86398123000000", ":86398123457", ":86398123000",
		`"micro":45296789,`, `"micro":45296790,`, `"c44":86398123,`, `"c44":86398124,`,
	).Replace(record)
}

func TestDebeziumAndCtcastPublishTheSameRecords(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.RealKafka())
	worker := env.StartConnect(connect.Options{Plugins: env.LegacyPlugins()})
	t.Run("legacy", func(t *testing.T) { compareTables(newPeerRound(t, worker), legacyPairs) })
	t.Run("modes", func(t *testing.T) { compareTables(newPeerRound(t, worker), modePairs) })
	t.Run("keys", func(t *testing.T) {
		compareTables(newPeerRound(t, worker), func(registry string) []*peerPair { return append(keyPairs(registry), sharingPairs(registry)...) })
	})
	t.Run("columns", func(t *testing.T) { compareColumns(newPeerRound(t, worker)) })
	t.Run("outbox", func(t *testing.T) { compareOutboxes(newPeerRound(t, worker)) })
}

// compareTables compares a snapshot, each kind of change, and a new capture instance.
func compareTables(r *peerRound, pairs func(registry string) []*peerPair) {
	env := r.env
	r.createTables()
	r.mark()
	r.start(pairs(env.RegistryURL))
	r.awaitMark()

	// The new column stays NULL for a while, so that ctcast finds nothing to backfill.
	env.Exec(peerChanges + "\nALTER TABLE dbo.orders ADD added smallint DEFAULT 4")
	env.Exec("INSERT dbo.orders (id, code, added) VALUES (200, 200, NULL)")
	env.Capture()
	env.EnableCDC("dbo.orders", "@capture_instance = N'orders_v2'")
	env.Exec("INSERT dbo.orders (id, code, added) VALUES (201, 201, NULL)")
	r.mark()
	r.awaitMark()

	env.Exec("UPDATE dbo.orders SET added = 5 WHERE id = 200\nINSERT dbo.orders (id, code) VALUES (202, 202)")
	for _, table := range peerTypeTables() {
		env.Exec(table.insert(11) + table.fill(11) + "DELETE " + table.name + " WHERE id IN (1, 3)")
	}
	r.mark()
	r.awaitMark()

	r.finish(wantSameRecords)
}

func wantSameRecords(t *testing.T, p *peerPair) {
	t.Helper()
	if slices.Contains(p.tables, "dbo.misread") {
		wantMisreadValues(t, p)
		return
	}
	p.wantSameTables(t)
	if strings.Contains(p.flags, "--transaction-metadata") {
		wantSameTransactions(t, p)
	}
	if strings.Contains(p.flags, "--heartbeat-interval") {
		wantSameHeartbeats(t, p)
	}
}

func wantMisreadValues(t *testing.T, p *peerPair) {
	t.Helper()
	for env, want := range map[*harness.Env]string{
		p.theirs: `"before":{"id":1,"absent":5,"skipped":-141422,"far":null,"early":"1969-12-31T23:59:59.123Z",` +
			`"note":null,"old":"__debezium_unavailable_value","touched":0}`,
		p.ours: `"before":{"id":1,"absent":null,"skipped":-141432,"far":9223372036854775807,"early":"1969-12-31T23:59:58.123Z",` +
			`"note":"kept","old":"kept","touched":0}`,
	} {
		records := env.Records(p.topic("dbo.misread"))
		if len(records) != 2 {
			t.Fatalf("got %d records, want the row and its update", len(records))
		}
		if _, got, _ := strings.Cut(string(records[1].Value), `"payload":`); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func wantSameTransactions(t *testing.T, p *peerPair) {
	t.Helper()
	topic, allow := p.ours.Name+".transaction", listedDifferences()
	theirs, ours := p.histories(t, p.theirs, topic, allow), p.histories(t, p.ours, topic, allow)
	unfinished := 0
	for key, records := range theirs {
		// Debezium ends a transaction only when the next one begins, or seconds later.
		if len(records) == 1 && len(ours[key]) == 2 {
			ours[key] = ours[key][:1]
			unfinished++
		}
	}
	if unfinished > 1 {
		t.Errorf("Debezium left %d transactions without an end, want at most the last", unfinished)
	}
	wantSameHistories(t, "transactions", theirs, ours)
}

func wantSameHeartbeats(t *testing.T, p *peerPair) {
	t.Helper()
	topic, allow := "__debezium-heartbeat."+p.ours.Name, listedDifferences()
	theirs, ours := p.histories(t, p.theirs, topic, allow), p.histories(t, p.ours, topic, allow)
	for _, histories := range []map[string][]string{theirs, ours} {
		for key, records := range histories {
			histories[key] = slices.Compact(records)
		}
	}
	wantSameHistories(t, "heartbeats", theirs, ours)
}
