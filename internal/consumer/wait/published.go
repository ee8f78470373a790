package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// round is one request for a fence, and the wait until the tables have passed that.
type round struct {
	// before is the pipeline's record from before the request, and offset is the request's.
	before offsets.Pipeline
	offset int64
	// number is zero until the pipeline has taken the request, and then at least its number among the Waits.
	number int64
	// goals is nil until the answer has come. It keeps that answer, by table ID, since
	// other waits may go on moving the fence.
	goals map[string]*goal
	// loadsEnd covers the tables' last loads, which may have read rows ahead of the fence.
	// Every table must reach it, or the cut would lie before those rows.
	loadsEnd source.Position
	// again says that another round is needed: the request may be lost, or its fence does not hold for some table.
	again bool
}

// goal is the position that a table must reach in one generation.
type goal struct {
	generation uint32
	position   source.Position
	// settled says that the round's loadsEnd covers the table's last load.
	settled bool
}

// awaitPublished returns the tables, as of the state in which they have all passed a fence.
func (w *waiter) awaitPublished(ctx context.Context) (tables []offsets.Table, _ error) {
	for {
		w.obstacle = errors.New("the request has not been sent; check that Kafka answers")
		r := &round{before: w.state.Pipeline}
		err := w.until(ctx, func(ctx context.Context) (err error) {
			r.offset, err = offsets.Send(ctx, w.Kafka, w.Pipeline, offsets.Request{Action: offsets.Wait, Topics: []string{}})
			return err
		})
		if err != nil {
			return nil, err
		}
		w.obstacle = errNotTaken
		err = w.until(ctx, func(ctx context.Context) (err error) {
			if err := w.readState(ctx); err != nil {
				return err
			}
			tables, err = r.look(w.state, w.Tables)
			return w.withCondition(err)
		})
		if err != nil || !r.again {
			return tables, err
		}
		// A table may take a while to be read again, and requests stay on record.
		if err := backoff.Sleep(ctx, min(time.Since(w.began)/10, patience)); err != nil {
			return nil, err
		}
	}
}

// withCondition adds what is wrong with the pipeline as a whole.
func (w *waiter) withCondition(obstacle error) error {
	if obstacle == nil || isUnknown(obstacle) || w.isFinal(obstacle) {
		return obstacle
	}
	summary := status.Summarize(w.state, nil, time.Now())
	if summary.Healthy() || summary.Condition == offsets.Held {
		return obstacle
	}
	return fmt.Errorf("%w. The pipeline's condition is %s: %s", obstacle, summary.Condition, summary.Reason)
}

var (
	errNotTaken = errors.New("the pipeline has not taken the request; check that `ctcast run` is running")
	errNoFence  = errors.New("capture has not reached the latest commit; check that it is running. " +
		"On an idle SQL Server this can take five minutes, and `ctcast check` names any right that would shorten it")
	errTooOld = errors.New("the pipeline runs a release of ctcast that cannot answer `ctcast wait`; upgrade it")
)

// look returns the tables if the round is over in a state, and otherwise the obstacle.
func (r *round) look(state *offsets.State, patterns []string) ([]offsets.Table, error) {
	// The request may have gone with a deleted topic, and another may have taken its offset.
	if r.number == 0 && state.Pipeline.RequestsID != r.before.RequestsID {
		r.again = true
		return nil, nil
	}
	unanswered := r.follow(state)
	tables, err := selectTables(state, patterns)
	switch {
	case err != nil && unanswered == nil:
		return nil, finalError{err} // the pipeline has listed the source's tables since the call
	case isUnknown(err) && r.number > 0:
		return nil, unanswered // it will, once it has the fence
	}
	// An earlier request may be about to resume a table, or to end its hold.
	noneEarlier := r.number > 0 || state.Pipeline.NextRequest == r.offset
	if noneEarlier && err == nil {
		err = checkFlowing(tables)
	}
	switch {
	case err != nil:
		return nil, err
	case unanswered != nil:
		return nil, unanswered
	}
	var obstacle error
	for i := range tables {
		obstacle = cmp.Or(obstacle, r.checkLoaded(state, &tables[i]))
	}
	if obstacle != nil || r.again {
		return tables, obstacle
	}
	return tables, r.checkPassed(state, tables)
}

// follow notes how far the pipeline has got with the request. It returns nil once that has its answer.
func (r *round) follow(state *offsets.State) error {
	waits := state.Pipeline.Waits
	if r.number == 0 {
		if !statelog.HasPassed(state.Pipeline, r.before, r.offset) {
			return errNotTaken
		}
		if waits.Asked == 0 { // such a release refuses the request, and drops the count
			return finalError{errTooOld}
		}
		r.number = max(waits.Asked, r.before.Waits.Asked+1)
	}
	if waits.Answered < r.number {
		return errNoFence
	}
	if r.goals != nil {
		return nil
	}
	r.goals = make(map[string]*goal, len(state.Tables))
	for i := range state.Tables {
		t := &state.Tables[i]
		if fence, known := state.FenceOf(t); known && !t.Unstarted && !t.Lost {
			r.goals[t.ID()] = &goal{generation: t.Generation, position: fence}
		}
	}
	return nil
}

// selectTables leaves out the tables that the pipeline no longer selects, and fails if a pattern has no others.
func selectTables(state *offsets.State, patterns []string) ([]offsets.Table, error) {
	withoutDeselected := func(tables []offsets.Table) []offsets.Table {
		return slices.DeleteFunc(tables, func(t offsets.Table) bool { return t.Deselected })
	}
	if len(patterns) == 0 {
		return withoutDeselected(slices.Clone(state.Tables)), nil
	}
	for _, pattern := range patterns {
		matches, err := state.Select([]string{pattern})
		if err != nil {
			return nil, err
		}
		if len(withoutDeselected(matches)) == 0 {
			return nil, source.Errorf(ErrIncomplete, "the pipeline no longer publishes table %q; add it to --tables of `ctcast run`", pattern)
		}
	}
	tables, err := state.Select(patterns)
	return withoutDeselected(tables), err
}

// checkFlowing fails for each table that is held or paused.
func checkFlowing(tables []offsets.Table) error {
	const shown = 10
	var stops []error
	for i := range tables {
		switch t := &tables[i]; {
		case t.IsPaused():
			stops = append(stops, source.Errorf(ErrIncomplete, "table %q is paused; `ctcast resume` continues it", t.Name))
		case t.IsHeld():
			stops = append(stops, source.Errorf(ErrIncomplete, "table %q is held: %s", t.Name, t.Hold.Reason))
		}
	}
	if len(stops) == 0 {
		return nil
	}
	if len(stops) > shown {
		stops = append(stops[:shown], fmt.Errorf("and so on for %d more tables", len(stops)-shown))
	}
	return finalError{errors.Join(stops...)}
}

// checkLoaded fails while a table's topic may lack a row. Then it notes how far the table's load has read.
func (r *round) checkLoaded(state *offsets.State, t *offsets.Table) error {
	if doing := t.Status(); doing != "streaming" || t.Lost {
		return fmt.Errorf("table %q is still %s; `ctcast offsets show` follows it", t.Name, doing)
	}
	g := r.goals[t.ID()]
	if g == nil || g.generation != t.Generation {
		r.again = true // it has started since, perhaps in another log or sequence
		return nil
	}
	// With a vouched key any delete may have a row read again, so the table might never settle.
	if needsSettling := !state.Pipeline.PerTable && !t.VouchedKey; needsSettling && !g.settled {
		if t.Settled == nil {
			return fmt.Errorf("capture has not passed the snapshot of table %q; check that it is running", t.Name)
		}
		r.loadsEnd, g.settled = source.Later(r.loadsEnd, t.Settled.Position), true
	}
	return nil
}

// checkPassed fails while a topic may lack a change from before the fence. Each table must have a goal.
func (r *round) checkPassed(state *offsets.State, tables []offsets.Table) error {
	for i := range tables {
		t := &tables[i]
		at, wanted := state.PositionOf(t), source.Later(r.goals[t.ID()].position, r.loadsEnd)
		if at.Before(wanted) {
			return fmt.Errorf("table %q is published up to %s, and has yet to reach %s", t.Name, at, wanted)
		}
	}
	return nil
}
