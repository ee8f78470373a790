package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

const (
	watchInterval = 2 * time.Second
	// These keep status prompt when the source or Kafka does not answer.
	sourceTimeout = 15 * time.Second
	kafkaTimeout  = time.Minute
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how a pipeline and its tables are doing",
		Long: `Show whether a pipeline is idle or flowing, or what stops it; and each table's
state, position, lag, load, time left before cleanup, and what it needs.
More than three pipelines get one line each, and --name picks one to see in full.

It disturbs no running pipeline, and needs only Kafka. Given --source too, it
measures lag itself and shows the size of each change table. The exit code is 3
if a pipeline is not idle or flowing, or cleanup is due to overtake a table.`,
		Example: `  ctcast status --brokers kafka:9092
  ctcast status --config ctcast.yaml --problems --watch
  ctcast status --config ctcast.yaml --json | jq .condition`,
		Args: NoArgs,
		RunE: a.actionOnAll(a.status, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Status, config.Report, config.Source)
	return command
}

func (a *app) status(ctx context.Context) (err error) {
	survey := a.newSurvey()
	defer func() { err = errors.Join(err, survey.close()) }()
	for {
		reports, err := survey.take(ctx)
		if err == nil {
			err = a.printStatus(reports)
		}
		switch {
		case a.settings.Monitor.Watch && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case !a.settings.Monitor.Watch:
			return statusVerdict(reports)
		}
		if backoff.Sleep(ctx, watchInterval) != nil {
			return nil
		}
	}
}

func (a *app) printStatus(reports []status.Pipeline) error {
	var text strings.Builder
	summed := isFleet(a.settings.Pipelines()) || a.settings.Monitor.Problems
	if summed {
		text.WriteString(summaryOf(reports) + "\n")
	}
	if a.settings.Monitor.Problems {
		reports = onlyProblems(reports)
	}
	if a.settings.JSON {
		for _, r := range reports {
			if err := a.printJSON(r); err != nil {
				return err
			}
		}
		return nil
	}
	file, isFile := a.raw.Stdout.(*os.File)
	onTerminal := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	if a.settings.Monitor.Watch && onTerminal {
		const clearScreen = "\x1b[H\x1b[2J"
		if _, err := file.WriteString(clearScreen); err != nil {
			return err
		}
	}
	if len(reports) > fewPipelines && !a.settings.Monitor.Problems {
		if err := writeOverview(&text, reports); err != nil {
			return err
		}
		reports = nil
	}
	for _, r := range reports {
		if err := writeStatus(&r, &text); err != nil {
			return err
		}
		if summed || a.settings.Monitor.Watch {
			text.WriteString("\n")
		}
	}
	_, err := fmt.Fprint(a.Stdout, text.String())
	return err
}

func statusVerdict(reports []status.Pipeline) error {
	var problems []string
	for _, r := range reports {
		if problem := r.Problem(); problem != "" {
			problems = append(problems, fmt.Sprintf("pipeline %s: %s", r.Name, words.Printable(problem)))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	const mostNamed = 20
	if more := len(problems) - mostNamed; more > 0 {
		problems = append(problems[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return source.Errorf(producer.ErrIncomplete, "%s", strings.Join(problems, "\n"))
}

// observer reads one pipeline's status.
type observer struct {
	name   string
	app    *app
	survey *survey
	// obstacle is as in a roster.Pipeline, and unlisted why its server has not listed its database.
	obstacle string
	unlisted error
	// database is nil without --source. It was last asked at askedAt, and gave
	// either health or sourceError.
	database    database
	askedAt     time.Time
	health      *offsets.Health
	sourceError error
}

func (a *app) newObserver(s *survey) (_ *observer, err error) {
	o := &observer{name: a.settings.Pipeline.Name, app: a, survey: s}
	if a.settings.Require("source") == nil {
		o.database, err = openSource(a.settings, a.logger(a.Stderr))
	}
	return o, err
}

func (o *observer) close() error {
	if o.database == nil {
		return nil
	}
	return o.database.Close()
}

func (o *observer) observe(ctx context.Context, stored statelog.Result) (status.Pipeline, error) {
	name := o.name
	state, err := stored.State, stored.Err
	switch {
	case ctx.Err() != nil:
		return status.Pipeline{}, ctx.Err()
	case errors.Is(err, statelog.ErrDamaged):
		return status.Pipeline{}, err
	case errors.Is(err, statelog.ErrNoState):
		return statelessReport(name, offsets.NotRunning, err), nil
	case err != nil:
		return statelessReport(name, offsets.KafkaRefusing, fmt.Errorf("its state cannot be read from here: %w", err)), nil
	}
	if err := o.askSource(ctx, state); err != nil {
		return status.Pipeline{}, err
	}
	report := status.Describe(name, state, status.Summarize(state, o.health, time.Now()))
	if o.sourceError != nil {
		report.SourceError = config.HideSecrets(o.sourceError.Error())
	}
	return report, nil
}

// askSource refreshes health. If the source does not answer, it records the error and
// status goes on with what Kafka knows.
func (o *observer) askSource(ctx context.Context, state *offsets.State) error {
	interval := o.app.settings.Pipeline.StatusInterval
	checker, can := o.database.(source.HealthChecker)
	if !can || time.Since(o.askedAt) < interval {
		return nil
	}
	if o.unlisted != nil {
		o.sourceError = o.unlisted // each database would take as long to fail
		return nil
	}
	if pooled, reconnects := o.database.(*sqlserver.Source); reconnects && o.survey.isFleet {
		defer func() { _ = pooled.Close() }() // it only hangs up, and cannot fail
	}
	bounded, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	o.health = nil
	found, err := o.database.Describe(bounded)
	if err == nil {
		if err := o.app.checkSameDatabase(state, found); err != nil {
			return err
		}
		o.health, err = status.Check(bounded, checker, state, interval)
	}
	if err != nil && bounded.Err() != nil {
		err = fmt.Errorf("it gave no answer in %v", sourceTimeout)
	}
	o.askedAt = time.Now()
	o.sourceError = err
	return ctx.Err()
}
