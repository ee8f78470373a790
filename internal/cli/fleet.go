package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

// runFleet runs pipelines that must not stop each other.
func (a *app) runFleet(ctx context.Context, r *runner) error {
	w := a.newWatcher(r)
	defer w.lister.Close()
	r.shared = producer.NewFleet(w.neighboursOf)
	defer r.shared.Close()
	if a.settings.Group.Name != "" {
		r.server.SetInGroup(false)
	}
	list := fleet.List{}
	list.First, _ = w.look(ctx)

	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	if !a.settings.Pipeline.UntilCaughtUp {
		later := make(chan []fleet.Pipeline)
		list.Later = later
		watcher.Go(func() { w.watch(watching, later) })
	}
	failures, err := a.runList(ctx, r, list)
	stopWatching()
	watcher.Wait()
	if err != nil {
		return err
	}
	return worstOf(append(failures, w.failures()...))
}

func (a *app) runList(ctx context.Context, r *runner, list fleet.List) ([]fleet.Failure, error) {
	settings := a.settings.Group
	if settings.Name == "" {
		return fleet.RunAll(ctx, list, a.settings.Pipeline.UntilCaughtUp), nil
	}
	setInGroup := func(err error) { r.server.SetInGroup(err == nil) }
	group := fleet.Group{Name: settings.Name, Timeout: settings.Timeout, Kafka: a.kafka(), Log: r.display.Logger(), ReportMembership: setInGroup}
	return group.Run(ctx, list)
}

// reportFailedStart stores why a pipeline did not start, for `ctcast status`. The process
// goes on with its other pipelines, so otherwise only its log would say.
func (a *app) reportFailedStart(ctx context.Context, cause error) error {
	const timeout, longestReason = 5 * time.Second, 4000
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reason := fmt.Sprintf("it failed to start: %.*s", longestReason, config.HideSecrets(cause.Error()))
	now := time.Now().UTC()
	pipeline := a.settings.Pipeline
	report := offsets.Report{Time: now, Expires: now, Condition: offsets.NotRunning, Reason: reason}
	return statelog.WriteFailure(ctx, a.kafka(), pipeline.Name, pipeline.ReplicationFactor, report)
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
	lines := make([]string, len(failures))
	gravest := failures[0].Cause
	for i, failure := range failures {
		lines[i] = failure.Error()
		if exitCode(failure) < exitCode(gravest) {
			gravest = failure.Cause
		}
	}
	return fleetError{strings.Join(lines, "\n"), gravest}
}
