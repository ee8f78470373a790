package sqltarget

import (
	"math/big"
	"reflect"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func FuzzParsedTextSurvivesItsTextForm(f *testing.F) {
	for kind, text := range map[source.Kind]string{
		source.Bool: "1", source.Int64: "-7", source.Float32: "0.1", source.Decimal: "-0.50", source.Binary: "0x00ff",
		source.UUID: "6f9619ff-8b86-d011-b42d-00c04fc964ff", source.Date: "0001-01-01", source.Time: "23:59:59.9999999",
		source.DateTime: "1969-12-31 23:59:59.5", source.Zoned: "2031-03-04T01:02:03-08:00", source.Variant: "time:01:02",
	} {
		f.Add(uint8(kind), []byte(text))
	}
	f.Fuzz(func(t *testing.T, kind uint8, text []byte) {
		form := Type{Kind: source.Kind(kind) % (source.Variant + 1), Scale: 7}
		v, err := convert(bytesValue(text), &Type{Kind: source.Text}, &form)
		if err != nil || form.Kind == 0 || form.Kind == source.Binary || len(text) == 0 {
			return
		}
		again, err := parseText(form.Kind, AppendText(nil, &form, v))
		if err != nil || !reflect.DeepEqual(again, v) {
			t.Errorf("%q is %v, and then %v, %v", text, v, again, err)
		}
	})
}

func FuzzRescalingKeepsTheNumberOrFails(f *testing.F) {
	for _, text := range []string{"0", "-0.00", "-012.30", "999.99", "1000", "0.001", ".5", "1e3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !isDecimal([]byte(text)) {
			return
		}
		number, ok := new(big.Rat).SetString(text)
		if !ok {
			t.Fatalf("%q passed for a decimal", text)
		}
		fits := new(big.Rat).Mul(number, big.NewRat(100, 1)).IsInt() && new(big.Rat).Abs(number).Cmp(big.NewRat(1000, 1)) < 0
		got, err := rescale([]byte(text), 5, 2)
		if (err == nil) != fits || fits && string(got) != number.FloatString(2) {
			t.Errorf("%q became %q, %v", text, got, err)
		}
	})
}
