package files

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	task "github.com/ctcast/ctcast/integration/peer/replicate"
	"github.com/ctcast/ctcast/source"
)

// loadOf reads a full-load file that has no metadata file.
func loadOf(t *testing.T, extension, content string, adjust func(*Config)) ([]string, error) {
	r := newRig(t, task.CSV)
	r.cfg.Types = map[string][]TypedColumn{"hr.*": {{"id", "INT4"}, {"note", "WSTRING(9)"}, {"pay", "numeric(6, 2)"}, {"day", "DATE"}}}
	r.cfg.Keys = map[string][]string{"people": {"ID"}}
	if adjust != nil {
		adjust(&r.cfg)
	}
	r.write("hr.people/LOAD00000001."+extension, content)
	return r.loaded()
}

func TestFilesAsTheyAreSavedGiveTheSameRows(t *testing.T) {
	const clean = "1,\"é,\"\"b\"\"\nc\",1.5,1970-01-02\n2,\"\",,\n3,,-0.01,\n"
	const lines = `{"id":1,"note":"\u00e9,\"b\"\nc","pay":1.5,"day":"1970-01-02"}` + "\n" + `{"note":"","id":2,"pay":null}` + "\n" + `{"ID":"3","pay":-0.01}`
	dialect := func(d Dialect) func(*Config) { return func(c *Config) { c.Dialect = d } }
	utf16 := "\xff\xfe"
	for _, letter := range clean {
		utf16 += string([]byte{byte(letter), 0})
	}
	for name, test := range map[string]struct {
		extension, content string
		adjust             func(*Config)
	}{
		"clean":               {"csv", clean, nil},
		"BOM":                 {"CSV", "\uFEFF" + clean, nil},
		"UTF-16":              {"csv", utf16, nil},
		"CRLF":                {"csv", "1,\"é,\"\"b\"\"\nc\",1.5,1970-01-02\r\n2,\"\",,\r\n\r\n3,,-0.01,\r\n", nil},
		"empty lines":         {"csv", "\n" + clean + "\n\r\n", nil},
		"header":              {"csv", "\uFEFFID, Note,\"pay\",day\n" + clean, nil},
		"header with types":   {"csv", "id:INT4,note:WSTRING(9),\"pay:NUMERIC(6,2)\",day:DATE\n" + clean, nil},
		"header in any order": {"csv", "note,id,day,pay\n\"é,\"\"b\"\"\nc\",1,1970-01-02,1.5\n\"\",2,\"\",\n,3,,-0.01\n", nil},
		"exponents":           {"csv", strings.NewReplacer("1.5", "15e-1", "-0.01", "-1E-02").Replace(clean), nil},
		"code page":           {"csv", strings.ReplaceAll(clean, "é", "\xe9"), func(c *Config) { c.Encoding = "windows-1252" }},
		"tabs and null text": {"csv", "1\t\"é,\"\"b\"\"\nc\"\t1.5\t1970-01-02\n2\t\t@@\t@@\n3\t@@\t-0.01\t@@\n",
			dialect(Dialect{FieldDelimiter: `\t`, RecordDelimiter: `\r\n`, NullValue: "@@", QuoteChar: `"`})},
		"backslash": {"csv", "1;\"é,\\\"b\\\"\nc\";1.5;1970-01-02\n2;\"\";;\n3;;-0.01;\n",
			dialect(Dialect{FieldDelimiter: ";", RecordDelimiter: "\n", QuoteChar: `"`, EscapeChar: `\`})},
		"long delimiters": {"csv", "1|~|é,\"b\"\nc|~|1.5|~|1970-01-02\x01\x022|~|''|~||~|\x01\x023|~||~|-0.01|~|\x01\x02",
			dialect(Dialect{FieldDelimiter: "|~|", RecordDelimiter: "0x0102", QuoteChar: "'"})},
		"JSON":                   {"json", lines, nil},
		"JSON with BOM and CRLF": {"json", "\uFEFF" + strings.ReplaceAll(lines, "\n", "\r\n\r\n") + "\r\n", nil},
	} {
		want := []string{"1|é,\"b\"\nc|1.50|1", "2||NULL|NULL", "3|NULL|-0.01|NULL"}
		if got, err := loadOf(t, test.extension, test.content, test.adjust); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadFileIsRefusedWithItsLineAndCause(t *testing.T) {
	const first, object = "1,\"a\nb\",1,2030-01-31\n", "{\"id\":1}\n\n"
	huge := strings.Repeat("x", maxRecordBytes+1)
	for _, test := range []struct{ extension, content, want string }{
		{"csv", first + "2;secret;1;2030-01-31\n", `line 3: it has 1 fields between delimiters ","`},
		{"csv", first + "2,secret,\"1,234\",\n", `line 3: column "pay" (numeric(6,2)) has a value that does not fit`},
		{"csv", first + "2,secret,1.234,\n", `line 3: column "pay"`},
		{"csv", first + "2,secret,1e-3,\n", `line 3: column "pay"`},
		{"csv", first + ",,,\n", "line 3: it has no value, not even a key"},
		{"csv", first + "2,secret,1,01/02/2030\n", `line 3: column "day"`},
		{"csv", first + "2,secret\xe9,1,\n", "--qlik-csv-encoding"},
		{"csv", first + "2,\"secret,1,\n3,b,1,\n", "line 3: a quote in it is not closed"},
		{"csv", first + "2,secret,1,2030-01-31", "line 3: it has no record delimiter"},
		{"csv", first + `2,secret,1,"2030-01-31"`, "line 3: it has no record delimiter"},
		{"csv", strings.ReplaceAll(first, "\n", "\r\n"), "line 1: it ends in CRLF"},
		{"csv", first + "2,\"" + huge + huge, "line 3: the record is larger than 16 MiB"},
		{"csv", first + "2," + huge + ",1,\n", "line 3: the record is larger than 16 MiB"},
		{"json", object + `{"id":2,"note":"secret`, "line 3: it is not one whole JSON object"},
		{"json", object + `{"id":2} {"id":3}`, "line 3: it is not one whole JSON object"},
		{"json", object + `{"id":2,"id":3}`, `line 3: its member "id" is there twice`},
		{"json", object + `{"id":2,"new":"secret"}`, `line 3: its member "new"`},
		{"json", object + `{"id":2.5}`, `line 3: column "id"`},
		{"json", object + huge, "line 3: the record is larger than 16 MiB"},
		{"zip", first, "it is not CSV, JSON or Parquet"},
	} {
		_, err := loadOf(t, test.extension, test.content, nil)
		wantError(t, err, source.ErrUnreadable, test.want)
		if text := err.Error(); !strings.Contains(text, "LOAD00000001."+test.extension) || strings.Contains(text, "secret") {
			t.Errorf("the error must name the file and no value: %v", err)
		}
	}
}

func TestTypesAreNeverGuessed(t *testing.T) {
	_, err := loadOf(t, "csv", "id,day\n1,2030-01-31\n", func(c *Config) { c.Types = nil })
	wantError(t, err, source.ErrUnreadable, "has no metadata file, so its columns are not known")
}

func TestCutFileHoldsItsTableUntilItIsWhole(t *testing.T) {
	for _, format := range []task.Format{task.CSV, task.GzipCSV, task.JSON, task.Parquet} {
		r := newRig(t, format)
		r.Reload(people())
		name := r.Commit(people(), task.Change{After: task.Row{"1", "Ada"}}, task.Change{After: task.Row{"2", task.Null}})[0]
		whole := r.read(name)
		// A JSON object is whole without its line's end.
		for size := range len(strings.TrimSuffix(whole, "}\n")) {
			r.write(name, whole[:size])
			changes, err := r.drain()
			if wantError(t, err, source.ErrUnreadable, name); changes != nil {
				t.Fatalf("%d bytes of %s give %q", size, format, changes)
			}
		}
		r.write(name, whole)
		r.wantChanges("c >1|Ada", "c >2|NULL")
	}
}

func TestParquetGivesItsOwnTypes(t *testing.T) {
	r := newRig(t, task.Parquet)
	r.NoMetadata = true
	table := people()
	table.Columns = append(table.Columns, task.Column{Name: "pay", Type: "NUMERIC", Size: 30, Scale: 3}, task.Column{Name: "big", Type: "UINT8"},
		task.Column{Name: "at", Type: "DATETIME"}, task.Column{Name: "ok", Type: "BOOLEAN"})
	r.Reload(table, task.Row{"1", "Ada", "-0.005", "18446744073709551615", "1969-12-31 23:59:59.5", "true"})
	rows, err := r.loaded()
	if want := "1|Ada|-0.005|18446744073709551615|-1|1"; err != nil || rows[0] != want || r.cursor.Capture.KeyFault == "" {
		t.Errorf("got %q, %v; want %q, and a key to be asked for", rows, err, want)
	}
}

func textColumns(names ...string) (columns []column) {
	for _, name := range names {
		columns = append(columns, column{Column: typed(name, "STRING", 0, 0, 0)})
	}
	return columns
}

func fuzzedDialects() []Dialect {
	return []Dialect{
		{FieldDelimiter: ",", RecordDelimiter: "\n", QuoteChar: `"`, EscapeChar: `"`},
		{FieldDelimiter: "§", RecordDelimiter: "\r\n", QuoteChar: `"`, EscapeChar: `"`, NullValue: "N"},
		{FieldDelimiter: "|~", RecordDelimiter: "\n", QuoteChar: `'`, EscapeChar: `'`},
		{FieldDelimiter: ";", RecordDelimiter: "\x01\x02", QuoteChar: `"`, EscapeChar: `\`},
	}
}

func FuzzCSVGivesBackTheValuesThatWereWritten(f *testing.F) {
	for i := range fuzzedDialects() {
		f.Add(uint8(i), "a\r\n\"b',§|~;\x01\x02\r", "")
		f.Add(uint8(i), "\n\n", "N")
	}
	f.Fuzz(func(t *testing.T, choice uint8, a, b string) {
		d := fuzzedDialects()[int(choice)%len(fuzzedDialects())]
		if !utf8.ValidString(a) || !utf8.ValidString(b) || d.EscapeChar != d.QuoteChar && strings.Contains(a+b, d.EscapeChar) {
			t.Skip("the dialect cannot write that")
		}
		quoted := func(text string) string {
			return d.QuoteChar + strings.ReplaceAll(text, d.QuoteChar, d.EscapeChar+d.QuoteChar) + d.QuoteChar
		}
		record := quoted(a) + d.FieldDelimiter + d.NullValue + d.FieldDelimiter + quoted(b) + d.RecordDelimiter
		r := newCSVRecords(iotest.OneByteReader(strings.NewReader(record+record)), description{columns: textColumns("x", "y", "z"), dialect: d}, true)
		for range 2 {
			if err := r.next(); err != nil || !slices.Equal(r.textFields, textFields{{a, true}, {d.NullValue, false}, {b, true}}) {
				t.Fatalf("%q gives %+v, %v", record, r.textFields, err)
			}
		}
		if err := r.next(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v at the end", err)
		}
	})
}

func FuzzCSVOfAnyTextEnds(f *testing.F) {
	f.Add(uint8(0), "\r\n\r\"a\r\n\",\r\n,\r")
	f.Add(uint8(3), "y;x\x01\x02\"\\\"\";\xf8\x01")
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		d := fuzzedDialects()[int(choice)%len(fuzzedDialects())]
		r := newCSVRecords(strings.NewReader(text), description{columns: textColumns("x", "y"), dialect: d}, false)
		for records := 1; r.next() == nil; records++ {
			if records > len(text) {
				t.Fatal("there are more records than bytes")
			}
		}
	})
}

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(`{"x":"\ud83d\ude00\/","y":null}`)
	f.Add(`{"y":"\ud83d"}`)
	f.Fuzz(func(t *testing.T, line string) {
		r := newJSONRecords(nil, description{columns: textColumns("x", "y")})
		var want struct{ X, Y *string }
		if !utf8.ValidString(line) || r.parse(line) != nil || json.Unmarshal([]byte(line), &want) != nil {
			return
		}
		for i, value := range []*string{want.X, want.Y} {
			if got := r.textFields[i]; got.present != (value != nil) || got.present && got.text != *value {
				t.Fatalf("got %+v", r.textFields)
			}
		}
	})
}

func FuzzMetadataIsUsableOrRefused(f *testing.F) {
	f.Add(`{"formatInfo":{"options":{"fieldDelimiter":"0x01","escapeChar":""}},"dataInfo":{"columns":[{"name":"a","type":"NUMERIC","precision":3}]}}`)
	f.Add(`{"formatInfo":{"options":null},"dataInfo":{"columns":[{"name":"a","type":"TIME","scale":99}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseMetadata([]byte(text), Defaults().Dialect)
		if err != nil {
			return
		}
		r := newCSVRecords(strings.NewReader("1\n"), d, false)
		if r.next() == nil && r.textFields[0].text == "1" {
			var value source.Value
			if err := r.read(0, &d.columns[0].Column, &decoder{}, &value); err == nil && value.State != source.Present && d.dialect.NullValue != "1" {
				t.Fatalf("a value was read as %+v", value)
			}
		}
	})
}

func TestParquetWithAnyByteChangedIsReadOrRefused(t *testing.T) {
	r := newRig(t, task.Parquet)
	r.Reload(people(), task.Row{"1", "Ada"}, task.Row{"2", task.Null})
	const name = "hr.people/LOAD00000001.parquet"
	whole := r.read(name)
	for i := range len(whole) {
		r.write(name, whole[:i]+string([]byte{whole[i] ^ 0x04})+whole[i+1:])
		rows, err := r.loaded()
		if err != nil {
			wantError(t, err, source.ErrUnreadable, name)
		} else if !slices.Equal(rows, []string{"1|Ada", "2|NULL"}) {
			t.Errorf("a change of byte %d gives %q", i, rows)
		}
	}
}
