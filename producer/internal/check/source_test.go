package check

import (
	"testing"
	"time"
)

func TestDurationsAreWrittenInWords(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0:                          "less than a minute",
		time.Hour:                  "1 hour",
		72 * time.Hour:             "3 days",
		72*time.Hour - time.Minute: "2 days 23 hours 59 minutes",
	} {
		if got := inWords(d); got != want {
			t.Errorf("%v is written as %q, want %q", d, got, want)
		}
	}
}
