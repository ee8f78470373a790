package sqlreader

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/source"
)

func TestValuesAreExactOrRefused(t *testing.T) {
	const refused = "refused"
	west := time.FixedZone("", -8*3600)
	for _, c := range []struct {
		kind source.Kind
		from driver.Value
		want string
	}{
		{source.Decimal, "-.5", "-0.50"}, {source.Decimal, " +012,3 ", "12.30"}, {source.Decimal, "-0.000", "0.00"}, {source.Decimal, int64(7), "7.00"},
		{source.Decimal, "0.125", refused}, {source.Decimal, "1000", refused}, {source.Decimal, "NaN", refused}, {source.Decimal, "1e2", refused},
		{source.Decimal, 0.5, refused}, {source.Decimal, "", refused},
		{source.Int32, int64(math.MaxInt32 + 1), refused}, {source.Int64, []byte("-12"), "-12"},
		{source.Bool, []byte("1"), "true"}, {source.Bool, "f", "false"}, {source.Bool, int64(2), refused},
		{source.Float32, 0.1, "0.10000000149011612"},
		{source.Text, []byte("pad  "), "pad  "},
		{source.UUID, "00112233-4455-6677-8899-AABBCCDDEEFF", "00112233-4455-6677-8899-aabbccddeeff"},
		{source.Date, "0001-01-01", "0001-01-01"}, {source.Date, "2023-02-29", refused}, {source.Date, "0044-03-15 BC", refused},
		{source.Date, time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "1969-12-31"},
		{source.Time, "24.00.00", "24:00:00"}, {source.Time, "24:00:01", refused},
		{source.Time, time.Date(1, 1, 1, 1, 2, 3, 400, time.UTC), "01:02:03.0000004"},
		{source.DateTime, "2017-04-14-07.11.15.000001", "2017-04-14 07:11:15.000001"},
		{source.DateTime, "2017-04-14-24.00.00.000000000000", "2017-04-15 00:00:00"},
		{source.DateTime, "2017-04-14 07:11:15.0000000001", refused}, {source.DateTime, "infinity", refused},
		{source.Millis, time.Date(2020, 1, 1, 0, 0, 0, 6666666, time.UTC), "2020-01-01 00:00:00.007"},
		{source.Zoned, "2017-04-14 07:11:15:120 - 03:30", "2017-04-14 07:11:15.12-03:30"},
		{source.Zoned, "2017-04-14T07:11:15+02", "2017-04-14 07:11:15+02:00"}, {source.Zoned, "2017-04-14 07:11:15", refused},
		{source.Zoned, time.Date(2031, 3, 4, 1, 2, 3, 0, west), "2031-03-04 01:02:03-08:00"},
		{source.Zoned, time.Unix(0, 0), "1970-01-01 00:00:00+00:00"},
	} {
		column := source.Column{Name: "c", Kind: c.kind, Precision: 5, Scale: 2}
		value, err := new(Decoder).Value(&column, Cell{c.from})
		got := fmt.Sprint(argument(column, value))
		if errors.Is(err, source.ErrUnreadable) {
			got = refused
		}
		if got != c.want {
			t.Errorf("%#v of kind %d is %q, want %q", c.from, c.kind, got, c.want)
		}
	}
}

func FuzzADecimalKeepsItsValue(f *testing.F) {
	f.Add("-0012.50")
	f.Add(",5")
	f.Fuzz(func(t *testing.T, text string) {
		made, ok := appendDecimal(nil, []byte(text), 31, 6)
		if !ok {
			return
		}
		want, _ := new(big.Rat).SetString(strings.Replace(strings.TrimSpace(text), ",", ".", 1))
		if want == nil || want.FloatString(6) != string(made) {
			t.Errorf("%q became %q", text, made)
		}
	})
}

func FuzzAMomentSurvivesBeingBound(f *testing.F) {
	f.Add("2017-04-14-07.11.15.000001")
	f.Add("0001-01-01 00:00:00.5-14:00")
	f.Add("24:00:00")
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []source.Kind{source.Date, source.Time, source.DateTime, source.Zoned} {
			// The end of the last day is in the year 10000.
			if value, ok := parseMoment([]byte(text), kind); ok && !strings.HasPrefix(text, "9999-12-31") {
				if again, ok := parseMoment([]byte(formatMoment(kind, value)), kind); !ok || !Equal(value, again) {
					t.Errorf("%q is bound as %q", text, formatMoment(kind, value))
				}
			}
		}
	})
}
