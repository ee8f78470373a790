package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/config"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Report every problem of source, Kafka and registry",
		Long: `Report what would keep ` + "`ctcast run`" + ` from starting or would hold a table, each with
its fix, and warn of what may cost data or the application's writes. Tables that
--tables names but that are not captured yet are checked as if they were.

It takes run's settings, changes nothing, and does not disturb a running pipeline.
The exit code is 3 if there is a problem; warnings alone leave it 0.`,
		Example: `  ctcast check --config ctcast.yaml

  # Before enabling capture for a table
  ctcast check --config ctcast.yaml --tables dbo.documents --json`,
		Args: NoArgs,
		RunE: a.actionOnAll(a.checkAll, "source", "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Report, config.Source, config.Run)
	return command
}

func (a *app) checkAll(ctx context.Context, pipelines []*app, _ []string) error {
	report := checkReport{Pipelines: make([]checkedPipeline, len(pipelines))}
	const atOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, p := range pipelines {
		group.Go(func() error {
			findings, err := p.check(ctx)
			if err != nil && (len(pipelines) == 1 || ctx.Err() != nil) {
				return a.naming(p, err)
			} else if err != nil {
				// One pipeline's settings must not hide the others' problems.
				findings = append(findings, source.Finding{Level: source.LevelProblem, Check: "settings", Cause: err.Error()})
			}
			report.Pipelines[i] = newCheckedPipeline(p.settings.Pipeline.Name, findings)
			return nil
		})
	}
	err := group.Wait()
	if err == nil && a.settings.JSON {
		err = a.printJSON(report)
	} else if err == nil {
		err = report.write(a.Stdout)
	}
	if err != nil {
		return err
	}
	return report.verdict()
}

func (a *app) check(ctx context.Context) (_ []source.Finding, err error) {
	if err := a.checkRunnable(); err != nil {
		return nil, err
	}
	pipeline := a.settings.Pipeline
	if pipeline.Registry, err = a.registry(); err != nil {
		return nil, err
	}
	pipeline.Kafka = a.kafka()
	database, err := openSource(a.settings, a.logger(a.Stderr))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	return producer.Check(ctx, database, pipeline)
}
