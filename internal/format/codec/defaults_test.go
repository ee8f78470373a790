package codec_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestDefaultsOfTimesAreRoundedAsDebeziumGetsThem(t *testing.T) {
	for _, tc := range []struct {
		sqlType        string
		kind           source.Kind
		declared, want string
	}{
		{"datetime", source.Millis, "('1998-01-01 23:59:59.999')", "('1998-01-02 00:00:00Z')"},
		{"datetime", source.Millis, "('1998-01-01 23:59:59.995')", "('1998-01-01 23:59:59.997Z')"},
		{"datetime", source.Millis, "('1898-01-01 23:59:59.994')", "('1898-01-01 23:59:59.993Z')"},
		{"datetime", source.Millis, "('1998-01-01 23:59:59.991')", "('1998-01-01 23:59:59.99Z')"},
		{"datetime", source.Millis, "('1998-01-01 23:59:59.997')", "('1998-01-01 23:59:59.997')"},
		{"datetime", source.Millis, "(getdate())", "(getdate())"},
		{"smalldatetime", source.Millis, "('2007-05-08 12:35:29.998')", "('2007-05-08 12:35:00Z')"},
		{"smalldatetime", source.Millis, "('2007-05-08 12:35:29.999')", "('2007-05-08 12:36:00Z')"},
		{"datetime2(0)", source.DateTime, "('2007-05-08 12:35:29.999')", "('2007-05-08 12:35:29.999')"},
		{"datetimeoffset(7)", source.Zoned, "('2007-05-08 12:35:29.12345678 +02:00')", "('2007-05-08 12:35:29.1234568+02:00')"},
		{"time(7)", source.Time, "('12:35:29.12345678')", "('0000-01-01 12:35:29.1234568Z')"},
		{"varchar(30)", source.Text, "('1998-01-01 23:59:59.999')", "('1998-01-01 23:59:59.999')"},
	} {
		if got := codec.RoundDefaults([]source.Column{{SQLType: tc.sqlType, Kind: tc.kind, Default: tc.declared}})[0].Default; got != tc.want {
			t.Errorf("%s DEFAULT %s: got %s, want %s", tc.sqlType, tc.declared, got, tc.want)
		}
	}
}

func TestADecimalsDefaultKeepsItsDigitsAsAStringButNotInAKey(t *testing.T) {
	column := typed("decimal(9,3)", source.Decimal, 9, 3)
	column.Nullable, column.Default = true, "((1.5))"
	modes := schema.Debezium{Decimals: "string", NullAsDefault: true, NoKeySchemas: true, NoValueSchemas: true}
	encoder, row := newEncoder(t, debeziumTable(schema.DebeziumJSON, modes, column)), source.Row{{State: source.Null}}
	image, _, _ := strings.Cut(string(encode(t, encoder, &codec.Event{Op: source.Create, After: row})), `,"source"`)
	wantText(t, "value", image, `{"before":null,"after":{"c":"1.5"}`)
	wantText(t, "key", encodeKey(t, encoder, row), `{"c":"1.500"}`)
}
