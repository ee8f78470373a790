package fence

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// Answerer answers the requests of `ctcast wait`. It sets one fence for all that have
// come, has the tables refreshed, and stores the fence. The command does the waiting, so
// a table that is held or loading delays only those who ask about it.
type Answerer struct {
	wait *Wait
	plan *tables.Plan

	// number is that of the last request before the fence. It is zero while no fence is set.
	number int64
	setAt  time.Time
	// at is valid once known is set, and refreshes is the plan's count at that moment.
	known     bool
	at        tables.Heads
	refreshes int
	// refreshAsked is zero unless a refresh has been asked for. None is before nextRefresh.
	refreshAsked, nextRefresh time.Time
}

// NewAnswerer returns the answerer of one session. It also answers what an earlier one left open.
func NewAnswerer(wait *Wait, plan *tables.Plan) *Answerer { return &Answerer{wait: wait, plan: plan} }

// Step is a commit.Step.
func (a *Answerer) Step(ctx context.Context, _ *commit.Batch) (busy bool, err error) {
	if a.plan.History().Diverged() {
		a.forget() // the fence may belong to either history
		return false, nil
	}
	if a.number == 0 {
		a.number, a.setAt = a.plan.Waits().Unanswered(), time.Now()
	}
	if a.number == 0 {
		return false, nil
	}
	if !a.known {
		a.at, a.known, err = a.wait.Poll(ctx, slices.Values(a.plan.Tables()))
		a.refreshes = a.plan.Refreshes()
	}
	if !a.known || !a.awaitRefresh() || slices.ContainsFunc(a.plan.Tables(), a.mayHideGap) {
		return false, err
	}
	a.plan.Waits().Answer(a.number, a.at)
	a.forget()
	// Busy, so that the next turn follows at once: it wakes an idle pipeline, and serves the next requests.
	return true, nil
}

func (a *Answerer) forget() {
	a.wait.Cancel()
	a.number, a.known = 0, false
	a.refreshAsked = time.Time{}
}

// awaitRefresh reports whether the tables have been refreshed since the fence, which finds
// new ones and raises doubts. The stream stands still meanwhile, so waits may take only a
// tenth of the planner's time for that. The usual refreshes count too.
func (a *Answerer) awaitRefresh() (done bool) {
	const restPerWork = 9
	now := time.Now()
	done = a.plan.Refreshes() > a.refreshes
	switch asked := !a.refreshAsked.IsZero(); {
	case asked && !a.plan.WantsRefresh():
		a.nextRefresh, a.refreshAsked = now.Add(restPerWork*now.Sub(a.refreshAsked)), time.Time{}
	case !asked && !done && !now.Before(a.nextRefresh):
		a.refreshAsked = now
		a.plan.RefreshSoon()
	}
	return done
}

// mayHideGap reports whether a table with a sequence of its own seems to have passed the
// fence, on old evidence. An idle table's gap shows only in its bound.
func (a *Answerer) mayHideGap(t *tables.Table) bool {
	if !a.plan.PerTable() || t.Stream().State() != tables.Streaming || t.Hold() != nil {
		return false
	}
	head := a.at.Of(t.Feed().Capture.ID).End
	passed := !head.IsZero() && !t.Position().Before(head)
	return passed && !t.Sequence().ConfirmedSince(a.setAt)
}
