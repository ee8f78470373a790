package tail

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func column(name string, kind source.Kind) schema.Column {
	return schema.Column{Column: source.Column{Name: name, Kind: kind}}
}

func number(n int64) source.Value { return source.Value{State: source.Present, Int: n} }

func text(s string) source.Value { return source.Value{State: source.Present, Bytes: []byte(s)} }

func update() *schema.Message {
	columns := []schema.Column{
		column("id", source.Int64), column("Unit Price", source.Decimal), column("note", source.Text),
		column("extra", source.Variant), column("ratio", source.Float64),
	}
	id, ratio := number(math.MaxInt64), number(int64(math.Float64bits(math.Inf(1))))
	variant := source.Value{State: source.Present, Bytes: []byte("int42"), Int: 3}
	return &schema.Message{
		Op: source.Update, Columns: columns, KeyColumns: columns[:1], Key: source.Row{id}, Changed: []int{1, 2},
		Before: source.Row{id, {}, {State: source.Unavailable}, variant, ratio},
		After:  source.Row{id, text("1.10"), text("NULL"), variant, ratio},
		Source: schema.Origin{
			Connector: "sqlserver", Pipeline: "p", Database: "shop", Schema: "dbo", Table: "orders",
			CommitTime: time.UnixMilli(1500).UTC(), CommitLSN: "0b", Position: "010b",
		},
		Transaction: schema.Transaction{ID: "0b", TotalOrder: 3, TableOrder: 2}, PublishTime: time.UnixMilli(1600),
	}
}

func TestReadableLines(t *testing.T) {
	const id, changes, rest = `id=9223372036854775807`, ` "Unit Price": NULL -> 1.10 note: unavailable -> "NULL"`, ` extra=int:"42" ratio=+Inf`
	for name, c := range map[string]struct {
		change func(*schema.Message)
		want   string
	}{
		"an update shows its key and what changed": {func(*schema.Message) {}, `update dbo.orders ` + id + changes},
		"without a key it shows the whole row":     {func(m *schema.Message) { m.Key = nil }, `update dbo.orders ` + id + changes + rest},
		"a delete shows the old row": {
			func(m *schema.Message) { m.Op, m.After = source.Delete, nil },
			`delete dbo.orders ` + id + ` "Unit Price"=NULL note=unavailable` + rest,
		},
		"a long value is cut between characters": {
			func(m *schema.Message) {
				m.Op, m.Before, m.After[2] = source.Read, nil, text(strings.Repeat("é", 500))
			},
			`read   dbo.orders ` + id + ` "Unit Price"=1.10 note="` + strings.Repeat("é", maxShown) + `"...(1000 bytes)` + rest,
		},
	} {
		m := update()
		c.change(m)
		if got, want := string(appendReadable(nil, m)), "1970-01-01T00:00:01.500Z "+c.want; got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestJSONHasTheEnvelopesShapeAndExactValues(t *testing.T) {
	const rest = `"extra":{"base_type":"int","text":"42"},"ratio":"+Inf"}`
	const want = `{"topic":"t","partition":4,"offset":9,"op":"u","key":{"id":9223372036854775807},` +
		`"before":{"id":9223372036854775807,"Unit Price":null,"note":null,` + rest + `,` +
		`"after":{"id":9223372036854775807,"Unit Price":"1.10","note":"NULL",` + rest + `,` +
		`"changed":["Unit Price","note"],"unavailable":["before.note"],` +
		`"source":{"connector":"sqlserver","name":"p","db":"shop","schema":"dbo","table":"orders","ts_ms":1500,` +
		`"commit_lsn":"0b","change_lsn":null,"position":"010b"},` +
		`"transaction":{"id":"0b","total_order":3,"data_collection_order":2},"ts_ms":1600}`
	if got := appendJSON(nil, &kgo.Record{Topic: "t", Partition: 4, Offset: 9}, update()); string(got) != want || !json.Valid(got) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestTextCannotControlTheTerminal(t *testing.T) {
	const awkward = "a\x1b[2J\r\n\x00\x7f\u009b\u202e\U000e0001\"\\{名"
	m := update()
	m.Key, m.Source.Table, m.Columns[2].Name, m.After[2] = nil, awkward, awkward, text(awkward)
	m.After[3] = source.Value{State: source.Present, Bytes: []byte(awkward + awkward), Int: int64(len(awkward))}
	asJSON := appendJSON(nil, &kgo.Record{}, m)
	for _, line := range []string{string(appendReadable(nil, m)), string(asJSON)} {
		if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) || !strings.Contains(line, "名") {
			t.Errorf("%q", line)
		}
	}
	var event struct{ After map[string]json.RawMessage }
	if err := json.Unmarshal(asJSON, &event); err != nil {
		t.Fatal(err)
	}
	var back string
	if err := json.Unmarshal(event.After[awkward], &back); err != nil || back != awkward {
		t.Errorf("the text came back as %q (%v)", back, err)
	}
}
