package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/internal/consumer/tail"
)

func (a *app) tailCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tail [TABLE...]",
		Short: "Print a pipeline's events, a row's history or a transaction",
		Long: `Print the committed events of some tables, or of all, as they arrive.

With --key or --transaction, print those that the topics have of one row or one
source transaction, and exit. The exit code is 1 if there are none.

This command's --from is CTCAST_TAIL_FROM in the environment and tail-from in
the file, since plain "from" there belongs to run.`,
		Example: `  ctcast tail --brokers kafka:9092 --registry http://registry:8081
  ctcast tail dbo.orders --from 15m --config ctcast.yaml
  ctcast tail dbo.orders --key id=42 --config ctcast.yaml
  ctcast tail --transaction 0000002a:00000b58:0003 --config ctcast.yaml
  ctcast tail 'sales.*' --from earliest --until-end --json --config ctcast.yaml`,
		RunE: a.action(a.tail, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Tail, config.Until, config.Report)
	return command
}

func (a *app) tail(ctx context.Context, tables []string) error {
	s := a.settings
	modes := []bool{s.RowKey != nil, s.Transaction != nil, s.SchemaChanges}
	given := slices.DeleteFunc(modes, func(set bool) bool { return !set })
	if len(given) > 1 {
		return usagef("give only one of --key, --transaction and --schema-changes")
	}
	registry, err := a.registry()
	if err != nil {
		return err
	}
	err = tail.Run(ctx, tail.Options{
		Kafka: a.kafka(), Registry: registry, Pipeline: s.Pipeline.Name, Tables: tables,
		Earliest: s.TailFrom.Earliest, Since: s.TailFrom.Since, UntilEnd: s.UntilEnd, Key: s.RowKey, Transaction: s.Transaction,
		SchemaChanges: s.SchemaChanges, JSON: s.JSON, Out: a.Stdout, Logger: a.logger(a.Stderr),
	})
	if errors.Is(err, lookup.ErrQuestion) {
		return UsageError(err)
	}
	return err
}
