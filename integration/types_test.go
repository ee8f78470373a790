package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// westOfUTC is the zone of ctcast and of the Python reader in these tests.
const westOfUTC = "TZ=America/New_York"

func everyType() []typeCase {
	return slices.Concat(numberCases(), textCases(), binaryCases(), timeCases(), []typeCase{variantCase()})
}

func TestEveryTypeIsExactInSnapshotAndStream(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]harness.Option{
		"server in its own zone": nil,
		"server east of UTC":     {harness.Simulator(sqlsim.Options{TimeZone: "India Standard Time"})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantTypes(t, harness.New(t, options...), everyType())
		})
	}
}

// Each code page is a database's, since SQL Server can damage a column of
// another collation on its way into the change table.
func TestTextInOtherCodePagesIsExact(t *testing.T) {
	t.Parallel()
	for collation, text := range map[string]string{
		"Cyrillic_General_CI_AS":           "Привет, Ёж №1",
		"Greek_CI_AS":                      "Καλημέρα Ω",
		"Japanese_CI_AS":                   "日本語 ｶﾀｶﾅ 表示",
		"Latin1_General_100_CI_AS_SC_UTF8": "é 日本語 😀",
	} {
		t.Run(collation, func(t *testing.T) {
			t.Parallel()
			var cases []typeCase
			for _, sqlType := range []string{"varchar(40)", "varchar(8000)", "varchar(max)"} {
				cases = append(cases, typeCase{sqlType: sqlType, samples: asWritten("N'%s'", text, "")})
			}
			wantTypes(t, harness.New(t, harness.Collation(collation)), cases)
		})
	}
}

func TestJSONColumnIsText(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	if harness.Value[int](env, `SELECT COUNT(*) FROM sys.types WHERE name = N'json'`) == 0 {
		t.Skip("needs a real SQL Server that has the json type")
	}
	wantTypes(t, env, []typeCase{{sqlType: "json", samples: asWritten("N'%s'", `{"a":[1,"日本語"]}`, "[]")}})
}

func TestMicrosecondTimesAreCutAndNeverRounded(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("time-precision", "micros")
	wantTypes(t, env, []typeCase{
		{sqlType: "time(7)", samples: []typeSample{{"'23:59:59.9999999'", "23:59:59.999999"}}},
		{sqlType: "datetime2(7)", samples: []typeSample{
			{"'9999-12-31T23:59:59.9999999'", "9999-12-31T23:59:59.999999"},
			{"'0001-01-01T00:00:00.0000009'", "0001-01-01T00:00:00.000000"},
		}},
		{sqlType: "datetimeoffset(7)", samples: asWritten("'%s'", "2031-03-04T01:02:03.4567891-08:00")},
	})
}

func TestHalfASurrogatePairHoldsItsTableUntilReplacementIsAllowed(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.notes (id int PRIMARY KEY, body nvarchar(9))`)
	env.EnableCDC("dbo.notes")
	env.CatchUp()
	env.Exec(`INSERT dbo.notes VALUES (1, CAST(0x61003DD86200 AS nvarchar(9)))`)
	env.Capture()
	env.Start("run", "--until-caught-up").WantExit(3, "body", "--invalid-text replace")
	env.WantEvents("dbo.notes")
	env.CatchUp("--invalid-text", "replace")
	env.WantEvents("dbo.notes", "c {body=a\uFFFDb id=1}")
}

func TestRowversionIsTheServersOnBothPaths(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY, n int, version rowversion)`)
	env.Exec(`INSERT dbo.items (id, n) VALUES (1, 1)`)
	env.EnableCDC("dbo.items")
	row := func(n int) string {
		return fmt.Sprintf("{id=1 n=%d version=%#x}", n, harness.Value[[]byte](env, `SELECT version FROM dbo.items`))
	}
	env.CatchUp()
	first := row(1)
	env.Exec(`UPDATE dbo.items SET n = 2`)
	env.CatchUp()
	env.WantEvents("dbo.items", "r "+first, "u "+first+" "+row(2))
}

func TestDaylightSavingShiftsNeitherValuesNorOrder(t *testing.T) {
	t.Parallel()
	t.Run("zone named by the server", func(t *testing.T) { crossDaylightSaving(t, "") })
	t.Run("zone named by the user", func(t *testing.T) { crossDaylightSaving(t, "Europe/Berlin") })
}

// Berlin changes its clocks at 01:00 UTC on these two days, so the server's
// commit times jump an hour ahead and then an hour back.
func crossDaylightSaving(t *testing.T, zoneSetting string) {
	t.Parallel()
	spring, autumn := time.Date(2031, 3, 30, 1, 0, 0, 0, time.UTC), time.Date(2031, 10, 26, 1, 0, 0, 0, time.UTC)
	var ahead atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	ahead.Store(int64(time.Until(spring.Add(-time.Hour))))
	env := harness.New(t, harness.Simulator(sqlsim.Options{
		TimeZone: "W. Europe Standard Time", Now: now, Quirks: sqlsim.Quirks{NoTimeZoneID: zoneSetting != ""},
	}))
	env.Set("source-timezone", zoneSetting)
	env.Exec(`CREATE TABLE dbo.shifts (id int PRIMARY KEY, n int, starts datetime2(7))`)
	env.Exec(`INSERT dbo.shifts VALUES (1, 0, '2031-03-30T02:30:00')`)
	env.EnableCDC("dbo.shifts")
	catchUpWestOfUTC(t, env)

	commits := []struct{ at, until time.Time }{
		{at: spring.Add(-20 * time.Minute)}, {at: spring.Add(10 * time.Minute)}, {at: autumn.Add(-20 * time.Minute)},
		{at: autumn.Add(10 * time.Minute)}, {at: autumn.Add(70 * time.Minute)},
	}
	row := func(n int) string { return fmt.Sprintf("{id=1 n=%d starts=2031-03-30T02:30:00.0000000}", n) }
	want := []string{"r " + row(0)}
	for i := range commits {
		ahead.Store(int64(time.Until(commits[i].at)))
		env.Exec(`UPDATE dbo.shifts SET n = n + 1`)
		commits[i].until = now()
		want = append(want, "u "+row(i)+" "+row(i+1))
	}
	catchUpWestOfUTC(t, env)
	env.WantEvents("dbo.shifts", want...)

	const rounding = 10 * time.Millisecond
	for i, event := range env.Events("dbo.shifts")[1:] {
		commit, got := commits[i], time.UnixMilli(event.Source.Int("ts_ms")).UTC()
		if got.Before(commit.at.Add(-rounding)) || got.After(commit.until.Add(rounding)) {
			t.Errorf("the commit at %v has the time %v", commit.at, got)
		}
	}
}

func TestLibrdkafkaWithFastavroReadsEveryType(t *testing.T) {
	t.Parallel()
	python, cases := harness.Python(t), everyType()
	env := harness.New(t, harness.RealKafka())
	publishTypes(t, env, cases)
	args := []string{westOfUTC, python, "peer/python/read_values.py", env.Brokers, env.RegistryURL}
	for i := range cases {
		args = append(args, env.Topic(typeTable(i)))
	}
	type place struct {
		Topic, Op string
		ID        int
	}
	type value struct{ Type, Text string }
	seen := map[place]value{}
	for line := range strings.Lines(env.StartProgram(harness.Program(t, "env"), args...).WantExit(0).Stdout) {
		var read struct {
			place
			value
		}
		if err := json.Unmarshal([]byte(line), &read); err != nil {
			t.Fatal(err)
		}
		seen[read.place] = read.value
	}
	for i, c := range cases {
		for id, sample := range c.withNull() {
			want := value{"NoneType", sample.want}
			if id > 0 {
				want = value{c.python, inPython(t, c, sample.want)}
			}
			for _, op := range []string{"r", "c"} {
				got := seen[place{env.Topic(typeTable(i)), op, id}]
				if got.Type == "float" {
					got.Text = exactFloat(t, got.Text, 64)
				}
				if got != want {
					t.Errorf("%s, op %s: Python read %.100q, want %.100q", c.sqlType, op, got, want)
				}
			}
		}
	}
}

// inPython respells a sample for Python, whose floats are all wide and whose
// times all have microseconds.
func inPython(t *testing.T, c typeCase, want string) string {
	switch c.sqlType {
	case "real":
		return exactFloat(t, want, 32)
	case "float":
		return exactFloat(t, want, 64)
	case "datetime", "smalldatetime":
		return want + "000"
	default:
		return want
	}
}

func exactFloat(t *testing.T, text string, bitSize int) string {
	number, err := strconv.ParseFloat(text, bitSize)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%v (%x)", number, math.Float64bits(number))
}

func typeTable(index int) string { return fmt.Sprintf("dbo.type%d", index) }

func catchUpWestOfUTC(t *testing.T, env *harness.Env) {
	t.Helper()
	env.Capture()
	env.StartProgram(harness.Program(t, "env"), westOfUTC, harness.Build(t, "cmd/ctcast"),
		"run", "--until-caught-up", "--partitions", "1").WantExit(0)
}

// publishTypes gives each case a table, whose rows ctcast loads. It then
// deletes them and inserts them again, for ctcast to stream.
func publishTypes(t *testing.T, env *harness.Env, cases []typeCase) {
	t.Helper()
	insert := func(table int) {
		for id, sample := range cases[table].withNull() {
			env.Exec(fmt.Sprintf("INSERT %s (id, v) VALUES (%d, %s)", typeTable(table), id, sample.sql))
		}
	}
	env.Exec("CREATE TYPE dbo.amount FROM decimal(9,2)\nGO\nCREATE TYPE dbo.label FROM nvarchar(30)")
	for i, c := range cases {
		env.Exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s NULL)", typeTable(i), c.sqlType))
		insert(i)
		env.EnableCDC(typeTable(i))
	}
	catchUpWestOfUTC(t, env)
	for i := range cases {
		env.Exec("DELETE " + typeTable(i))
		insert(i)
	}
	catchUpWestOfUTC(t, env)
}

func wantTypes(t *testing.T, env *harness.Env, cases []typeCase) {
	t.Helper()
	publishTypes(t, env, cases)
	registry, err := schema.NewRegistry(env.RegistryURL)
	if err != nil {
		t.Fatal(err)
	}
	decoder := schema.NewDecoder(registry)
	for i, c := range cases {
		records := env.Records(env.Topic(typeTable(i)))
		t.Run(c.sqlType, func(t *testing.T) { wantSamples(t, decoder, c, records) })
	}
}

func wantSamples(t *testing.T, decoder *schema.Decoder, c typeCase, records []*kgo.Record) {
	samples := c.withNull()
	histories, loaded := make([]string, len(samples)), make([][]byte, len(samples))
	for _, record := range records {
		m, err := decoder.Decode(t.Context(), record.Key, record.Value)
		if err != nil {
			t.Fatal(err)
		}
		if m.Tombstone {
			continue
		}
		id, row := m.Key[0].Int, m.After
		histories[id] += string(m.Op)
		want := samples[id].want
		switch m.Op {
		case source.Read:
			loaded[id] = keyAndImages(t, record)
		case source.Delete:
			if row = m.Before; slices.Contains([]string{"text", "ntext", "image"}, c.sqlType) {
				want = "unavailable"
			}
		default:
			if streamed := keyAndImages(t, record); !bytes.Equal(streamed, loaded[id]) {
				t.Errorf("%.100s was loaded as %.100x and streamed as %.100x", samples[id].sql, loaded[id], streamed)
			}
		}
		if got := sampleText(m.Columns[1], row[1]); got != want {
			t.Errorf("%.100s arrived in op %c as %.100q, want %.100q", samples[id].sql, m.Op, got, want)
		}
	}
	for id, history := range histories {
		if history != "rdc" {
			t.Errorf("%.100s has the events %q, want a read, a delete and a create", samples[id].sql, history)
		}
	}
}

func sampleText(column schema.Column, value source.Value) string {
	if column.Kind == source.Variant && value.State == source.Present {
		return string(value.Bytes[:value.Int]) + ":" + column.Format(value)
	}
	return column.Format(value)
}

// keyAndImages returns a record's bytes up to the envelope's source block.
func keyAndImages(t *testing.T, record *kgo.Record) []byte {
	images, _, found := bytes.Cut(record.Value, []byte("\x12sqlserver"))
	if !found {
		t.Fatalf("no source block in %.100x", record.Value)
	}
	return slices.Concat(record.Key, images)
}
