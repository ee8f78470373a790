package condition_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/source"
)

func orders() *source.Capture {
	return &source.Capture{
		Name: "dbo_orders",
		Columns: []source.Column{
			{Name: "id", SQLType: "int", Kind: source.Int32},
			{Name: "Status", SQLType: "varchar(8)", Kind: source.Text},
			{Name: "paid", SQLType: "bit", Kind: source.Bool},
			{Name: "total", SQLType: "decimal(5,2)", Kind: source.Decimal, Precision: 5, Scale: 2},
			{Name: "weight", SQLType: "real", Kind: source.Float32},
			{Name: "day", SQLType: "date", Kind: source.Date},
			{Name: "hour", SQLType: "time(1)", Kind: source.Time, Scale: 1},
			{Name: "old", SQLType: "datetime", Kind: source.Millis},
			{Name: "seen", SQLType: "datetime2(3)", Kind: source.DateTime, Scale: 3},
			{Name: "sent", SQLType: "datetimeoffset(0)", Kind: source.Zoned},
			{Name: "uid", SQLType: "uniqueidentifier", Kind: source.UUID},
			{Name: "raw", SQLType: "varbinary(4)", Kind: source.Binary},
			{Name: "any", SQLType: "sql_variant", Kind: source.Variant},
			{Name: "body", SQLType: "varchar(max)", Kind: source.Text},
			{Name: "gone", SQLType: "int", Kind: source.Int32},
			{Name: "card", SQLType: "int", Kind: source.Int32},
			{Name: "greek", SQLType: "varchar(8)", Kind: source.Text},
			{Name: "Twin", SQLType: "int", Kind: source.Int32},
			{Name: "TWIN", SQLType: "int", Kind: source.Int32},
		},
		Computed:   []source.Computed{{Column: source.Column{Name: "vat"}}},
		Uncaptured: []string{"vat", "later"},
		Dropped:    []string{"gone"},
		Garbled:    []string{"greek"},
		Guarded:    map[string]string{"card": "is masked"},
		Untestable: map[string]string{"body": "is large"},
	}
}

func filter(text string) (*source.Condition, error) {
	return condition.Filter(text, orders(), source.Database{Filters: true})
}

func standardForms() map[string]string {
	return map[string]string{
		"a=1":                                     "a = 1",
		"\r\n\t[a]\u00a0!=N'it''s'\r\n":           "a <> 'it''s'",
		`"order date" >= '2026-01-01'`:            "[order date] >= '2026-01-01'",
		"[a]]b] = 0xab or [like] = true":          "[a]]b] = 0xAB OR [like] = TRUE",
		"größe < -1.5e3":                          "größe < -1.5e3",
		"5 < a and 7 >= b":                        "a > 5 AND b <= 7",
		"a = 1 or b = 2 and c = 3":                "a = 1 OR b = 2 AND c = 3",
		"((a = 1 or b = 2)) and (c = 3 and d=4)":  "(a = 1 OR b = 2) AND c = 3 AND d = 4",
		"not a = 1 and not (b = 2 and c = 3)":     "NOT a = 1 AND NOT (b = 2 AND c = 3)",
		"not a is null or not not b is null":      "a IS NOT NULL OR NOT b IS NOT NULL",
		"a not in (1,2) and a between 1 and 9":    "a NOT IN (1, 2) AND a BETWEEN 1 AND 9",
		"a not like 'x!%%' escape '!'":            "a NOT LIKE 'x!%%' ESCAPE '!'",
		"a = '''; DROP TABLE t --' or where = ''": "a = '''; DROP TABLE t --' OR where = ''",
	}
}

func TestConditionsHaveOneStandardForm(t *testing.T) {
	for text, want := range standardForms() {
		parsed, err := condition.Parse(text)
		if err != nil || parsed.String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, parsed, err, want)
		}
	}
}

func TestJoinKeepsEachConditionWhole(t *testing.T) {
	either, _ := condition.Parse("a = 1 OR b = 2")
	both, _ := condition.Parse("c = 3 AND d = 4")
	if got := condition.Join([]*condition.Condition{either, both}); got != "(a = 1 OR b = 2) AND c = 3 AND d = 4" {
		t.Error(got)
	}
	if got := condition.Join([]*condition.Condition{either}); got != either.String() {
		t.Error(got)
	}
}

func mistakes() map[string][]string {
	var wide []string
	for i := range 25 {
		wide = append(wide, fmt.Sprintf("c%d = 1", i))
	}
	return map[string][]string{
		"":                         {"at its end", "expected a column"},
		"id = 1 AND":               {"at its end", "expected a column"},
		"größe == 1":               {"character 7", "write = in place of =="},
		"id = 1 && paid = 1":       {"character 8", "write AND"},
		"id = 1 ADN paid = 1":      {"character 8", "did you mean AND?"},  //nolint:misspell // the mistake under test
		"status LIEK 'a%'":         {"character 8", "did you mean LIKE?"}, //nolint:misspell // the mistake under test
		"status = open":            {"character 10", `"'open'"`},
		`status = "open"`:          {"character 10", `"'open'"`},
		"status = ‘open’":          {"straight single quotes"},
		"status = 'open":           {"character 10", "closing ' is missing"},
		"status = NULL":            {"status IS NULL"},
		"status != null":           {"status IS NOT NULL"},
		"id NOT IN (1, NULL)":      {"character 15", "id IS NULL"},
		"id IN 1, 2":               {"id IN (1, 2)"},
		"id IN (SELECT id FROM t)": {"no functions or queries"},
		"id BETWEEN 1, 2":          {"BETWEEN 1 AND 9"},
		"paid":                     {"at its end", "paid = 1"},
		"paid IS TRUE":             {"NULL or NOT NULL"},
		"WHERE id = 1":             {"leave out the word WHERE"},
		"o.id = 1":                 {"character 2", "without its table"},
		"YEAR(day) = 2026":         {"no functions"},
		"day > GETDATE()":          {"no functions"},
		"day > 2026-03-01":         {"character 7", "single quotes"},
		"id % 2 = 0":               {"no arithmetic"},
		"1 = 1":                    {"character 5", "expected a column"},
		"id = 1; DROP TABLE t":     {"character 7", "no such character"},
		"id = 1 -- or 2":           {"no comments"},
		"(id = 1":                  {"at its end", "AND, OR or )"},
		"id = 1)":                  {"closes none"},
		"raw = 0xABC":              {"pairs of hex digits"},
		"status = '\xff'":          {"UTF-8"},
		"where (id = 1)":           {"leave out the word WHERE"},
		"id => 1":                  {"character 4", "write >= in place of =>"},
		"id !> 1":                  {"write <= in place of !>"},
		"1 < id < 9":               {"character 8", "id > 1 AND id < 9"},
		"total > 1,000":            {"without commas"},
		"status NOT NULL":          {"status IS NOT NULL"},
		"status LIKE a%":           {"LIKE 'A%'"},
		"status ~ 'a'":             {"use LIKE"},
		"status = 'a' OR 'b'":      {"character 17", "status IN ("},
		"order date > 1":           {"[order date]"},
		"day > DATE '2026-03-01'":  {"character 7", `only "'2026-03-01'"`},
		"day > CURRENT_TIMESTAMP":  {"no functions"},
		"id = \x1b[2J":             {`\x1b`},

		strings.Repeat("(", 10_000):                    {"at most 16 deep"},
		strings.Repeat("NOT ", 17) + "id = 1":          {"at most 16 deep"},
		strings.Repeat(" ", 1<<20):                     {"limit of 16 KiB"},
		"id IN (0" + strings.Repeat(",1", 256) + ")":   {"at most 256 values"},
		"status = '" + strings.Repeat("x", 2001) + "'": {"at most 2000 bytes"},
		strings.Join(wide, " OR "):                     {"at most 24 columns"},
		"statsu = 'a'":                                 {"character 1", `the nearest is "Status"`},
		"twin = 1":                                     {"could mean any"},
		"vat = 1":                                      {"is computed"},
		"later = 1":                                    {"not captured"},
		"gone IS NULL":                                 {"was dropped"},
		"card = 1":                                     {"is masked"},
		"body IS NULL":                                 {"is large"},
		"greek = 'a'":                                  {"another code page"},
		"[any] = 1":                                    {"sql_variant"},
		"id = '5'":                                     {"character 6", `write "5"`},
		"status = 5":                                   {`write "'5'"`},
		"id = 1.5":                                     {"a whole number"},
		"id = 9223372036854775808":                     {"a whole number"},
		"id LIKE '1%'":                                 {"LIKE needs text"},
		"paid = 2":                                     {"0, 1, TRUE or FALSE"},
		"total = 1.234":                                {"3 digits before its point and 2 after"},
		"total < 1000":                                 {"3 digits before its point"},
		"weight < 1e99":                                {"range"},
		"day = '01/03/2026'":                           {"'2026-03-01'"},
		"day = '2026-02-30'":                           {"'2026-03-01'"},
		"seen > '2026-03-01 09:30:00.0001'":            {"at most 3 decimals"},
		"old > '1700-01-01'":                           {"1753"},
		"sent > '2026-03-01 09:30:00'":                 {"with its offset"},
		"uid = 'x'":                                    {"an id such as"},
		"status LIKE 'a' ESCAPE '!!' AND status LIKE 'b%'": {"one ASCII character"},
	}
}

func TestAMistakeIsRefusedWithItsPlaceAndAValidForm(t *testing.T) {
	for text, parts := range mistakes() {
		_, err := filter(text)
		for _, part := range parts {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%.60q: got %v, want %q in it", text, err, part)
			}
		}
	}
}

func TestAFilterNeedsASourceThatCanDecideIt(t *testing.T) {
	if _, err := condition.Filter("id = 1", orders(), source.Database{}); err == nil {
		t.Error("a source without conditions took one")
	}
	unordered := orders()
	unordered.Unordered = true
	if _, err := condition.Filter("id = 1", unordered, source.Database{Filters: true}); err == nil {
		t.Error("a capture without an order took a filter")
	}
}

func TestValuesTakeTheirColumnsTypes(t *testing.T) {
	for text, want := range map[string]source.Value{
		"ID = -1e3":                                    {Int: -1000},
		"status = 'longer than eight'":                 {Bytes: []byte("longer than eight")},
		"paid = true":                                  {Int: 1},
		"total = -.5":                                  {Bytes: []byte("-0.50")},
		"total = 999.990":                              {Bytes: []byte("999.99")},
		"weight = 0.1":                                 {Int: int64(math.Float64bits(float64(float32(0.1))))},
		"day = '1969-12-30'":                           {Int: -2},
		"hour = '01:00:02.5'":                          {Int: 3602, Nanos: 500_000_000},
		"old = '1970-01-02'":                           {Int: 86400},
		"seen = '1970-01-01T00:01:00.007'":             {Int: 60, Nanos: 7_000_000},
		"sent = '1970-01-01 01:00:00 -02:30'":          {Int: 3600, Offset: -150},
		"raw = 0x00ff":                                 {Bytes: []byte{0, 255}},
		"uid = '00000000-0000-0000-0000-0000000000FF'": {Bytes: append(make([]byte, 15), 255)},
	} {
		bound, err := filter(text)
		want.State = source.Present
		if err != nil || !reflect.DeepEqual(bound.Values, []source.Value{want}) {
			t.Errorf("%s gives %+v, %v; want %+v", text, bound, err, want)
		}
	}
}

func TestMayMatchRulesOutOnlyWhatNoServerCouldMatch(t *testing.T) {
	for text, want := range map[string]bool{
		"id = 5": true, "id <> 5": false, "id < 5": false, "id <= 5": true, "id > 5": false, "id >= 5": true,
		"id IN (4, 5)": true, "id NOT IN (4, 5)": false, "id BETWEEN 6 AND 9": false, "id NOT BETWEEN 6 AND 9": true,
		"status = 'b'": true, "NOT status = 'a'": true, "status IS NULL": false,
		"id = 4 AND status = 'a'": false, "id = 4 OR status = 'b'": true, "NOT (id = 5 OR status = 'b')": false,
		"day IS NULL": true, "day = '2026-03-01'": false, "NOT day = '2026-03-01'": false, "NOT (day = '2026-03-01' AND id = 4)": true,
	} {
		bound, err := filter(text)
		if err != nil {
			t.Fatal(err)
		}
		values := map[string]source.Value{"id": {State: source.Present, Int: 5}, "Status": {State: source.Present, Bytes: []byte("a")}}
		var row source.Row
		for _, column := range bound.Columns() {
			row = append(row, values[column.Name])
		}
		if got := condition.MayMatch(bound, bound.Columns(), row); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

// The standard form is what the state stores, so it must mean what the text did.
func FuzzCondition(f *testing.F) {
	for text := range standardForms() {
		f.Add(text)
	}
	for text := range mistakes() {
		f.Add(text[:min(len(text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		bound, bindErr := filter(text)
		if bindErr != nil && strings.ContainsAny(bindErr.Error(), "\x1b\r\n") {
			t.Fatalf("the error has a control character: %q", bindErr)
		}
		parsed, err := condition.Parse(text)
		if err != nil {
			return
		}
		again, err := condition.Parse(parsed.String())
		if err != nil || again.String() != parsed.String() {
			t.Fatalf("%q has the standard form %q, which gives %v, %v", text, parsed, again, err)
		}
		if rebound, _ := filter(parsed.String()); !reflect.DeepEqual(bound, rebound) {
			t.Fatalf("%q and its standard form %q differ", text, parsed)
		}
	})
}
