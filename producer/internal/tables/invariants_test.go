package tables_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

func TestAForbiddenTransitionIsNeverCommitted(t *testing.T) {
	for _, tc := range []struct {
		want, after string
		misuse      func(*tables.Plan, *tables.Table)
	}{
		{"a lane advanced after its tables had changed", "", func(plan *tables.Plan, orders *tables.Table) {
			lane := plan.MainLane()
			orders.Stream().Stop()
			lane.Advance(commitAt(9), nil, nil)
		}},
		{"its position has fallen within a generation", "", func(plan *tables.Plan, _ *tables.Table) {
			plan.MainLane().Advance(commitAt(1), nil, nil)
		}},
		{"the watermark would pass its changes unread", "start", func(plan *tables.Plan, _ *tables.Table) { plan.MainLane() }},
		{"it got a feed while its stream is streaming", "", func(_ *tables.Plan, orders *tables.Table) {
			orders.Stream().Bind(orders.Stream().Draft(), orders.Feed())
		}},
		{"it changed while its feed was prepared", "", func(_ *tables.Plan, orders *tables.Table) {
			f := orders.Feed()
			orders.Stream().Stop()
			draft := orders.Stream().Draft()
			orders.CountOmitted(1)
			orders.Stream().Bind(draft, f)
		}},
		{"its generation has fallen", "", func(_ *tables.Plan, orders *tables.Table) {
			f := orders.Feed()
			orders.Stream().Stop()
			draft := orders.Stream().Draft()
			draft.Record.Generation = 0
			orders.Stream().Bind(draft, f)
		}},
		{"a chunk was published out of step", "write orders 1;stream fail=orders;refresh", func(_ *tables.Plan, orders *tables.Table) {
			orders.Load().TakeChunk(source.Range{}, source.Chunk{Next: "1"})
		}},
		{"a partition was swept while its load is reading", "", func(_ *tables.Plan, orders *tables.Table) { orders.Load().FinishPartition() }},
		{"another history was adopted while the tables flowed", "", func(plan *tables.Plan, _ *tables.Table) {
			plan.History().Adopt(commitAt(1), "other")
		}},
	} {
		t.Run(tc.want, func(t *testing.T) {
			w := newWorld()
			for line := range strings.SplitSeq(strings.TrimSuffix("create orders;tick;start;refresh;"+tc.after, ";"), ";") {
				w.run(t, parseCommand(line))
			}
			tc.misuse(w.pipeline.plan, w.table("orders"))
			if _, err := w.pipeline.plan.Flush(); !errors.Is(err, tables.ErrInvariant) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
