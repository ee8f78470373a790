package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// Findings is the output of `check --json`, each finding as one line:
// "level check subject: cause => remedy".
type Findings struct {
	T     testing.TB
	Lines []string
}

// Check runs `ctcast check`, and insists on an exit code.
func Check(t testing.TB, env *harness.Env, code int, flags ...string) Findings {
	t.Helper()
	result := env.Run(append([]string{"check", "--json"}, flags...)...)
	var report struct {
		Pipelines []struct {
			Findings []struct{ Level, Check, Subject, Cause, Remedy string }
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code {
		t.Fatalf("check %q: exit %d, want %d; %v\n%s%s", flags, result.Code, code, err, result.Stdout, result.Stderr)
	}
	c := Findings{T: t}
	for _, f := range report.Pipelines[0].Findings {
		c.Lines = append(c.Lines, fmt.Sprintf("%s: %s => %s", strings.TrimSpace(f.Level+" "+f.Check+" "+f.Subject), f.Cause, f.Remedy))
	}
	return c
}

// Want checks that the findings of a level and the patterns match one to one. In a
// pattern, ... stands for any text. A pattern need not reach the end of its finding.
func (c Findings) Want(level string, patterns ...string) {
	c.T.Helper()
	left := slices.DeleteFunc(slices.Clone(c.Lines), func(line string) bool { return !strings.HasPrefix(line, level+" ") })
	for _, pattern := range patterns {
		if i := slices.IndexFunc(left, func(line string) bool { return fitsPattern(line, level+" "+pattern) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			c.T.Errorf("missing %s: %s", level, pattern)
		}
	}
	for _, line := range left {
		c.T.Errorf("unexpected: %s", line)
	}
}

func fitsPattern(line, pattern string) bool {
	parts := strings.Split(pattern, "...")
	rest, fits := strings.CutPrefix(line, parts[0])
	for i := 1; fits && i < len(parts); i++ {
		_, rest, fits = strings.Cut(rest, parts[i])
	}
	return fits
}

// RunRemedy runs the T-SQL in the remedy of each finding that fits a pattern.
func (c Findings) RunRemedy(env *harness.Env, pattern string) {
	c.T.Helper()
	for _, line := range c.Lines {
		if fitsPattern(line, pattern) {
			env.Exec(line[strings.LastIndex(line, ": ")+2:])
		}
	}
}
