package cli

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/cli/config"
)

// addCompletion comes last, as it goes through every command's flags.
func (a *app) addCompletion(root *cobra.Command) {
	scripts := map[string]func(io.Writer) error{
		"bash":       func(out io.Writer) error { return root.GenBashCompletionV2(out, true) },
		"fish":       func(out io.Writer) error { return root.GenFishCompletion(out, true) },
		"powershell": root.GenPowerShellCompletionWithDesc,
		"zsh":        root.GenZshCompletion,
	}
	shells := slices.Sorted(maps.Keys(scripts))
	root.AddCommand(&cobra.Command{
		Use:   "completion " + strings.Join(shells, "|"),
		Short: "Print a shell's script for completing commands, flags and values",
		Example: `  source <(ctcast completion bash)   # needs the bash-completion package
  source <(ctcast completion zsh)    # after compinit
  ctcast completion fish | source
  ctcast completion powershell | Out-String | Invoke-Expression`,
		ValidArgs: shells,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || scripts[strings.ToLower(args[0])] == nil {
				return usagef("name one shell: %s", strings.Join(shells, ", "))
			}
			return scripts[strings.ToLower(args[0])](a.Stdout)
		},
	})
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	// PowerShell would show cobra's note on how each completion ended.
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		if command.Name() == cobra.ShellCompRequestCmd {
			root.SetErr(io.Discard)
		}
	}
	a.completeValues(root)
}

func (a *app) completeValues(command *cobra.Command) {
	if strings.Contains(command.Use, "FILE") {
		command.ValidArgsFunction = completeFiles
	}
	register := func(flag *pflag.Flag) {
		if complete := a.completerOf(flag); complete != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails only for a flag that has one
		}
	}
	command.Flags().VisitAll(register)
	command.PersistentFlags().VisitAll(register)
	for _, sub := range command.Commands() {
		a.completeValues(sub)
	}
}

// completerOf chooses a flag's completion by its value's type, as --help shows it.
func (a *app) completerOf(flag *pflag.Flag) cobra.CompletionFunc {
	switch kind := flag.Value.Type(); {
	case flag.Name == "name":
		return a.completePipelines
	case kind == "file":
		return completeFiles
	case strings.Contains(kind, "|"):
		return cobra.FixedCompletions(strings.Split(kind, "|"), cobra.ShellCompDirectiveNoFileComp)
	}
	return nil
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func (a *app) completePipelines(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	_ = a.settings.Load(command.Flags(), a.Environ) // the names that it has read are still of use
	isTemplate := func(entry *config.Settings) bool { return entry.Databases != nil }
	return config.Names(slices.DeleteFunc(slices.Clone(a.settings.Pipelines()), isTemplate)), cobra.ShellCompDirectiveNoFileComp
}
