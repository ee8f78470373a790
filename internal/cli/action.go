package cli

import (
	"context"
	"fmt"
	"strings"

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
		if len(pipelines) > 1 {
			return usagef("`%s` works on one pipeline; pick it with --name: %s", command.CommandPath(), strings.Join(config.Names(pipelines), ", "))
		}
		a.settings = pipelines[0]
		if err := a.settings.Require(required...); err != nil {
			return UsageError(err)
		}
		return act(command.Context(), args)
	}
}

// actionOnAll is action for a command that takes every pipeline, unless --name
// picks one. Each comes as an app with its own settings.
func (a *app) actionOnAll(act func(ctx context.Context, pipelines []*app, args []string) error, required ...string) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := a.load(command); err != nil {
			return err
		}
		if err := a.secureKafka(); err != nil {
			return err
		}
		var pipelines []*app
		for _, settings := range a.settings.Pipelines() {
			pipeline := *a
			pipeline.settings = settings
			if err := settings.Require(required...); err != nil {
				return a.naming(&pipeline, UsageError(err))
			}
			pipelines = append(pipelines, &pipeline)
		}
		return act(command.Context(), pipelines, args)
	}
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
