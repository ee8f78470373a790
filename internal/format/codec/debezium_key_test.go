package codec_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestClampingKeepsTheKeysThatDebeziumWraps(t *testing.T) {
	modes := schema.Debezium{TimeOverflow: "clamp", NoKeySchemas: true}
	encoder := newEncoder(t, debeziumTable(schema.DebeziumJSON, modes, typed("datetime2(7)", source.DateTime, 0, 7)))
	for instant, want := range map[string]struct{ key, after string }{
		"9999-12-31T23:59:59.9999999Z": {`{"c":-4852116231933722724}`, `{"c":9223372036854775807}`},
		"0001-01-01T00:00:00Z":         {`{"c":-6795364578871345152}`, `{"c":-9223372036854775808}`},
	} {
		row := source.Row{moment(t, instant)}
		wantText(t, instant, encodeKey(t, encoder, row), want.key)
		if value := string(encode(t, encoder, &codec.Event{Op: source.Create, After: row})); !strings.Contains(value, `"after":`+want.after) {
			t.Errorf("%s is not clamped to %s in %s", instant, want.after, value)
		}
	}
}

func TestNullAsDefaultChangesOnlyKeysThatCanBeNullAndHaveADefault(t *testing.T) {
	for _, encoding := range []schema.Encoding{schema.DebeziumAvro, schema.DebeziumJSON} {
		for _, nullable := range []bool{true, false} {
			column := typed("int", source.Int32, 0, 0)
			column.Nullable, column.Default = nullable, "((5))"
			plain := newEncoder(t, debeziumTable(encoding, schema.Debezium{}, column))
			hiding := newEncoder(t, debeziumTable(encoding, schema.Debezium{NullAsDefault: true}, column))
			if same := plain.SameKeys(hiding); same == nullable {
				t.Errorf("%s, nullable %v: SameKeys is %v", encoding, nullable, same)
			}
		}
	}
}
