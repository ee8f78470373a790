package torture_test

import (
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/ledger"
)

// settle wants the copies to resume by themselves, and to publish everything.
func (r *rig) settle() {
	calm := time.Now()
	r.Await("every table to flow again", func() bool {
		r.checkHealth()
		return !slices.ContainsFunc(r.pipelines[:], func(p *pipeline) bool {
			behind := slices.ContainsFunc(p.tables, func(t *table) bool { return !p.watch.flows(t.name) })
			return !p.endLeaves() || behind || !p.watch.workingSince(calm)
		})
	})
	for _, p := range r.pipelines {
		r.must(p.stopWriting())
	}
	for _, p := range r.pipelines {
		p.AwaitCaughtUp()
	}
	r.checkHealth()
}

// verify runs `ctcast audit`, stops the copies and runs the checkers.
func (r *rig) verify() {
	for _, p := range r.pipelines {
		audit := r.Run("audit", "--name", p.Name)
		if audit.Code != 0 || strings.Count(audit.Stdout, ": equal") != len(p.tables) {
			r.t.Errorf("the audit of %s exited with %d:\n%s", p.Name, audit.Code, audit.Stdout)
		}
	}
	for _, c := range r.copies {
		c.Stop()
	}
	var gaps, checked, checkable int
	for _, p := range r.pipelines {
		history := ledger.Observe(r.t, p.Env, p.workload, batchRows)
		history.Excused = p.excuses(history.Ledger)
		history.Apart, history.RaisesEpochs = p.onLeave, true
		history.BatchBytes = leastBatchBytes
		history.Filters = map[string][]ledger.Filter{filtered: p.watch.filters()}
		history.Verify(r.t)
		p.outbox.Verify()
		gaps += r.summarize(p, history)
		checked += history.CheckedAcrossTables()
		history.Apart = nil
		checkable += history.CheckedAcrossTables()
	}
	r.t.Logf("%d of %d transactions of several tables were checked for tears", checked, checkable)
	// How long a leave lasts depends on the machine, so these are well below the usual figures.
	const fewest, leastShare = 50, 4
	if checked < max(fewest, checkable/leastShare) {
		r.t.Error("too many transactions escaped the check for tears")
	}
	if gaps == 0 {
		r.t.Error("no gap was reported")
	}
}

// excuses covers a table's part of the transactions in its reported gaps.
func (p *pipeline) excuses(written ledger.Ledger) func(table string, n int) bool {
	type part struct {
		table       string
		transaction int
	}
	excused := map[part]bool{}
	for _, t := range p.tables {
		for n, transaction := range written {
			excused[part{t.name, n}] = slices.ContainsFunc(transaction, func(step ledger.Step) bool { return t.lost[step] })
		}
	}
	return func(table string, n int) bool { return excused[part{table, n}] }
}

func (r *rig) summarize(p *pipeline, history ledger.History) (gaps int) {
	var changes, apart, loaded, lost int
	for _, t := range p.tables {
		gaps, lost = gaps+t.gaps, lost+len(t.lost)
		for _, e := range history.Logs[t.name] {
			switch {
			case e.Tombstone:
			case e.Transaction == nil:
				loaded++
			case history.Apart(t.name, e):
				changes, apart = changes+1, apart+1
			default:
				changes++
			}
		}
	}
	r.t.Logf("%s: %s; %d source transactions, %d changes (%d on leave), %d events of loads; %d gaps, of %d change rows",
		p.Name, p.watch, len(history.Ledger), changes, apart, loaded, gaps, lost)
	return gaps
}
