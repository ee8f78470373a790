// Package words writes names and figures for people, in one way for the terminal and the console.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Printable writes each character that would be hidden or obeyed as an escape, such as \n.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// Seconds writes a duration in its two largest units, or "unknown" for nil.
func Seconds(seconds *float64) string {
	if seconds == nil {
		return "unknown"
	}
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(*seconds); {
	case s < 1:
		return "<1s"
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	}
}
