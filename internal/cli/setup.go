package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/source"
)

func (a *app) setupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "setup-sql",
		Short: "Print the SQL script that prepares a database for ctcast",
		Long: `Print a script for an administrator to review and run. It enables capture for the
database and for --tables, and creates a login with the least rights. It holds
no password, and can be run again. Columns that the file's table-settings
exclude are left out of the capture.

ctcast runs none of it, and connects only to expand a glob of tables or columns.`,
		Example: `  ctcast setup-sql --source 'sqlserver://ctcast@db?database=shop' \
    --tables dbo.orders,dbo.users > setup.sql
  ctcast setup-sql --config ctcast.yaml --platform rds --monitoring
  ctcast setup-sql --config ctcast.yaml --undo`,
		Args: NoArgs,
		RunE: a.bareAction(a.setup, "source"),
	}
	a.settings.AddFlags(command.Flags(), config.Setup)
	a.settings.BorrowFlags(command.Flags(), "tables", "exclude-tables", "purge", "manage-capture")
	a.settings.AddFlags(command.Flags(), config.Source)
	return command
}

func (a *app) setup(ctx context.Context, _ []string) (err error) {
	setup, pipeline := a.settings.Setup, a.settings.Pipeline
	setup.Tables, setup.ExcludeTables = pipeline.Tables, pipeline.ExcludeTables
	setup.Purge = pipeline.Purge
	setup.ManageCapture = pipeline.ManageCapture
	setup.Exclude = map[string][]string{}
	for pattern, table := range pipeline.TableSettings {
		setup.Exclude[pattern] = table.Exclude
	}
	if len(setup.Tables) == 0 {
		return usagef("name the tables to capture with --tables, as in --tables dbo.orders,dbo.users")
	}
	database, err := openSource(a.settings, a.logger(a.Stderr))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	writer, can := database.(source.ScriptWriter)
	if !can {
		return usagef("there is no set-up script for this kind of --source; `ctcast check` says what it lacks")
	}
	script, err := writer.SetupScript(ctx, setup)
	if ctx.Err() != nil || errors.Is(err, source.ErrUnavailable) {
		return err
	} else if err != nil {
		return UsageError(err)
	}
	// The script is written unescaped, since the database would read an escaped name as another.
	if strings.ContainsFunc(script, altersDisplay) {
		return usagef("the login or a name has a control or direction character, which the script cannot hold safely; set that table up by hand")
	}
	_, err = io.WriteString(a.raw.Stdout, script)
	return err
}
