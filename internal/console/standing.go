package console

import (
	"cmp"
	"slices"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
)

// tone is the class that colours something.
type tone string

const (
	bad   tone = "bad"
	warn  tone = "warn"
	busy  tone = "busy"
	good  tone = "good"
	plain tone = ""
)

func (t tone) rank() int { return slices.Index([]tone{bad, warn, busy, good, plain}, t) }

// badge is a few words in a colour.
type badge struct {
	Text string
	Tone tone
}

func conditionBadge(condition offsets.Condition) badge {
	b := badge{status.ConditionInWords(condition), bad}
	switch condition {
	case offsets.Flowing:
		b.Tone = good
	case offsets.Idle:
		b.Tone = plain
	case offsets.Starting:
		b.Tone = busy
	}
	return b
}

func statusBadge(tableStatus string) badge {
	tones := map[string]tone{"held": bad, "paused": warn, "waiting": warn, "streaming": good, "deselected": plain}
	if t, listed := tones[tableStatus]; listed {
		return badge{tableStatus, t}
	}
	return badge{tableStatus, busy}
}

// standing is what a pipeline's row and a table's have in common.
type standing struct {
	Name, URL string
	Badge     badge
	offsets.Backlog
}

func (s standing) kind() badge { return s.Badge }

// cleanupBadge has the time left before cleanup.
func cleanupBadge(b offsets.Backlog) badge {
	switch {
	case b.CleanupSeconds != nil && *b.CleanupSeconds <= 0:
		return badge{"due", bad}
	case status.NearCleanup(b):
		return badge{words.Seconds(b.CleanupSeconds), warn}
	}
	return badge{words.Seconds(b.CleanupSeconds), plain}
}

// worseFirst puts first whatever is about to lose changes, then what has stopped, and then what lags.
func (s standing) worseFirst(other standing) int {
	// Healthy rows would change places at every refresh if a few seconds counted.
	notable := func(lag *float64) *float64 {
		const least = 60
		if lag == nil || *lag < least {
			return nil
		}
		return lag
	}
	return cmp.Or(
		cleanupBadge(s.Backlog).Tone.rank()-cleanupBadge(other.Backlog).Tone.rank(),
		min(s.Badge.Tone.rank(), good.rank())-min(other.Badge.Tone.rank(), good.rank()),
		highestFirst(notable(s.LagSeconds), notable(other.LagSeconds)),
		alphabetically(s.Name, other.Name))
}

// standingColumns sort the rows that embed a standing.
func standingColumns[T any](nameTitle, badgeTitle string, of func(T) standing) []column[T] {
	return []column[T]{
		{key: "name", title: nameTitle, compare: func(a, b T) int { return alphabetically(of(a).Name, of(b).Name) }},
		{key: "status", title: badgeTitle, compare: func(a, b T) int {
			return cmp.Or(of(a).Badge.Tone.rank()-of(b).Badge.Tone.rank(), cmp.Compare(of(a).Badge.Text, of(b).Badge.Text))
		}},
		{key: "lag", title: "Lag", class: "number", descending: true, compare: func(a, b T) int { return highestFirst(of(a).LagSeconds, of(b).LagSeconds) }},
		{key: "cleanup", title: "Cleanup in", class: "number", compare: func(a, b T) int { return lowestFirst(of(a).CleanupSeconds, of(b).CleanupSeconds) }},
	}
}
