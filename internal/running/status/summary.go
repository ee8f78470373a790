package status

import (
	"fmt"
	"math"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Summary is how a pipeline is doing at one moment. Nil fields are unknown.
type Summary struct {
	Condition offsets.Condition `json:"condition"`
	Reason    string            `json:"reason,omitempty"`
	// ReportedAt is the pipeline's last sign of life, and CheckedAt the source's.
	ReportedAt time.Time `json:"reported_at,omitzero"`
	CheckedAt  time.Time `json:"checked_at,omitzero"`

	Capture           source.CaptureState `json:"capture"`
	CaptureReason     string              `json:"capture_reason,omitempty"`
	CaptureLagSeconds *float64            `json:"capture_lag_seconds,omitempty"`
	Unchecked         []string            `json:"unchecked,omitempty"`
	offsets.Size

	// DoesWithout is as in the pipeline's report.
	DoesWithout []string `json:"does_without,omitempty"`

	health *offsets.Health
	// age is that of the health check, and fresh says that its lags still hold.
	age   time.Duration
	fresh bool
}

// Summarize joins a pipeline's report, its tables' records and a health check. If
// direct is nil, the report's own health check serves.
func Summarize(state *offsets.State, direct *offsets.Health, now time.Time) Summary {
	s := Summary{Capture: source.CaptureUnknown, health: direct}
	s.Condition, s.Reason = reported(state.Report, now)
	if state.Report != nil {
		s.ReportedAt, s.DoesWithout = state.Report.Time, state.Report.DoesWithout
		if direct == nil {
			s.health = state.Report.Health
		}
	}
	if c := s.health; c != nil {
		s.CheckedAt = c.Time
		s.Unchecked = c.Unchecked
		s.age = max(0, now.Sub(c.Time))
		// The pipeline's own check is stale as soon as it stops or loses its source.
		pipelineChecks := s.Condition != offsets.NotRunning && s.Condition != offsets.SourceUnreachable
		s.fresh = now.Before(c.Expires) && (direct != nil || pipelineChecks)
		if s.fresh {
			s.Capture = c.Capture
			s.CaptureReason = c.Reason
			s.CaptureLagSeconds = c.CaptureLagSeconds
			s.Size = c.Size
		}
	}
	if !s.Healthy() {
		return s
	}
	if s.Capture == source.CaptureStalled {
		s.Condition, s.Reason = offsets.CaptureStalled, s.CaptureReason
	} else if held := countHeld(state); held > 0 {
		s.Condition = offsets.Held
		s.Reason = fmt.Sprintf("held tables: %d of %d", held, len(state.Tables))
	}
	return s
}

// Healthy reports whether the condition needs nobody's attention.
func (s *Summary) Healthy() bool {
	return s.Condition == offsets.Idle || s.Condition == offsets.Flowing
}

// reported returns the condition in the pipeline's report, or NotRunning if that is missing or overdue.
func reported(r *offsets.Report, now time.Time) (offsets.Condition, string) {
	switch {
	case r == nil:
		return offsets.NotRunning, "it has left no report of itself; start it with `ctcast run`"
	case r.Condition == offsets.NotRunning || now.Before(r.Expires):
		return r.Condition, r.Reason
	}
	reason := fmt.Sprintf("it has not reported for %v, so it was killed, is frozen, or cannot write to Kafka; see its log",
		now.Sub(r.Time).Round(time.Second))
	if r.Reason != "" {
		reason += ". Its last report said: " + r.Reason
	}
	return offsets.NotRunning, reason
}

func countHeld(state *offsets.State) (held int) {
	for i := range state.Tables {
		if state.Tables[i].IsHeld() {
			held++
		}
	}
	return held
}

// Backlog returns a table's backlog as of now. An old health check no longer tells the lag,
// but the time left before cleanup can be counted down from it.
func (s *Summary) Backlog(t *offsets.Table) offsets.Backlog {
	if s.health == nil || !positioned(t) {
		return offsets.Backlog{}
	}
	b, listed := s.health.Tables[t.ID()]
	if !listed {
		b = s.health.Others
	}
	if !s.fresh {
		b.LagSeconds = nil
		b.Size = offsets.Size{}
	}
	if t.Hold != nil && t.Hold.Gap {
		b.LagSeconds = nil // The oldest unpublished change is gone, so its age is unknown.
	}
	if b.CleanupSeconds != nil {
		b.CleanupSeconds = new(math.Floor(*b.CleanupSeconds - s.age.Seconds()))
	}
	return b
}
