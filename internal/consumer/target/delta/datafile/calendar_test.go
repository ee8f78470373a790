package datafile

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

func TestEveryJulianDayKeepsItsYearMonthAndDay(t *testing.T) {
	day := int64(-719_164) // 0001-01-01
	for year := 1; day < firstSharedDay; year++ {
		for month, days := range []int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31} {
			if month == 1 && year%4 == 0 {
				days++
			}
			for n := 1; n <= days && day < firstSharedDay; n++ {
				if got, want := gregorianDay(day), time.Date(year, time.Month(month+1), n, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay; got != want {
					t.Fatalf("%04d-%02d-%02d is day %d, want %d", year, month+1, n, got, want)
				}
				day++
			}
		}
	}
}

func TestAFootersKeysDecideTheCalendar(t *testing.T) {
	const julian, gregorian = -719_164, -719_162
	type footer map[string]string
	for name, c := range map[string]struct {
		footer footer
		// want has the day of a date, a timestamp and an INT96 timestamp.
		want      [3]int64
		ambiguous bool
		err       error
	}{
		"no version":   {footer: footer{legacyDateTimeKey: ""}, want: [3]int64{julian, julian, julian}, ambiguous: true},
		"corrected":    {footer: footer{sparkVersionKey: "4.0.1"}, want: [3]int64{julian, julian, julian}},
		"legacy":       {footer: footer{sparkVersionKey: "4.0.1", legacyDateTimeKey: "", sparkZoneKey: "UTC"}, want: [3]int64{gregorian, gregorian, julian}},
		"legacy INT96": {footer: footer{sparkVersionKey: "3.2.0", legacyInt96Key: "", sparkZoneKey: "Etc/UTC"}, want: [3]int64{julian, julian, gregorian}},
		"Spark 3.0":    {footer: footer{sparkVersionKey: "3.0.1", sparkZoneKey: "UTC"}, want: [3]int64{julian, julian, gregorian}},
		"Spark 2":      {footer: footer{sparkVersionKey: "2.4.8"}, err: errLegacyZone},
		"another zone": {footer: footer{sparkVersionKey: "4.0.1", legacyInt96Key: "", sparkZoneKey: "Europe/Paris"}, err: errLegacyZone},
	} {
		options := []parquet.WriterOption{parquet.NewSchema("spark", parquet.Group{
			"a": parquet.Date(), "b": parquet.Timestamp(parquet.Microsecond), "c": parquet.Leaf(parquet.Int96Type),
		})}
		for key, value := range c.footer {
			options = append(options, parquet.KeyValueMetadata(key, value))
		}
		var data bytes.Buffer
		writer := parquet.NewWriter(&data, options...)
		_, err := writer.WriteRows([]parquet.Row{{
			parquet.Int32Value(julian).Level(0, 0, 0), parquet.Int64Value(julian*microsPerDay+7).Level(0, 0, 1),
			parquet.Int96Value(deprecated.Int96{7000, 0, 2_440_588 + julian}).Level(0, 0, 2),
		}})
		must(t, errors.Join(err, writer.Close()))
		file, err := Open(bytes.NewReader(data.Bytes()), int64(data.Len()))
		must(t, err)
		columns := []Column{{"a", plainType(Date)}, {"b", plainType(Timestamp)}, {"c", plainType(Timestamp)}}
		var got [3]int64
		err = file.Scan(columns, func(row Row) error {
			got = [3]int64{int64(row[0].Int32()), (row[1].Int64() - 7) / microsPerDay, (row[2].Int64() - 7) / microsPerDay}
			return nil
		})
		if summary, _ := file.Summarize(columns); got != c.want || !errors.Is(err, c.err) || summary.Ambiguous != c.ambiguous {
			t.Errorf("%s: read %v, %+v, %v", name, got, summary, err)
		}
	}
}
