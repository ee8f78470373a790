package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

// runFleet runs pipelines that must not stop each other.
func (a *app) runFleet(ctx context.Context, r *runner, pipelines []*app) error {
	var all []fleet.Pipeline
	for _, p := range pipelines {
		name := p.settings.Pipeline.Name
		p.settings.Pipeline.Neighbours = neighbours(p, pipelines)
		pipeline := r.pipeline(p, r.display.Logger().With("pipeline", name), r.display.Reporter(name))
		pipeline.ReportFailedStart = p.reportFailedStart
		all = append(all, pipeline)
	}
	settings := a.settings.Group
	if settings.Name == "" {
		return worstOf(fleet.RunAll(ctx, all, a.settings.Pipeline.UntilCaughtUp))
	}
	r.server.SetInGroup(false)
	setInGroup := func(err error) { r.server.SetInGroup(err == nil) }
	group := fleet.Group{Name: settings.Name, Timeout: settings.Timeout, Kafka: a.kafka(), Log: r.display.Logger(), ReportMembership: setInGroup}
	failures, err := group.Run(ctx, all)
	if err != nil {
		return err
	}
	return worstOf(failures)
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

// neighbours names the other pipelines whose settings could give them a topic of this one.
func neighbours(p *app, pipelines []*app) (names []string) {
	own := topicStems(p.settings.Pipeline)
	overlaps := func(stem string) bool {
		return slices.ContainsFunc(own, func(other string) bool { return strings.HasPrefix(stem, other) || strings.HasPrefix(other, stem) })
	}
	for _, other := range pipelines {
		if other != p && slices.ContainsFunc(topicStems(other.settings.Pipeline), overlaps) {
			names = append(names, other.settings.Pipeline.Name)
		}
	}
	return names
}

// topicStems returns the beginnings of the topics that a pipeline may give its tables.
func topicStems(pipeline producer.Config) []string {
	prefix := cmp.Or(pipeline.TopicPrefix, pipeline.Name)
	stems := []string{kafka.CollisionKey(kafka.TopicName(prefix, ""))}
	for _, settings := range pipeline.TableSettings {
		if topic, err := template.ParseTopic(settings.Topic, template.OfTables()...); err == nil {
			stems = append(stems, kafka.CollisionKey(kafka.TopicName(topic.Stem(template.Values{"prefix": prefix}))))
		}
	}
	return stems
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
