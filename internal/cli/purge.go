package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// purgeReport is the output of `purge --json`.
type purgeReport struct {
	Pipeline string        `json:"pipeline"`
	DryRun   bool          `json:"dry_run"`
	Tables   []purgedTable `json:"tables"`
}

type purgedTable struct {
	Table           string `json:"table"`
	CaptureInstance string `json:"capture_instance,omitempty"`
	Rows            int64  `json:"rows"`
	// Through is empty if there was nothing to remove.
	Through string `json:"through,omitempty"`
	// Skipped says why the table was left alone, and Error why purging it failed.
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (a *app) purgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "purge [TABLE...]",
		Short: "Remove published changes from the change tables",
		Long: `Remove the changes of some tables, or of all, that this pipeline has published
and that are older than --purge-margin. Nothing past the position committed in
Kafka is removed. Except for --dry-run, the login needs the rights that
"ctcast setup-sql --purge" grants.

The changes are gone for every other reader of the change tables too, including
other pipelines, and this one can no longer be rewound to them.`,
		Example: `  ctcast purge --dry-run --config ctcast.yaml
  ctcast purge dbo.orders --purge-margin 2h --config ctcast.yaml`,
		RunE: a.action(func(ctx context.Context, tables []string) error {
			return a.withSource(ctx, tables, a.purge)
		}, "source", "brokers"),
	}
	a.settings.BorrowFlags(command.Flags(), "purge-margin", "dry-run")
	a.settings.AddFlags(command.Flags(), config.Report, config.Source)
	return command
}

func (a *app) purge(ctx context.Context, database database, state *offsets.State, tables []offsets.Table) error {
	s := a.settings
	a.logger(a.Stderr).Warn("purging removes published changes for every reader of the change tables, not only for this pipeline",
		"margin", s.Pipeline.PurgeMargin, "dry_run", s.DryRun)
	captured, err := database.Tables(ctx)
	if err != nil {
		return err
	}
	report := purgeReport{Pipeline: s.Pipeline.Name, DryRun: s.DryRun, Tables: make([]purgedTable, len(tables))}
	request := source.Purge{Mark: state.Pipeline.Mark, Margin: s.Pipeline.PurgeMargin, DryRun: s.DryRun}
	var asked []*purgedTable
	for i := range tables {
		record := &tables[i]
		capture := audit.FindCapture(captured, record)
		report.Tables[i] = purgedTable{Table: record.Name, CaptureInstance: record.Capture.Name, Skipped: unpurgeable(record, capture)}
		if report.Tables[i].Skipped == "" {
			request.Cursors = append(request.Cursors, source.Cursor{Capture: capture, After: state.PositionOf(record), Memo: record.Memo})
			asked = append(asked, &report.Tables[i])
		}
	}
	results, err := database.Purge(ctx, request)
	if err != nil {
		return err
	}
	var failure error
	for i, result := range results {
		asked[i].Rows = result.Rows
		if !result.Through.IsZero() {
			asked[i].Through = result.Through.String()
		}
		if result.Err != nil {
			asked[i].Error = result.Err.Error()
			failure = fmt.Errorf("not every table was purged: table %q: %w", asked[i].Table, result.Err)
		}
	}
	if s.JSON {
		return errors.Join(failure, a.printJSON(report))
	}
	return errors.Join(failure, report.write(a.Stdout))
}

// unpurgeable says why a table's changes must stay, or returns "".
func unpurgeable(record *offsets.Table, capture *source.Capture) string {
	switch {
	case record.Unstarted || record.Generation == 0:
		return "the pipeline has not started on it"
	case record.Paused:
		return "it is paused"
	case record.Lost || record.Hold != nil && record.Hold.Gap:
		return "it is held for a gap; `ctcast offsets show` says more"
	case capture == nil:
		return "the source no longer has its capture instance, or this login may not see it"
	default:
		return ""
	}
}

func (r purgeReport) write(out io.Writer) error {
	verb, ending := "removed", ""
	if r.DryRun {
		verb = "to remove"
		ending = "Dry run: nothing was changed.\n"
	}
	var text strings.Builder
	for _, t := range r.Tables {
		outcome := fmt.Sprintf("change rows %s: %s, up to %s", verb, humanize.Comma(t.Rows), t.Through)
		switch {
		case t.Skipped != "":
			outcome = "skipped: " + t.Skipped
		case t.Error != "":
			outcome = "failed: " + t.Error
		case t.Rows == 0:
			outcome = "no change is both published and older than the margin"
		}
		fmt.Fprintf(&text, "%s: %s\n", words.Printable(t.Table), paragraph(outcome, "  "))
	}
	_, err := io.WriteString(out, text.String()+ending)
	return err
}
