package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/progress"
	"github.com/ctcast/ctcast/internal/running/endpoints"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/internal/version"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Take snapshots of tables and stream their changes to Kafka",
		Long: `Load each new table, and stream every table's changes to Kafka until stopped.

A restart continues where the last commit ended. SIGINT or SIGTERM stops it
cleanly, and a second signal at once; neither loses or repeats a change.

If the --config file lists pipelines, it runs them all, or the one that --name
picks. Processes that are given the same --group share them, and take over from
each other.`,
		Example: `  # Every table that has CDC; the password is in CTCAST_SOURCE_PASSWORD
  ctcast run --source 'sqlserver://ctcast@db:1433?database=shop' \
    --brokers kafka:9092 --registry http://registry:8081

  # Only the changes of some tables
  ctcast run --config ctcast.yaml --tables 'sales.*,dbo.[Order Details]' --snapshot never

  # On each of several machines
  ctcast run --config ctcast.yaml --group ctcast

  # As a scheduled job
  ctcast run --config ctcast.yaml --until-caught-up`,
		Args: NoArgs,
		RunE: a.actionOnAll(a.run, "source", "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Source, config.Run)
	return command
}

func (a *app) run(ctx context.Context, pipelines []*app, _ []string) (err error) {
	grouped := a.settings.Group.Name != ""
	if grouped && a.settings.Pipeline.UntilCaughtUp {
		return usagef("a process in a --group runs until it is stopped, and --until-caught-up ends by itself; leave out one")
	}
	for _, p := range pipelines {
		if err := p.checkRunnable(); err != nil {
			return a.naming(p, err)
		}
	}
	tightenHeap()
	r := &runner{display: a.startProgress()}
	defer r.display.Stop()
	r.server, err = endpoints.Start(endpoints.Config{
		Address: a.settings.Monitor.Listen, StuckAfter: a.settings.Monitor.StuckAfter, Version: version.Current().Version, Logger: r.display.Logger(),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()
	defer context.AfterFunc(ctx, func() { r.display.Logger().Info("stopping; a second signal exits at once") })()

	if grouped || len(pipelines) > 1 {
		return a.runFleet(ctx, r, pipelines)
	}
	owned := r.pipeline(pipelines[0], r.display.Logger(), r.display.Report).Own()
	defer owned.Release()
	return owned.Run(ctx, func() {})
}

// checkRunnable finds bad settings, which no retry would mend. It connects to nothing.
func (a *app) checkRunnable() error {
	if a.settings.Pipeline.NeedsRegistry() {
		if err := a.settings.Require("registry"); err != nil {
			return UsageError(err)
		}
	}
	if _, err := a.registry(); err != nil {
		return err
	}
	database, err := openSource(a.settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	return database.Close()
}

// runner has what the pipelines of one process share.
type runner struct {
	display *progress.Display
	server  *endpoints.Server
}

func (r *runner) pipeline(a *app, logger *slog.Logger, report func(producer.LoadProgress)) fleet.Pipeline {
	name := a.settings.Pipeline.Name
	return fleet.Pipeline{Name: name, Log: logger, Own: func() fleet.Owned {
		watch, release := r.server.Add(name)
		run := func(ctx context.Context, started func()) error {
			defer r.display.Forget(name)
			pipeline := a.settings.Pipeline
			pipeline.Logger = logger
			pipeline.Progress = report
			pipeline.Monitor = watch
			pipeline.Started = started
			return a.produce(ctx, pipeline)
		}
		stalled := func() bool {
			condition, _ := watch.Pulse()
			return condition == offsets.SourceUnreachable
		}
		return fleet.Owned{Run: run, Stalled: stalled, Release: release}
	}}
}

// produce connects anew each time, so that a standby holds nothing open.
func (a *app) produce(ctx context.Context, pipeline producer.Config) (err error) {
	pipeline.Kafka = a.kafka()
	pipeline.Registry, err = a.registry()
	if err != nil {
		return err
	}
	database, err := openSource(a.settings, pipeline.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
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
