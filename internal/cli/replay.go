package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/consumer/applier"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

func (a *app) replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay [TABLE...]",
		Short: "Keep copies of tables in a database or Delta Lake",
		Long: `Apply the topics of some tables, or of all, to a target, exactly once.

The target keeps the offsets with the rows, so a restart continues where the
last commit ended. This command's --to is CTCAST_REPLAY_TO in the environment
and replay-to in the file, which keeps a password off the command line.`,
		Example: `  ctcast replay --to 'postgres://ctcast@warehouse/shop' --config ctcast.yaml
  ctcast replay 'sales.*' --to sqlite:shop.db --until-end --config ctcast.yaml
  ctcast replay --to delta:/data/shop --history --config ctcast.yaml
  ctcast replay --to sqlite:monday.db --as-of 2026-03-02T09:00:00Z --config ctcast.yaml`,
		RunE: a.action(a.replay, "replay-to", "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Replay, config.Naming, config.Until, config.Report)
	a.settings.BorrowFlags(command.Flags(), "invalid-text")
	return command
}

func (a *app) replay(ctx context.Context, tables []string) error {
	s, r := a.settings, a.settings.Replay
	registry, err := a.registry()
	if err != nil {
		return err
	}
	summary, err := applier.Run(ctx, applier.Options{
		Kafka: a.kafka(), Registry: registry, Pipeline: s.Pipeline.Name, Tables: tables,
		Open:   func(ctx context.Context) (target.Target, error) { return a.openTarget(ctx, r.To) },
		Naming: r.Naming, UntilEnd: s.UntilEnd, Rebuild: r.Rebuild, History: r.History,
		AsOfTime: r.AsOf.Time, AsOfCommit: r.AsOf.Commit, BatchEvents: r.BatchEvents, Interval: r.Interval,
		ReplaceInvalidText: s.Pipeline.ReplaceInvalidText, Logger: a.logger(a.Stderr),
	})
	switch {
	case errors.Is(err, applier.ErrIncomplete):
		return errors.Join(source.Errorf(producer.ErrIncomplete, "%w", err), a.printReplayed(summary))
	case errors.Is(err, applier.ErrOptions), errors.Is(err, target.ErrURL):
		return UsageError(err)
	case err != nil:
		return err
	}
	return a.printReplayed(summary)
}

func (a *app) printReplayed(s applier.Summary) error {
	if a.settings.JSON {
		return json.NewEncoder(a.Stdout).Encode(s)
	}
	line := fmt.Sprintf("Tables: %d, batches: %d, events: %d, rows written: %d, deleted: %d", s.Tables, s.Batches, s.Events, s.Written, s.Deleted)
	if s.Cut != "" {
		line += ", consistent at " + s.Cut
	}
	_, err := fmt.Fprintln(a.Stdout, line)
	return err
}
