package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ctcast/ctcast/internal/words"
)

// plot is a line over time, as paths in a square of 100 by 100 that the page stretches.
type plot struct {
	Title, Latest string
	// Top and Span label the axes.
	Top, Span  string
	Line, Area string
}

func (h history) ratePlot() plot {
	return h.plot("Records a second", h.rate, roundRate, func(rate float64) string {
		if rate < 10 {
			return humanize.FtoaWithDigits(rate, 1)
		}
		return humanize.Comma(int64(math.Round(rate)))
	})
}

func (h history) lagPlot() plot {
	return h.plot("Longest lag", h.lag, roundSeconds, func(seconds float64) string { return words.Seconds(&seconds) })
}

func (h history) plot(title string, value func(sample int) float64, roundUp func(float64) float64, format func(float64) string) plot {
	last := len(h.samples) - 1
	values, top := make([]float64, len(h.samples)), 0.0
	for i := range values {
		values[i] = value(i)
		top = max(top, values[i])
	}
	top = roundUp(top)
	age := func(i int) time.Duration {
		return time.Duration(h.samples[last].unixMilli-h.samples[i].unixMilli) * time.Millisecond
	}
	minutes := max(1, math.Ceil(age(0).Minutes()))

	var line, area strings.Builder
	for i, v := range values {
		if v == unknown {
			continue // it leaves a gap in the line
		}
		x, y := 100-100*age(i).Minutes()/minutes, 100-100*v/top
		if i == 0 || values[i-1] == unknown {
			fmt.Fprintf(&line, "M%.2f %.1f", x, y)
			fmt.Fprintf(&area, "M%.2f 100", x)
		}
		fmt.Fprintf(&line, "L%.2f %.1f", x, y)
		fmt.Fprintf(&area, "L%.2f %.1f", x, y)
		if i == last || values[i+1] == unknown {
			area.WriteString("V100Z")
		}
	}
	p := plot{Title: title, Latest: "unknown", Top: format(top), Span: fmt.Sprintf("%.0f min", minutes), Line: line.String(), Area: area.String()}
	if values[last] != unknown {
		p.Latest = format(values[last])
	}
	return p
}

// roundRate returns the next of 1, 2, 5, 10, 20 and so on.
func roundRate(rate float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, top := range []float64{power, 2 * power, 5 * power} {
			if top >= rate {
				return top
			}
		}
	}
}

// roundSeconds rounds up in the largest unit that fits.
func roundSeconds(seconds float64) float64 {
	for _, unit := range []float64{24 * 60 * 60, 60 * 60, 60} {
		if seconds >= unit {
			return unit * roundRate(seconds/unit)
		}
	}
	const least = 5
	return min(60, roundRate(max(seconds, least)))
}
