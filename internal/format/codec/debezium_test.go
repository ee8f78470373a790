package codec_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// debeziumTable is keyed by its first column.
func debeziumTable(encoding schema.Encoding, modes schema.Debezium, columns ...source.Column) schema.Table {
	return schema.Table{
		Connector: "sqlserver", Pipeline: "p", Database: "shop", Schema: "dbo", Name: "t", Topic: "p.shop.dbo.t",
		Columns: columns, Key: []schema.KeyField{{Column: 0, Nullable: columns[0].Nullable}},
		Format: schema.Format{Encoding: encoding, Debezium: modes},
	}
}

func debeziumKinds() []source.Column {
	return slices.DeleteFunc(everyKind(), func(c source.Column) bool { return c.Kind == source.Variant })
}

func typed(sqlType string, kind source.Kind, precision, scale int) source.Column {
	return source.Column{Name: "c", SQLType: sqlType, Kind: kind, Precision: precision, Scale: scale}
}

func moment(t *testing.T, iso string) source.Value {
	t.Helper()
	instant, err := time.Parse(time.RFC3339, iso)
	if err != nil {
		t.Fatal(err)
	}
	_, offset := instant.Zone()
	v := clock(instant.Unix()+int64(offset), int32(instant.Nanosecond()))
	v.Offset = int16(offset / 60)
	return v
}

func wantText[T string | []byte](t *testing.T, what string, got T, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func keyFieldSchema(t *testing.T, modes schema.Debezium, column source.Column) string {
	t.Helper()
	text := newEncoder(t, debeziumTable(schema.DebeziumAvro, modes, column)).KeySchema()
	field, opens := strings.CutPrefix(text, `{"type":"record","name":"Key","namespace":"p.shop.dbo.t","fields":[`)
	field, closes := strings.CutSuffix(field, `],"connect.name":"p.shop.dbo.t.Key"}`)
	if !opens || !closes {
		t.Fatalf("not Debezium's key: %s", text)
	}
	return field
}

func TestDebeziumEnvelopeSchemasKeepTheirText(t *testing.T) {
	for _, version := range []string{"2.5", "2.6", "3.0.4", "3.0.5", "3.6"} {
		table := debeziumTable(schema.DebeziumAvro, schema.Debezium{Version: version}, typed("int", source.Int32, 0, 0))
		wantGolden(t, "testdata/debezium-"+version+".avsc", newEncoder(t, table).ValueSchema())
	}
}

func TestDebeziumTypesAndValuesInEachMode(t *testing.T) {
	named := func(avro, name string) string {
		return fmt.Sprintf(`{"type":%q,"connect.version":1,"connect.name":"io.debezium.time.%s"}`, avro, name)
	}
	connect := func(avro, name, logical string) string {
		return fmt.Sprintf(`{"type":%q,"connect.version":1,"connect.name":"org.apache.kafka.connect.data.%s","logicalType":%q}`, avro, name, logical)
	}
	const decimal = `{"type":"bytes","scale":%d,"precision":19,"connect.version":1,"connect.parameters":{"scale":"%[1]d","connect.decimal.precision":"19"},` +
		`"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}`
	type modes = schema.Debezium
	money, tiny, blob := typed("money", source.Decimal, 19, 4), typed("decimal(19,9)", source.Decimal, 19, 9), typed("image", source.Binary, 0, 0)
	date, zoned, double := typed("date", source.Date, 0, 0), typed("datetimeoffset(7)", source.Zoned, 0, 7), typed("float", source.Float64, 0, 0)
	timeOf := func(scale int) source.Column { return typed("time", source.Time, 0, scale) }
	stampOf := func(scale int) source.Column { return typed("datetime2", source.DateTime, 0, scale) }
	morning, late := clock(30_600, 250_000_000), moment(t, "9999-12-31T23:59:59.9999999Z")
	for i, c := range []struct {
		modes      modes
		column     source.Column
		value      source.Value
		avro, json string
	}{
		{modes{}, typed("bit", source.Bool, 0, 0), number(1), `"boolean"`, `true`},
		{modes{}, typed("tinyint", source.Int32, 0, 0), number(255), `{"type":"int","connect.type":"int16"}`, `255`},
		{modes{}, typed("bigint", source.Int64, 0, 0), number(math.MinInt64), `"long"`, `-9223372036854775808`},
		{modes{}, typed("real", source.Float32, 0, 0), float(float64(float32(0.1))), `"float"`, `0.1`},
		{modes{}, double, float(1e10), `"double"`, `1.0E10`},
		{modes{}, double, float(-0.000125), `"double"`, `-1.25E-4`},
		{modes{}, double, float(100), `"double"`, `100.0`},
		{modes{}, money, text("0.0000"), fmt.Sprintf(decimal, 4), `"AA=="`},
		{modes{}, money, text("-0.0129"), fmt.Sprintf(decimal, 4), `"/38="`},
		{modes{Decimals: "string"}, money, text("6.3230"), `"string"`, `"6.3230"`},
		{modes{Decimals: "double"}, money, text("6.3230"), `"double"`, `6.323`},
		{modes{NumericKeyDecimals: true}, tiny, text("0.000001200"), fmt.Sprintf(decimal, 9), `0.000001200`},
		{modes{NumericKeyDecimals: true}, tiny, text("-0.000000120"), fmt.Sprintf(decimal, 9), `-1.20E-7`},
		{modes{NumericKeyDecimals: true}, tiny, text("0.000000000"), fmt.Sprintf(decimal, 9), `0E-9`},
		{modes{}, typed("xml", source.Text, 0, 0), text("<é\"\\\n\x1f\U0001F600>"), `"string"`, `"<é\"\\\n\u001F\uD83D\uDE00>"`},
		{modes{}, typed("uniqueidentifier", source.UUID, 0, 0), text(strings.Repeat("\xab", 16)), `"string"`, `"ABABABAB-ABAB-ABAB-ABAB-ABABABABABAB"`},
		{modes{}, blob, text("\xfb\xff"), `"bytes"`, `"+/8="`},
		{modes{Binaries: "base64-url-safe"}, blob, text("\xfb\xff"), `"string"`, `"-_8="`},
		{modes{Binaries: "hex"}, blob, text("\xfb\xff"), `"string"`, `"fbff"`},
		{modes{}, date, number(-1), named("int", "Date"), `-1`},
		{modes{}, timeOf(3), morning, named("int", "Time"), `30600250`},
		{modes{}, timeOf(4), morning, named("long", "MicroTime"), `30600250000`},
		{modes{}, timeOf(7), morning, named("long", "NanoTime"), `30600250000000`},
		{modes{}, typed("datetime", source.Millis, 0, 0), clock(-1, 997_000_000), named("long", "Timestamp"), `-3`},
		{modes{}, stampOf(6), morning, named("long", "MicroTimestamp"), `30600250000`},
		{modes{}, stampOf(7), morning, named("long", "NanoTimestamp"), `30600250000000`},
		{modes{TimeOverflow: "wrap"}, stampOf(7), late, named("long", "NanoTimestamp"), `-4852116231933722724`},
		{modes{}, zoned, moment(t, "2018-07-13T12:23:45.456+11:00"), named("string", "ZonedTimestamp"), `"2018-07-13T12:23:45.456+11:00"`},
		{modes{}, zoned, moment(t, "1969-12-31T23:59:50Z"), named("string", "ZonedTimestamp"), `"1969-12-31T23:59:50Z"`},
		{modes{Times: "adaptive_time_microseconds"}, timeOf(0), clock(1, 0), named("long", "MicroTime"), `1000000`},
		{modes{Times: "adaptive_time_microseconds"}, stampOf(0), clock(1, 0), named("long", "Timestamp"), `1000`},
		{modes{Times: "connect"}, date, number(7), connect("int", "Date", "date"), `7`},
		{modes{Times: "connect"}, timeOf(7), clock(1, 999_999_900), connect("int", "Time", "time-millis"), `1999`},
		{modes{Times: "connect"}, stampOf(7), late, connect("long", "Timestamp", "timestamp-millis"), `253402300799999`},
		{modes{Times: "microseconds"}, stampOf(7), late, named("long", "MicroTimestamp"), `253402300799999999`},
		{modes{Times: "nanoseconds"}, timeOf(0), clock(1, 0), named("long", "NanoTime"), `1000000000`},
		{modes{Times: "isostring"}, date, number(18_321), named("string", "IsoDate"), `"2020-02-29Z"`},
		{modes{Times: "isostring"}, timeOf(7), morning, named("string", "IsoTime"), `"08:30:00.25Z"`},
		{modes{Times: "isostring"}, stampOf(7), late, named("string", "IsoTimestamp"), `"9999-12-31T23:59:59.9999999Z"`},
	} {
		what, inAvro := fmt.Sprint("case ", i, ", ", c.column.SQLType), c.modes
		inAvro.NumericKeyDecimals, c.modes.NoKeySchemas = false, true
		wantText(t, what, keyFieldSchema(t, inAvro, c.column), `{"name":"c","type":`+c.avro+`}`)
		wantText(t, what, encodeKey(t, newEncoder(t, debeziumTable(schema.DebeziumJSON, c.modes, c.column)), source.Row{c.value}), `{"c":`+c.json+`}`)
	}
}

func TestDebeziumDefaultsAreThoseThatItParses(t *testing.T) {
	integer, words := typed("int", source.Int32, 0, 0), typed("nvarchar(9)", source.Text, 0, 0)
	for _, c := range []struct {
		column           source.Column
		constraint, want string
	}{
		{integer, "((-5))", "-5"}, {integer, "('5')", ""}, {integer, "(NULL)", ""}, {integer, "(NEXT VALUE FOR [s])", ""},
		{typed("bigint", source.Int64, 0, 0), "((3147483648.))", "3147483648"},
		{typed("bit", source.Bool, 0, 0), "(NULL)", "false"},
		{typed("float", source.Float64, 0, 0), "((1.2345000000000000e+003))", "1234.5"},
		{typed("money", source.Decimal, 19, 4), "((0.02))", `"\u0000È"`},
		{typed("image", source.Binary, 0, 0), "(0x41FF)", `"Aÿ"`},
		{words, "(N'it''s')", `"it''s"`}, {words, "('a(b)c')", `"b"`}, {words, "(suser_sname())", `""`}, {words, "('NULL')", ""}, {words, "('a)(')", ""},
		{typed("date", source.Date, 0, 0), "('1970-01-03')", "2"},
		{typed("datetime", source.Millis, 0, 0), "('1970-01-01 00:00:01.500')", "1500"},
		{typed("datetime", source.Millis, 0, 0), "(getdate())", ""},
		{typed("datetime2(7)", source.DateTime, 0, 7), "('9999-12-31')", ""},
		{typed("uniqueidentifier", source.UUID, 0, 0), "(newid())", ""},
	} {
		c.column.Default = c.constraint
		_, got, _ := strings.Cut(keyFieldSchema(t, schema.Debezium{}, c.column), `,"default":`)
		wantText(t, c.constraint, strings.TrimSuffix(got, "}"), c.want)
	}
}

func TestDefaultOfADecimalAsTextKeepsItsOwnScale(t *testing.T) {
	column := typed("money", source.Decimal, 19, 4)
	for literal, want := range map[string]string{"((1.50))": `"1.50"}`, "((-7))": `"-7"}`, "((3147483648.))": `"3147483648"}`} {
		column.Default = literal
		_, got, _ := strings.Cut(keyFieldSchema(t, schema.Debezium{Decimals: "string"}, column), `,"default":`)
		wantText(t, literal, got, want)
	}
}

func TestNullStaysNullDespiteADefault(t *testing.T) {
	column := typed("int", source.Int32, 0, 0)
	column.Nullable = true
	wantText(t, "without a default", keyFieldSchema(t, schema.Debezium{}, column), `{"name":"c","type":["null","int"],"default":null}`)
	column.Default = "((5))"
	wantText(t, "with one", keyFieldSchema(t, schema.Debezium{}, column), `{"name":"c","type":[{"type":"int","connect.default":5},"null"],"default":5}`)
	for copyFault, want := range map[bool]string{false: "02", true: "000a"} {
		encoder := newEncoder(t, debeziumTable(schema.DebeziumAvro, schema.Debezium{NullAsDefault: copyFault}, column))
		wantText(t, "NULL", hex.EncodeToString(encodeKey(t, encoder, source.Row{{}})), "0000000001"+want)
	}
}

func TestNanosecondOverflowIsRefusedWithItsRemedy(t *testing.T) {
	encoder := newEncoder(t, debeziumTable(schema.DebeziumAvro, schema.Debezium{}, typed("datetime2(7)", source.DateTime, 0, 7)))
	for _, fits := range []string{"1677-09-21T00:12:43.1452242Z", "2262-04-11T23:47:16.8547758Z"} {
		encodeKey(t, encoder, source.Row{moment(t, fits)})
	}
	for _, beyond := range []string{"1677-09-21T00:12:43.1452241Z", "2262-04-11T23:47:16.8547759Z", "0001-01-01T00:00:00Z"} {
		_, err := encoder.AppendKey(nil, keyID, source.Row{moment(t, beyond)})
		wantError(t, err, `"c"`, "--time-overflow", "--time-mode")
	}
}

func TestDebeziumAdjustsNames(t *testing.T) {
	for mode, want := range map[string]string{
		"":             `"field":"1st a_Ж"}],"optional":false,"name":"1-p.2db.t_x.Key"`,
		"avro":         `"field":"_1st_a__"}],"optional":false,"name":"_1_p.2db.t_x.Key"`,
		"avro_unicode": `"field":"_u0031st_u0020a_u005f_u416"}],"optional":false,"name":"_u0031_u002dp.2db.t_u005fx.Key"`,
	} {
		table := debeziumTable(schema.DebeziumJSON, schema.Debezium{SchemaNames: mode, FieldNames: mode}, source.Column{Name: "1st a_Ж", Kind: source.Int32})
		table.Topic = "1-p.2db.t_x"
		wantText(t, mode, newEncoder(t, table).KeySchema(), `{"type":"struct","fields":[{"type":"int32","optional":false,`+want+`}`)
	}
	_, err := codec.NewEncoder(debeziumTable(schema.DebeziumAvro, schema.Debezium{}, source.Column{Name: "a b", Kind: source.Int32}))
	wantError(t, err, "--field-names")
}

// debeziumDatum is a present value under the default modes, worked out apart from the encoder.
func debeziumDatum(column source.Column, v source.Value) (branch string, datum any) {
	reading := time.Unix(v.Int, int64(v.Nanos)).UTC()
	switch kind := column.Kind; {
	case kind == source.Decimal:
		unscaled, _ := new(big.Int).SetString(strings.Replace(string(v.Bytes), ".", "", 1), 10)
		size := new(big.Int).Xor(unscaled, big.NewInt(int64(min(0, unscaled.Sign())))).BitLen()/8 + 1
		return "bytes", unscaled.Mod(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
	case kind == source.UUID:
		return "string", fmt.Sprintf("%X-%X-%X-%X-%X", v.Bytes[:4], v.Bytes[4:6], v.Bytes[6:8], v.Bytes[8:10], v.Bytes[10:])
	case kind == source.Date:
		return "int", v.Int
	case kind == source.Zoned:
		offset := int(v.Offset) * 60
		return "string", reading.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset)).Format(time.RFC3339Nano)
	case kind == source.Millis:
		return "long", reading.UnixMilli()
	case kind != source.Time && kind != source.DateTime:
		return native(column, v)
	case column.Scale == 7:
		return "long", v.Int*1e9 + int64(v.Nanos)
	}
	return "long", reading.UnixMicro()
}

func debeziumImage(columns []source.Column, row source.Row) any {
	image := object{}
	for i := range row {
		image[columns[i].Name] = nil
		if row[i].State == source.Present {
			image[columns[i].Name] = goavro.Union(debeziumDatum(columns[i], row[i]))
		}
	}
	if row == nil {
		return nil
	}
	return goavro.Union("p.shop.dbo.t.Value", image)
}

func TestDebeziumAvroIsTheBytesThatGoavroWrites(t *testing.T) {
	columns := debeziumKinds()
	for i := range columns {
		columns[i].Name, columns[i].Nullable = fmt.Sprint("c", i), true
	}
	encoder := newEncoder(t, debeziumTable(schema.DebeziumAvro, schema.Debezium{TimeOverflow: "wrap", Transactions: true}, columns...))
	// goavro's own conversion of decimals is not exact.
	codec, err := goavro.NewCodec(strings.ReplaceAll(encoder.ValueSchema(), `,"logicalType":"decimal"`, ""))
	if err != nil {
		t.Fatal(err)
	}
	long := func(n int64) any { return goavro.Union("long", n) }
	g := newGenerator(5)
	for range 500 {
		e := g.event(columns)
		if e.Serial = 2; e.After != nil {
			e.After = g.fullRow(columns)
		}
		origin := object{
			"version": "3.6.0.ctcast", "connector": "sqlserver", "name": "p", "db": "shop", "schema": "dbo", "table": "t",
			"ts_ms": e.CommitMillis, "ts_us": long(e.CommitMillis * 1e3), "ts_ns": long(e.CommitMillis * 1e6), "snapshot": goavro.Union("string", "incremental"),
		}
		envelope := object{
			"before": debeziumImage(columns, e.Before), "after": debeziumImage(columns, e.After), "source": origin, "op": string(e.Op),
			"ts_ms": long(e.PublishMillis), "ts_us": long(e.PublishMillis * 1e3), "ts_ns": long(e.PublishMillis * 1e6),
		}
		if e.Op != source.Read {
			origin["snapshot"], origin["event_serial_no"] = goavro.Union("string", "false"), long(2)
			origin["commit_lsn"], origin["change_lsn"] = goavro.Union("string", e.CommitLSN), goavro.Union("string", e.ChangeLSN)
			envelope["transaction"] = goavro.Union("event.block", object{"id": e.CommitLSN, "total_order": e.TotalOrder, "data_collection_order": e.TableOrder})
		}
		want, err := codec.BinaryFromNative([]byte{0, 0, 0, 0, valueID}, envelope)
		if got := encode(t, encoder, e); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%v\n got %x\nwant %x", err, got, want)
		}
	}
}

func TestTransactionRecordsAreTheBytesThatGoavroWrites(t *testing.T) {
	encoder := codec.NewTransactionEncoder(schema.Format{Encoding: schema.DebeziumAvro})
	_, text := encoder.Schemas()
	check := reference(t, text, valueID)
	signal := codec.Signal{Millis: 7, ID: []byte("lsn")}
	begin, err := encoder.AppendValue(nil, valueID, signal)
	if err != nil {
		t.Fatal(err)
	}
	check(begin, object{"status": "BEGIN", "id": "lsn", "ts_ms": 7})
	signal.Counts = []codec.TableCount{{Table: "a", Events: 1}, {Table: "b", Events: 2}}
	end, err := encoder.AppendValue(nil, valueID, signal)
	if err != nil {
		t.Fatal(err)
	}
	check(end, object{"status": "END", "id": "lsn", "ts_ms": 7, "event_count": goavro.Union("long", 3), "data_collections": goavro.Union("array", []object{
		goavro.Union("event.collection", object{"data_collection": "a", "event_count": 1}).(object),
		goavro.Union("event.collection", object{"data_collection": "b", "event_count": 2}).(object),
	})})
}
