package sqltype

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// clockPattern finds the time of day and the offset that end a literal.
var clockPattern = regexp.MustCompile(
	`(?i)(?:^|[ T])(\d{1,2}):(\d{1,2})(?::(\d{1,2})(?:\.(\d{0,9})|:(\d{3}))?)? *([AP]M)? *(Z|[+-]\d{1,2}:[0-5]\d)?$`)

// parseTemporal reads a literal as the us_english language does, unless the
// style puts the day first.
func parseTemporal(text string, from, to Type, style int) (Value, error) {
	date := strings.TrimSpace(text)
	var m moment
	ok := true
	if parts := clockPattern.FindStringSubmatch(date); parts != nil {
		date = strings.TrimSpace(strings.TrimSuffix(date, parts[0]))
		m, ok = parseClock(parts, to.Kind.isLegacyDateTime())
	}
	day, err := parseDate(date, style)
	switch {
	case ok && err == nil:
		m.ticks += momentOf(day).ticks
		return to.fromMoment(m, from.Kind)
	case ok && to.Kind.isLegacyDateTime() && strings.HasSuffix(err.Error(), "out of range"):
		return to.fromMoment(moment{ticks: -1}, from.Kind)
	case to.Kind == SmallDateTime:
		return Value{}, Errorf(295, "Conversion failed when converting character string to smalldatetime data type.")
	}
	return Value{}, Errorf(241, "Conversion failed when converting date and/or time from character string.")
}

// parseDate prefers the error of a layout that fitted but for a field's range.
func parseDate(text string, style int) (time.Time, error) {
	if text == "" {
		return time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), nil
	}
	numeric := "1-2-2006"
	if style >= 103 && style <= 105 {
		numeric = "2-1-2006"
	}
	text = strings.Map(func(r rune) rune {
		if r == '/' || r == '.' {
			return '-'
		}
		return r
	}, strings.ReplaceAll(text, ",", ""))
	layouts := []string{numeric, "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006"}
	if len(text) >= 4 && strings.Trim(text[:4], "0123456789") == "" {
		layouts = []string{"2006-1-2", "20060102", "2006"}
	}
	var failure error
	for _, layout := range layouts {
		day, err := time.Parse(layout, text)
		if err == nil {
			return day, nil
		}
		if failure == nil || strings.HasSuffix(err.Error(), "out of range") {
			failure = err
		}
	}
	return time.Time{}, failure
}

func parseClock(parts []string, legacy bool) (moment, bool) {
	hour, minute, second := digitsValue(parts[1]), digitsValue(parts[2]), digitsValue(parts[3])
	fraction, half, zone := parts[4]+parts[5], strings.ToUpper(parts[6]), parts[7]
	if half == "PM" && hour < 12 {
		hour += 12
	} else if half == "AM" && hour == 12 {
		hour = 0
	}
	nanoseconds := digitsValue((fraction + "000000000")[:9])
	m := moment{ticks: ((hour*60+minute)*60+second)*ticksPerSecond + (nanoseconds+50)/100}
	if len(zone) > 1 {
		hours, minutes, _ := strings.Cut(zone[1:], ":")
		m.offset = int(digitsValue(hours)*60 + digitsValue(minutes))
		if zone[0] == '-' {
			m.offset = -m.offset
		}
	}
	tooRich := legacy && (len(fraction) > 3 || len(zone) > 1)
	return m, hour < 24 && minute < 60 && second < 60 && max(m.offset, -m.offset) <= maxOffsetMinutes && !tooRich
}

// digitsValue reads a few digits; none are zero.
func digitsValue(digits string) int64 {
	var n int64
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

// styleLayouts gives Go layouts for the styles of CONVERT. A clock that ends
// in a point takes the fraction of a second.
var styleLayouts = map[int]struct{ date, separator, clock string }{
	0: {"Jan _2 2006", " ", "03:04PM"}, 100: {"Jan _2 2006", " ", "03:04PM"},
	101: {date: "01/02/2006"}, 102: {date: "2006.01.02"}, 103: {date: "02/01/2006"}, 104: {date: "02.01.2006"},
	105: {date: "02-01-2006"}, 106: {date: "02 Jan 2006"}, 107: {date: "Jan 02, 2006"},
	110: {date: "01-02-2006"}, 111: {date: "2006/01/02"}, 112: {date: "20060102"}, 23: {date: "2006-01-02"},
	8: {clock: "15:04:05"}, 24: {clock: "15:04:05"}, 108: {clock: "15:04:05"},
	20: {"2006-01-02", " ", "15:04:05"}, 120: {"2006-01-02", " ", "15:04:05"},
	21: {"2006-01-02", " ", "15:04:05."}, 25: {"2006-01-02", " ", "15:04:05."}, 121: {"2006-01-02", " ", "15:04:05."},
	126: {"2006-01-02", "T", "15:04:05."}, 127: {"2006-01-02", "T", "15:04:05."},
}

func formatTemporal(t Type, v Value, style int) (string, error) {
	if style == noStyle {
		if style = 121; t.Kind.isLegacyDateTime() {
			style = 0
		}
	}
	layout, ok := styleLayouts[style]
	if !ok {
		return "", Unsupported("style %d for dates", style)
	}
	at := t.Time(v)
	if style == 127 {
		at = at.UTC()
	}
	var parts []string
	if t.Kind != Time && layout.date != "" {
		parts = append(parts, at.Format(layout.date))
	}
	if t.Kind != Date && layout.clock != "" {
		parts = append(parts, formatClock(t, at, layout.clock, style)+formatOffset(t, at, style))
	}
	if len(parts) == 0 {
		return "", Errorf(8114, "Error converting data type %s to varchar.", t.Kind)
	}
	return strings.Join(parts, layout.separator), nil
}

func formatClock(t Type, at time.Time, layout string, style int) string {
	layout, hasFraction := strings.CutSuffix(layout, ".")
	scale := int(t.Scale)
	if t.Kind.isLegacyDateTime() {
		scale, at = 3, at.Round(time.Millisecond)
	}
	text := at.Format(layout)
	if strings.HasSuffix(layout, "PM") && text[0] == '0' {
		text = " " + text[1:]
	}
	if !hasFraction || scale == 0 || style >= 126 && at.Nanosecond() == 0 {
		return text
	}
	return text + "." + strconv.Itoa(1e9 + at.Nanosecond())[1:1+scale]
}

func formatOffset(t Type, at time.Time, style int) string {
	switch {
	case t.Kind != DateTimeOffset:
		return ""
	case style == 127:
		return "Z"
	case style == 126:
		return at.Format("-07:00")
	}
	return at.Format(" -07:00")
}
