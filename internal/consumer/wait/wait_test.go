package wait

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// answered is a state in which request 7 has its fence, and the only table has passed that.
func answered() *offsets.State {
	return &offsets.State{
		Pipeline: offsets.Pipeline{NextRequest: 8, Watermark: topictest.At(5), Waits: offsets.Waits{Asked: 3, Answered: 3, Fence: topictest.At(5)}},
		Tables:   []offsets.Table{{Name: "dbo.t", Topic: "t", Generation: 1, Settled: &offsets.Settled{Position: topictest.At(1)}}},
	}
}

func newRound() *round {
	return &round{before: offsets.Pipeline{NextRequest: 6, Waits: offsets.Waits{Asked: 2, Answered: 2}}, offset: 7}
}

func TestARoundEndsOnlyOnceNothingEarlierCanBeMissing(t *testing.T) {
	const over, again = "over", "again"
	for name, c := range map[string]struct {
		change func(*offsets.Pipeline, *offsets.Table)
		want   string
	}{
		"passed":               {func(*offsets.Pipeline, *offsets.Table) {}, over},
		"not taken":            {func(p *offsets.Pipeline, _ *offsets.Table) { p.NextRequest = 7 }, "has not taken"},
		"a new requests topic": {func(p *offsets.Pipeline, _ *offsets.Table) { p.RequestsID = "new" }, again},
		"an earlier fence":     {func(p *offsets.Pipeline, _ *offsets.Table) { p.Waits.Answered = 2 }, "capture has not reached"},
		"an older release":     {func(p *offsets.Pipeline, _ *offsets.Table) { p.Waits = offsets.Waits{} }, "upgrade it"},
		"inside the commit":    {func(p *offsets.Pipeline, _ *offsets.Table) { p.Watermark = source.NewPosition([]byte{5}, []byte{1}) }, "yet to reach 05"},
		"in the second lane":   {func(_ *offsets.Pipeline, t *offsets.Table) { t.Position = new(topictest.At(4)) }, "yet to reach 05"},
		"not started":          {func(_ *offsets.Pipeline, t *offsets.Table) { t.Unstarted = true }, "still waiting"},
		"sweeping":             {func(_ *offsets.Pipeline, t *offsets.Table) { t.Load = &offsets.Load{} }, "still sweeping"},
		"in doubt":             {func(_ *offsets.Pipeline, t *offsets.Table) { t.Doubt = offsets.DoubtRows }, "still verifying"},
		"an unproven pass":     {func(_ *offsets.Pipeline, t *offsets.Table) { t.Pass = &offsets.Pass{Whole: true} }, "still verifying"},
		"a load's fence":       {func(_ *offsets.Pipeline, t *offsets.Table) { t.Settled.Position = topictest.At(6) }, "yet to reach 06"},
		"unsettled":            {func(_ *offsets.Pipeline, t *offsets.Table) { t.Settled = nil }, "has not passed the snapshot"},
		"unsettled, vouched":   {func(_ *offsets.Pipeline, t *offsets.Table) { t.Settled, t.VouchedKey = nil, true }, over},
		"held":                 {func(_ *offsets.Pipeline, t *offsets.Table) { t.Hold = &offsets.Hold{Load: true, Reason: "why"} }, "is held: why"},
		"a resume may be due":  {func(p *offsets.Pipeline, t *offsets.Table) { p.NextRequest, t.Paused = 6, true }, "has not taken"},
		"its own fence":        {func(p *offsets.Pipeline, t *offsets.Table) { p.PerTable, t.Fence.Position = true, topictest.At(9) }, "yet to reach 09"},
		"no fence of its own":  {func(p *offsets.Pipeline, t *offsets.Table) { p.PerTable, t.Fence.Unknown = true, true }, again},
	} {
		t.Run(name, func(t *testing.T) {
			state, r := answered(), newRound()
			c.change(&state.Pipeline, &state.Tables[0])
			got := over
			if _, err := r.look(state, nil); err != nil {
				got = err.Error()
			} else if r.again {
				got = again
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARoundKeepsItsFenceWhileOthersMoveItButNotInANewGeneration(t *testing.T) {
	for _, generation := range []uint32{1, 2} {
		state, r := answered(), newRound()
		state.Pipeline.Watermark = topictest.At(4)
		if _, err := r.look(state, nil); err == nil {
			t.Fatal("the round ended before its fence")
		}
		state.Pipeline.Watermark, state.Pipeline.Waits = topictest.At(5), offsets.Waits{Asked: 9, Answered: 8, Fence: topictest.At(7)}
		state.Tables[0].Generation = generation
		if _, err := r.look(state, nil); err != nil || r.again != (generation == 2) {
			t.Errorf("generation %d: got %v, again=%v", generation, err, r.again)
		}
	}
}

func TestOffsetsEndBeforeATransactionThatIsPartlyPublished(t *testing.T) {
	s := topictest.New(t.Fatal)
	defer s.Close()
	orders, lines := s.Table("orders", "a"), s.Table("lines", "b")
	orders.Write(2, source.Create, 0, "x")
	lines.Write(2, source.Delete, 0, "x")
	for id := range 200 {
		lines.Write(3, source.Create, id, "x")
	}
	s.Publish(source.NewPosition([]byte{3}, []byte{200}))
	state, err := statelog.Read(t.Context(), s.Client, topictest.Name)
	if err != nil {
		t.Fatal(err)
	}
	search := newEndSearch(state, state.Tables, nil)
	if err := search.run(t.Context(), s.Client); err != nil {
		t.Fatal(err)
	}
	want := map[string]map[int32]int64{"orders": {0: 1, 1: 0}, "lines": {0: 2, 1: 0}}
	if !maps.EqualFunc(search.offsets, want, maps.Equal) || !search.consistent || len(search.lasts) != 2 {
		t.Errorf("got %v, consistent=%v, lasts %v; want %v", search.offsets, search.consistent, search.lasts, want)
	}
}

func TestARoundWaitsForEveryTableToPassAnothersLoad(t *testing.T) {
	state, r := answered(), newRound()
	loaded := offsets.Table{Name: "dbo.u", Topic: "u", Generation: 1, Position: new(topictest.At(8)), Settled: &offsets.Settled{Position: topictest.At(8)}}
	state.Tables = append(state.Tables, loaded)
	const want = `"dbo.t" is published up to 05, and has yet to reach 08`
	if _, err := r.look(state, nil); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	state.Pipeline.Watermark = topictest.At(8)
	if _, err := r.look(state, nil); err != nil || r.again {
		t.Errorf("got %v, again=%v", err, r.again)
	}
}

func TestOffsetsCoverALoadThatLiesBeyondTheCut(t *testing.T) {
	s := topictest.New(t.Fatal)
	defer s.Close()
	s.Table("behind", "a").Write(2, source.Create, 0, "x")
	s.Table("loaded", "b").Write(8, source.Create, 0, "x")
	s.Publish(topictest.At(8))
	state, err := statelog.Read(t.Context(), s.Client, topictest.Name)
	if err != nil {
		t.Fatal(err)
	}
	state.Tables[0].Position = new(topictest.At(5))
	state.Tables[1].VouchedKey, state.Tables[1].Settled = true, nil
	search := newEndSearch(state, state.Tables, nil)
	if err := search.run(t.Context(), s.Client); err != nil {
		t.Fatal(err)
	}
	want := map[string]map[int32]int64{"behind": {0: 1, 1: 0}, "loaded": {0: 1, 1: 0}}
	if !maps.EqualFunc(search.offsets, want, maps.Equal) || search.consistent {
		t.Errorf("got %v, consistent=%v; want %v", search.offsets, search.consistent, want)
	}
}

func TestATableIsUnknownOnlyOnceThePipelineHasLookedForIt(t *testing.T) {
	state, r := answered(), newRound()
	state.Pipeline.Waits.Answered = 2
	if _, err := r.look(state, []string{"dbo.new"}); !errors.Is(err, errNoFence) || isUnknown(err) {
		t.Errorf("before the answer: got %v", err)
	}
	state.Pipeline.Waits.Answered = 3
	if _, err := r.look(state, []string{"dbo.new"}); !errors.Is(err, offsets.ErrNoTable) {
		t.Errorf("after the answer: got %v", err)
	}
}
