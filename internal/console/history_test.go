package console

import (
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

// loading is a pipeline that has loaded some of 1,000 rows, into a new partition and one that had records before.
func loading(rows int64) *status.Pipeline {
	return new(reporting("p", 7, 1e6, func(s *offsets.State) {
		s.Tables[0].Load, s.Tables[0].Ends = &offsets.Load{Rows: rows}, offsets.Ends{}
		s.Pipeline.Ends = map[string]offsets.Ends{"a": {0: {From: 90, Count: 1, Total: rows / 2}, 1: {From: 1e9, Count: rows / 2}}}
		s.Report.Estimates = map[string]int64{"dbo.a": 1000}
	}))
}

func TestRateAndTimeLeftComeFromSuccessiveSurveys(t *testing.T) {
	began := time.Now()
	h := history{}.with(began, loading(100))
	if p := h.ratePlot(); p.Latest != "unknown" || p.Line != "" {
		t.Errorf("one survey gives %+v", p)
	}
	now, latest := began.Add(6*time.Second), loading(400)
	h = h.with(now, latest)
	if p := h.ratePlot(); p.Latest != "50" || p.Top != "50" {
		t.Errorf("the rate is %+v", p)
	}
	if p := h.lagPlot(); p.Latest != "7s" || p.Line != "M90.00 30.0L90.00 30.0L100.00 30.0" {
		t.Errorf("the lag is %+v", p)
	}
	if left := h.secondsLeft("a", latest.Tables[0].Load, now); left == nil || *left != 12 {
		t.Errorf("the time left is %v", left)
	}

	h = h.with(now.Add(time.Second), &status.Pipeline{})
	if rate, lag := h.ratePlot(), h.lagPlot(); rate.Latest != "unknown" || lag.Latest != "unknown" {
		t.Errorf("without state, the rate is %s and the lag %s", rate.Latest, lag.Latest)
	}
	h = h.with(now.Add(historyLength+time.Minute), latest)
	if len(h.samples) != 1 {
		t.Errorf("it keeps %d samples", len(h.samples))
	}
}
