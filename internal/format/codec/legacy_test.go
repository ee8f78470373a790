package codec_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestEachPartOfTheEnvelopeBeginsWithItsRelease(t *testing.T) {
	for _, tc := range []struct{ before, from, part string }{
		{"1.0.4", "1.1", `"name":"transaction"`},
		{"1.4.2", "1.5", `"name":"sequence"`},
		{"1.7.2", "1.8", `false,incremental`},
		{"1.9.8", "2.0", `"connect.name":"event.block"`},
		{"1.9.8", "2.0", `"connect.version":1,"connect.name":"p.shop.dbo.t.Envelope"`},
	} {
		for version, want := range map[string]bool{tc.before: false, tc.from: true} {
			table := debeziumTable(schema.DebeziumAvro, schema.Debezium{Version: version}, typed("int", source.Int32, 0, 0))
			if got := strings.Contains(newEncoder(t, table).ValueSchema(), tc.part); got != want {
				t.Errorf("%s has %s: got %t", version, tc.part, got)
			}
		}
	}
}

func TestTheHeadersOfAChangedKeyBeginWithTheirRelease(t *testing.T) {
	for version, want := range map[string]bool{"1.1.3": false, "1.2": true} {
		encoder := newEncoder(t, debeziumTable(schema.DebeziumJSON, schema.Debezium{Version: version}, typed("int", source.Int32, 0, 0)))
		var headers codec.Headers
		err := encoder.SetHeaders(&headers, &codec.Event{Op: source.Create, After: source.Row{number(2)}, OtherKey: source.Row{number(1)}})
		if err != nil || (headers.List[0].Key == "__debezium.oldkey") != want {
			t.Errorf("%s: got %q and %v", version, headers.List, err)
		}
	}
}

func TestLegacyReleasesParseDefaultsInTheirOwnWay(t *testing.T) {
	text, big := typed("nvarchar(9)", source.Text, 0, 0), typed("bigint", source.Int64, 0, 0)
	for _, tc := range []struct {
		version        string
		column         source.Column
		declared, want string
	}{
		{"1.2.5", text, "('a')", ""},
		{"1.3", text, "('a(b)')", `"a(b)"`},
		{"1.9", text, "(N'a')", `"'a"`},
		{"1.9", text, "(NULL)", `"UL"`},
		{"1.4.0", big, "((3147483648.))", "3147483648"},
		{"1.4.0", big, "((15))", "1"},
		{"1.4.0", big, "((0))", ""},
		{"1.4.1", big, "((15))", "15"},
	} {
		tc.column.Default = tc.declared
		_, got, _ := strings.Cut(keyFieldSchema(t, schema.Debezium{Version: tc.version}, tc.column), `"default":`)
		wantText(t, tc.version+" "+tc.declared, strings.TrimSuffix(got, "}"), tc.want)
	}
}

func TestOnlyNewTopicsGetTheDefaultsOfEarlyReleasesOf2(t *testing.T) {
	text, clock := typed("nvarchar(9)", source.Text, 0, 0), typed("time(6)", source.Time, 0, 6)
	text.Default, clock.Default = "(N'a')", "('00:00:01.234567')"
	for _, tc := range []struct {
		version        string
		column         source.Column
		stored, wanted string
	}{
		{"2.0", text, `"a"`, `"'a"`},
		{"2.5.0", text, `"a"`, `"'a"`},
		{"2.5.1", text, `"a"`, `"a"`},
		{"2.6.2", clock, "1234567", "1235000"},
		{"2.7", clock, "1234567", "1234567"},
	} {
		table := debeziumTable(schema.DebeziumJSON, schema.Debezium{Version: tc.version}, tc.column)
		wantDefault := func(want string) {
			encoder := newEncoder(t, table)
			for _, got := range []string{encoder.KeySchema(), encoder.ValueSchema()} {
				if !strings.Contains(got, `"default":`+want+",") {
					t.Errorf("%s with mapping %d: got %s, want the default %s", tc.version, table.Mapping, got, want)
				}
			}
		}
		wantDefault(tc.stored)
		table.Mapping = codec.DebeziumMapping(table.Format.Debezium)
		wantDefault(tc.wanted)
	}
}

func TestLegacyReleasesAdjustSchemaNamesByDefault(t *testing.T) {
	for modes, want := range map[schema.Debezium]string{
		{Version: "1.9"}:                      "_p_q.dbo.t.Key",
		{Version: "1.9", SchemaNames: "none"}: "1p-q.dbo.t.Key",
		{Version: "2.0"}:                      "1p-q.dbo.t.Key",
	} {
		table := debeziumTable(schema.DebeziumJSON, modes, typed("int", source.Int32, 0, 0))
		table.Topic, table.Format = "1p-q.dbo.t", codec.WithDefaults(table.Format)
		if got := newEncoder(t, table).KeySchema(); !strings.Contains(got, `"name":"`+want+`"`) {
			t.Errorf("%+v: got %s, want %s", modes, got, want)
		}
	}
}

func TestASettingThatAReleaseLacksIsRefused(t *testing.T) {
	for setting, modes := range map[string]schema.Debezium{
		"--transaction-metadata": {Version: "1.0", Transactions: true},
		"--binary-mode":          {Version: "1.4.0", Binaries: "hex"},
	} {
		wantError(t, codec.Validate(schema.Format{Encoding: schema.DebeziumJSON, Debezium: modes}), setting, "or later")
	}
}
