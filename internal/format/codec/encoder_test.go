package codec_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

var update = flag.Bool("update", false, "rewrite the golden envelope schema")

func wantGolden(t *testing.T, path, got string) {
	t.Helper()
	if _, err := avro.Parse(got); err != nil {
		t.Errorf("a second Avro library refuses the schema: %v", err)
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var want bytes.Buffer
	if err := json.Compact(&want, golden); err != nil {
		t.Fatal(err)
	}
	if got != want.String() {
		t.Errorf("the schema differs from %s:\n%s", path, got)
	}
}

// The key's golden file has no update flag: another text would move the keys of
// every running pipeline to other partitions.
func TestKeySchemaKeepsItsText(t *testing.T) {
	wantGolden(t, "testdata/key.avsc", newEncoder(t, keyedByEveryKind()).KeySchema())
}

func TestEnvelopeSchemaKeepsItsText(t *testing.T) {
	const path = "testdata/envelope.avsc"
	got := newEncoder(t, tableOf(everyKind())).ValueSchema()
	if *update {
		var indented bytes.Buffer
		err := json.Indent(&indented, []byte(got+"\n"), "", "  ")
		if err := errors.Join(err, os.WriteFile(path, indented.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	wantGolden(t, path, got)
}

func TestKeySchemaIgnoresAllButNamesAndAvroTypes(t *testing.T) {
	narrow := tableOf([]source.Column{{Name: "code", SQLType: "varchar(5)", Kind: source.Text}}, schema.KeyField{})
	wide := tableOf([]source.Column{
		columnNamed(t, "variant"), {Name: "code", SQLType: "nvarchar(90)", Kind: source.Text, Nullable: true},
	}, schema.KeyField{Column: 1})
	wide.Name, wide.MicrosecondTimes = "renamed", true
	if a, b := newEncoder(t, narrow).KeySchema(), newEncoder(t, wide).KeySchema(); a != b {
		t.Errorf("%s\n%s", a, b)
	}
}

func TestTableWithoutAKeyHasNullKeys(t *testing.T) {
	encoder := newEncoder(t, tableOf(everyKind()[:1]))
	if key := encodeKey(t, encoder, source.Row{number(1)}); key != nil || encoder.KeySchema() != "" {
		t.Errorf("key %x, schema %q", key, encoder.KeySchema())
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	table, g := keyedByEveryKind(), newGenerator(3)
	keyed := newEncoder(t, table)
	table.Key, table.ReplaceInvalidText, table.MicrosecondTimes = nil, true, true
	lossy := newEncoder(t, table)
	event := &codec.Event{
		Op: source.Update, Before: g.row(table.Columns), After: g.fullRow(table.Columns), Changed: []int{1, 8},
		CommitLSN: []byte("0a"), ChangeLSN: []byte("09"), Position: []byte("010a"), TotalOrder: 1, TableOrder: 1,
	}
	event.Before[9].State = source.Unavailable
	broken := &codec.Event{Op: source.Read, After: g.fullRow(table.Columns)}
	broken.After[8] = text("a\xed\xa0\x80b")
	buffer := make([]byte, 0, 1<<16)
	allocations := testing.AllocsPerRun(100, func() {
		out, keyErr := keyed.AppendKey(buffer, keyID, event.After)
		out, valueErr := keyed.AppendValue(out, valueID, event)
		_, lossyErr := lossy.AppendValue(out, valueID, broken)
		if keyErr != nil || valueErr != nil || lossyErr != nil {
			t.Fatal(keyErr, valueErr, lossyErr)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestValueThatDoesNotFitIsRefusedWithoutBeingShown(t *testing.T) {
	for _, c := range []struct {
		column string
		value  source.Value
		cause  string
	}{
		{"Unit Price", text("77.777"), "number of decimals"},
		{"Unit Price", text("77.7"), "number of decimals"},
		{"Unit Price", text("7777.77"), "more digits"},
		{"Unit Price", text("7e7.77"), "not a plain decimal"},
		{"Unit Price", text("-"), "not a plain decimal"},
		{"whole", text(strings.Repeat("7", 39)), "more digits"},
		{"fraction", text("7." + strings.Repeat("7", 38)), "more digits"},
		{"id", number(math.MaxInt32 + 1), "range"},
		{"flag", number(777), "range"},
		{"single", float(7.77), "more digits"},
		{`名 "x"`, text("777\xed\xa0\x80"), "--invalid-text replace"},
		{"guid", text("777"), "range"},
		{"time6", clock(777, 100), "more digits"},
		{"time7", clock(86_400, 0), "range"},
		{"legacy", clock(777, 3_333_333), "more digits"},
		{"stamp6", clock(math.MaxInt64, 0), "range"},
		{"stamp7", clock(777, 1), "more digits"},
		{"zoned", clock(253_402_300_800, 0), "range"},
		{"variant", number(777), "range"},
	} {
		t.Run(c.column+" "+c.cause, func(t *testing.T) {
			encoder := newEncoder(t, tableOf([]source.Column{columnNamed(t, c.column)}))
			out, err := encoder.AppendValue([]byte("kept"), valueID, &codec.Event{Op: source.Create, After: source.Row{c.value}})
			wantError(t, err, strings.ReplaceAll(c.column, `"`, `\"`), c.cause)
			if string(out) != "kept" || strings.Contains(err.Error(), "77") {
				t.Errorf("buffer %q, error %q", out, err)
			}
		})
	}
}

func TestLossesThatTheUserAsksForSpareTheKey(t *testing.T) {
	words, stamp := columnNamed(t, `名 "x"`), columnNamed(t, "stamp7")
	keyWords, keyStamp := words, stamp
	keyWords.Name, keyStamp.Name = "code", "at"
	table := tableOf([]source.Column{keyWords, keyStamp, words, stamp, columnNamed(t, "time7"), columnNamed(t, "zoned")},
		schema.KeyField{Column: 0}, schema.KeyField{Column: 1})
	table.MicrosecondTimes, table.ReplaceInvalidText = true, true
	encoder := newEncoder(t, table)
	last := clock(253_402_300_799, 999_999_900)
	row := source.Row{text("k"), last, text("a\xed\xa0\x80b\xffé"), last, clock(86_399, 999_999_900), last}
	m, err := decoderFor(encoder).Decode(t.Context(), encodeKey(t, encoder, row),
		encode(t, encoder, &codec.Event{Op: source.Read, After: row}))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		"k", "9999-12-31T23:59:59.9999999", "a\uFFFDb\uFFFDé", "9999-12-31T23:59:59.999999", "23:59:59.999999",
		"9999-12-31T23:59:59.9999999+00:00",
	} {
		if got := m.Columns[i].Format(m.After[i]); got != want {
			t.Errorf("%s is %q, want %q", m.Columns[i].Name, got, want)
		}
	}
	if !sameRow(m.Key, row[:2]) {
		t.Errorf("key %v", m.Key)
	}
	row[0] = text("\xed\xa0\x80")
	_, err = encoder.AppendKey(nil, keyID, row)
	wantError(t, err, `"code"`, "not valid Unicode")
}

func TestKeyNeedsItsValues(t *testing.T) {
	encoder := newEncoder(t, tableOf(everyKind()[:2], schema.KeyField{Column: 0}, schema.KeyField{Column: 1, Nullable: true}))
	_, err := encoder.AppendKey(nil, keyID, source.Row{{}, number(1)})
	wantError(t, err, `"id" is NULL`)
	_, err = encoder.AppendKey(nil, keyID, source.Row{number(1), {State: source.Unavailable}})
	wantError(t, err, `did not supply the key column "flag"`)
	_, err = encoder.AppendKey(nil, keyID, source.Row{number(1)})
	wantError(t, err, "1 values")
}

func TestMalformedEventIsRefused(t *testing.T) {
	encoder := newEncoder(t, tableOf(everyKind()[:1]))
	for cause, event := range map[string]*codec.Event{
		"not an operation": {Op: 'x'},
		"2 values":         {Op: source.Create, After: make(source.Row, 2)},
		"changed column 2": {Op: source.Update, Changed: []int{1}},
	} {
		_, err := encoder.AppendValue(nil, valueID, event)
		wantError(t, err, cause)
	}
}

func TestTableThatCannotBeEncodedIsRefused(t *testing.T) {
	for cause, spoil := range map[string]func(*schema.Table){
		"no columns":          func(table *schema.Table) { table.Columns = nil },
		"no Avro form":        func(table *schema.Table) { table.Columns[0].Kind = 0 },
		"1 to 38 digits":      func(table *schema.Table) { table.Columns[6].Precision = 39 },
		"no valid Avro field": func(table *schema.Table) { table.Fields["id"] = "a.b" },
		"of another column":   func(table *schema.Table) { table.Fields["id"] = "flag" },
		"part 1 of the key":   func(table *schema.Table) { table.Key = []schema.KeyField{{Column: 99}} },
	} {
		table := tableOf(everyKind())
		spoil(&table)
		_, err := codec.NewEncoder(table)
		wantError(t, err, cause)
	}
}

func TestKeyOfEveryKindRoundTrips(t *testing.T) {
	table, g := keyedByEveryKind(), newGenerator(4)
	encoder := newEncoder(t, table)
	for range 1000 {
		row := g.keyRow(table)
		if back, err := encoder.DecodeKey(encodeKey(t, encoder, row), keyID); err != nil || !sameRow(back, row) {
			t.Fatalf("%v came back as %v (%v)", row, back, err)
		}
	}
}

func TestDecodeKeyAcceptsOnlyWhatAppendKeyWrites(t *testing.T) {
	encoder := newEncoder(t, tableOf(everyKind()[:3], schema.KeyField{Column: 2}, schema.KeyField{Column: 0}))
	const frame = "\x00\x00\x00\x00\x01"
	row, err := encoder.DecodeKey([]byte(frame+"\x0e\x01"), keyID)
	if want := (source.Row{number(-1), {State: source.Unavailable}, number(7)}); err != nil || !sameRow(row, want) {
		t.Errorf("got %v (%v), want %v", row, err, want)
	}
	for name, key := range map[string]string{
		"empty": "", "JSON": `{"id":1}`, "another id": "\x00\x00\x00\x00\x09\x0e\x01", "short": frame + "\x0e",
		"long": frame + "\x0e\x01\x00", "padded varint": frame + "\x8e\x00\x01",
	} {
		if _, err := encoder.DecodeKey([]byte(key), keyID); !errors.Is(err, schema.ErrForeign) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzDecodeKey(f *testing.F) {
	table, g := keyedByEveryKind(), newGenerator(5)
	encoder := newEncoder(f, table)
	for range 5 {
		f.Add(encodeKey(f, encoder, g.keyRow(table)))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		row, err := encoder.DecodeKey(key, keyID)
		if err != nil && !errors.Is(err, schema.ErrForeign) || err == nil && !bytes.Equal(encodeKey(t, encoder, row), key) {
			t.Fatalf("%x gave %v (%v)", key, row, err)
		}
	})
}

func BenchmarkAppendUpdate(b *testing.B) {
	table, g := tableOf(everyKind()), newGenerator(6)
	encoder := newEncoder(b, table)
	event := &codec.Event{Op: source.Update, Before: g.fullRow(table.Columns), After: g.fullRow(table.Columns), Changed: []int{3}}
	buffer := encode(b, encoder, event)
	b.SetBytes(int64(len(buffer)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := encoder.AppendValue(buffer[:0], valueID, event); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSharedFactsChangeNoValue(t *testing.T) {
	columns := debeziumKinds()
	for _, encoding := range []schema.Encoding{schema.DebeziumJSON, schema.DebeziumAvro} {
		for _, flatten := range []schema.Flatten{{}, {Enabled: true}, {Enabled: true, Fields: []string{"table", "op", "source.ts_ms"}}} {
			table := debeziumTable(encoding, schema.Debezium{FieldNames: "avro"}, columns...)
			table.Format.Flatten = flatten
			encoder := newEncoder(t, table)
			event := codec.Event{Op: source.Read, CommitMillis: 12, PublishMillis: 34, CommitLSN: []byte("0a"), FirstLoad: true}
			facts := encoder.AppendFacts(nil, &event)
			event.After = make(source.Row, len(columns))
			want := encode(t, encoder, &event)
			event.Facts = facts
			wantText(t, "the value", encode(t, encoder, &event), string(want))
		}
	}
}
