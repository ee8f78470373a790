// Package cli is ctcast's command line: its commands, what they print, and
// their exit codes. Results go to stdout; logs, progress and failures to stderr.
package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/version"
)

// app is what the commands share.
type app struct {
	// Process has writers that escape their output. raw has the original ones, for
	// drawing on a terminal.
	Process
	raw      Process
	settings *config.Settings
	// kafkaOptions are made once, so that all clients share their access tokens.
	kafkaOptions []kgo.Opt
	// registries has the registry clients by their settings. It is nil unless the command takes several pipelines.
	registries *sync.Map
}

// Run is the ctcast program.
func Run(ctx context.Context, process Process) int {
	a := &app{Process: process, raw: process, settings: config.New()}
	a.Stdout, a.Stderr = &escaper{out: process.Stdout}, &escaper{out: process.Stderr}
	return execute(ctx, a.rootCommand(), a.Process, a.logFailure)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ctcast",
		Short: "Publish database change tables to Kafka, exactly once",
		Long: `ctcast publishes database change tables to Kafka, exactly once.

Every setting is a flag (--brokers), an environment variable (CTCAST_BROKERS)
and a key in a YAML file (--config), in that order of precedence.

Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 found a problem.`,
		Example: `  export CTCAST_SOURCE='sqlserver://ctcast@db:1433?database=shop' CTCAST_SOURCE_PASSWORD=...
  export CTCAST_BROKERS=kafka:9092 CTCAST_REGISTRY=http://registry:8081
  ctcast setup-sql --tables dbo.orders > setup.sql   # for an administrator to run
  ctcast check
  ctcast run
  ctcast tail dbo.orders`,
		Version: version.Current().String(),
	}
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
	})
	a.addConnectionFlags(root.PersistentFlags())
	addCommands(root, "Set up and publish", a.setupCommand(), a.checkCommand(), a.runCommand(), a.importCommand())
	addCommands(root, "Look at a pipeline", a.statusCommand(), a.uiCommand(), a.tailCommand(), a.auditCommand())
	addCommands(root, "Change what a pipeline does", a.snapshotCommand(), a.pauseCommand(), a.resumeCommand(), a.offsetsCommand(), a.purgeCommand())
	addCommands(root, "Use the topics", a.replayCommand(), a.waitCommand())
	root.AddCommand(a.versionCommand(), connectionsTopic(root.PersistentFlags()), settingsTopic(), termsTopic())
	a.addCompletion(root)
	return needsSubcommand(root)
}

// addConnectionFlags makes every command accept the connection flags, so that a script can
// pass the same ones to all. The source's flags are hidden, except in commands that use them.
func (a *app) addConnectionFlags(flags *pflag.FlagSet) {
	a.settings.AddFlags(flags, config.Source)
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	a.settings.AddFlags(flags, config.Common)
}

func (a *app) kafka() []kgo.Opt {
	return slices.Concat([]kgo.Opt{kgo.SeedBrokers(a.settings.Brokers...)}, a.kafkaOptions)
}

func (a *app) secureKafka() error {
	access, accessErr := a.settings.Kafka.Options()
	writes, writesErr := a.settings.KafkaWrites.Options()
	if err := cmp.Or(accessErr, writesErr); err != nil {
		return UsageError(err)
	}
	a.kafkaOptions = slices.Concat(access, writes)
	return nil
}
