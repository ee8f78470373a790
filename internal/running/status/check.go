// Package status works out how a pipeline is doing from its state and its
// source's health, in one way for `ctcast status` and for the metrics.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Expiry returns when a report that is renewed at an interval counts as overdue.
func Expiry(now time.Time, interval time.Duration) time.Time {
	const missed, slack = 3, 5 * time.Second
	return now.Add(missed*interval + slack)
}

// Check asks a source about each table's own position. The answer is meant to
// be renewed at an interval.
func Check(ctx context.Context, src source.HealthChecker, state *offsets.State, interval time.Duration) (*offsets.Health, error) {
	var cursors []source.Cursor
	var ids []string
	for i := range state.Tables {
		if t := &state.Tables[i]; positioned(t) {
			capture := &source.Capture{ID: t.Capture.ID, Name: t.Capture.Name}
			cursors = append(cursors, source.Cursor{Capture: capture, After: state.PositionOf(t), Memo: t.Memo})
			ids = append(ids, t.ID())
		}
	}
	health, err := src.Health(ctx, cursors)
	if err != nil {
		return nil, err
	}
	if len(health.Backlogs) != len(cursors) {
		return nil, fmt.Errorf("the source reported on %d tables instead of %d", len(health.Backlogs), len(cursors))
	}
	now := time.Now().UTC()
	stored := &offsets.Health{
		Time: now, Expires: Expiry(now, interval), Capture: cmp.Or(health.Capture, source.CaptureUnknown), Reason: health.Reason,
		CaptureLagSeconds: seconds(captureLag(health)), Unchecked: health.Unchecked, Tables: make(map[string]offsets.Backlog, len(ids)),
	}
	for i, b := range health.Backlogs {
		stored.Tables[ids[i]] = offsets.Backlog{
			LagSeconds: seconds(lag(health, b)), CleanupSeconds: seconds(b.TimeLeft), Size: offsets.Size{Rows: b.Rows, Bytes: b.Bytes},
		}
		stored.Rows, stored.Bytes = add(stored.Rows, b.Rows), add(stored.Bytes, b.Bytes)
	}
	return stored, nil
}

// Measured reports whether the state's report has a health check that covers every table with a
// position. That check must not be compact.
func Measured(state *offsets.State) bool {
	health := state.Report.Health
	if health == nil {
		return false
	}
	for i := range state.Tables {
		t := &state.Tables[i]
		if _, measured := health.Tables[t.ID()]; positioned(t) && !measured {
			return false
		}
	}
	return true
}

// positioned reports whether a table has a position in a change table, from which to measure lag.
func positioned(t *offsets.Table) bool {
	// A request can leave a paused table waiting to start, at a position that cleanup may pass.
	waitsAtPosition := t.Paused && t.Position != nil && !t.Position.IsZero()
	hasPosition := (!t.Unstarted || waitsAtPosition) && !t.Lost
	return hasPosition && !t.Deselected && t.Capture.ID != ""
}

// captureLag returns the source's figure, or nil if that is near zero while capture is not
// known to be running. A capture that has stopped can look up to date.
func captureLag(health source.Health) *time.Duration {
	if health.Capture != source.CaptureRunning && health.CaptureLag != nil && *health.CaptureLag < time.Second {
		return nil
	}
	return health.CaptureLag
}

// lag returns a table's lag, or nil if it is unknown. It counts the changes that capture
// has yet to reach, as well as those that wait in the change table.
func lag(health source.Health, b source.Backlog) *time.Duration {
	uncaptured := captureLag(health)
	switch {
	case b.Oldest == nil:
		return nil
	case b.Oldest.IsZero():
		return uncaptured
	}
	waited := max(0, health.Now.Sub(*b.Oldest))
	if uncaptured != nil {
		waited = max(waited, *uncaptured)
	}
	return &waited
}

func seconds(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return new(float64(d.Milliseconds()) / 1000)
}

func add(sum, n *int64) *int64 {
	if sum == nil || n == nil {
		return cmp.Or(sum, n)
	}
	return new(*sum + *n)
}

// mostListed bounds a stored health check to some tens of kilobytes.
const mostListed = 200

// Compact returns a copy whose size does not grow with the number of idle
// tables. It has no table's size, and lists only the tables that stand out:
// Others is the worst of the rest.
func Compact(full *offsets.Health) *offsets.Health {
	if full == nil || len(full.Tables) == 0 {
		return full
	}
	topics := slices.SortedFunc(maps.Keys(full.Tables), func(a, b string) int {
		return cmp.Or(worseFirst(full.Tables[a], full.Tables[b]), cmp.Compare(a, b))
	})
	best := full.Tables[topics[len(topics)-1]]
	compact := *full
	compact.Tables = map[string]offsets.Backlog{}
	compact.Others = offsets.Backlog{LagSeconds: best.LagSeconds, CleanupSeconds: best.CleanupSeconds}
	for _, topic := range topics {
		b := full.Tables[topic]
		b.Size = offsets.Size{}
		standsOut := worseFirst(b, best) != 0
		if standsOut && len(compact.Tables) < mostListed {
			compact.Tables[topic] = b
		} else {
			compact.Others = worst(compact.Others, b)
		}
	}
	return &compact
}

// worseFirst orders backlogs by longest lag, then by least time before cleanup. An unknown
// figure counts as the worst.
func worseFirst(a, b offsets.Backlog) int {
	or := func(value *float64, unknown float64) float64 { return *cmp.Or(value, &unknown) }
	return cmp.Or(
		cmp.Compare(or(b.LagSeconds, math.Inf(1)), or(a.LagSeconds, math.Inf(1))),
		cmp.Compare(or(a.CleanupSeconds, math.Inf(-1)), or(b.CleanupSeconds, math.Inf(-1))))
}

func worst(a, b offsets.Backlog) (both offsets.Backlog) {
	if a.LagSeconds != nil && b.LagSeconds != nil {
		both.LagSeconds = new(max(*a.LagSeconds, *b.LagSeconds))
	}
	if a.CleanupSeconds != nil && b.CleanupSeconds != nil {
		both.CleanupSeconds = new(min(*a.CleanupSeconds, *b.CleanupSeconds))
	}
	return both
}
