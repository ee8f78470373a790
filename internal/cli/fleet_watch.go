package cli

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/roster"
	"github.com/ctcast/ctcast/internal/running/endpoints"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

// watcher keeps a running process's pipelines in step with the file and with the servers' databases.
type watcher struct {
	// app has the settings that were last taken from the file.
	app    *app
	runner *runner
	log    *slog.Logger
	lister *roster.Lister

	// reloads says that the file is read again. seen is what it last held, if that is not what
	// app has, and refusal is why that was not taken.
	reloads bool
	seen    []byte
	refusal error

	roster  roster.Roster
	members map[string]*member
	// warned has the warnings of the last look, which are not repeated.
	warned map[warning]bool
	// sole says that the file lists just one pipeline, which then fails as it would without a list.
	sole atomic.Bool

	mu      sync.Mutex
	reaches []reach
}

type warning struct{ message, pipeline, cause string }

func (a *app) newWatcher(r *runner) *watcher {
	log := r.display.Logger()
	return &watcher{app: a, runner: r, log: log, lister: roster.NewLister(log), reloads: a.settings.Reloadable()}
}

// watch sends the list of pipelines whenever their names change, until ctx ends.
func (w *watcher) watch(ctx context.Context, lists chan<- []fleet.Pipeline) {
	for backoff.Sleep(ctx, w.app.settings.Pipeline.RefreshInterval) == nil {
		if w.reloads {
			w.reload()
		}
		if pipelines, changed := w.look(ctx); changed {
			select {
			case lists <- pipelines:
			case <-ctx.Done():
			}
		}
	}
}

// reload takes a changed file once it has been the same at two looks, since it may be half saved at one.
func (w *watcher) reload() {
	data, changed, err := w.app.settings.ReadFile()
	steady := w.seen != nil && bytes.Equal(data, w.seen)
	w.seen = nil
	if err != nil || !changed {
		w.refusal = err
		return
	}
	w.seen = data
	if !steady {
		return
	}
	next, err := w.app.settings.Reload(data)
	if err == nil {
		err = w.app.with(next).checkAllRunnable()
	}
	w.refusal = err
	if err == nil {
		w.app = w.app.with(next)
		w.log.Info("the changed --config file is in force")
	}
}

// look returns the pipelines that should run, and whether their names have changed.
// It hands new settings to those that were there before.
func (w *watcher) look(ctx context.Context) (pipelines []fleet.Pipeline, changed bool) {
	entries := w.app.settings.Pipelines()
	found := w.lister.List(ctx, entries)
	if ctx.Err() != nil {
		return nil, false
	}
	same := slices.Equal(found.Pipelines, w.roster.Pipelines)
	w.roster = found
	w.report()
	if same {
		return nil, false
	}
	w.sole.Store(len(entries) == 1 && entries[0].Databases == nil && w.app.settings.Group.Name == "")
	w.setReaches()
	tightenHeap(len(found.Pipelines))
	gone := w.members
	w.members = map[string]*member{}
	for _, p := range found.Pipelines {
		if p.Obstacle != "" {
			continue
		}
		name := p.Pipeline.Name
		m := gone[name]
		if m == nil {
			m, changed = w.runner.newMember(name, w.sole.Load), true
		}
		m.set(w.app.with(p.Settings))
		w.members[name] = m
		delete(gone, name)
		pipelines = append(pipelines, m.pipeline())
	}
	for _, m := range gone {
		m.log.Warn("the pipeline is no longer listed, or its database is gone, so it stops; its topics and position stay")
	}
	return pipelines, changed || len(gone) > 0
}

// report logs what newly keeps a pipeline from being listed, and gives it to the metrics.
func (w *watcher) report() {
	var warnings []warning
	var listing endpoints.Listing
	if w.refusal != nil {
		warnings = append(warnings, warning{message: "the changed --config file is not taken; all pipelines go on as they were", cause: w.refusal.Error()})
		listing.Faults++
	}
	for _, fault := range w.roster.Faults {
		warnings = append(warnings, warning{"a pipeline cannot be added; the others go on", fault.Name, fault.Cause.Error()})
		listing.Faults++
		listing.Incomplete = listing.Incomplete || fault.Unlisted != nil
	}
	for _, p := range w.roster.Pipelines {
		if p.Obstacle != "" {
			warnings = append(warnings, warning{"the pipeline waits for its database", p.Pipeline.Name, p.Obstacle})
			listing.Waiting++
		}
	}
	for _, m := range w.members {
		if m.outdated.Load() {
			listing.Faults++
		}
	}
	w.runner.server.SetListing(listing)
	before := w.warned
	w.warned = map[warning]bool{}
	for _, each := range warnings {
		w.warned[each] = true
		if before[each] {
			continue
		}
		log := w.log
		if each.pipeline != "" {
			log = log.With("pipeline", each.pipeline)
		}
		log.Warn(each.message, "cause", config.HideSecrets(each.cause))
	}
}

// failures returns what had no pipeline at the last look. Only a run that is to catch up counts the databases that wait.
func (w *watcher) failures() (failures []fleet.Failure) {
	job := w.app.settings.Pipeline.UntilCaughtUp
	for _, fault := range w.roster.Faults {
		if job || fault.Unlisted != nil {
			failures = append(failures, fleet.Failure{Pipeline: fault.Name, Cause: fault.Cause})
		}
	}
	for _, p := range w.roster.Pipelines {
		if job && p.Obstacle != "" {
			failures = append(failures, fleet.Failure{Pipeline: p.Pipeline.Name, Cause: source.Errorf(producer.ErrIncomplete, "%s", p.Obstacle)})
		}
	}
	if job && w.members == nil && len(failures) == 0 {
		stopped := source.Errorf(producer.ErrIncomplete, "stopped before catching up; run it again to continue")
		failures = append(failures, fleet.Failure{Pipeline: w.app.settings.Pipelines()[0].Pipeline.Name, Cause: stopped})
	}
	return failures
}

func (w *watcher) setReaches() {
	reaches := make([]reach, len(w.roster.Pipelines))
	for i, p := range w.roster.Pipelines {
		reaches[i] = reachOf(p.Settings)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reaches = reaches
}

// neighboursOf may be called by any goroutine.
func (w *watcher) neighboursOf(pipeline string) []string {
	w.mu.Lock()
	reaches := w.reaches
	w.mu.Unlock()
	own := slices.IndexFunc(reaches, func(r reach) bool { return r.pipeline == pipeline })
	if own < 0 {
		return nil
	}
	return reaches[own].neighbours(reaches)
}
