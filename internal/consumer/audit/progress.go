package audit

import (
	"context"
)

// Progress says how far an audit has read one side of a table.
type Progress struct {
	Table string
	// Side is "topic", "target" or "source".
	Side string
	// Rows counts a topic's events, so it may pass Estimate, which is the source's guess at its rows or zero.
	Rows, Estimate int64
	Done           bool
}

// meter counts the rows of one side for Options.Progress.
type meter struct {
	Progress
	report   func(Progress)
	reported int64
}

// newMeter begins to count. The caller must call end.
func (t *tableAudit) newMeter(side string) *meter {
	return &meter{Progress: Progress{Table: t.record.Name, Side: side, Estimate: t.estimate}, report: t.auditor.Progress}
}

func (m *meter) add(rows int) {
	const rowsPerReport = 1000
	m.Rows += int64(rows)
	if m.report != nil && m.Rows-m.reported >= rowsPerReport {
		m.reported = m.Rows
		m.report(m.Progress)
	}
}

func (m *meter) end() {
	if m.reported > 0 {
		m.Done = true
		m.report(m.Progress)
	}
}

// estimateRows returns zero if nobody watches, or the source cannot say.
func (t *tableAudit) estimateRows(ctx context.Context) int64 {
	if t.auditor.Progress == nil {
		return 0
	}
	rows, _ := t.auditor.Source.EstimateRows(ctx, &t.origin.capture) // the comparison will meet the same fault
	return rows
}
