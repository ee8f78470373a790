package rig

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func WantExit(t testing.TB, result harness.Result, code int, parts ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(output, part) }) {
		t.Errorf("exit %d, want %d with %q:\n%s", result.Code, code, parts, output)
	}
}

func (r *Rig) WantTimes(logged, text string, want int) {
	r.T.Helper()
	if n := strings.Count(logged, text); n != want {
		r.T.Fatalf("%q was logged %d times, want %d", text, n, want)
	}
}

func (r *Rig) WantNoWarning(logged string) {
	r.T.Helper()
	if strings.Contains(logged, "WARN") {
		r.T.Fatalf("ctcast warned without cause:\n%s", logged)
	}
}

func (r *Rig) WantLines(what string, got []string, want ...string) {
	r.T.Helper()
	if slices.Equal(got, want) {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	const shown = 6
	r.T.Errorf("%s has %d rows, and should have %d; from row %d on\ngot  %.200q\nwant %.200q",
		what, len(got), len(want), same, got[same:min(len(got), same+shown)], want[same:min(len(want), same+shown)])
}

func (r *Rig) WantText(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.T.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func (r *Rig) WantNoText(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.T.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
