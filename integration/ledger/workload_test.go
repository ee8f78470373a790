package ledger_test

import (
	"maps"
	"os"
	"reflect"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const large = 10

func write(t *testing.T, seed uint64) ledger.History {
	t.Helper()
	env := harness.New(t)
	w, err := ledger.Create(t.Context(), env.DB, seed, large)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Fill(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := w.Write(t.Context(), 300); err != nil {
		t.Fatal(err)
	}
	return ledger.Observe(t, env, w, large)
}

func TestTheLedgerAccountsForTheTables(t *testing.T) {
	h := write(t, 1)
	present := map[ledger.Step]bool{}
	for _, transaction := range h.Ledger {
		for _, step := range transaction {
			row := ledger.Step{Table: step.Table, Row: step.Row}
			if present[row] == step.Arrives {
				t.Fatalf("the %s is impossible", step)
			}
			present[row] = step.Arrives
		}
	}
	maps.DeleteFunc(present, func(_ ledger.Step, there bool) bool { return !there })
	actual := map[ledger.Step]bool{}
	for table, rows := range h.Source {
		for _, r := range rows {
			actual[ledger.Step{Table: table, Row: ledger.Row{ID: r.Int("id"), Slot: r.Int("slot"), Stamp: r.Int("stamp"), Note: r.Text("note")}}] = true
		}
	}
	if !maps.Equal(present, actual) {
		t.Errorf("the ledger's %d rows are not the database's %d", len(present), len(actual))
	}
}

func TestTheSeedDecidesTheWorkload(t *testing.T) {
	first := write(t, 1).Ledger
	if !reflect.DeepEqual(first, write(t, 1).Ledger) {
		t.Error("one seed gave two ledgers")
	}
	if reflect.DeepEqual(first, write(t, 2).Ledger) {
		t.Error("two seeds gave one ledger")
	}
}
