// Package stream reads the tables' changes and publishes them in order. An [Order]
// hides whether the source has one log or a sequence for each table.
package stream

import (
	"context"
	"fmt"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// Order is the way in which a source orders its changes.
type Order interface {
	// PerTable reports whether each table has a sequence of its own.
	PerTable() bool
	// Newest returns how far changes have been captured. Both are zero if PerTable.
	Newest(ctx context.Context) (source.Position, source.Mark, error)
	// Confirm fails with source.ErrDiverged unless a mark is in the database's history.
	Confirm(ctx context.Context, mark source.Mark) error
	// Heads returns where some tables may start, given what Newest returned before they were listed.
	Heads(ctx context.Context, newest source.Position, starting []*tables.Table) (tables.Heads, error)
	// Fence waits for positions that cover every commit made before the call. It may run beside the planner.
	Fence(ctx context.Context, captures []*source.Capture) (tables.Heads, error)
	// Steps returns the work that publishes a plan's changes.
	Steps(p *Publisher) []commit.Step
}

// OrderOf fails for a source that is neither a source.Log nor source.Sequences.
func OrderOf(src source.Source) (Order, error) {
	switch src := src.(type) {
	case source.Log:
		return oneLog{src}, nil
	case source.Sequences:
		return sequences{src}, nil
	}
	return nil, fmt.Errorf("%T is neither a source.Log nor source.Sequences", src)
}

type oneLog struct{ source.Log }

func (oneLog) PerTable() bool { return false }

func (oneLog) Heads(_ context.Context, newest source.Position, _ []*tables.Table) (tables.Heads, error) {
	return tables.Heads{Shared: newest}, nil
}

func (o oneLog) Fence(ctx context.Context, _ []*source.Capture) (tables.Heads, error) {
	at, err := o.Log.Fence(ctx)
	return tables.Heads{Shared: at}, err
}

func (o oneLog) Steps(p *Publisher) []commit.Step {
	r := &logReader{log: o.Log, publisher: p}
	r.main.ration = ration{permit: p.opts.MainPermit, slice: p.opts.Schedule.Refresh}
	r.catchUp.ration = ration{permit: p.opts.CatchUpPermit, slice: p.opts.Schedule.Refresh}
	return []commit.Step{r.readMainLane, r.readCatchUpLane}
}

type sequences struct{ src source.Sequences }

func (sequences) PerTable() bool { return true }

func (sequences) Newest(context.Context) (source.Position, source.Mark, error) {
	return source.Position{}, "", nil
}

func (sequences) Confirm(context.Context, source.Mark) error { return nil }

func (s sequences) Heads(ctx context.Context, _ source.Position, starting []*tables.Table) (tables.Heads, error) {
	captures := make([]*source.Capture, len(starting))
	for i, t := range starting {
		captures[i] = &t.Origin().Captures[0]
	}
	heads, err := s.Fence(ctx, captures)
	history, keepsHistory := s.src.(source.History)
	if err != nil || !keepsHistory {
		return heads, err
	}
	heads.Unloadable = map[*tables.Table]error{}
	for i, t := range starting {
		err := history.CheckHistory(ctx, t.CursorIn(captures[i]))
		if fault.ScopeOf(err) > fault.Table {
			return heads, err
		}
		heads.Unloadable[t] = err
	}
	return heads, nil
}

// Fence fails as a whole if any table is only busy, so that the caller tries again.
func (s sequences) Fence(ctx context.Context, captures []*source.Capture) (tables.Heads, error) {
	heads := tables.Heads{ByCapture: make(map[string]source.Bound, len(captures))}
	if len(captures) == 0 {
		return heads, nil
	}
	bounds, err := s.src.Heads(ctx, captures)
	if err != nil {
		return heads, err
	}
	for i, head := range bounds {
		if source.Retriable(head.Fault) {
			return heads, head.Fault
		}
		heads.ByCapture[captures[i].ID] = head
	}
	return heads, nil
}

func (s sequences) Steps(p *Publisher) []commit.Step {
	r := &sequenceReader{sequences: s.src, publisher: p}
	return []commit.Step{r.read}
}
