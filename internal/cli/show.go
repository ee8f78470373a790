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

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
)

// report is the output of `offsets show --json`.
type report struct {
	Pipeline  string              `json:"pipeline"`
	Database  string              `json:"database"`
	Watermark string              `json:"watermark,omitempty"`
	Refused   *offsets.Refusal    `json:"refused,omitempty"`
	Tables    []status.TableState `json:"tables"`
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
		Refused: state.Pipeline.Refused, Tables: make([]status.TableState, len(tables)),
	}
	if state.Pipeline.PerTable {
		r.Watermark = ""
	}
	for i, t := range tables {
		r.Tables[i] = status.StateOf(state, &t, summary)
	}
	return r
}

func (r report) write(out io.Writer) error {
	var grid, remarks strings.Builder
	// The watermark is shown only if every table is at it. Otherwise it could be mistaken
	// for a position from which a table that is behind can continue.
	elsewhere := func(t status.TableState) bool { return t.Position != "" && t.Position != r.Watermark }
	var reach string
	switch {
	case r.Watermark == "":
		reach = ", in which each table has a sequence of its own"
	case !slices.ContainsFunc(r.Tables, elsewhere):
		reach = " and has published up to " + r.Watermark
	}
	fmt.Fprintf(&grid, "Pipeline %s reads database %s%s.\n\n", words.Printable(r.Pipeline), words.Printable(r.Database), reach)
	grid.WriteString("TABLE\tSTATUS\tPOSITION\tGENERATION\tLOAD\n")
	for _, t := range r.Tables {
		fmt.Fprintf(&grid, "%s\t%s\t%s\t%d\t%s\n", words.Printable(t.Name), t.Status, cmp.Or(t.Position, "-"), t.Generation, t.Load.Progress())
		writeRemarks(&remarks, t)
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

func writeRemarks(out *strings.Builder, t status.TableState) {
	for _, remark := range t.Remarks() {
		fmt.Fprintf(out, "\n%s %s\n", words.Printable(t.Name), paragraph(remark, "  "))
	}
}
