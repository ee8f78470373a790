package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/offsets"
)

const requestHelp = `

This leaves a request in Kafka, which a running pipeline carries out within moments.
If none does so within --wait, it stays queued for the pipeline's next start.`

func (a *app) offsetsCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "offsets",
		Short: "Show, set or reset how far tables have been published",
		Example: `  ctcast offsets show --config ctcast.yaml
  ctcast offsets set dbo.orders --to earliest --dry-run --config ctcast.yaml`,
	}
	group.AddCommand(a.showCommand(), a.setCommand(), a.resetCommand(), a.followCommand(), a.acceptCopyCommand())
	return needsSubcommand(group)
}

func (a *app) snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "snapshot TABLE...",
		Short: "Publish all the rows of tables again",
		Long: `Publish every row again, and then delete the keys that are in the topics but no
longer in the tables. This repairs a table that is held because changes were lost.

With --where, do both for only the rows that match a condition.` + requestHelp,
		Example: `  ctcast snapshot dbo.orders --brokers kafka:9092
  ctcast snapshot 'sales.*' --dry-run --config ctcast.yaml
  ctcast snapshot dbo.orders --where "id BETWEEN 100 AND 199" --config ctcast.yaml
  ctcast snapshot dbo.prices --accept-schema --config ctcast.yaml`,
		Args: someTables,
		RunE: a.action(func(ctx context.Context, tables []string) error {
			switch s := a.settings; {
			case s.Where == "":
				return a.request(ctx, tables, offsets.Request{Action: offsets.Snapshot, AcceptSchema: s.AcceptSchema})
			case s.AcceptSchema:
				return usagef("--accept-schema changes how every row is published, so it cannot go with --where; leave one of them out")
			default:
				return a.request(ctx, tables, offsets.Request{Action: offsets.Reload, Where: s.Where})
			}
		}, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Snapshot, config.Request)
	return command
}

func (a *app) setCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set TABLE... --to LSN|now|earliest",
		Short: "Move tables to another position, to repeat or skip changes",
		Long: `Move tables to another position. Going back publishes changes a second time,
and going forward skips changes for good. On a terminal, it asks before it skips.` + requestHelp,
		Example: `  ctcast offsets set dbo.orders --to 0000002a:00000b58:0003 --dry-run --config ctcast.yaml
  ctcast offsets set dbo.audit_log --to now --config ctcast.yaml`,
		Args: someTables,
		RunE: a.action(func(ctx context.Context, tables []string) error {
			return a.request(ctx, tables, offsets.Request{Action: offsets.Set, To: a.settings.To})
		}, "brokers", "to"),
	}
	a.settings.AddFlags(command.Flags(), config.SetOffsets, config.Request)
	return command
}

func (a *app) resetCommand() *cobra.Command {
	return a.withRequest(offsets.Reset, &cobra.Command{
		Use:   "reset TABLE...",
		Short: "Make tables start again like new ones",
		Long: `Forget tables' positions, so that they start like new tables where the pipeline
is now. Each gets a snapshot unless the pipeline runs with --snapshot never.
Their topics keep their records.` + requestHelp,
		Example: `  ctcast offsets reset dbo.orders --dry-run --config ctcast.yaml
  ctcast offsets reset '*' --config ctcast.yaml`,
	})
}

// withRequest makes a command send a request that has only an action and tables.
func (a *app) withRequest(action offsets.Action, command *cobra.Command) *cobra.Command {
	command.Args = someTables
	command.RunE = a.action(func(ctx context.Context, tables []string) error {
		return a.request(ctx, tables, offsets.Request{Action: action})
	}, "brokers")
	a.settings.AddFlags(command.Flags(), config.Request)
	return command
}

func someTables(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("`%s` needs a table, such as dbo.orders, or '*' in quotes for all", command.CommandPath())
	}
	return nil
}
