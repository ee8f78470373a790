package rig

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// WantExit checks a command's exit code, and that its output has each of the parts.
func WantExit(t testing.TB, result harness.Result, code int, parts ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(output, part) }) {
		t.Errorf("exit %d, want %d with %q:\n%s", result.Code, code, parts, output)
	}
}

// WantTimes checks how often a text is in a log.
func (r *Rig) WantTimes(logged, text string, want int) {
	r.T.Helper()
	if n := strings.Count(logged, text); n != want {
		r.T.Fatalf("%q was logged %d times, want %d", text, n, want)
	}
}

// WantNoWarning checks that a log has no warning.
func (r *Rig) WantNoWarning(logged string) {
	r.T.Helper()
	if strings.Contains(logged, "WARN") {
		r.T.Fatalf("ctcast warned without cause:\n%s", logged)
	}
}

// WantLines compares two lists, and shows where they begin to differ.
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
	r.T.Errorf("%s has %d lines, and should have %d; from line %d on\ngot  %.200q\nwant %.200q",
		what, len(got), len(want), same, got[same:min(len(got), same+shown)], want[same:min(len(want), same+shown)])
}

// WantText checks that a text has each of the parts.
func (r *Rig) WantText(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.T.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// WantNoText checks that a text has none of the parts.
func (r *Rig) WantNoText(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.T.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// PeakBytesOf returns the most memory that a process has used.
func (r *Rig) PeakBytesOf(p *harness.Process) int {
	r.T.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	_, peak, found := strings.Cut(string(status), "VmHWM:")
	if err != nil || !found {
		r.T.Skip("this system does not tell a process's peak memory")
	}
	var kib int
	_, err = fmt.Sscan(peak, &kib)
	r.Must(err)
	return kib << 10
}
