package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/spelling"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitProblem
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// UsageError marks an error as bad usage or configuration, which is exit code 2.
func UsageError(err error) error { return usageError{err} }

func usagef(format string, args ...any) error { return UsageError(fmt.Errorf(format, args...)) }

// Execute runs a tree of commands, reports a failure in one message, and
// returns the exit code.
func Execute(ctx context.Context, root *cobra.Command, process Process) int {
	return execute(ctx, root, process, func(string, int) bool { return false })
}

// execute prints a failure unless logged says that it has reported it.
func execute(ctx context.Context, root *cobra.Command, process Process, logged func(message string, code int) bool) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	useHelp(root)
	// Given nil, cobra would read os.Args.
	root.SetArgs(append([]string{}, process.Args...))
	root.SetIn(process.Stdin)
	root.SetOut(process.Stdout)
	root.SetErr(process.Stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitDone
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted before it was done")
	}
	message := config.HideSecrets(err.Error())
	code := exitCode(err)
	if !logged(message, code) {
		root.PrintErrf("%s: %s\n", root.Name(), paragraph(message, "  "))
	}
	return code
}

func exitCode(err error) int {
	_, badUsage := errors.AsType[usageError](err)
	switch {
	case badUsage, errors.Is(err, producer.ErrConfig), errors.Is(err, offsets.ErrNoTable):
		return exitUsage
	case errors.Is(err, producer.ErrIncomplete):
		return exitProblem
	default:
		return exitFailed
	}
}

// flagError rewords pflag's errors, which repeat whole arguments, secret or not.
func flagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return usagef("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		typed := "--" + unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			typed = "-" + letters
		}
		return unknownFlag(command, typed)
	}
	if malformed, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return unknownFlag(command, malformed.GetSpecifiedFlag())
	}
	return usagef("%w; see `%s --help`", err, command.CommandPath())
}

func unknownFlag(command *cobra.Command, typed string) error {
	// After a mistyped command, the parser fails on that command's flags first.
	if words := command.Flags().Args(); command.HasSubCommands() && len(words) > 0 {
		return unknownCommand(command, words[0])
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	typed = config.LeadingName(typed)
	if meant, ok := spelling.Meant(typed, names); ok {
		return usagef("`%s` has no flag %s; the nearest is --%s, and --help lists its flags", command.CommandPath(), typed, meant)
	}
	return usagef("`%s` has no flag %s; --help lists its flags", command.CommandPath(), typed)
}

func unknownCommand(command *cobra.Command, typed string) error {
	typed = config.LeadingName(typed)
	if meant, ok := spelling.Meant(typed, subcommands(command)); ok {
		return usagef("`%s` has no command %q; the nearest is %q, and --help lists them all", command.CommandPath(), typed, meant)
	}
	return usagef("`%s` has no command %q; it has %s", command.CommandPath(), typed, strings.Join(subcommands(command), ", "))
}

func subcommands(command *cobra.Command) []string {
	var names []string
	for _, sub := range command.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return names
}

// NoArgs refuses arguments without repeating them, as one may be a password.
func NoArgs(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case command.HasSubCommands():
		return unknownCommand(command, args[0])
	case command.Flag("config") != nil && slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(args[0])):
		return usagef("`%s` takes only flags; give a file of settings as --config FILE", command.CommandPath())
	case command.Name() == "status":
		return usagef("`%s` takes only flags; --name picks a pipeline, and `ctcast offsets show TABLE` shows one table", command.CommandPath())
	default:
		return usagef("`%s` takes only flags; join a list with commas, quote a value that has spaces or a *, and write a switch as --flag or --flag=false",
			command.CommandPath())
	}
}

// needsSubcommand makes a command that only groups others fail when run alone.
func needsSubcommand(group *cobra.Command) *cobra.Command {
	group.Args = NoArgs
	group.RunE = func(command *cobra.Command, _ []string) error {
		return usagef("name a command: %s; `%s --help` describes them",
			strings.Join(subcommands(command), ", "), command.CommandPath())
	}
	return group
}

// paragraph is Printable for text of several lines; it indents all but the first.
func paragraph(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = words.Printable(line)
	}
	return strings.Join(lines, "\n"+indent)
}
