package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/roster"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Find what would keep a pipeline from running, and say how to fix it",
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

func (a *app) checkAll(ctx context.Context) error {
	entries := a.settings.Pipelines()
	lister := roster.NewLister(a.logger(a.Stderr))
	listed := lister.List(ctx, entries)
	lister.Close()
	if err := ctx.Err(); err != nil {
		return err
	}
	pipelines := make([]*app, len(listed.Pipelines))
	for i, p := range listed.Pipelines {
		pipelines[i] = a.with(p.Settings)
	}
	results := make([]producer.CheckResult, len(pipelines))
	const atOnce = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, p := range pipelines {
		group.Go(func() error {
			result, err := p.check(ctx)
			if err != nil && (!isFleet(entries) || ctx.Err() != nil) {
				return a.naming(p, err)
			}
			if err != nil {
				// One pipeline's settings must not hide the others' problems.
				result.Findings = append(result.Findings, source.Finding{Level: source.LevelProblem, Check: "settings", Cause: err.Error()})
			}
			results[i] = result
			return nil
		})
	}
	err := group.Wait()
	if err != nil {
		return err
	}
	report := reportTogether(pipelines, results)
	for _, fault := range listed.Faults {
		finding := source.Finding{Level: source.LevelProblem, Check: "databases", Cause: fault.Cause.Error()}
		report.Pipelines = append(report.Pipelines, newCheckedPipeline(fault.Name, []source.Finding{finding}, nil))
	}
	if a.settings.JSON {
		err = a.printJSON(report)
	} else {
		err = report.write(a.Stdout)
	}
	if err != nil {
		return err
	}
	return report.verdict()
}

// reportTogether joins the results, and adds the one problem that no pipeline can see
// alone: a topic that an earlier pipeline uses too.
func reportTogether(pipelines []*app, results []producer.CheckResult) (report checkReport) {
	owners := map[string]string{}
	for i, result := range results {
		name := pipelines[i].settings.Pipeline.Name
		findings := result.Findings
		for _, topic := range result.Topics {
			key := kafka.CollisionKey(topic)
			owners[key] = cmp.Or(owners[key], name)
			if owners[key] == name {
				continue
			}
			findings = slices.DeleteFunc(findings, func(f source.Finding) bool { return f.Check == "topics" && f.Level == source.LevelOK })
			findings = append(findings, source.Finding{
				Level: source.LevelProblem, Check: "topics", Subject: topic,
				Cause:  fmt.Sprintf("pipeline %q would use the same topic, or one whose name differs only in '.' and '_'", owners[key]),
				Remedy: "give one of the two another topic-prefix, or other tables",
			})
		}
		report.Pipelines = append(report.Pipelines, newCheckedPipeline(name, findings, result.Orders))
	}
	return report
}

func (a *app) check(ctx context.Context) (result producer.CheckResult, err error) {
	if err := a.checkRunnable(); err != nil {
		return result, err
	}
	pipeline := a.settings.Pipeline
	pipeline.Registry, err = a.registry()
	if err != nil {
		return result, err
	}
	pipeline.Kafka = a.kafka()
	database, err := openSource(a.settings, a.logger(a.Stderr))
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	return producer.Check(ctx, database, pipeline)
}
