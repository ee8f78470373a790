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
	"github.com/ctcast/ctcast/internal/version"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Take snapshots of tables and stream their changes to Kafka",
		Long: `Take a snapshot of each new table, and stream every table's changes to Kafka until stopped.

A restart continues where the last commit ended. SIGINT or SIGTERM stops it
cleanly, and a second signal at once; neither loses or repeats a change.

If the --config file lists pipelines, it runs them all, or the one that --name
picks. It follows changes of that file, and the databases that an entry's
"databases" match. Processes that are given the same --group share the
pipelines, and take over from each other.`,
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

func (a *app) run(ctx context.Context) (err error) {
	grouped := a.settings.Group.Name != ""
	if grouped && a.settings.Pipeline.UntilCaughtUp {
		return usagef("a process in a --group runs until it is stopped, and --until-caught-up ends by itself; leave out one")
	}
	if err := a.checkAllRunnable(); err != nil {
		return err
	}
	tightenHeap(1)
	r := &runner{display: a.startProgress("load progress"), starts: newStartGate()}
	defer r.display.Stop()
	r.server, err = endpoints.Start(endpoints.Config{
		Address: a.settings.Monitor.Listen, StuckAfter: a.settings.Monitor.StuckAfter, Version: version.Current().Version, Logger: r.display.Logger(),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()
	defer context.AfterFunc(ctx, func() { r.display.Logger().Info("stopping; a second signal exits at once") })()

	entries := a.settings.Pipelines()
	if err := a.with(entries[0]).checkSpelling(ctx); err != nil {
		return err
	}
	mayGrow := a.settings.Reloadable() && !a.settings.Pipeline.UntilCaughtUp
	if grouped || mayGrow || isFleet(entries) {
		return a.runFleet(ctx, r)
	}
	pipeline := entries[0].Pipeline
	pipeline.Logger, pipeline.Progress = r.display.Logger(), r.display.Report
	pipeline.Monitor, _ = r.server.Add(pipeline.Name)
	return a.with(entries[0]).produce(ctx, &pipeline, producer.Run)
}

func (a *app) checkAllRunnable() error {
	for _, entry := range a.settings.Pipelines() {
		p := a.with(entry)
		if err := entry.Require("source"); err != nil {
			return a.naming(p, UsageError(err))
		}
		if err := p.checkRunnable(); err != nil {
			return a.naming(p, err)
		}
	}
	return nil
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
	if a.settings.Databases != nil {
		if _, err := sqlserver.NewServer(a.settings.SQLServerConnection()); err != nil {
			return UsageError(err)
		}
		return nil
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
	// shared is nil unless it runs a fleet.
	shared *producer.Fleet
	starts *startGate
}

// produce connects anew each time, so that a standby holds nothing open. It takes producer.Run or producer.Preflight.
func (a *app) produce(ctx context.Context, pipeline *producer.Config, run func(context.Context, source.Source, producer.Config) error) (err error) {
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
	return run(ctx, database, *pipeline)
}

// checkSpelling keeps a --name in other letter case from starting a second pipeline for one of an entry's `databases`.
func (a *app) checkSpelling(ctx context.Context) error {
	asked := a.settings.SQLServer.Database
	if asked == "" {
		return nil
	}
	database, err := openSource(a.settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	found, err := database.Describe(ctx)
	if err == nil && found.Name != asked {
		err = usagef("the server spells database %q as %q, and so must the pipeline's name", asked, found.Name)
	}
	return errors.Join(err, database.Close())
}

// tightenHeap collects sooner than Go would, unless GOGC says otherwise. Most of
// the heap is buffers that are used again, so that costs little. With many
// pipelines, most of it is what they keep while they are idle, so it need hardly grow at all.
func tightenHeap(pipelines int) {
	const many = 500
	growthPercent := 50
	if pipelines >= many {
		growthPercent = 15
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(growthPercent)
	}
}
