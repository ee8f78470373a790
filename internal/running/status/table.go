package status

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// TableState is a table in the JSON of `offsets show`.
type TableState struct {
	Name   string `json:"name"`
	Topic  string `json:"topic"`
	Origin string `json:"origin,omitempty"`
	Status string `json:"status"`
	// Position is empty for a table that has none yet.
	Position        string        `json:"position,omitempty"`
	Generation      uint32        `json:"generation"`
	CaptureInstance string        `json:"capture_instance,omitempty"`
	Where           string        `json:"where,omitempty"`
	Load            *Load         `json:"load,omitempty"`
	Pause           *Pause        `json:"pause,omitempty"`
	Hold            *offsets.Hold `json:"hold,omitempty"`
	TopicDelay      string        `json:"topic_delay,omitempty"`
	Notes           []string      `json:"notes,omitempty"`
	Omitted         int64         `json:"omitted,omitempty"`
	// Outbox and Routes are the settings with which an outbox sends messages, and its topics so far.
	Outbox *schema.Outbox `json:"outbox,omitempty"`
	Routes []string       `json:"routes,omitempty"`
}

// Pause describes a paused table.
type Pause struct {
	// CleanupSeconds is as in an offsets.Backlog.
	CleanupSeconds *float64 `json:"cleanup_seconds,omitempty"`
}

// Load describes a load under way.
type Load struct {
	Rows int64 `json:"rows"`
	// ExpectedRows is zero if it is not known.
	ExpectedRows    int64 `json:"expected_rows,omitempty"`
	RangesLeft      int   `json:"ranges_left"`
	SweptPartitions int   `json:"swept_partitions"`
	Partitions      int   `json:"partitions"`
}

// StateOf describes one of a state's tables.
func StateOf(state *offsets.State, t *offsets.Table, summary Summary) TableState {
	s := TableState{
		Name: t.Name, Topic: t.Topic, Origin: t.Share.Origin, Status: t.Status(), Generation: t.Generation,
		CaptureInstance: t.Capture.Name, Where: t.Where, Hold: t.Hold, Notes: t.Notes, Omitted: t.Omitted,
	}
	if t.IsOutbox() {
		s.Outbox, s.Routes = t.Outbox.Settings, t.Topics()
	}
	if t.IsPaused() {
		s.Pause = &Pause{summary.Backlog(t).CleanupSeconds}
	}
	if t.Hold == nil && !t.Deselected && !t.Paused {
		s.TopicDelay = t.TopicDelay
	}
	if !t.Unstarted || t.Position != nil && !t.Position.IsZero() {
		s.Position = state.PositionOf(t).String()
	}
	if t.Load != nil {
		s.Load = &Load{Rows: t.Load.Rows, RangesLeft: len(t.Load.Ranges), SweptPartitions: t.Load.Swept, Partitions: t.Partitions}
		if state.Report != nil {
			s.Load.ExpectedRows = state.Report.Estimates[t.Name]
		}
	}
	return s
}

// Remarks says what is special about the table. Each is a sentence without its subject.
func (t TableState) Remarks() []string {
	var remarks []string
	if t.Pause != nil {
		remarks = append(remarks, "is paused until `ctcast resume`; "+CleanupInWords(t.Pause.CleanupSeconds))
	}
	if t.Hold != nil {
		remarks = append(remarks, "is held: "+t.Hold.Reason)
	}
	if t.Origin != "" {
		remarks = append(remarks, fmt.Sprintf("shares its topic, with the origin %q", t.Origin))
	}
	if t.TopicDelay != "" {
		remarks = append(remarks, "waits: "+t.TopicDelay)
	}
	for _, note := range t.Notes {
		remarks = append(remarks, "has a note: "+note)
	}
	if t.Where != "" {
		remarks = append(remarks, "has only the rows where "+t.Where)
	}
	if t.Omitted > 0 {
		remarks = append(remarks, "has events without an oversized value: "+humanize.Comma(t.Omitted))
	}
	return remarks
}

// CleanupInWords says how long a paused table may stay so.
func CleanupInWords(seconds *float64) string {
	switch {
	case seconds == nil:
		return "the time left before any cleanup is unknown"
	case *seconds <= 0:
		return "cleanup is due to remove its unpublished changes"
	}
	return "cleanup may remove its unpublished changes in " + words.Seconds(seconds)
}

// Progress says how far the load has come, or "-" if there is none.
func (l *Load) Progress() string {
	switch {
	case l == nil:
		return "-"
	case l.RangesLeft == 0:
		return fmt.Sprintf("%s rows, %d of %d partitions swept", humanize.Comma(l.Rows), l.SweptPartitions, l.Partitions)
	case l.ExpectedRows > l.Rows:
		return fmt.Sprintf("%s of about %s rows", humanize.Comma(l.Rows), humanize.Comma(l.ExpectedRows))
	default:
		return humanize.Comma(l.Rows) + " rows so far"
	}
}
