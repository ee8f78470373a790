package sqltype

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestValuesSortAsOnTheServer(t *testing.T) {
	// Each list rises; "=" joins equal values.
	for typeName, rising := range map[string][]string{
		"varchar(9)":                              {"= ", "_", "1", "a=A=a  ", "a'c", "a-c", "ab", "e", "é=É", "f"},
		"nvarchar(9)":                             {"=😀", "_", "1", "a=A=a  ", "ab", "ac", "a'c", "a-c", "e", "é=É", "ea", "ss=ß"},
		"varchar(9) Latin1_General_CI_AS":         {"ab", "a-c"},
		"varchar(9) SQL_Latin1_General_CP1_CS_AS": {"A", "a", "B"},
		"nvarchar(9) Latin1_General_CS_AS":        {"a=a ", "A", "ab", "B"},
		"nvarchar(9) Latin1_General_CI_AI":        {"e=É", "f"},
		"nvarchar(9) Latin1_General_100_CI_AS_SC": {"", "😀", "😁"},
		"nvarchar(9) Latin1_General_BIN2":         {"B", "a\t", "a=a ", "aÿ", "aĀ"},
		"varchar(9) Cyrillic_General_CI_AS":       {"z", "а=А", "я"},
		"varbinary(9)":                            {"0x=0x00", "0x0001", "0x01=0x0100", "0xFF"},
		"decimal(38,0)":                           {"-99999999999999999999", "-1", "0", "9223372036854775807", "9223372036854775808"},
		"float":                                   {"-1e300", "-0=0", "1e-300"},
		"datetimeoffset":                          {"2020-01-01 12:00 +02:00=2020-01-01 10:00Z", "2020-01-01 06:00 -05:00"},
		"hierarchyid":                             {"/", "/-1/", "/1/", "/1/5/", "/1.1/", "/2/", "/100/"},
		"uniqueidentifier": {
			"01000000-0000-0000-0000-000000000000", "00000001-0000-0000-0000-000000000000",
			"00000000-0100-0000-0000-000000000000", "00000000-0001-0000-0000-000000000000",
			"00000000-0000-0100-0000-000000000000", "00000000-0000-0001-0000-000000000000",
			"00000000-0000-0000-0001-000000000000", "00000000-0000-0000-0100-000000000000",
			"00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-010000000000",
		},
	} {
		values, ranks := []Value{Null()}, []int{-1}
		for rank, group := range rising {
			for literal := range strings.SplitSeq(group, "=") {
				_, v := valueOf(t, literal, typeName)
				values, ranks = append(values, v), append(ranks, rank)
			}
		}
		checkOrder(t, declared(t, typeName), values, ranks)
	}
}

func checkOrder(t *testing.T, typ Type, values []Value, ranks []int) {
	t.Helper()
	compare := must(Comparator(typ))(t)
	for i, a := range values {
		for j, b := range values {
			want := cmp.Compare(ranks[i], ranks[j])
			sameKey := bytes.Equal(typ.AppendKey(nil, a), typ.AppendKey(nil, b))
			if got := compare(a, b); got != want || sameKey != (want == 0) {
				t.Errorf("%s %s: %q against %q = %d, same key %t; want %d", typ, typ.Collation.Name(), typ.Text(a), typ.Text(b), got, sameKey, want)
			}
		}
	}
}

func TestVariantsSortByFamilyThenValue(t *testing.T) {
	var values []Value
	for _, c := range [][2]string{{"0xFF", "binary(1)"}, {"z", "varchar"}, {"Z", "nvarchar"}, {"2", "int"}, {"2", "money"}, {"1", "real"}, {"2020", "date"}} {
		values = append(values, NewVariant(valueOf(t, c[0], c[1])))
	}
	checkOrder(t, Of(Variant), values, []int{0, 1, 1, 2, 2, 3, 4})
}

func TestTextShortcutAgreesWithSortKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aAbs19 -'_ßéÉæ日ｱ\x00\u0301")
	for _, name := range []string{"varchar(9)", "nvarchar(9)", "varchar(9) Japanese_CS_AS", "varchar(9) Latin1_General_100_CI_AI_SC_UTF8"} {
		typ := declared(t, name)
		order := orderOf(typ)
		word := func() string {
			runes := make([]rune, random.IntN(4))
			for i := range runes {
				runes[i] = alphabet[random.IntN(len(alphabet))]
			}
			return typ.NewText(string(runes)).raw
		}
		for range 5000 {
			a, b := word(), word()
			if got, want := order.compare(a, b), bytes.Compare(order.appendKey(nil, a), order.appendKey(nil, b)); got != want {
				t.Fatalf("%s: %q against %q = %d, but their keys give %d", name, a, b, got, want)
			}
		}
	}
}

func TestCommonTypeFollowsPrecedence(t *testing.T) {
	for _, c := range []struct {
		column, operand, want string
		seeks                 bool
	}{
		{"varchar(9)", "nvarchar(3)", "nvarchar(9)", false},
		{"nvarchar(3)", "varchar(9)", "nvarchar(9)", true},
		{"binary(10)", "varbinary(max)", "varbinary(max)", true},
		{"int", "decimal(5,2)", "decimal(12,2)", true},
		{"varchar(9)", "int", "int", false},
		{"datetime", "datetime2(3)", "datetime2(7)", true},
	} {
		column := declared(t, c.column)
		got := must(Common(column, declared(t, c.operand)))(t)
		if got.String() != c.want || KeepsOrder(column, got) != c.seeks {
			t.Errorf("%s with %s = %s, seeks %t; want %s, %t", c.column, c.operand, got, KeepsOrder(column, got), c.want, c.seeks)
		}
	}
	_, err := Common(Of(Time), Of(DateTimeOffset))
	if got := outcome(Type{}, Null(), err); got != "error 402" {
		t.Errorf("time with datetimeoffset gives %s, want error 402", got)
	}
}

func TestLikeMatchesUnderTheCollation(t *testing.T) {
	for _, c := range []struct {
		typeName, text, pattern string
		want                    bool
	}{
		{"varchar", "dbo_Orders_CT", "%[_]ct", true},
		{"varchar", "dboxCT", "%!_CT", false},
		{"varchar", "50%", "__!%", true},
		{"varchar", "abcabd", "%ab[d-f]", true},
		{"varchar", "a", "[^a-c]", false},
		{"varchar", "", "%", true},
		{"varchar", "a ", "a", true},
		{"nvarchar", "a ", "a", false},
		{"varchar", "a", "a ", false},
		{"nvarchar Latin1_General_CS_AS", "A", "a", false},
	} {
		typ := declared(t, c.typeName)
		if got := Like(typ, typ.NewText(c.text), typ.NewText(c.pattern), '!'); got != c.want {
			t.Errorf("%s %q LIKE %q = %t", c.typeName, c.text, c.pattern, got)
		}
	}
}
