package datafile

import (
	"errors"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
)

// Spark picks a file's calendar by these keys of its footer. Without the version
// it follows a setting, under which old dates shift or fail the query.
const (
	sparkVersionKey   = "org.apache.spark.version"
	legacyDateTimeKey = "org.apache.spark.legacyDateTime"
	legacyInt96Key    = "org.apache.spark.legacyINT96"
	sparkZoneKey      = "org.apache.spark.timeZone"

	// gregorianSpark is a version whose files have the Gregorian calendar throughout.
	gregorianSpark = "3.5.0"
)

const (
	microsPerDay = secondsPerDay * 1_000_000
	// Spark's calendars agree on dates from 1582-10-15, and on timestamps from 1900.
	firstSharedDay    = -141_427
	firstSharedMicros = -25_567 * microsPerDay
)

// isAncient reports whether a value means another moment in Spark's legacy calendar.
// Spark never applies that to a timestamp_ntz.
func (t Type) isAncient(v parquet.Value) bool {
	if v.IsNull() {
		return false
	}
	return t.Name == Date && v.Int32() < firstSharedDay || t.Name == Timestamp && v.Int64() < firstSharedMicros
}

func (f File) namesCalendar() bool {
	_, named := f.content.Lookup(sparkVersionKey)
	return named
}

// isLegacy reports whether Spark wrote a column in the calendar that is Julian before 1582.
func (f File) isLegacy(stored parquet.Type) bool {
	key, firstGregorian := legacyDateTimeKey, "3.0.0"
	if stored.Kind() == parquet.Int96 {
		key, firstGregorian = legacyInt96Key, "3.1.0"
	}
	version, named := f.content.Lookup(sparkVersionKey)
	_, marked := f.content.Lookup(key)
	return named && (marked || version < firstGregorian) // Spark too compares them as text.
}

// errLegacyZone stops a replay, because the shift in other zones depends on Java's own time zone tables.
var errLegacyZone = errors.New("it has a timestamp before 1900 in Spark's legacy calendar and not in UTC, which ctcast cannot convert; " +
	"replay with --rebuild, and let Spark write with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED")

// rebase converts an ancient value of a legacy file to the Gregorian calendar.
func (f File) rebase(t Type, v parquet.Value) (parquet.Value, error) {
	if t.Name == Date {
		return parquet.Int32Value(int32(gregorianDay(int64(v.Int32())))), nil
	}
	zone, _ := f.content.Lookup(sparkZoneKey)
	if !slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"}, zone) {
		return v, errLegacyZone
	}
	day := floorDiv(v.Int64(), microsPerDay)
	return parquet.Int64Value(v.Int64() + (gregorianDay(day)-day)*microsPerDay), nil
}

// gregorianDay returns the day that has the year, month and day that a day has in
// the legacy calendar. Both count from 1970.
func gregorianDay(day int64) int64 {
	if day >= firstSharedDay {
		return day
	}
	// Years that begin in March end with their leap day, which comes every fourth year.
	const marchOfYear0, daysIn4Years = -719_470, 1461
	days := day - marchOfYear0
	year := floorDiv(4*days+3, daysIn4Years)
	dayOfYear := days - floorDiv(daysIn4Years*year, 4)
	return time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func floorDiv(a, positive int64) int64 {
	if a%positive < 0 {
		return a/positive - 1
	}
	return a / positive
}
