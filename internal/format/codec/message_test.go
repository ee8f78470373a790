package codec_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// lastSchema gives every schema the id 1, and remembers the last.
type lastSchema struct{ text string }

func (*lastSchema) KeyID() int { return 1 }

func (l *lastSchema) ValueID(text string) (int, error) {
	l.text = text
	return 1, nil
}

func newMessageEncoder(tb testing.TB, format schema.Format, settings schema.Outbox) *codec.MessageEncoder {
	tb.Helper()
	names := []string{"id", "aggregatetype", "aggregateid", "payload"}
	table := schema.Table{Topic: "shop.dbo.outbox", Format: format}
	for _, name := range names {
		table.Columns = append(table.Columns, source.Column{Name: name, Kind: source.Text, Nullable: true})
	}
	column := func(_, name string) (int, error) { return slices.Index(names, name), nil }
	e, err := codec.NewMessageEncoder(table, codec.MessageOptions{Settings: settings.WithDefaults(), Column: column})
	if err != nil {
		tb.Fatal(err)
	}
	return e
}

func messageRow(payload string) (row source.Row) {
	for _, text := range []string{"7", "order", "k", payload} {
		row = append(row, source.Value{State: source.Present, Bytes: []byte(text)})
	}
	return row
}

func schemalessJSON() schema.Format {
	return schema.Format{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{NoKeySchemas: true, NoValueSchemas: true}}
}

// The cases in which Debezium works are compared with Debezium itself, in integration/debezium.
func TestExpansionKeepsWhatDebeziumLosesOrFailsOn(t *testing.T) {
	e := newMessageEncoder(t, schemalessJSON(), schema.Outbox{ExpandJSON: true})
	deep := strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)
	for payload, want := range map[string]string{
		`{"n":123456789012345678901234567890,"d":1234567890.123456789}`: `{"n":123456789012345678901234567890,"d":1234567890.123456789}`,
		`{"a":[{"p":1},{"p":1.5}]}`:                                     `{"a":[{"p":1.0},{"p":1.5}]}`,
		`{"a":[{"o":{"x":1}},{"o":{"y":2}}]}`:                           `{"a":[{"o":{"x":1,"y":null}},{"o":{"x":null,"y":2}}]}`,
		`{"a":[{"l":[]},{"l":[1]}]}`:                                    `{"a":[{"l":[]},{"l":[1]}]}`,
		`{"a":[{"p":1},{"p":"x"}]}`:                                     "",
		`{"a":[{"p":1},{"p":[]}]}`:                                      `{"a":[{"p":1},{"p":null}]}`,
		`{"a":1e999}`:                                                   "",
		`{"a":1} more`:                                                  "",
		`[1]`:                                                           "",
		deep:                                                            "",
	} {
		if want == "" {
			want = fmt.Sprintf("%q", payload)
		}
		var m codec.Message
		if err := e.Encode(&m, messageRow(payload), "order", &lastSchema{}, nil); err != nil || string(m.Value) != want {
			t.Errorf("%.100s became %.100s, %v; want %.100s", payload, m.Value, err, want)
		}
	}
}

func TestAnEmptyNameNeverBecomesAFieldOfASchema(t *testing.T) {
	const payload = `{"a":{"":1}}`
	for end, format := range map[string]schema.Format{
		payload:                               schemalessJSON(),
		fmt.Sprintf(`"payload":%q}`, payload): {Encoding: schema.DebeziumJSON},
		"\x18" + payload:                      {}, // Avro's length of the string
	} {
		var m codec.Message
		err := newMessageEncoder(t, format, schema.Outbox{ExpandJSON: true}).Encode(&m, messageRow(payload), "order", &lastSchema{}, nil)
		if err != nil || !strings.HasSuffix(string(m.Value), end) {
			t.Errorf("got %q and %v, want it to end with %q", m.Value, err, end)
		}
	}
}

func TestASmallPayloadDoesNotExpandBeyondMemory(t *testing.T) {
	e := newMessageEncoder(t, schemalessJSON(), schema.Outbox{ExpandJSON: true})
	var entries []string
	for i := range 2500 {
		entries = append(entries, fmt.Sprintf(`{"k%d":1}`, i))
	}
	long := strings.Repeat("n", 1<<20)
	var m codec.Message
	for _, payload := range []string{`{"a":[` + strings.Join(entries, ",") + `]}`, `{"` + long + `":{"a":{}}}`} {
		if err := e.Encode(&m, messageRow(payload), "order", &lastSchema{}, nil); err != nil || string(m.Value) != fmt.Sprintf("%q", payload) {
			t.Errorf("%.30s became %d bytes of %.30s, %v; want a string", payload, len(m.Value), m.Value, err)
		}
	}
	payload := `{"a":[{"` + long + `":1}` + strings.Repeat(",{}", 200) + `]}`
	if err := e.Encode(&m, messageRow(payload), "order", &lastSchema{}, nil); err == nil || !strings.Contains(err.Error(), "over 100 MiB") {
		t.Errorf("got %d bytes and %v", len(m.Value), err)
	}
}

func TestAMessageIsEncodedWithoutAllocations(t *testing.T) {
	for _, format := range []schema.Format{{}, {Encoding: schema.DebeziumJSON}} {
		e := newMessageEncoder(t, format, schema.Outbox{Extra: []string{"id:envelope", "aggregatetype:header"}})
		row, ids, m := messageRow("text"), &lastSchema{}, &codec.Message{}
		allocations := testing.AllocsPerRun(20, func() {
			if err := e.Encode(m, row, "order", ids, nil); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("%q: %v allocations for each message", format.Encoding, allocations)
		}
	}
}

func FuzzExpansion(f *testing.F) {
	for _, seed := range []string{`{"a":[{"b":null},{"b":[1,null]}],"c":{"d":[[{"e":1.5}],[]]}}`, `{}`, `{"a b":"\ud800","":-0}`, `{"a":[[],[1]]}`} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, payload string, keepNulls bool) {
		settings, row := schema.Outbox{ExpandJSON: true, KeepJSONNulls: keepNulls}, messageRow(payload)
		var m codec.Message
		var ids lastSchema
		err := newMessageEncoder(t, schema.Format{Encoding: schema.DebeziumJSON}, settings).Encode(&m, row, "order", &ids, nil)
		if err == nil && !json.Valid(m.Value) {
			t.Errorf("%q is not JSON", m.Value)
		}
		if newMessageEncoder(t, schema.Format{}, settings).Encode(&m, row, "order", &ids, nil) != nil {
			return
		}
		reader, err := goavro.NewCodec(ids.text)
		if err != nil {
			t.Fatalf("%s: %v", ids.text, err)
		}
		if _, rest, err := reader.NativeFromBinary(m.Value[5:]); err != nil || len(rest) > 0 {
			t.Errorf("%q does not follow %s: %v", m.Value, ids.text, err)
		}
	})
}
