package status

import (
	"strings"
	"time"

	"github.com/ctcast/ctcast/offsets"
)

// Pipeline is how a pipeline and its tables are doing. It is a line of `status --json`.
type Pipeline struct {
	Name     string `json:"pipeline"`
	Database string `json:"database,omitempty"`
	Summary
	// SourceError says why this command could not ask the source itself.
	SourceError string           `json:"source_error,omitempty"`
	Refused     *offsets.Refusal `json:"refused,omitempty"`
	// Tables are in the order of State.Tables.
	Tables []Table `json:"tables"`
	// State must not be changed. It is nil if it could not be read, and Reason then says why.
	State *offsets.State `json:"-"`
}

// Table is how one table is doing.
type Table struct {
	TableState
	offsets.Backlog
}

// Describe joins a pipeline's summary with the records of its tables.
func Describe(name string, state *offsets.State, summary Summary) Pipeline {
	p := Pipeline{
		Name: name, Database: state.Pipeline.Source.Database, Summary: summary, Refused: state.Pipeline.Refused,
		Tables: make([]Table, len(state.Tables)), State: state,
	}
	for i := range state.Tables {
		t := &state.Tables[i]
		p.Tables[i] = Table{StateOf(state, t, summary), summary.Backlog(t)}
	}
	return p
}

// Problem returns "" if nothing needs attention.
func (p *Pipeline) Problem() string {
	if !p.Healthy() {
		return ConditionInWords(p.Condition)
	}
	for i := range p.Tables {
		if problem := p.Tables[i].Problem(); problem != "" {
			return problem
		}
	}
	return ""
}

// Worst returns the longest lag and the least time before cleanup, among the tables for which each is known.
func (p *Pipeline) Worst() (worst offsets.Backlog) {
	for i := range p.Tables {
		lag, cleanup := p.Tables[i].LagSeconds, p.Tables[i].CleanupSeconds
		if lag != nil && (worst.LagSeconds == nil || *lag > *worst.LagSeconds) {
			worst.LagSeconds = lag
		}
		if cleanup != nil && (worst.CleanupSeconds == nil || *cleanup < *worst.CleanupSeconds) {
			worst.CleanupSeconds = cleanup
		}
	}
	return worst
}

// Problem says how cleanup threatens the table, or returns "".
func (t *Table) Problem() string {
	switch {
	case t.Overdue():
		return "cleanup is due to overtake table " + t.Name
	case t.Pause != nil && NearCleanup(t.Backlog):
		return "cleanup draws near paused table " + t.Name
	}
	return ""
}

// Overdue reports whether the next cleanup may remove changes that are not published.
func (t *Table) Overdue() bool { return t.CleanupSeconds != nil && *t.CleanupSeconds <= 0 }

// NearCleanup is the rule of the alerts: half of the retention is used up, or less than an hour is left.
func NearCleanup(b offsets.Backlog) bool {
	if b.CleanupSeconds == nil {
		return false
	}
	halfUsed := b.LagSeconds != nil && *b.CleanupSeconds < *b.LagSeconds
	return halfUsed || *b.CleanupSeconds < time.Hour.Seconds()
}

// ConditionInWords writes a condition as it stands in a sentence.
func ConditionInWords(condition offsets.Condition) string {
	return strings.Replace(strings.ReplaceAll(string(condition), "_", " "), "kafka", "Kafka", 1)
}
