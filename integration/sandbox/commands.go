// Package sandbox is the ctcast-sandbox program: the real ctcast between a
// simulated SQL Server, an embedded Kafka and a schema registry, all on
// loopback and in memory.
package sandbox

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli"
)

// app holds the flags.
type app struct {
	cli.Process
	// source and brokers, if set, are the user's own servers.
	source, brokers string
	tables, files   []string
	// assignments are the values of --var.
	assignments []string
	keepGoing   bool
	// productExit is the exit code of a ctcast command, which has said why.
	productExit int
}

// Run is the ctcast-sandbox program.
func Run(ctx context.Context, process cli.Process) int {
	// The pipeline and the reader log side by side.
	process.Stderr = &lockedWriter{out: process.Stderr}
	process.Args = protectComments(process.Args)
	a := &app{Process: process}
	code := cli.Execute(ctx, a.rootCommand(), process)
	return max(code, a.productExit)
}

// protectComments keeps T-SQL that begins with a -- comment from being read as a flag.
func protectComments(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") {
			args[i] = " " + arg
		}
	}
	return args
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ctcast-sandbox",
		Short: "Try ctcast with nothing else installed",
		Long: `Start a simulated SQL Server, an embedded Kafka and a schema registry, run a
small shop's workload through ctcast, and print the events until stopped. It
also serves the console, and prints its address.`,
		Example: `  ctcast-sandbox
  ctcast-sandbox sql "UPDATE dbo.products SET price = 15 WHERE id = 1"

  # Your own database; the password is in CTCAST_SOURCE_PASSWORD
  ctcast-sandbox --source 'sqlserver://me@db:1433?database=sales' --tables dbo.orders`,
		Args:              cli.NoArgs,
		RunE:              func(command *cobra.Command, _ []string) error { return a.demonstrate(command.Context()) },
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	a.addServerFlags(root)
	root.Flags().StringArrayVar(&a.tables, "tables", nil, "`names` or globs of the tables to publish (default: all with CDC)")
	root.AddCommand(a.serveCommand(), a.sqlCommand())
	return root
}

func (a *app) addServerFlags(command *cobra.Command) {
	command.Flags().StringVar(&a.source, "source", "", "`url` of your own SQL Server, in place of the simulator")
	command.Flags().StringVar(&a.brokers, "brokers", "", "`hosts` of your own Kafka, in place of the embedded one")
}

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Start only the servers, and print their addresses as JSON",
		Long: `Start the three servers on free loopback ports, with an empty database shop and
its owner's login. Print one line of JSON with their addresses, and serve until stopped.`,
		Example: `  ctcast-sandbox serve > addresses.json &`,
		Args:    cli.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.serve(command.Context()) },
	}
	a.addServerFlags(command)
	return command
}

func (a *app) sqlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sql [STATEMENT...]",
		Short: "Send T-SQL to the running sandbox",
		Long: `Send T-SQL to the sandbox that was started last: each --file, then each argument,
or else standard input. A line that holds only GO ends a batch. All batches
share one session, and the first that fails ends it.`,
		Example: `  ctcast-sandbox sql "SELECT * FROM dbo.orders"
  ctcast-sandbox sql --file tables.sql
  ctcast-sandbox sql < changes.sql

  # A whole database as SSMS scripts it, without its views and procedures
  ctcast-sandbox sql --keep-going --file database.sql`,
		RunE: func(command *cobra.Command, args []string) error { return a.sql(command.Context(), args) },
	}
	command.Flags().StringVar(&a.source, "source", "", "`url` of another sandbox or server")
	command.Flags().StringArrayVarP(&a.files, "file", "f", nil, "`path` of a script")
	command.Flags().BoolVar(&a.keepGoing, "keep-going", false, "pass over what the simulator lacks, such as views and procedures, and list it")
	command.Flags().StringArrayVar(&a.assignments, "var", nil, "`NAME=VALUE` of a sqlcmd variable")
	return command
}

// variables returns the entries of the environment that begin with prefix.
func (a *app) variables(prefix string) []string {
	var entries []string
	for _, entry := range a.Environ {
		if strings.HasPrefix(entry, prefix) {
			entries = append(entries, entry)
		}
	}
	return entries
}

type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(text)
}
