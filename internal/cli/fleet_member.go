package cli

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

// member is one pipeline of a fleet, whose settings may change while it runs.
type member struct {
	runner *runner
	name   string
	log    *slog.Logger
	sole   func() bool
	// outdated says that it runs with former settings, as it would not start with the newest.
	outdated atomic.Bool

	mu  sync.Mutex
	app *app
	// revision ends, and is replaced, when app has another.
	revision    context.Context
	endRevision context.CancelFunc
}

func (r *runner) newMember(name string, sole func() bool) *member {
	return &member{runner: r, name: name, log: r.display.Logger().With("pipeline", name), sole: sole, endRevision: func() {}}
}

func (m *member) set(a *app) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.app == nil || m.app.settings.Revision != a.settings.Revision {
		m.endRevision()
		m.app = a
		m.revision, m.endRevision = context.WithCancel(context.Background())
	}
}

func (m *member) newest() (_ *app, revision context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.app, m.revision
}

func (m *member) pipeline() fleet.Pipeline {
	reportFailedStart := func(ctx context.Context, cause error) error {
		if m.sole() {
			return nil // the process ends with that error
		}
		a, _ := m.newest()
		return a.reportFailedStart(ctx, cause)
	}
	return fleet.Pipeline{Name: m.name, Log: m.log, Own: m.own, ReportFailedStart: reportFailedStart, Sole: m.sole}
}

func (m *member) own() fleet.Owned {
	monitor, release := m.runner.server.Add(m.name)
	stalled := func() bool {
		condition, _ := monitor.Pulse()
		return condition == offsets.SourceUnreachable
	}
	run := func(ctx context.Context, started func()) error { return m.run(ctx, monitor, started) }
	return fleet.Owned{Run: run, Stalled: stalled, Release: release}
}

// run is one try of the pipeline, which goes on through changes of its settings.
func (m *member) run(ctx context.Context, monitor *producer.Monitor, started func()) error {
	defer m.runner.display.Forget(m.name)
	current := m.awaitStart(ctx)
	for {
		running, stop := context.WithCancel(ctx)
		successor := make(chan *start, 1)
		unwatch := context.AfterFunc(current.revision, func() {
			defer stop()
			successor <- m.awaitSuccessor(running, current.app)
		})
		pipeline := m.config(current.app)
		pipeline.Monitor = monitor
		pipeline.Started = func() {
			current.done()
			started()
		}
		err := current.app.produce(running, pipeline, producer.Run)
		current.done()
		stop()
		if unwatch() {
			return err
		}
		current = <-successor
		if current == nil {
			return err
		}
		m.log.Info("the pipeline starts again with its changed settings")
	}
}

// config returns a pointer, as copies would stay on the stack of each running pipeline and double its size.
func (m *member) config(a *app) *producer.Config {
	pipeline := new(a.settings.Pipeline)
	pipeline.Logger, pipeline.Progress = m.log, m.runner.display.Reporter(m.name)
	pipeline.Fleet = m.runner.shared
	return pipeline
}

// start is a pipeline's turn to start, and the settings to start with.
type start struct {
	app      *app
	revision context.Context
	done     func()
}

func (m *member) awaitStart(ctx context.Context) *start {
	turn := &start{done: m.runner.starts.enter(ctx)}
	turn.app, turn.revision = m.newest()
	return turn
}

// awaitSuccessor returns other settings than the running ones, once the pipeline is known to start
// with them, so that a slip in the file does not stop it. It returns nil when ctx ends.
func (m *member) awaitSuccessor(ctx context.Context, running *app) *start {
	defer m.outdated.Store(false)
	var warned string
	for ctx.Err() == nil {
		newest, revision := m.newest()
		if newest.settings.Revision == running.settings.Revision {
			m.outdated.Store(false)
			select {
			case <-revision.Done():
			case <-ctx.Done():
			}
			warned = ""
			continue
		}
		next := m.awaitStart(ctx)
		err := next.app.produce(ctx, m.config(next.app), producer.Preflight)
		if err == nil {
			return next
		}
		next.done()
		m.outdated.Store(true)
		if cause := config.HideSecrets(err.Error()); cause != warned && ctx.Err() == nil {
			warned = cause
			m.log.Warn("the pipeline would not start with its changed settings, so it goes on with the former ones", "cause", cause)
		}
		const refreshesPerTry = 6
		_ = backoff.Sleep(ctx, refreshesPerTry*running.settings.Pipeline.RefreshInterval) // the loop notices if ctx has ended
	}
	return nil
}
