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
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func statelessReport(pipeline string, condition offsets.Condition, cause error) status.Pipeline {
	summary := status.Summary{Condition: condition, Reason: config.HideSecrets(cause.Error()), Capture: source.CaptureUnknown}
	return status.Pipeline{Name: pipeline, Summary: summary, Tables: []status.Table{}}
}

func writeStatus(r *status.Pipeline, out io.Writer) error {
	var text, remarks strings.Builder
	writeHeading(r, &text)
	if len(r.Tables) > 0 {
		text.WriteString("\nTABLE\tSTATUS\tPOSITION\tLAG\tCLEANUP IN\tCHANGE TABLE\tLOAD\n")
	}
	for _, t := range r.Tables {
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", words.Printable(t.Name), t.Status, cmp.Or(t.Position, "-"),
			words.Seconds(t.LagSeconds), cleanupInColumn(t.CleanupSeconds), cmp.Or(sizeInWords(t.Size), "-"), t.Load.Progress())
		writeRemarks(&remarks, t.TableState)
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

func writeHeading(r *status.Pipeline, text *strings.Builder) {
	fmt.Fprintf(text, "Pipeline %s: %s", words.Printable(r.Name), words.Printable(status.ConditionInWords(r.Condition)))
	if !r.ReportedAt.IsZero() {
		fmt.Fprintf(text, " (last report %s ago)", words.Seconds(new(time.Since(r.ReportedAt).Seconds())))
	}
	text.WriteString("\n")
	if r.Reason != "" {
		fmt.Fprintf(text, "  %s\n", paragraph(r.Reason, "  "))
	}
	if r.Database == "" {
		return
	}
	fmt.Fprintf(text, "Database %s: capture %s", words.Printable(r.Database), words.Printable(string(r.Capture)))
	if r.CaptureLagSeconds != nil {
		fmt.Fprintf(text, ", lag %s", words.Seconds(r.CaptureLagSeconds))
	}
	if size := sizeInWords(r.Size); size != "" {
		fmt.Fprintf(text, "; change tables hold %s", size)
	}
	text.WriteString("\n")
	if r.CaptureReason != "" && r.CaptureReason != r.Reason {
		fmt.Fprintf(text, "  %s\n", paragraph(r.CaptureReason, "  "))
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
