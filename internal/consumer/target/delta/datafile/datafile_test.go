package datafile

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/ctcast/ctcast/source"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func typeNamed(t *testing.T, name string) Type {
	t.Helper()
	name, form, _ := strings.Cut(name, " ")
	parsed, ok := ParseType(name, form)
	if !ok {
		t.Fatalf("no type %s", name)
	}
	return parsed
}

func TestAValueChangesTypeOnlyIfNothingIsLost(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ from, value, to, want string }{
		{"integer", "32767", "short", "32767"},
		{"integer", "32768", "short", refused},
		{"long", "2147483648", "integer", refused},
		{"integer", "2", "boolean", refused},
		{"integer", "-999", "decimal(5,2)", "-999.00"},
		{"integer", "1000", "decimal(5,2)", refused},
		{"decimal(5,2)", "10.00", "integer", "10"},
		{"decimal(5,2)", "10.01", "integer", refused},
		{"decimal(5,2)", "-0.10", "decimal(1,1)", "-0.1"},
		{"decimal(5,2)", "0.15", "decimal(30,1)", refused},
		{"long", "9007199254740993", "double", refused},
		{"double", "0.5", "float", "0.5"},
		{"double", "0.1", "float", refused},
		{"string", "1e3", "decimal(9,0)", refused},
		{"string", "x", "binary", refused},
		{"string", "\xff", "string", refused},
		{"integer", "7", "string", "7"},
		{"date", "1969-12-31", "timestamp_ntz", "1969-12-31T00:00:00.0000000"},
		{"timestamp_ntz", "1969-12-31T00:00:01.0000000", "date", refused},
		{"string date-time", "2030-01-02T03:04:05.1234560", "timestamp_ntz", "2030-01-02T03:04:05.1234560"},
		{"string date-time", "2030-01-02T03:04:05.1234567", "timestamp_ntz", refused},
		{"string date-time-offset", "2030-01-02T03:04:05.0000000+01:00", "timestamp", refused},
	} {
		from, to := typeNamed(t, c.from).Source(), typeNamed(t, c.to)
		v, ok := parseText([]byte(c.value), from)
		v.State = source.Present
		got := refused
		if stored, err := to.Encode(from, v); err == nil {
			v, err = to.Decode(to.Source(), stored)
			must(t, err)
			got = string(appendText(nil, to.kind, v))
		}
		if !ok || got != c.want {
			t.Errorf("%s %q as %s is %s, want %s", c.from, c.value, c.to, got, c.want)
		}
	}
}

func TestTypesWidenAndNeverNarrow(t *testing.T) {
	for _, c := range [][3]string{
		{"short", "long", "long"}, {"long", "short", "long"}, {"float", "double", "double"}, {"double", "float", "double"},
		{"integer", "decimal(5,2)", "decimal(12,2)"}, {"decimal(9,2)", "decimal(9,4)", "decimal(11,4)"},
		{"long", "decimal(9,0)", "long"}, {"decimal(38,0)", "decimal(38,1)", "decimal(38,0)"},
		{"date", "timestamp_ntz", "timestamp_ntz"}, {"timestamp_ntz", "string date-time", "string date-time"},
		{"string date-time", "date", "string date-time"}, {"integer", "string", "integer"},
	} {
		if got := typeNamed(t, c[0]).Widened(typeNamed(t, c[1])); got != typeNamed(t, c[2]) {
			t.Errorf("%s and %s make %v, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestKeysSortAsTheirValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	type key struct {
		text           string
		whole, decimal int64
	}
	draw := func() (key, []byte) {
		k := key{whole: []int64{math.MinInt64, -1, 0, 256}[random.IntN(4)], decimal: random.Int64N(600) - 300}
		for range random.IntN(3) {
			k.text += []string{"\x00", "\x01", "\xff"}[random.IntN(3)]
		}
		row := Row{parquet.ByteArrayValue([]byte(k.text)), parquet.Int64Value(k.whole), decimalType(38, 0).decimalValue(big.NewInt(k.decimal))}
		return k, row.AppendKey(nil, []int{0, 1, 2})
	}
	for range 20_000 {
		a, aBytes := draw()
		b, bBytes := draw()
		if want := cmp.Or(cmp.Compare(a.text, b.text), cmp.Compare(a.whole, b.whole), cmp.Compare(a.decimal, b.decimal)); bytes.Compare(aBytes, bBytes) != want {
			t.Fatalf("%#v and %#v are in the wrong order", a, b)
		}
	}
}

func TestTheFormOfKeysNeverChanges(t *testing.T) {
	row := Row{{}, parquet.Int32Value(-2), parquet.ByteArrayValue([]byte("a\x00")), parquet.BooleanValue(true)}
	if got, want := fmt.Sprintf("%x", row.AppendKey(nil, []int{0, 1, 2, 3})), "00"+"017ffffffffffffffe"+"016100ff0000"+"0101"; got != want {
		t.Errorf("key %s, want %s", got, want)
	}
}

func FuzzDecimalsKeepTheirValue(f *testing.F) {
	f.Add("-0099999999999999999999999999999999.5000000", uint8(6))
	f.Add("-.5", uint8(1))
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		wide := decimalType(maxPrecision, int(scale%39))
		if unscaled, ok := parseDecimal([]byte(text), wide.precision, wide.scale); ok {
			back := string(decimalText(unscaledOf(wide.decimalValue(unscaled)), wide.scale))
			want, isNumber := new(big.Rat).SetString(text)
			if got, _ := new(big.Rat).SetString(back); !isNumber || got.Cmp(want) != 0 {
				t.Errorf("%q came back as %q", text, back)
			}
		}
	})
}

func TestRowsSurvivePagesAndRowGroups(t *testing.T) {
	const rows = 9000
	columns := []Column{{"z", plainType(Long)}, {"a", plainType(String)}}
	rowOf := func(n int) Row {
		if n%7 == 0 {
			return Row{parquet.Int64Value(int64(n)), {}}
		}
		return Row{parquet.Int64Value(int64(n)), parquet.ByteArrayValue(bytes.Repeat([]byte(fmt.Sprint(n)), 600))}
	}
	var data bytes.Buffer
	writer := NewWriter(&data, columns, []int{0})
	for n := range rows {
		must(t, writer.Write(rowOf(n)))
	}
	stats, err := writer.Close()
	must(t, err)
	if want := `{"numRecords":9000,"minValues":{"z":0},"maxValues":{"z":8999},"nullCount":{"z":0}}`; stats != want {
		t.Errorf("stats %s, want %s", stats, want)
	}
	file, err := Open(bytes.NewReader(data.Bytes()), writer.Size())
	must(t, err)
	n := 0
	must(t, file.Scan(columns, func(row Row) error {
		if want := rowOf(n); !parquet.Equal(row[0], want[0]) || !parquet.Equal(row[1], want[1]) {
			t.Fatalf("row %d differs", n)
		}
		n++
		return nil
	}))
	if groups := len(file.content.RowGroups()); n != rows || groups < 2 {
		t.Errorf("%d rows in %d groups", n, groups)
	}
}

func TestOtherEnginesFormsAreRead(t *testing.T) {
	var data bytes.Buffer
	writer := parquet.NewWriter(&data, parquet.Compression(&parquet.Zstd), parquet.NewSchema("spark", parquet.Group{
		"A": parquet.Leaf(parquet.Int96Type), "b": parquet.Timestamp(parquet.Millisecond), "c": parquet.Decimal(2, 5, parquet.FixedLenByteArrayType(3)),
	}))
	_, err := writer.WriteRows([]parquet.Row{{
		parquet.Int96Value(deprecated.Int96{5000, 0, 2_440_589}).Level(0, 0, 0), parquet.Int64Value(-7).Level(0, 0, 1),
		parquet.FixedLenByteArrayValue([]byte{0xff, 0xff, 0x85}).Level(0, 0, 2),
	}})
	must(t, err)
	must(t, writer.Close())
	file, err := Open(bytes.NewReader(data.Bytes()), int64(data.Len()))
	must(t, err)
	var got string
	must(t, file.Scan([]Column{{"a", plainType(Timestamp)}, {"b", plainType(Timestamp)}, {"c", decimalType(5, 2)}, {"d", plainType(Long)}},
		func(row Row) error {
			got = fmt.Sprint(row[0].Int64(), row[1].Int64(), row[2].Int32(), row[3].IsNull())
			return nil
		}))
	if want := "86400000005 -7000 -123 true"; got != want {
		t.Errorf("read %q, want %q", got, want)
	}
	if err := file.Scan([]Column{{"c", decimalType(5, 1)}}, nil); err == nil {
		t.Error("a decimal was read at another scale")
	}
}

func TestTheChecksumNeverChanges(t *testing.T) {
	sum := newChecksum([]Column{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}, {Name: "e"}, {Name: "f"}})
	sum.include(make(Row, 6))
	sum.include(Row{
		parquet.BooleanValue(true), parquet.Int32Value(-1), parquet.Int64Value(2), parquet.FloatValue(0.5), parquet.DoubleValue(math.NaN()),
		parquet.ByteArrayValue([]byte("text")),
	})
	if want := uint64(0xf15846c7c8065d3); sum.total != want {
		t.Errorf("the checksum is %#x, want %#x", sum.total, want)
	}
}

func FuzzShortBoundsEncloseTheValue(f *testing.F) {
	for _, part := range []string{"a", "\x7f", "é", "a日", "\U0010ffff", "\ud7ff", "\xff", "\x80", "a\xff"} {
		f.Add([]byte(part))
	}
	f.Fuzz(func(t *testing.T, part []byte) {
		value := bytes.Repeat(part, boundBytes+1)
		lower, upper := lowerBound(value), upperBound(value)
		if bytes.Compare(lower, value) > 0 || bytes.Compare(value, upper) > 0 || utf8.Valid(value) && (!utf8.Valid(lower) || !utf8.Valid(upper)) {
			t.Errorf("%q has the bounds %q and %q", part, lower, upper)
		}
	})
}

func TestALargeValueIsWrittenOnce(t *testing.T) {
	value := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	var data bytes.Buffer
	writer := NewWriter(&data, []Column{{"a", plainType(Binary)}, {"b", plainType(String)}}, nil)
	must(t, writer.Write(Row{parquet.ByteArrayValue(value), parquet.ByteArrayValue(value)}))
	_, err := writer.Close()
	must(t, err)
	if data.Len() > 2*len(value)+10_000 {
		t.Errorf("two values of %d bytes take %d", len(value), data.Len())
	}
}
