package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
)

// action wraps act in a command that first loads the settings of one pipeline, and checks
// that the required ones are given.
func (a *app) action(act func(ctx context.Context, args []string) error, required ...string) func(*cobra.Command, []string) error {
	return a.bareAction(func(ctx context.Context, args []string) error {
		if err := a.secureKafka(); err != nil {
			return err
		}
		return act(ctx, args)
	}, required...)
}

// bareAction is action for a command that calls secureKafka itself.
func (a *app) bareAction(act func(ctx context.Context, args []string) error, required ...string) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := a.load(command); err != nil {
			return err
		}
		pipelines := a.settings.Pipelines()
		if isFleet(pipelines) {
			return usagef("`%s` works on one pipeline; pick it with --name: %s", command.CommandPath(), choicesOf(pipelines))
		}
		a.settings = pipelines[0]
		if err := a.settings.Require(required...); err != nil {
			return UsageError(err)
		}
		return act(command.Context(), args)
	}
}

// isFleet reports whether some entries may stand for more than one pipeline.
func isFleet(entries []*config.Settings) bool { return len(entries) > 1 || entries[0].Databases != nil }

func choicesOf(entries []*config.Settings) string {
	const most = 20
	names := config.Names(entries[:min(len(entries), most)])
	for i := range names {
		if databases := entries[i].Databases; databases != nil {
			names[i] += fmt.Sprintf(" (for a database that matches %s)", databases)
		}
	}
	if len(entries) > most {
		names = append(names, "or another that `ctcast status` shows")
	}
	return strings.Join(names, ", ")
}

// actionOnAll is action for a command that takes every pipeline, unless --name picks one.
func (a *app) actionOnAll(act func(ctx context.Context) error, required ...string) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		if err := a.load(command); err != nil {
			return err
		}
		if err := a.secureKafka(); err != nil {
			return err
		}
		for _, entry := range a.settings.Pipelines() {
			if err := entry.Require(required...); err != nil {
				return a.naming(a.with(entry), UsageError(err))
			}
		}
		a.registries = new(sync.Map)
		return act(command.Context())
	}
}

// with returns the app with other settings, such as those of one pipeline.
func (a *app) with(settings *config.Settings) *app {
	other := *a
	other.settings = settings
	return &other
}

// naming adds the pipeline's name to an error, if the config file lists pipelines.
func (a *app) naming(pipeline *app, err error) error {
	if pipeline.settings == a.settings {
		return err
	}
	return fmt.Errorf("pipeline %s: %w", pipeline.settings.Pipeline.Name, err)
}

func (a *app) load(command *cobra.Command) error {
	if err := a.settings.Load(command.Flags(), a.Environ); err != nil {
		return UsageError(err)
	}
	for _, warning := range a.settings.Misspelt(a.Environ) {
		a.logger(a.Stderr).Warn(warning)
	}
	return nil
}
