package bench_test

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// The figures of a run, by their names in the JSON.
const (
	rate           = "events_per_second"
	seconds        = "seconds"
	cpuPerEvent    = "cpu_us_per_event"
	peakMB         = "peak_mb"
	firstEvent     = "first_event_ms"
	p50            = "p50_ms"
	p99            = "p99_ms"
	written        = "written_per_second"
	perRoundTrip   = "events_per_round_trip"
	roundTripRate  = "round_trips_per_second"
	statements     = "statements_per_1000_events"
	texts          = "statement_texts"
	sentPerEvent   = "bytes_sent_per_event"
	sentRate       = "kb_sent_per_second"
	rowsVisited    = "rows_visited_per_event"
	simulatorCores = "simulator_cores"
	idleStatements = "statements_per_idle_poll"
)

// outcome is what one checked run measured.
type outcome struct {
	events  int
	figures map[string]float64
}

// run is one contender's pass over a source, under a name of its own.
type run struct {
	*scope
	workload workload
	source   *source
	name     string
	// meter counts what the contender asks of the simulator.
	meter *sqlsim.Meter
	// onRecord, unless nil, sees each checked record.
	onRecord func(id int, record *kgo.Record)
	// idle, unless zero, is how long statements are counted after the last event.
	idle time.Duration
}

// entrant is a contender that has been started.
type entrant struct {
	pid int
	// warm says that the process is older than the run.
	warm    bool
	firstID int
	decode  decoder
	alive   func() error
	stop    func() error
}

type starter func(context.Context, *run) (entrant, error)

func newRun(w workload, s *source) *run {
	return &run{scope: newScope(s), workload: w, source: s, name: "run" + strings.ToLower(rand.Text()[:8]), meter: sqlsim.NewMeter()}
}

func (r *run) topics() (topics []string) {
	for _, name := range r.source.activeTables() {
		topics = append(topics, r.name+"."+r.source.env.Database+"."+name)
	}
	return topics
}

// measure returns an error unless the output is complete, in order and free of repeats.
func (r *run) measure(ctx context.Context, start starter) (outcome, error) {
	defer r.deleteTopics()
	defer r.close()
	runtime.GC() // so that the simulator's garbage is not collected on the contender's time
	line := &timeline{env: r.source.env, meter: r.meter, topics: r.topics()}
	began := line.now()
	e, err := start(ctx, r)
	if err != nil {
		return outcome{}, err
	}
	line.pid = e.pid
	line.empty = began
	if e.warm {
		line.empty.cpu = cpuTime(r, e.pid)
	}
	check := newLedger(r.source.contents, e.firstID, e.decode)
	follow := r.drain
	if r.source.steady() {
		follow = r.keepUp
	}
	p, err := follow(ctx, e, line, check)
	if err != nil {
		return outcome{}, errors.Join(err, e.stop())
	}
	result := r.summarise(e, began, p)
	if err := e.stop(); err != nil {
		return outcome{}, err
	}
	return result, r.checkRest(ctx, p.checker)
}

// pass is the timed part of a run, with the moment of its first committed event.
type pass struct {
	from, first, to moment
	events          int
	// writing is how long the changes of a steady workload took to write.
	writing   time.Duration
	latencies []time.Duration
	checker   *checker
}

// watch runs a timeline until the returned function is called.
func watch(ctx context.Context, line *timeline) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { line.watch(ctx) })
	return func() {
		cancel()
		watching.Wait()
	}
}

func atLeast(records int) func(offsets) bool {
	return func(o offsets) bool { return o.sum() >= records }
}

// drain times a backlog or a load. Offsets also count the markers of
// transactions, so only the checker can tell at which moment it was complete.
func (r *run) drain(ctx context.Context, e entrant, line *timeline, l *ledger) (p pass, err error) {
	defer watch(ctx, line)()
	if p.first, err = line.await(ctx, e.alive, atLeast(1)); err != nil {
		return p, err
	}
	if _, err = line.await(ctx, e.alive, atLeast(l.records)); err != nil {
		return p, err
	}
	p.checker = newChecker(r, r.source.env.Brokers, r.topics(), l)
	if r.onRecord != nil {
		p.checker.onRecord = r.onRecord
	}
	if err = p.checker.readUntil(ctx, l.complete); err != nil {
		return p, err
	}
	p.from, p.events = line.lastEmpty(), l.events
	p.to, err = line.await(ctx, e.alive, func(o offsets) bool { return o.reach(p.checker.data) })
	return p, err
}

func (r *run) summarise(e entrant, began moment, p pass) outcome {
	events, elapsed, cpu := float64(p.events), p.to.at.Sub(p.from.at).Seconds(), p.to.cpu
	// Starting many tables is a cost of its own, which the time to the first event shows.
	if e.warm || r.source.steady() || r.source.kind == oltp {
		cpu -= p.from.cpu
	}
	figures := map[string]float64{
		rate:        events / elapsed,
		seconds:     p.to.at.Sub(began.at).Seconds(),
		cpuPerEvent: float64(cpu.Microseconds()) / events,
		peakMB:      float64(peakMemory(r, e.pid)) / 1e6,
		firstEvent:  milliseconds(p.first.at.Sub(began.at)),
	}
	if n := len(p.latencies); n > 0 {
		slices.Sort(p.latencies)
		figures[written] = events / p.writing.Seconds()
		figures[p50], figures[p99] = milliseconds(p.latencies[n/2]), milliseconds(p.latencies[n*99/100])
	}
	if r.source.env.Sim != nil {
		figures[simulatorCores] = (p.to.ownCPU - p.from.ownCPU).Seconds() / elapsed
		r.addLoad(figures, p)
	}
	return outcome{p.events, figures}
}

// addLoad leaves out the floor, which has no meter. Texts are counted from the contender's
// start, and the rest over the timed part.
func (r *run) addLoad(figures map[string]float64, p pass) {
	from, to := p.from.load, p.to.load
	events, elapsed := float64(p.events), p.to.at.Sub(p.from.at).Seconds()
	roundTrips, sent := float64(to.RoundTrips-from.RoundTrips), float64(to.BytesSent-from.BytesSent)
	if roundTrips == 0 {
		return
	}
	figures[perRoundTrip], figures[sentPerEvent] = events/roundTrips, sent/events
	figures[statements] = 1000 * float64(to.Statements-from.Statements) / events
	figures[rowsVisited] = float64(to.RowsVisited-from.RowsVisited) / events
	figures[texts] = float64(to.Plans)
	if r.source.steady() {
		figures[roundTripRate], figures[sentRate] = roundTrips/elapsed, sent/1000/elapsed
	}
	if r.idle > 0 {
		figures[idleStatements] = statementsPerPoll(r.source.env.Sim, r.idle)
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// checkRest reads what the contender wrote up to its stop, which must be nothing new.
func (r *run) checkRest(ctx context.Context, c *checker) error {
	listed, err := r.source.env.Admin.ListCommittedOffsets(ctx, r.topics()...)
	if err = errors.Join(err, listed.Error()); err != nil {
		return err
	}
	ends := known(listed)
	return c.readUntil(ctx, func() bool { return c.read.reach(ends) })
}

func (r *run) deleteTopics() {
	admin := r.source.env.Admin
	all, err := admin.ListTopics(r.Context())
	must(r, err)
	own := slices.DeleteFunc(all.Names(), func(topic string) bool { return !strings.Contains(topic, r.name) })
	deleted, err := admin.DeleteTopics(r.Context(), own...)
	must(r, errors.Join(err, deleted.Error()))
}
