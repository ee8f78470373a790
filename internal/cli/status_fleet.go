package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/roster"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
)

// survey reads the status of all pipelines, again and again, through one Kafka client.
type survey struct {
	app     *app
	isFleet bool
	lister  *roster.Lister
	// client is nil until Kafka has been reached, and kafkaError says why.
	client     *kgo.Client
	kafkaError error
	states     *statelog.Group
	observers  map[string]*observer
}

func (a *app) newSurvey() *survey {
	return &survey{app: a, isFleet: isFleet(a.settings.Pipelines()), lister: roster.NewLister(a.logger(a.Stderr)), observers: map[string]*observer{}}
}

func (s *survey) close() (err error) {
	s.lister.Close()
	if s.client != nil {
		s.client.Close()
	}
	for _, o := range s.observers {
		err = errors.Join(err, o.close())
	}
	return err
}

func (s *survey) take(ctx context.Context) ([]status.Pipeline, error) {
	listed := s.lister.List(ctx, s.app.settings.Pipelines())
	observers := make([]*observer, len(listed.Pipelines))
	for i, p := range listed.Pipelines {
		o, err := s.observerOf(p.Settings)
		if err != nil {
			return nil, err
		}
		o.obstacle, o.unlisted = p.Obstacle, nil
		observers[i] = o
	}
	s.connect(ctx)
	var faults []status.Pipeline
	for _, fault := range listed.Faults {
		stored, err := s.storedPipelines(ctx, fault, observers)
		if err != nil {
			return nil, err
		}
		observers = append(observers, stored...)
		if len(stored) == 0 {
			faults = append(faults, statelessReport(fault.Name, offsets.NotRunning, fault.Cause))
		}
	}
	reports, err := s.observeAll(ctx, observers)
	return append(reports, faults...), cmp.Or(ctx.Err(), err)
}

func (s *survey) connect(ctx context.Context) {
	if s.client == nil {
		s.client, s.kafkaError = kafka.Connect(ctx, s.app.kafka())
		s.states = statelog.NewGroup(s.client, kafkaTimeout)
	}
}

func (s *survey) observerOf(settings *config.Settings) (*observer, error) {
	name, p := settings.Pipeline.Name, s.app.with(settings)
	if s.observers[name] == nil {
		o, err := p.newObserver(s)
		if err != nil {
			return nil, s.app.naming(p, err)
		}
		s.observers[name] = o
	}
	return s.observers[name], nil
}

// storedPipelines finds an entry's pipelines by their offsets topics, if its server cannot be asked from here.
func (s *survey) storedPipelines(ctx context.Context, fault roster.Fault, others []*observer) (found []*observer, _ error) {
	if fault.Unlisted == nil || s.client == nil {
		return nil, nil
	}
	stored, err := statelog.List(ctx, s.client)
	if err != nil {
		return nil, err
	}
	databases := fault.Unlisted.Databases
	for _, pipeline := range stored {
		name, database := pipeline.Name, databases.DatabaseOf(pipeline.Name)
		if database == "" || slices.Contains(others, s.observers[name]) {
			continue
		}
		settings, err := databases.Settings(database)
		if err != nil {
			return nil, UsageError(err)
		}
		o, err := s.observerOf(settings)
		if err != nil {
			return nil, err
		}
		o.unlisted = fault.Cause
		found = append(found, o)
	}
	return found, nil
}

func (s *survey) observeAll(ctx context.Context, observers []*observer) ([]status.Pipeline, error) {
	const atOnce = 16
	reports := make([]status.Pipeline, len(observers))
	stored := s.readStates(ctx, observers)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, o := range observers {
		group.Go(func() (err error) {
			reports[i], err = o.observe(ctx, stored[o.name])
			if err != nil && (!s.isFleet || ctx.Err() != nil) {
				return s.app.naming(o.app, err)
			}
			if err != nil {
				// One pipeline's state or settings must not hide how the others are doing.
				reports[i] = statelessReport(o.name, offsets.NotRunning, fmt.Errorf("it cannot run as it is set up here: %w", err))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var stopped []*status.Pipeline
	for i, o := range observers {
		r := &reports[i]
		neverRan := errors.Is(stored[o.name].Err, statelog.ErrNoState)
		switch {
		case r.Condition != offsets.NotRunning || r.State == nil && !neverRan:
		case o.obstacle != "":
			r.Reason = o.obstacle + "; `ctcast run` starts the pipeline once that changes"
		default:
			stopped = append(stopped, r)
		}
	}
	s.explainFailedStarts(ctx, stopped)
	s.explainSilence(ctx, stopped)
	return reports, nil
}

// summaryOf counts the pipelines by condition, the commonest first, and names the one that lags most.
func summaryOf(reports []status.Pipeline) string {
	counts := map[offsets.Condition]int{}
	problems, laggard, longestLag := 0, "", 1.0
	for _, r := range reports {
		counts[r.Condition]++
		if r.Problem() != "" {
			problems++
		}
		if lag := r.Worst().LagSeconds; lag != nil && *lag > longestLag {
			laggard, longestLag = r.Name, *lag
		}
	}
	var parts []string
	commonestFirst := func(a, b offsets.Condition) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	for _, condition := range slices.SortedFunc(maps.Keys(counts), commonestFirst) {
		parts = append(parts, humanize.Comma(int64(counts[condition]))+" "+words.Printable(status.ConditionInWords(condition)))
	}
	summary := fmt.Sprintf("%s: %s\n", english.Plural(len(reports), "pipeline", ""), strings.Join(parts, ", "))
	if laggard != "" {
		summary += fmt.Sprintf("The longest lag is %s, in pipeline %s\n", words.Seconds(&longestLag), words.Printable(laggard))
	}
	switch problems {
	case 0:
		return summary + "No pipeline needs attention\n"
	case 1:
		return summary + "1 pipeline needs attention\n"
	}
	return summary + english.Plural(problems, "pipeline", "") + " need attention\n"
}

// onlyProblems keeps the pipelines that make the exit code 3, and of those the tables that are held or about to lose changes.
func onlyProblems(reports []status.Pipeline) (kept []status.Pipeline) {
	for _, r := range reports {
		if r.Problem() != "" {
			r.Tables = slices.DeleteFunc(slices.Clone(r.Tables), func(t status.Table) bool { return t.Hold == nil && t.Problem() == "" })
			kept = append(kept, r)
		}
	}
	return kept
}
