package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// AuditedTable is one table in the output of `audit --json`.
type AuditedTable struct {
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

// Audit runs `ctcast audit`, insists on an exit code, and returns the tables by name.
func Audit(t testing.TB, env *harness.Env, code int, flags ...string) map[string]AuditedTable {
	t.Helper()
	result := env.Run(append([]string{"audit", "--json"}, flags...)...)
	var report struct{ Tables []AuditedTable }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code {
		t.Fatalf("audit %q: exit %d, want %d; %v\n%s%s", flags, result.Code, code, err, result.Stdout, result.Stderr)
	}
	tables := map[string]AuditedTable{}
	for _, table := range report.Tables {
		tables[table.Table] = table
	}
	return tables
}

// Want checks the table's status and its differences. Those may be in any order, and
// look like "different id=7 [price]".
func (a AuditedTable) Want(t testing.TB, status string, differences ...string) {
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
