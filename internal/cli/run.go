package cli

import (
	"context"
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/config"
	"github.com/ctcast/ctcast/internal/progress"
	"github.com/ctcast/ctcast/producer"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Load tables and stream their changes to Kafka",
		Long: `Load each new table, and stream every table's changes to Kafka until stopped.

A restart continues where the last commit ended. SIGINT or SIGTERM stops it
cleanly, and a second signal at once; neither loses or repeats a change.`,
		Example: `  # Every table that has CDC; the password is in CTCAST_SOURCE_PASSWORD
  ctcast run --source 'sqlserver://ctcast@db:1433?database=shop' \
    --brokers kafka:9092 --registry http://registry:8081

  # Only the changes of some tables
  ctcast run --config ctcast.yaml --tables 'sales.*,dbo.[Order Details]' --snapshot never

  # As a scheduled job
  ctcast run --config ctcast.yaml --until-caught-up`,
		Args: NoArgs,
		RunE: a.action(a.run, "source", "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Source, config.Run)
	return command
}

func (a *app) run(ctx context.Context, _ []string) (err error) {
	if a.settings.Pipeline.Format.NeedsRegistry() {
		if err := a.settings.Require("registry"); err != nil {
			return UsageError(err)
		}
	}
	registry, err := a.registry()
	if err != nil {
		return err
	}
	tightenHeap()
	display := progress.Start(a.Stderr, a.logger)
	defer display.Stop()

	database, err := openSource(a.settings, display.Logger())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()

	defer context.AfterFunc(ctx, func() { display.Logger().Info("stopping; a second signal exits at once") })()
	pipeline := a.settings.Pipeline
	pipeline.Kafka, pipeline.Registry = a.kafka(), registry
	pipeline.Logger, pipeline.Progress = display.Logger(), display.Report
	return producer.Run(ctx, database, pipeline)
}

// tightenHeap collects sooner than Go would, unless GOGC says otherwise. Most of
// the heap is buffers that are used again, so that costs little.
func tightenHeap() {
	const growthPercent = 50
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(growthPercent)
	}
}
