package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// checkReport is the output of `check --json`.
type checkReport struct {
	Pipelines []checkedPipeline `json:"pipelines"`
}

type checkedPipeline struct {
	Pipeline string                `json:"pipeline"`
	Findings []source.Finding      `json:"findings"`
	Orders   []producer.TopicOrder `json:"topics_to_order,omitempty"`
}

// newCheckedPipeline puts the gravest findings last, where a terminal leaves them in view.
func newCheckedPipeline(name string, findings []source.Finding, orders []producer.TopicOrder) checkedPipeline {
	order := []source.Level{source.LevelOK, source.LevelUnavailable, source.LevelWarning, source.LevelProblem}
	slices.SortStableFunc(findings, func(a, b source.Finding) int {
		return cmp.Compare(slices.Index(order, a.Level), slices.Index(order, b.Level))
	})
	for i := range findings {
		findings[i].Cause = config.HideSecrets(findings[i].Cause)
	}
	return checkedPipeline{Pipeline: name, Findings: findings, Orders: orders}
}

// count takes findings that share a fix for one.
func (r checkReport) count(level source.Level) (n int) {
	for _, p := range r.Pipelines {
		for _, group := range groupFindings(p.Findings) {
			if group[0].Level == level {
				n++
			}
		}
	}
	return n
}

func (r checkReport) verdict() error {
	if problems := r.count(source.LevelProblem); problems > 0 {
		return source.Errorf(producer.ErrIncomplete, "found %s", english.Plural(problems, "problem", ""))
	}
	return nil
}

func (r checkReport) write(out io.Writer) error {
	var text strings.Builder
	for _, p := range r.Pipelines {
		fmt.Fprintf(&text, "Pipeline %s\n", words.Printable(p.Pipeline))
		for _, group := range groupFindings(p.Findings) {
			group.write(&text)
		}
		writeOrders(&text, p.Orders)
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "%s, %s, %d not checked\n", english.Plural(r.count(source.LevelProblem), "problem", ""),
		english.Plural(r.count(source.LevelWarning), "warning", ""), r.count(source.LevelUnavailable))
	_, err := io.WriteString(out, text.String())
	return err
}

// writeOrders lists every topic, under the settings that it shares with others.
func writeOrders(text *strings.Builder, orders []producer.TopicOrder) {
	var headings []string
	topics := map[string][]string{}
	for _, order := range orders {
		heading := "Topics to order, with " + english.Plural(order.Partitions, "partition", "")
		if order.ReplicationFactor > 0 {
			heading += " and " + english.Plural(order.ReplicationFactor, "replica", "")
		}
		heading += fmt.Sprintf("\n  %-11s  %s", "needed", words.Printable(strings.Join(order.Needed, " ")))
		if len(order.Optional) > 0 {
			heading += fmt.Sprintf("\n  %-11s  %s", "if allowed", strings.Join(order.Optional, " "))
		}
		if topics[heading] == nil {
			headings = append(headings, heading)
		}
		topics[heading] = append(topics[heading], order.Topic)
	}
	for _, heading := range headings {
		fmt.Fprintf(text, "\n%s\n", heading)
		for _, topic := range topics[heading] {
			writeWrapped(text, "topic", topic)
		}
	}
}

func someOf(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more (--json lists all)", strings.Join(names[:most], ", "), len(names)-most)
}

// writeWrapped breaks lines only after a clause, so that a statement or a
// quoted name can be copied whole.
func writeWrapped(text *strings.Builder, label, message string) {
	const width = 86
	line := ""
	for clause := range strings.SplitAfterSeq(words.Printable(message), "; ") {
		if line != "" && len(line)+len(clause) > width && balanced(line) {
			fmt.Fprintf(text, "  %-11s  %s\n", label, strings.TrimRight(line, " "))
			label, line = "", ""
		}
		line += clause
	}
	fmt.Fprintf(text, "  %-11s  %s\n", label, line)
}

func balanced(line string) bool {
	return strings.Count(line, `"`)%2 == 0 && strings.Count(line, "[") <= strings.Count(line, "]") && strings.Count(line, "(") <= strings.Count(line, ")")
}
