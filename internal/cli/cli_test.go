package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/producer"
)

func ctcast(t *testing.T, environ []string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	code = Run(t.Context(), Process{Args: args, Environ: environ, Stdout: &out, Stderr: &errOut})
	return code, out.String(), errOut.String()
}

func eachCommand(visit func(*cobra.Command)) {
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		visit(command)
		for _, sub := range command.Commands() {
			walk(sub)
		}
	}
	walk((&app{settings: config.New()}).rootCommand())
}

func TestBadUsageGetsOneLineAndExitCode2(t *testing.T) {
	for line, want := range map[string]string{
		"":                                      "name a command",
		"offsets":                               "name a command: accept-copy, follow, reset, set, show",
		"runn":                                  `the nearest is "run"`,
		"runn --tables a":                       `the nearest is "run"`,
		"offsets shw":                           `the nearest is "show"`,
		"run":                                   "missing --brokers",
		"run --brokers k --registry r":          "missing --source (",
		"run --tabels a":                        "the nearest is --tables",
		"run --Batch_Rows none":                 "--batch-rows: expected a whole number",
		"run --bootstrap-servers k":             "no flag --bootstrap-servers; --help",
		"run -c ctcast.yaml":                    "no flag -c; --help",
		"tail --from-beginning":                 "the nearest is --from,",
		"status dbo.orders":                     "--name picks a pipeline",
		"help conections":                       "choose from audit, check,",
		"start":                                 "it has audit, check,",
		"run ctcast.yaml":                       "--config FILE",
		"run --tables a b":                      "join a list with commas",
		"run --tables":                          "needs an argument",
		"run --from 15m":                        "expected now or earliest",
		"run --config absent.yaml":              "absent.yaml",
		"tail --from soon":                      "a time such as",
		"run --source s --brokers k":            "missing --registry",
		"snapshot":                              "needs a table",
		"offsets reset":                         "needs a table",
		"offsets set dbo.a --brokers k":         "missing --to",
		"offsets set dbo.a --to xyz":            "an LSN",
		"run --source-pasword=hunter2":          "the nearest is --source-password",
		"run -source-password=hunter2":          "the nearest is --source-password",
		"run ---source-password=hunter2":        "the nearest is --source-password",
		"run --source-password my hunter2":      "takes only flags",
		"sqlserver://sa:hunter2@db":             "no command",
		"run --brokers x://sa:hunter2@db":       "host:port",
		"run --config x://sa:hunter2@db":        "check the path",
		"tail --brokers k --registry :hunter2@": "registry",
		"run --brokers k --registry http://r --source mysql://sa:hunter2@db": "sqlserver://",
	} {
		code, stdout, stderr := ctcast(t, nil, strings.Fields(line)...)
		if code != exitUsage || stdout != "" || !strings.Contains(stderr, want) ||
			strings.Count(stderr, "\n") != 1 || strings.Contains(stderr, "hunter2") {
			t.Errorf("ctcast %s: exit %d, stdout %q, stderr %q; want %q", line, code, stdout, stderr, want)
		}
	}
}

func TestFailuresHaveTheirExitCodes(t *testing.T) {
	for cause, want := range map[error]int{
		errors.New("broken"):   exitFailed,
		producer.ErrConfig:     exitUsage,
		producer.ErrIncomplete: exitProblem,
	} {
		var stderr strings.Builder
		command := &cobra.Command{Use: "test", RunE: func(*cobra.Command, []string) error { return fmt.Errorf("a\x1b[2J: %w", cause) }}
		code := Execute(t.Context(), command, Process{Stderr: &stderr})
		if message := `test: a\x1b[2J: ` + cause.Error() + "\n"; code != want || stderr.String() != message {
			t.Errorf("got %d, %q; want %d, %q", code, stderr.String(), want, message)
		}
	}
}

func TestHelpHasExamplesAndNoSecrets(t *testing.T) {
	eachCommand(func(command *cobra.Command) {
		args := append(strings.Fields(command.CommandPath())[1:], "--source-password=hunter2", "--registry=http://a:hunter2@r", "--help")
		code, stdout, _ := ctcast(t, []string{"CTCAST_SOURCE=sqlserver://sa:hunter2@db"}, args...)
		lacksExamples := command.Runnable() && !strings.Contains(stdout, "Examples:")
		if code != exitDone || lacksExamples || strings.Contains(stdout, "hunter2") {
			t.Errorf("%s: exit %d\n%s", command.CommandPath(), code, stdout)
		}
	})
}

func TestASignalLetsTheProgramFinish(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signals <- syscall.SIGTERM
	const own = 42
	if code := supervise(func(ctx context.Context, _ Process) int { <-ctx.Done(); return own }, Process{}, signals); code != own {
		t.Errorf("exit %d, want the program's own", code)
	}
}

func TestASecondSignalDoesNotWaitForTheProgram(t *testing.T) {
	signals := make(chan os.Signal, 2)
	signals <- os.Interrupt
	signals <- os.Interrupt
	stuck := func(context.Context, Process) int { <-t.Context().Done(); return exitDone }
	if code := supervise(stuck, Process{}, signals); code != exitFailed {
		t.Errorf("exit %d, want %d", code, exitFailed)
	}
}
