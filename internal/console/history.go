package console

import (
	"time"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

const (
	historyLength = 15 * time.Minute
	// rateWindow evens out a rate, as commits do not keep step with surveys.
	rateWindow = 10 * time.Second
	// unknown stands for a figure in a sample or a plot.
	unknown = -1
)

// history is what the surveys have shown of one pipeline. Kafka has only its present state.
type history struct {
	samples []sample
	// state is that of the last sample.
	state *offsets.State
	// loads has, by Table.ID, where each load under way stood when the console first saw it.
	loads map[string]loadStart
}

// sample is small, since a thousand pipelines have hundreds each.
type sample struct {
	unixMilli int64
	// records were published since the sample before.
	records, lagSeconds float32
}

type loadStart struct {
	at   time.Time
	rows int64
}

// with returns the history after another survey. The earlier history stays valid.
func (h history) with(now time.Time, p *status.Pipeline) history {
	latest := sample{unixMilli: now.UnixMilli(), records: unknown, lagSeconds: unknown}
	if h.state != nil && p.State != nil {
		latest.records = float32(recordsBetween(h.state, p.State))
	}
	if lag := p.Worst().LagSeconds; lag != nil {
		latest.lagSeconds = float32(*lag)
	}
	next := history{samples: append(h.samples, latest), state: p.State, loads: map[string]loadStart{}}
	for next.samples[0].unixMilli < now.Add(-historyLength).UnixMilli() {
		next.samples = next.samples[1:]
	}
	for i, t := range p.Tables {
		if t.Load == nil || t.Hold != nil || t.Pause != nil {
			continue
		}
		id := p.State.Tables[i].ID()
		start, seen := h.loads[id]
		if !seen || t.Load.Rows < start.rows {
			start = loadStart{now, t.Load.Rows}
		}
		next.loads[id] = start
	}
	return next
}

// recordsBetween counts the records that a pipeline published from one state to a later one.
func recordsBetween(before, after *offsets.State) (records int64) {
	if before == after {
		return 0
	}
	earlier := endsOf(before)
	for id, ends := range endsOf(after) {
		for partition, end := range ends {
			was, listed := earlier[id][partition]
			switch {
			case end.Total > 0:
				records += max(0, end.Total-was.Total)
			case listed: // the topic had records before the pipeline began to count
				records += max(0, end.Least()-was.Least())
			}
		}
	}
	return records
}

// endsOf returns how the topics of all tables and outbox routes end, by Table.ID.
func endsOf(state *offsets.State) map[string]offsets.Ends {
	ends := make(map[string]offsets.Ends, len(state.Tables))
	for i := range state.Tables {
		t := &state.Tables[i]
		ends[t.ID()] = state.EndsOf(t)
		for topic := range t.Outbox.Routes {
			route := t.PartIn(topic)
			ends[route.ID()] = state.EndsOf(route)
		}
	}
	return ends
}

// rate returns the records a second in the window that ends at a sample.
func (h history) rate(last int) float64 {
	first, records := last, 0.0
	for first > 0 && h.samples[first].records != unknown && h.samples[last].unixMilli-h.samples[first].unixMilli < rateWindow.Milliseconds() {
		records += float64(h.samples[first].records)
		first--
	}
	if first == last {
		return unknown
	}
	return 1000 * records / float64(h.samples[last].unixMilli-h.samples[first].unixMilli)
}

func (h history) lag(i int) float64 { return float64(h.samples[i].lagSeconds) }

// secondsLeft returns nil without a rate, and once the rows have passed the estimate.
func (h history) secondsLeft(id string, load *status.Load, now time.Time) *float64 {
	start, running := h.loads[id]
	if !running || load.Rows <= start.rows || load.Rows >= load.ExpectedRows {
		return nil
	}
	return new(now.Sub(start.at).Seconds() * float64(load.ExpectedRows-load.Rows) / float64(load.Rows-start.rows))
}
