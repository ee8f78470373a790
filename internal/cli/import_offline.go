package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/connectorconfig"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// The verdicts of `import-debezium --offline`.
const (
	switches = "switches"
	differs  = "differs"
	blocked  = "blocked"
)

// assessedConnector is one element of the output of `import-debezium --offline --json`.
type assessedConnector struct {
	File      string `json:"file"`
	Connector string `json:"connector,omitempty"`
	Verdict   string `json:"verdict"`
	connectorconfig.Assessment
}

func (a *app) assessConnectors(ctx context.Context, arguments []string) error {
	worker, err := a.readWorker()
	if err != nil {
		return UsageError(err)
	}
	var all []assessedConnector
	for _, argument := range arguments {
		file := connectorconfig.Shown(argument)
		definitions, err := a.readDefinitions(ctx, argument, worker)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			cause := config.HideSecrets(strings.TrimPrefix(err.Error(), file+": "))
			all = append(all, assessed(file, "", connectorconfig.Assessment{Blockers: []string{cause}}))
		}
		for _, d := range definitions {
			all = append(all, assessed(file, d.Name(), connectorconfig.Assess(d, a.Environ)))
		}
	}
	counts := map[string]int{}
	for _, c := range all {
		counts[c.Verdict]++
	}
	if a.settings.JSON {
		err = a.printJSON(all)
	} else {
		err = writeAssessments(a.Stdout, all, counts)
	}
	if err == nil && counts[blocked] > 0 {
		return source.Errorf(producer.ErrIncomplete, "blocked: %d of %d", counts[blocked], len(all))
	}
	return err
}

func assessed(file, connector string, assessment connectorconfig.Assessment) assessedConnector {
	c := assessedConnector{File: file, Connector: connector, Verdict: switches, Assessment: assessment}
	if len(c.Blockers) > 0 {
		c.Verdict = blocked
	} else if len(c.Differences) > 0 {
		c.Verdict = differs
	}
	return c
}

func writeAssessments(out io.Writer, all []assessedConnector, counts map[string]int) error {
	verdicts := map[string]string{switches: "switches as it is", differs: "switches with these differences", blocked: "is blocked"}
	var text strings.Builder
	for _, c := range all {
		name := c.File
		if c.Connector != "" {
			name += " (" + c.Connector + ")"
		}
		fmt.Fprintf(&text, "%s: %s\n", words.Printable(name), verdicts[c.Verdict])
		for _, blocker := range c.Blockers {
			fmt.Fprintf(&text, "  blocked: %s\n", words.Printable(blocker))
		}
		for _, line := range findingLines(c.Differences) {
			fmt.Fprintf(&text, "  differs: %s\n", line)
		}
		for _, line := range findingLines(c.Notes) {
			fmt.Fprintf(&text, "  note: %s\n", line)
		}
	}
	fmt.Fprintf(&text, "\nAs they are: %d; with differences: %d; blocked: %d.\n", counts[switches], counts[differs], counts[blocked])
	if counts[blocked] < len(all) {
		text.WriteString("Consumers need isolation.level=read_committed. Logins, columns and topics were not checked; --dry-run does that.\n")
	}
	_, err := io.WriteString(out, text.String())
	return err
}
