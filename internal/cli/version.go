package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit of this build",
		Example: `  ctcast version
  ctcast version --json`,
		Args: NoArgs,
		// It loads no settings, so that it answers whatever is wrong with them.
		RunE: func(*cobra.Command, []string) error {
			if a.settings.JSON {
				return json.NewEncoder(a.Stdout).Encode(version.Current())
			}
			_, err := fmt.Fprintln(a.Stdout, "ctcast version", version.Current())
			return err
		},
	}
	a.settings.AddFlags(command.Flags(), config.Report)
	return command
}
