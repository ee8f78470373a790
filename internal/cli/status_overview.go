package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/words"
)

// fewPipelines is how many pipelines status shows in full at once.
const fewPipelines = 3

// writeOverview gives each pipeline one line, those that need attention first, and explains the first few of those.
func writeOverview(out io.Writer, reports []status.Pipeline) error {
	isWell := func(r status.Pipeline) bool { return r.Problem() == "" }
	ailing := slices.DeleteFunc(slices.Clone(reports), isWell)
	well := slices.DeleteFunc(slices.Clone(reports), func(r status.Pipeline) bool { return !isWell(r) })
	reports = slices.Concat(ailing, well)
	var text strings.Builder
	text.WriteString("PIPELINE\tCONDITION\tTABLES\tLAG\tCLEANUP IN\n")
	for _, r := range reports {
		worst := r.Worst()
		fmt.Fprintf(&text, "%s\t%s\t%d\t%s\t%s\n", words.Printable(r.Name), words.Printable(status.ConditionInWords(r.Condition)),
			len(r.Tables), words.Seconds(worst.LagSeconds), cleanupInColumn(worst.CleanupSeconds))
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, text.String()+"\n"); err != nil {
		return err
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	text.Reset()
	problems := onlyProblems(reports)
	for _, r := range problems[:min(len(problems), fewPipelines)] {
		if err := writeStatus(&r, &text); err != nil {
			return err
		}
		text.WriteString("\n")
	}
	if more := len(problems) - fewPipelines; more > 0 {
		fmt.Fprintf(&text, "--problems explains these and %d more. ", more)
	}
	_, err := io.WriteString(out, text.String()+"--name PIPELINE shows one pipeline with all its tables.\n")
	return err
}

func cleanupInColumn(seconds *float64) string {
	if seconds != nil && *seconds <= 0 {
		return "due"
	}
	return words.Seconds(seconds)
}
