package status

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

type checkerFunc func([]source.Cursor) source.Health

func (f checkerFunc) Health(_ context.Context, cursors []source.Cursor) (source.Health, error) {
	return f(cursors), nil
}

func shown(seconds *float64) string {
	if seconds == nil {
		return "unknown"
	}
	return fmt.Sprint(*seconds)
}

func oneTable() *offsets.State {
	return &offsets.State{Tables: []offsets.Table{{Topic: "t", Capture: offsets.Capture{ID: "1"}}}}
}

func TestLagIsZeroOnlyWhenThatIsKnown(t *testing.T) {
	now, none, zero := time.Now(), &time.Time{}, new(time.Duration(0))
	for _, c := range []struct {
		capture source.CaptureState
		behind  *time.Duration
		oldest  *time.Time
		want    string
	}{
		{source.CaptureRunning, zero, none, "0"},
		{source.CaptureRunning, zero, nil, "unknown"},
		{source.CaptureRunning, nil, none, "unknown"},
		{source.CaptureStalled, zero, none, "unknown"},
		{source.CaptureUnknown, zero, none, "unknown"},
		{source.CaptureStalled, new(time.Hour), none, "3600"},
		{source.CaptureStalled, new(time.Hour), new(now.Add(-time.Minute)), "3600"},
		{source.CaptureRunning, new(time.Second), new(now.Add(-time.Minute)), "60"},
	} {
		stored, err := Check(t.Context(), checkerFunc(func([]source.Cursor) source.Health {
			return source.Health{Now: now, Capture: c.capture, CaptureLag: c.behind, Backlogs: []source.Backlog{{Oldest: c.oldest}}}
		}), oneTable(), time.Second)
		if err != nil {
			t.Fatal(err)
		}
		if got := shown(stored.Tables["t"].LagSeconds); got != c.want {
			t.Errorf("capture %s and %v behind, oldest change %v: the lag is %s, want %s", c.capture, c.behind, c.oldest, got, c.want)
		}
	}
}

func TestEachTableIsCheckedAtItsOwnPosition(t *testing.T) {
	at := func(n byte) *source.Position { return new(source.NewPosition([]byte{n}, nil)) }
	capture := offsets.Capture{ID: "1"}
	state := &offsets.State{Pipeline: offsets.Pipeline{Watermark: *at(9)}, Tables: []offsets.Table{
		{Topic: "follows", Capture: capture}, {Topic: "own", Capture: capture, Position: at(3)},
		{Topic: "deselected", Capture: capture, Deselected: true}, {Topic: "waits", Unstarted: true},
	}}
	stored, err := Check(t.Context(), checkerFunc(func(cursors []source.Cursor) (health source.Health) {
		for _, cursor := range cursors {
			health.Backlogs = append(health.Backlogs, source.Backlog{Rows: new(int64(cursor.After.Commit()[0]))})
		}
		return health
	}), state, time.Second)
	if err != nil || len(stored.Tables) != 2 || *stored.Tables["follows"].Rows != 9 || *stored.Tables["own"].Rows != 3 || *stored.Rows != 12 {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestAnOldHealthCheckTellsNoLagButCountsCleanupDown(t *testing.T) {
	then, state := time.Now(), oneTable()
	state.Report = &offsets.Report{Time: then, Expires: then.Add(time.Hour), Condition: offsets.Idle, Health: &offsets.Health{
		Time: then, Expires: then.Add(time.Minute), Capture: source.CaptureRunning,
		Others: offsets.Backlog{LagSeconds: new(0.0), CleanupSeconds: new(3600.0)},
	}}
	for age, want := range map[time.Duration]string{
		time.Second: "idle running 0 3599", 2 * time.Minute: "idle unknown unknown 3480", 2 * time.Hour: "not_running unknown unknown -3600",
	} {
		s := Summarize(state, nil, then.Add(age))
		b := s.Backlog(&state.Tables[0])
		if got := fmt.Sprintf("%s %s %s %s", s.Condition, s.Capture, shown(b.LagSeconds), shown(b.CleanupSeconds)); got != want {
			t.Errorf("after %v: %s, want %s", age, got, want)
		}
	}
}

func TestACompactHealthCheckIsSmallAndFlattersNoTable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() *float64 {
		if random.IntN(50) == 0 {
			return nil
		}
		return new(1 + 1000*random.Float64())
	}
	for _, active := range []int{0, 3, mostListed, 900} {
		full := &offsets.Health{Tables: map[string]offsets.Backlog{}}
		for i := range 1000 {
			b := offsets.Backlog{LagSeconds: new(0.5), CleanupSeconds: new(5000.0), Size: offsets.Size{Rows: new(int64(i))}}
			if i < active {
				b.LagSeconds, b.CleanupSeconds = some(), some()
			}
			full.Tables[fmt.Sprint(i)] = b
		}
		compact := Compact(full)
		if len(compact.Tables) != min(active, mostListed) {
			t.Errorf("%d tables are listed for %d active ones", len(compact.Tables), active)
		}
		for topic, want := range full.Tables {
			got, listed := compact.Tables[topic]
			if !listed {
				got = compact.Others
			}
			flatters := got.LagSeconds != nil && (want.LagSeconds == nil || *got.LagSeconds < *want.LagSeconds) ||
				got.CleanupSeconds != nil && (want.CleanupSeconds == nil || *got.CleanupSeconds > *want.CleanupSeconds)
			if flatters || active <= mostListed && worseFirst(got, want) != 0 {
				t.Fatalf("with %d active tables, %s has lag %s and %s left, want %s and %s", active, topic,
					shown(got.LagSeconds), shown(got.CleanupSeconds), shown(want.LagSeconds), shown(want.CleanupSeconds))
			}
		}
	}
}
