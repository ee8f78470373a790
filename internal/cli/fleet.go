package cli

import (
	"context"
	"strings"

	"github.com/ctcast/ctcast/internal/fleet"
)

// runFleet runs pipelines that must not stop each other.
func (a *app) runFleet(ctx context.Context, r *runner, pipelines []*app) error {
	var all []fleet.Pipeline
	for _, p := range pipelines {
		name := p.settings.Pipeline.Name
		all = append(all, r.pipeline(p, r.display.Logger().With("pipeline", name), r.display.Reporter(name)))
	}
	settings := a.settings.Group
	if settings.Name == "" {
		return worstOf(fleet.RunAll(ctx, all, a.settings.Pipeline.UntilCaughtUp))
	}
	r.server.SetInGroup(false)
	contact := func(err error) { r.server.SetInGroup(err == nil) }
	group := fleet.Group{Name: settings.Name, Timeout: settings.Timeout, Kafka: a.kafka(), Log: r.display.Logger(), Contact: contact}
	failures, err := group.Run(ctx, all)
	if err != nil {
		return err
	}
	return worstOf(failures)
}

// fleetError lists several failures, and has the exit code of the gravest.
type fleetError struct {
	text    string
	gravest error
}

func (e fleetError) Error() string { return e.text }
func (e fleetError) Unwrap() error { return e.gravest }

func worstOf(failures []fleet.Failure) error {
	if len(failures) == 0 {
		return nil
	}
	lines, gravest := make([]string, len(failures)), failures[0].Cause
	for i, failure := range failures {
		lines[i] = failure.Error()
		if exitCode(failure) < exitCode(gravest) {
			gravest = failure.Cause
		}
	}
	return fleetError{strings.Join(lines, "\n"), gravest}
}
