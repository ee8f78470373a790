package template_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/template"
)

var placeholders = template.OfTables()

func TestValuesAreFilledInOnce(t *testing.T) {
	parsed, err := template.Parse("{prefix}: {table}/{table}", placeholders...)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := parsed.Expand(template.Values{"prefix": "{table}", "table": "é"}), "{table}: é/é"; got != want {
		t.Errorf("it expands to %q, not %q", got, want)
	}
	if got, want := parsed.Stem(template.Values{"prefix": "p"}), "p: "; got != want {
		t.Errorf("its stem is %q, not %q", got, want)
	}
	if !parsed.Has("table") || parsed.Has("schema") {
		t.Error("Has is wrong")
	}
}

var mistakes = []struct{ text, place, nearest string }{
	{"{prefix}.{tabel}", `"{tabel}" at character 10 is not one of {prefix}, {database}, {schema}, {table}`, "{prefix}.{table}"},
	{"{Schema}_{TABLE}", `"{Schema}" at character 1`, "{schema}_{table}"},
	{"cdc.${table}", `"${table}" at character 5`, "cdc.{table}"},
	{"cdc.{{ .Table }}", `"{{ .Table }}" at character 5`, "cdc.{table}"},
	{"{prefix.{table}", `"{prefix" at character 1`, "{prefix}.{table}"},
	{"cdc.{table", `"{table" at character 5`, "cdc.{table}"},
	{"cdc.table}", `"}" at character 10 closes no placeholder`, "cdc.table_"},
	{"é/{table}", `"é" at character 1 is not allowed in a topic's name`, "__{table}"},
	{"cdc {table}", `" " at character 4`, "cdc_{table}"},
}

func TestAMistakeIsRefusedWithItsPlaceAndTheNearestForm(t *testing.T) {
	for _, m := range mistakes {
		_, err := template.ParseTopic(m.text, placeholders...)
		if err == nil || !strings.HasPrefix(err.Error(), m.place) || nearestIn(err) != m.nearest {
			t.Errorf("%s gives %v, not %s and %s", m.text, err, m.place, m.nearest)
		}
	}
}

func TestWhatCanNameNoTopicIsRefused(t *testing.T) {
	for _, text := range []string{"", "..", strings.Repeat("x", 249) + "{table}", strings.Repeat("{", 1<<20)} {
		if _, err := template.ParseTopic(text, placeholders...); err == nil || len(err.Error()) > 200 {
			t.Errorf("%.20q gives %.300v", text, err)
		}
	}
}

func nearestIn(err error) string {
	const lead = "; the nearest valid form is "
	at := strings.LastIndex(err.Error(), lead)
	if at < 0 {
		return ""
	}
	nearest, _ := strconv.Unquote(err.Error()[at+len(lead):])
	return nearest
}

func FuzzParseTopic(f *testing.F) {
	f.Add("{prefix}.{database}.{schema}.{table}")
	for _, m := range mistakes {
		f.Add(m.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := template.ParseTopic(text, placeholders...)
		if err != nil {
			if nearestIn(err) == "" || len(text) > 100 {
				return
			}
			text = nearestIn(err)
			parsed, err = template.ParseTopic(text, placeholders...)
		}
		if err != nil || parsed.String() != text {
			t.Fatalf("%q is read as %q: %v", text, parsed, err)
		}
		if err := kafka.CheckTopicName(parsed.Expand(template.Values{"prefix": "p", "database": "d", "schema": "s", "table": "t"})); err != nil {
			t.Fatal(err)
		}
	})
}
