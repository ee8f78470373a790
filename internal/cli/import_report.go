package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/cli/connectorconfig"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/producer"
)

// importReport is the output of `import-debezium --json`.
type importReport struct {
	Pipeline string `json:"pipeline"`
	DryRun   bool   `json:"dry_run"`
	File     string `json:"file"`
	// Settings is the content of File.
	Settings string                    `json:"settings"`
	Findings []connectorconfig.Finding `json:"no_equivalent"`
	Plan     *producer.TakeoverPlan    `json:"plan"`
}

func (r importReport) write(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Settings:\n  %s\n", paragraph(r.Settings, "  "))
	for _, accepted := range []bool{true, false} {
		lines := findingLines(slices.DeleteFunc(slices.Clone(r.Findings), func(f connectorconfig.Finding) bool { return f.NeedsConsent != accepted }))
		if len(lines) > 0 {
			heading := map[bool]string{true: "Differences that you have accepted", false: "Without an equivalent"}[accepted]
			fmt.Fprintf(&text, "\n%s:\n  %s\n", heading, strings.Join(lines, "\n  "))
		}
	}
	fmt.Fprintf(&text, "\nThe connector's offset is at commit %s.\n", r.Plan.Offset.Commit)
	for _, topic := range r.Plan.Topics {
		fmt.Fprintf(&text, "  %s: %s\n", words.Printable(topic.Table), paragraph(describeTakeover(topic), "    "))
	}
	if r.DryRun {
		text.WriteString("\nDry run: nothing was changed.\n")
	} else {
		fmt.Fprintf(&text, "\nPipeline %q has taken over. Keep the connector stopped, and start `ctcast run --config %s`.\n", r.Pipeline, words.Printable(r.File))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// findingLines has one line for all the properties that have the same effect.
func findingLines(findings []connectorconfig.Finding) (lines []string) {
	var effects []string
	properties := map[string][]string{}
	for _, f := range findings {
		if properties[f.Effect] == nil {
			effects = append(effects, f.Effect)
		}
		properties[f.Effect] = append(properties[f.Effect], f.Property)
	}
	for _, effect := range effects {
		lines = append(lines, words.Printable(strings.Join(properties[effect], ", ")+": "+effect))
	}
	return lines
}

func describeTakeover(t producer.TakeoverTopic) string {
	if t.Outbox {
		return strings.Join(append([]string{"topics " + t.Topic}, t.Notes...), "\n")
	}
	if t.Partitions == 0 {
		return "new topic " + t.Topic
	}
	facts := fmt.Sprintf("topic %s, partitions: %d", t.Topic, t.Partitions)
	if t.KeySchemaID != 0 {
		facts += fmt.Sprintf(", key schema: %d", t.KeySchemaID)
	}
	facts += fmt.Sprintf(", keys checked: %d, events to skip: %d, tombstones to add: %d", t.KeysChecked, t.Skipped, t.Tombstones)
	return strings.Join(append([]string{facts}, t.Notes...), "\n")
}
