package fleet_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// gate blocks statements until it is opened.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate(t *testing.T) gate {
	opened := make(chan struct{})
	g := gate{opened: opened, open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	return g
}

func TestBacklogsTakeTurnsAndASmallChangeDoesNotWait(t *testing.T) {
	const permits, slice, waits = 8, 500 * time.Millisecond, "the backlog takes turns"
	const rows, commits, readsInASlice = 1200, 600, 20
	f := newFleet(t, tenants)
	f.Setenv("GOMAXPROCS", "2")
	f.Set("refresh-interval", slice.String())
	f.Set("status-interval", slice.String())
	tenant := func(name string) *rig.Rig { return f.tenant("tenant_"+name, "tenant_"+name) }
	var first []*rig.Rig
	for i := range permits {
		first = append(first, tenant(fmt.Sprint("first_", i)))
	}
	manyCommits, oneLargeCommit, small := tenant("many"), tenant("large"), tenant("small")
	f.MustRun("run", "--until-caught-up")
	for _, r := range append(first, oneLargeCommit) {
		r.InsertIDs(orders, 2, rows)
		r.Capture()
	}
	for id := 2; id <= commits; id++ {
		manyCommits.Exec("INSERT "+orders+" (id) VALUES (@p1)", id)
	}
	manyCommits.Capture()

	// The first backlogs take every permit and stand still. Once they move, they cannot end before another has had a turn.
	permitsTaken, moving, turnPassed := newGate(t), newGate(t), newGate(t)
	var mu sync.Mutex
	reads := map[string]int{}
	f.Sim.Intercept(func(statement sqlsim.Statement) error {
		isFirst, isRead := strings.Contains(statement.Database, "first"), rig.ReadsChangePage(statement, "dbo_orders")
		switch {
		case !isFirst && strings.Contains(statement.Text, "<= @newest"):
			<-permitsTaken.opened
		case isRead && statement.Database == manyCommits.Database:
			turnPassed.open()
		case isRead && isFirst:
			mu.Lock()
			reads[statement.Database]++
			isLate := reads[statement.Database] > readsInASlice
			if len(reads) == permits {
				permitsTaken.open()
			}
			mu.Unlock()
			<-moving.opened
			if isLate {
				<-turnPassed.opened
			}
		}
		return nil
	})
	p := f.Start("run", "--batch-rows", "50")
	for _, r := range []*rig.Rig{manyCommits, oneLargeCommit} {
		f.awaitLogged(p, waits, r.Name)
	}
	waiting := f.Start("wait", "--json", "--name", manyCommits.Name, "--log-level", "debug")
	waiting.AwaitOutput("has yet to reach")
	wantFlow(small)
	for _, r := range []*rig.Rig{manyCommits, oneLargeCommit} {
		f.Await("status to show the wait", func() bool {
			return strings.Contains(f.Run("status", "--name", r.Name).Stdout, "waits for its turn")
		})
		if events := len(r.Events(orders)); events != 1 {
			t.Errorf("%s has %d events before its turn", r.Name, events)
		}
	}

	time.Sleep(slice)
	moving.open()
	if covered := f.Waited(waiting).Covered(manyCommits.TableLog(orders)); len(covered) != commits {
		t.Errorf("wait covers %d events of a backlog of %d", len(covered), commits)
	}
	for _, r := range append(first, oneLargeCommit) {
		r.AwaitEvents(orders, rows)
	}
	for _, r := range append(first, oneLargeCommit, manyCommits) {
		wantFlow(r)
	}
	p.Stop()
	if times := logged(p, waits, oneLargeCommit.Name); times != 1 {
		t.Errorf("the log says %d times that one backlog waits", times)
	}
}
