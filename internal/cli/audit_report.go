package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// auditReport is the output of `audit --json`.
type auditReport struct {
	Pipeline string `json:"pipeline"`
	// Against is "topics" or "target".
	Against string         `json:"against"`
	Tables  []audit.Result `json:"tables"`
}

func (r *auditReport) countTables() map[audit.Status]int {
	tables := map[audit.Status]int{}
	for _, table := range r.Tables {
		tables[table.Status]++
	}
	return tables
}

// total sums up the tables, and the rows and differences of those whose audit was finished.
func (r *auditReport) total() string {
	var rows, differences, repaired int64
	for _, table := range r.Tables {
		if table.Status == audit.Equal || table.Status == audit.Differs {
			rows += table.Rows
			differences += table.Count()
			repaired += table.Repaired
		}
	}
	tables := r.countTables()
	total := fmt.Sprintf("Total: %s (%d equal, %d with differences, %d incomplete, %d skipped), %s, %s",
		english.Plural(len(r.Tables), "table", ""), tables[audit.Equal], tables[audit.Differs], tables[audit.Incomplete], tables[audit.Skipped],
		english.Plural(int(rows), "row", ""), english.Plural(int(differences), "wrong key", ""))
	if repaired > 0 {
		total += ", " + humanize.Comma(repaired) + " published again"
	}
	return total
}

// verdict is nil only if something was compared, and all of it was equal.
func (r *auditReport) verdict() error {
	switch tables := r.countTables(); {
	case tables[audit.Differs]+tables[audit.Incomplete] > 0:
		return source.Errorf(producer.ErrIncomplete, "tables with differences: %d; not fully audited: %d; equal: %d",
			tables[audit.Differs], tables[audit.Incomplete], tables[audit.Equal])
	case tables[audit.Equal] == 0:
		return source.Errorf(producer.ErrIncomplete, "no table could be compared")
	default:
		return nil
	}
}

func (a *app) printJSON(report any) error {
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

func writeAudited(out io.Writer, r audit.Result, against string) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", words.Printable(r.Table), paragraph(auditSummary(r), "  "))
	for _, d := range r.Differences {
		fmt.Fprintf(&text, "  %-9s  %s", d.Kind, keyText(d.Key))
		if len(d.Columns) > 0 {
			fmt.Fprintf(&text, "  in %s", words.Printable(strings.Join(d.Columns, ", ")))
		}
		text.WriteByte('\n')
	}
	if unlisted := r.Count() - int64(len(r.Differences)); unlisted > 0 {
		fmt.Fprintf(&text, "  and %s more; --max-keys lists them\n", humanize.Comma(unlisted))
	}
	for _, remark := range auditRemarks(r, against) {
		fmt.Fprintf(&text, "  %s\n", paragraph(remark, "  "))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func auditSummary(r audit.Result) string {
	rows := humanize.Comma(r.Rows) + " rows"
	if r.Rows == 1 {
		rows = "1 row"
	}
	counts := fmt.Sprintf("%s missing, %s extra, %s different", humanize.Comma(r.Missing), humanize.Comma(r.Extra), humanize.Comma(r.Different))
	switch {
	case r.Status == audit.Equal:
		return "equal, " + rows
	case r.Status == audit.Differs:
		return counts + ", among " + rows
	case r.Count() > 0:
		return fmt.Sprintf("%s: %s\nUnconfirmed, as they may be changes in flight: %s", r.Status, r.Reason, counts)
	default:
		return fmt.Sprintf("%s: %s", r.Status, r.Reason)
	}
}

func auditRemarks(r audit.Result, against string) []string {
	var remarks []string
	if r.InFlight > 0 {
		remarks = append(remarks, "Keys that were changing, and agreed once their changes had arrived: "+humanize.Comma(r.InFlight))
	}
	for _, note := range r.Notes {
		remarks = append(remarks, "Note: "+note)
	}
	if r.Repaired > 0 {
		remark := "Keys published again: " + humanize.Comma(r.Repaired)
		if against == "target" {
			remark += "; `ctcast replay` takes them to the target"
		}
		remarks = append(remarks, remark)
	}
	if r.Queued > 0 {
		remarks = append(remarks, "Keys queued for repair, until a pipeline carries that out: "+humanize.Comma(r.Queued))
	}
	if r.RepairError != "" {
		remarks = append(remarks, "The repair failed: "+r.RepairError)
	}
	return remarks
}

// keyText formats a key. It quotes a value that is empty or has blanks or quotes.
func keyText(key []audit.KeyPart) string {
	parts := make([]string, len(key))
	for i, part := range key {
		value := part.Value
		if value == "" || strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '"' }) {
			value = strconv.Quote(value)
		}
		parts[i] = words.Printable(part.Column + "=" + value)
	}
	return strings.Join(parts, " ")
}
