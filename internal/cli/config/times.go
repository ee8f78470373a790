package config

import (
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small images have no zone files.

	"github.com/spf13/pflag"
)

const day = 24 * time.Hour

// Start is where tail begins. The zero Start is now.
type Start struct {
	Earliest bool
	Since    time.Time
}

// parseDuration reads Go's durations, and whole days ahead of them, as in 1d12h.
func parseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	digits, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= 0
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0, false
	}
	whole := time.Duration(days) * day
	if rest == "" {
		return whole, true
	}
	part, err := time.ParseDuration(rest)
	return whole + part, err == nil && part >= 0 && part <= math.MaxInt64-whole
}

func formatDuration(d time.Duration) string {
	switch {
	case d > 0 && d%day == 0:
		return strconv.Itoa(int(d/day)) + "d"
	case d > 0 && d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	default:
		return d.String()
	}
}

// duration refuses zero, which the pipeline would take for its default.
func duration(target *time.Duration) pflag.Value {
	return durationFrom(target, time.Millisecond, "a duration of at least 1ms with its unit, such as 250ms, 30s, 15m or 7d")
}

func durationOrZero(target *time.Duration) pflag.Value {
	return durationFrom(target, 0, "0 or a duration with its unit, such as 30s")
}

func durationFrom(target *time.Duration, least time.Duration, expected string) pflag.Value {
	parse := func(text string) (time.Duration, error) {
		d, ok := parseDuration(text)
		if !ok || d < least {
			return 0, unexpected(text, expected)
		}
		return d, nil
	}
	return &scalar[time.Duration]{target, "duration", parse, formatDuration}
}

func zone(target **time.Location) pflag.Value {
	parse := func(text string) (*time.Location, error) {
		if strings.EqualFold(text, "UTC") {
			return time.UTC, nil
		}
		location, err := time.LoadLocation(text)
		if err != nil {
			return nil, unexpected(text, "an IANA time zone with its capitals, such as Europe/Berlin or UTC")
		}
		return location, nil
	}
	name := func(location *time.Location) string {
		if location == nil {
			return ""
		}
		return location.String()
	}
	return &scalar[*time.Location]{target, "zone", parse, name}
}

func start(target *Start) pflag.Value {
	return &scalar[Start]{target, "start", parseStart, func(s Start) string {
		switch {
		case s.Earliest:
			return "earliest"
		case s.Since.IsZero():
			return "now"
		default:
			return s.Since.Format(time.RFC3339Nano)
		}
	}}
}

func parseStart(text string) (Start, error) {
	switch strings.ToLower(text) {
	case "now":
		return Start{}, nil
	case "earliest":
		return Start{Earliest: true}, nil
	}
	if age, ok := parseDuration(text); ok {
		return Start{Since: time.Now().Add(-age)}, nil
	}
	stamp := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if since, err := time.ParseInLocation(layout, stamp, time.Local); err == nil {
			// Kafka gives times before 1970 other meanings.
			if since.UnixMilli() <= 0 {
				return Start{Earliest: true}, nil
			}
			return Start{Since: since}, nil
		}
	}
	return Start{}, unexpected(text, "now, earliest, a time such as 2026-03-01T09:00:00Z, or an age such as 15m")
}
