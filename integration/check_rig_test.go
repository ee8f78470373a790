package integration_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// checked is the output of `check --json`, each finding as one line:
// "level check subject: cause => remedy".
type checked struct {
	t     *testing.T
	lines []string
}

// check runs `ctcast check`, and insists on an exit code.
func check(t *testing.T, env *harness.Env, code int, flags ...string) checked {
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
	c := checked{t: t}
	for _, f := range report.Pipelines[0].Findings {
		c.lines = append(c.lines, fmt.Sprintf("%s: %s => %s", strings.TrimSpace(f.Level+" "+f.Check+" "+f.Subject), f.Cause, f.Remedy))
	}
	return c
}

// want insists that the findings of a level are exactly those that some
// patterns describe. In a pattern, ... stands for any text, as its end does.
func (c checked) want(level string, patterns ...string) {
	c.t.Helper()
	left := slices.DeleteFunc(slices.Clone(c.lines), func(line string) bool { return !strings.HasPrefix(line, level+" ") })
	for _, pattern := range patterns {
		if i := slices.IndexFunc(left, func(line string) bool { return fitsPattern(line, level+" "+pattern) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			c.t.Errorf("missing %s: %s", level, pattern)
		}
	}
	for _, line := range left {
		c.t.Errorf("unexpected: %s", line)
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

// runRemedy runs the T-SQL in the remedy of each finding that fits a pattern.
func (c checked) runRemedy(env *harness.Env, pattern string) {
	c.t.Helper()
	for _, line := range c.lines {
		if fitsPattern(line, pattern) {
			env.Exec(line[strings.LastIndex(line, ": ")+2:])
		}
	}
}

// asLeastLogin makes ctcast connect as a new login that has only some grants.
func asLeastLogin(env *harness.Env, grants ...string) {
	const password = "Least-pass-1"
	env.Exec(fmt.Sprintf("CREATE LOGIN %s WITH PASSWORD = '%s'; CREATE USER %[1]s FOR LOGIN %[1]s", env.Name, password))
	for _, grant := range grants {
		env.Exec(fmt.Sprintf("GRANT %s TO %s", grant, env.Name))
	}
	env.Set("source", env.SourceURLAs(env.Name, password))
}

func presetTopic(t *testing.T, env *harness.Env, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	if _, err := env.Admin.CreateTopic(t.Context(), partitions, 1, configs, name); err != nil {
		t.Fatal(err)
	}
}
