package acceptance

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/harness"
)

func waitCoversEarlierCommits(r *rig) {
	wantRowsAfterWait := func(want map[string]int) {
		r.t.Helper()
		r.system.Capture()
		waiting := r.Start("wait", "--json")
		r.Await("wait to return", func() bool {
			r.system.Capture()
			return !waiting.Running()
		})
		waited := r.Waited(waiting)
		if waited.Consistent != r.system.OrdersCommits() {
			r.t.Errorf("wait says consistent=%v", waited.Consistent)
		}
		for table, rows := range want {
			got := harness.Rebuild(waited.Covered(r.log(table)))
			if len(got) != rows || !slices.Contains(waited.Tables, r.system.Name(table)) {
				r.t.Errorf("wait covers %q, and %s up to its offsets has %v; want %d rows", waited.Tables, table, got, rows)
			}
		}
	}
	r.system.Create("people", []column{{"id", integer}, {"name", text}})
	r.insertApart("people", 1, 2)
	r.system.Enable("people")
	r.people("empty")
	r.system.Capture()
	running := r.Start("run", "--refresh-interval", "1s")
	running.AwaitOutput("pipeline started")
	wantRowsAfterWait(map[string]int{"people": 2, "empty": 0})

	r.insertApart("people", 3, 6)
	r.exec(`DELETE FROM {people} WHERE "id" = 1`)
	wantRowsAfterWait(map[string]int{"people": 5, "empty": 0})

	r.MustRun("pause", r.system.Name("people"), "--wait", "0")
	if said := r.Start("wait").WantExit(3).Stderr; !strings.Contains(said, "is paused") {
		r.t.Errorf("wait does not name the pause: %s", said)
	}
	r.insertApart("people", 7, 8)
	r.MustRun("resume", r.system.Name("people"), "--wait", "0")
	wantRowsAfterWait(map[string]int{"people": 7})
	running.Stop()
}
