package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// statusReport is a line of `status --json`.
type statusReport struct {
	Pipeline string `json:"pipeline"`
	Database string `json:"database,omitempty"`
	status.Summary
	// SourceError says why this command could not ask the source itself.
	SourceError string           `json:"source_error,omitempty"`
	Refused     *offsets.Refusal `json:"refused,omitempty"`
	Tables      []tableStatus    `json:"tables"`
}

type tableStatus struct {
	tableReport
	offsets.Backlog
}

func statelessReport(pipeline string, condition offsets.Condition, cause error) statusReport {
	summary := status.Summary{Condition: condition, Reason: config.HideSecrets(cause.Error()), Capture: source.CaptureUnknown}
	return statusReport{Pipeline: pipeline, Summary: summary, Tables: []tableStatus{}}
}

func newStatusReport(pipeline string, state *offsets.State, summary status.Summary, sourceError error) statusReport {
	shown := newReport(pipeline, state, state.Tables, summary)
	r := statusReport{Pipeline: pipeline, Database: shown.Database, Summary: summary, Refused: shown.Refused, Tables: make([]tableStatus, len(shown.Tables))}
	if sourceError != nil {
		r.SourceError = config.HideSecrets(sourceError.Error())
	}
	for i, t := range shown.Tables {
		r.Tables[i] = tableStatus{t, summary.Backlog(&state.Tables[i])}
	}
	return r
}

// problem returns "" if nothing needs attention.
func (r *statusReport) problem() string {
	if !r.Healthy() {
		return conditionInWords(r.Condition)
	}
	for _, t := range r.Tables {
		if problem := t.problem(); problem != "" {
			return problem
		}
	}
	return ""
}

func (t *tableStatus) problem() string {
	switch {
	case t.overdue():
		return fmt.Sprintf("cleanup is due to overtake table %s", Printable(t.Name))
	case t.Pause != nil && t.nearCleanup():
		return fmt.Sprintf("cleanup draws near paused table %s", Printable(t.Name))
	}
	return ""
}

func (t *tableStatus) overdue() bool { return t.CleanupSeconds != nil && *t.CleanupSeconds <= 0 }

// nearCleanup is the rule of the alerts: half of the retention is used up, or less than an hour is left.
func (t *tableStatus) nearCleanup() bool {
	if t.CleanupSeconds == nil {
		return false
	}
	halfUsed := t.LagSeconds != nil && *t.CleanupSeconds < *t.LagSeconds
	return halfUsed || *t.CleanupSeconds < time.Hour.Seconds()
}

func conditionInWords(condition offsets.Condition) string {
	return strings.NewReplacer("_", " ", "kafka", "Kafka").Replace(string(condition))
}

func (r *statusReport) write(out io.Writer) error {
	var text, remarks strings.Builder
	r.writeHeading(&text)
	if len(r.Tables) > 0 {
		text.WriteString("\nTABLE\tSTATUS\tPOSITION\tLAG\tCLEANUP IN\tCHANGE TABLE\tLOAD\n")
	}
	for _, t := range r.Tables {
		cleanup := secondsInWords(t.CleanupSeconds)
		if t.overdue() {
			cleanup = "due"
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", Printable(t.Name), t.Status, cmp.Or(t.Position, "-"),
			secondsInWords(t.LagSeconds), cleanup, cmp.Or(sizeInWords(t.Size), "-"), t.Load.summary())
		t.writeRemarks(&remarks)
	}
	writeRefusal(&remarks, r.Refused)
	for _, shortfall := range r.DoesWithout {
		fmt.Fprintf(&remarks, "\nThe pipeline does without %s\n", paragraph(shortfall, "  "))
	}
	for _, unchecked := range r.Unchecked {
		fmt.Fprintf(&remarks, "\nCannot check %s\n", paragraph(unchecked, "  "))
	}
	if r.SourceError != "" {
		fmt.Fprintf(&remarks, "\nThe source could not be asked from here, so all of this is from Kafka: %s\n", paragraph(r.SourceError, "  "))
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, text.String()+remarks.String()); err != nil {
		return err
	}
	return columns.Flush()
}

func (r *statusReport) writeHeading(text *strings.Builder) {
	fmt.Fprintf(text, "Pipeline %s: %s", Printable(r.Pipeline), Printable(conditionInWords(r.Condition)))
	if !r.ReportedAt.IsZero() {
		fmt.Fprintf(text, " (last report %s ago)", secondsInWords(new(time.Since(r.ReportedAt).Seconds())))
	}
	text.WriteString("\n")
	if r.Reason != "" {
		fmt.Fprintf(text, "  %s\n", paragraph(r.Reason, "  "))
	}
	if r.Database == "" {
		return
	}
	fmt.Fprintf(text, "Database %s: capture %s", Printable(r.Database), Printable(string(r.Capture)))
	if r.CaptureLagSeconds != nil {
		fmt.Fprintf(text, ", lag %s", secondsInWords(r.CaptureLagSeconds))
	}
	if size := sizeInWords(r.Size); size != "" {
		fmt.Fprintf(text, "; change tables hold %s", size)
	}
	text.WriteString("\n")
	if r.CaptureReason != "" && r.CaptureReason != r.Reason {
		fmt.Fprintf(text, "  %s\n", paragraph(r.CaptureReason, "  "))
	}
}

func secondsInWords(seconds *float64) string {
	if seconds == nil {
		return "unknown"
	}
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(*seconds); {
	case s < 1:
		return "<1s"
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	}
}

func sizeInWords(size offsets.Size) string {
	var parts []string
	if size.Rows != nil {
		parts = append(parts, humanize.Comma(*size.Rows)+" "+english.PluralWord(int(min(*size.Rows, 2)), "row", ""))
	}
	if size.Bytes != nil {
		parts = append(parts, humanize.IBytes(uint64(max(0, *size.Bytes))))
	}
	return strings.Join(parts, ", ")
}
