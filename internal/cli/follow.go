package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/offsets"
)

func (a *app) followCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "follow",
		Short: "Choose whether a renamed table's topic goes with the name or the table",
		Example: `  ctcast offsets follow name dbo.tariffs_old --config ctcast.yaml
  ctcast offsets follow table dbo.tariffs_old --config ctcast.yaml`,
	}
	group.AddCommand(
		a.followChoice(offsets.FollowName, "Load the table that has taken a renamed table's name into that table's topic"),
		a.followChoice(offsets.FollowTable, "Keep a renamed table in its topic although another has taken its name"),
	)
	return needsSubcommand(group)
}

func (a *app) followChoice(to, summary string) *cobra.Command {
	command := &cobra.Command{
		Use:     to + " TABLE...",
		Short:   summary,
		Long:    summary + ".\nGive the renamed table's present name." + requestHelp,
		Example: fmt.Sprintf("  ctcast offsets follow %s dbo.tariffs_old --config ctcast.yaml", to),
		Args:    someTables,
		RunE: a.action(func(ctx context.Context, tables []string) error {
			return a.request(ctx, tables, offsets.Request{Action: offsets.Follow, To: to})
		}, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Request)
	return command
}

func followEffect(to string, table *offsets.Table) string {
	switch {
	case table.FirstName == "":
		return "nothing, as it has not been renamed"
	case to == offsets.FollowName:
		return fmt.Sprintf("load the table that is now %q into its topic, and delete the keys which that one lacks", table.FirstName)
	}
	return fmt.Sprintf("stay in its topic, whichever table is called %q", table.FirstName)
}
