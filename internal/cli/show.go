package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// report is the output of `offsets show --json`.
type report struct {
	Pipeline  string           `json:"pipeline"`
	Database  string           `json:"database"`
	Watermark string           `json:"watermark,omitempty"`
	Refused   *offsets.Refusal `json:"refused,omitempty"`
	Tables    []tableReport    `json:"tables"`
}

type tableReport struct {
	Name   string `json:"name"`
	Topic  string `json:"topic"`
	Origin string `json:"origin,omitempty"`
	Status string `json:"status"`
	// Position is empty for a table that has none yet.
	Position        string        `json:"position,omitempty"`
	Generation      uint32        `json:"generation"`
	CaptureInstance string        `json:"capture_instance,omitempty"`
	Where           string        `json:"where,omitempty"`
	Load            *loadReport   `json:"load,omitempty"`
	Pause           *pauseReport  `json:"pause,omitempty"`
	Hold            *offsets.Hold `json:"hold,omitempty"`
	TopicDelay      string        `json:"topic_delay,omitempty"`
	Notes           []string      `json:"notes,omitempty"`
	Omitted         int64         `json:"omitted,omitempty"`
	// Outbox and Routes are the settings with which an outbox sends messages, and its topics so far.
	Outbox *schema.Outbox `json:"outbox,omitempty"`
	Routes []string       `json:"routes,omitempty"`
}

type pauseReport struct {
	// CleanupSeconds is as in an offsets.Backlog.
	CleanupSeconds *float64 `json:"cleanup_seconds,omitempty"`
}

type loadReport struct {
	Rows int64 `json:"rows"`
	// ExpectedRows is zero if it is not known.
	ExpectedRows    int64 `json:"expected_rows,omitempty"`
	RangesLeft      int   `json:"ranges_left"`
	SweptPartitions int   `json:"swept_partitions"`
	Partitions      int   `json:"partitions"`
}

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show [TABLE...]",
		Short: "Show each table's status and position",
		Long: `Show each table's status, position, generation and load progress, why it is
held, and what it needs. This only reads Kafka, and disturbs no running pipeline.`,
		Example: `  ctcast offsets show --brokers kafka:9092
  ctcast offsets show 'sales.*' --json --config ctcast.yaml`,
		RunE: a.action(a.show, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Report)
	return command
}

func (a *app) show(ctx context.Context, patterns []string) error {
	state, tables, err := a.readTables(ctx, patterns)
	if err != nil {
		return err
	}
	r := newReport(a.settings.Pipeline.Name, state, tables, status.Summarize(state, nil, time.Now()))
	if a.settings.JSON {
		encoder := json.NewEncoder(a.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	return r.write(a.Stdout)
}

// readTables returns the pipeline's state and the tables that patterns select;
// all of them if there is no pattern.
func (a *app) readTables(ctx context.Context, patterns []string) (*offsets.State, []offsets.Table, error) {
	client, err := kafka.Connect(ctx, a.kafka())
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	state, err := statelog.Read(ctx, client, a.settings.Pipeline.Name)
	if err != nil {
		return nil, nil, err
	}
	if len(patterns) == 0 {
		return state, state.Tables, nil
	}
	tables, err := state.Select(patterns)
	return state, tables, err
}

func newReport(pipeline string, state *offsets.State, tables []offsets.Table, summary status.Summary) report {
	r := report{
		Pipeline: pipeline, Database: state.Pipeline.Source.Database, Watermark: state.Pipeline.Watermark.String(),
		Refused: state.Pipeline.Refused, Tables: make([]tableReport, len(tables)),
	}
	if state.Pipeline.PerTable {
		r.Watermark = ""
	}
	for i, t := range tables {
		r.Tables[i] = tableReport{
			Name: t.Name, Topic: t.Topic, Origin: t.Share.Origin, Status: t.Status(), Generation: t.Generation,
			CaptureInstance: t.Capture.Name, Where: t.Where, Hold: t.Hold, Notes: t.Notes, Omitted: t.Omitted,
		}
		if t.IsOutbox() {
			r.Tables[i].Outbox, r.Tables[i].Routes = t.Outbox.Settings, t.Topics()
		}
		if t.IsPaused() {
			r.Tables[i].Pause = &pauseReport{summary.Backlog(&t).CleanupSeconds}
		}
		if t.Hold == nil && !t.Deselected && !t.Paused {
			r.Tables[i].TopicDelay = t.TopicDelay
		}
		if !t.Unstarted || t.Position != nil && !t.Position.IsZero() {
			r.Tables[i].Position = state.PositionOf(&t).String()
		}
		if t.Load != nil {
			r.Tables[i].Load = &loadReport{Rows: t.Load.Rows, RangesLeft: len(t.Load.Ranges), SweptPartitions: t.Load.Swept, Partitions: t.Partitions}
			if state.Report != nil {
				r.Tables[i].Load.ExpectedRows = state.Report.Estimates[t.Name]
			}
		}
	}
	return r
}

func (r report) write(out io.Writer) error {
	var grid, remarks strings.Builder
	// The watermark is shown only if every table is at it. Otherwise it could be mistaken
	// for a position from which a table that is behind can continue.
	elsewhere := func(t tableReport) bool { return t.Position != "" && t.Position != r.Watermark }
	var reach string
	switch {
	case r.Watermark == "":
		reach = ", in which each table has a sequence of its own"
	case !slices.ContainsFunc(r.Tables, elsewhere):
		reach = " and has published up to " + r.Watermark
	}
	fmt.Fprintf(&grid, "Pipeline %s reads database %s%s.\n\n", Printable(r.Pipeline), Printable(r.Database), reach)
	grid.WriteString("TABLE\tSTATUS\tPOSITION\tGENERATION\tLOAD\n")
	for _, t := range r.Tables {
		fmt.Fprintf(&grid, "%s\t%s\t%s\t%d\t%s\n", Printable(t.Name), t.Status, cmp.Or(t.Position, "-"), t.Generation, t.Load.summary())
		t.writeRemarks(&remarks)
	}
	writeRefusal(&remarks, r.Refused)
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, grid.String()+remarks.String()); err != nil {
		return err
	}
	return columns.Flush()
}

func writeRefusal(out *strings.Builder, refused *offsets.Refusal) {
	if refused != nil {
		fmt.Fprintf(out, "\nRequest %d was refused: %s\n", refused.Offset, paragraph(refused.Reason, "  "))
	}
}

func (t tableReport) writeRemarks(out *strings.Builder) {
	for _, remark := range t.remarks() {
		fmt.Fprintf(out, "\n%s %s\n", Printable(t.Name), paragraph(remark, "  "))
	}
}

func (t tableReport) remarks() []string {
	var remarks []string
	if t.Pause != nil {
		remarks = append(remarks, "is paused until `ctcast resume`; "+cleanupInWords(t.Pause.CleanupSeconds))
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

func (l *loadReport) summary() string {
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
