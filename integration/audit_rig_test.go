package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

// audited is one table in the output of `audit --json`.
type audited struct {
	Table, Status, Reason     string
	Rows                      int
	InFlight                  int `json:"in_flight"`
	Missing, Extra, Different int
	Repaired, Queued          int
	Differences               []struct {
		Kind    string
		Key     []struct{ Column, Value string }
		Columns []string
	}
}

// audit runs `ctcast audit`, insists on an exit code, and returns the tables by name.
func audit(t *testing.T, env *harness.Env, code int, flags ...string) map[string]audited {
	t.Helper()
	result := env.Run(append([]string{"audit", "--json"}, flags...)...)
	var report struct{ Tables []audited }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code {
		t.Fatalf("audit %q: exit %d, want %d; %v\n%s%s", flags, result.Code, code, err, result.Stdout, result.Stderr)
	}
	tables := map[string]audited{}
	for _, table := range report.Tables {
		tables[table.Table] = table
	}
	return tables
}

// want takes differences in any order, such as "different id=7 [price]".
func (a audited) want(t *testing.T, status string, differences ...string) {
	t.Helper()
	var got []string
	for _, d := range a.Differences {
		words := []string{d.Kind}
		for _, part := range d.Key {
			words = append(words, part.Column+"="+part.Value)
		}
		if len(d.Columns) > 0 {
			words = append(words, fmt.Sprint(d.Columns))
		}
		got = append(got, strings.Join(words, " "))
	}
	slices.Sort(got)
	slices.Sort(differences)
	if a.Status != status || !slices.Equal(got, differences) || a.Missing+a.Extra+a.Different != len(differences) {
		t.Errorf("got %+v\nwant %s with %q", a, status, differences)
	}
}

// skipChanges makes changes that the pipeline, which must be stopped, will skip.
func skipChanges(env *harness.Env, script string, tables ...string) {
	env.Exec(script)
	env.Capture()
	env.MustRun(append([]string{"offsets", "set", "--to", "now", "--wait", "0"}, tables...)...)
}

// keepWriting repeats a statement and a workload's transactions until the test ends.
func keepWriting(t *testing.T, env *harness.Env, workload *ledger.Workload, statement string) {
	const pause = 5 * time.Millisecond
	stop, done := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stop:
				done <- nil
				return
			case <-time.After(pause):
			}
			if err := errors.Join(env.TryExec(statement), workload.Write(t.Context(), 1)); err != nil && t.Context().Err() == nil {
				done <- err
				return
			}
		}
	}()
	t.Cleanup(func() {
		close(stop)
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}
