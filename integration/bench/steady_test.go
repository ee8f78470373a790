package bench_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// tick is the time between two writes of a steady workload.
const tick = time.Second * changesPerTransaction / 5000

// write is what a steady workload does at one tick.
type write struct {
	script  string
	changes []rowChange
}

// writes returns those of a range of rows.
func (c contents) writes(firstID, lastID int) (writes []write) {
	perTick := c.perSecond / int(time.Second/tick)
	if c.kind == oltp {
		tables := newSkew(c.activeTables())
		for changes := range slices.Chunk(oltpChanges(firstID, lastID), perTick) {
			writes = append(writes, write{tables.script(changes), changes})
		}
		return writes
	}
	for first := firstID; first <= lastID; first += perTick {
		w := write{script: c.insert(first, first+perTick-1)}
		for i := range perTick {
			w.changes = append(w.changes, rowChange{id: first + i})
		}
		writes = append(writes, w)
	}
	return writes
}

// keepUp writes changes at a steady rate, and times each from its capture to a
// committed read. It captures them itself, in order to know when that is.
func (r *run) keepUp(ctx context.Context, e entrant, line *timeline, l *ledger) (p pass, err error) {
	env, untimed := r.source.env, r.source.untimedRows()
	env.StopCapture()
	for _, w := range l.writes(1, untimed) {
		env.Exec(w.script)
	}
	env.Capture()
	untimedRecords := untimed * l.records / l.rows()
	stop := watch(ctx, line)
	p.first, err = line.await(ctx, e.alive, atLeast(untimedRecords))
	if stop(); err != nil {
		return p, err
	}
	p.checker = newChecker(r, env.Brokers, r.topics(), l)
	if err = p.checker.readUntil(ctx, func() bool { return l.seen >= untimedRecords }); err != nil {
		return p, err
	}
	writes := l.writes(untimed+1, l.rows())
	captured, read := make([]time.Time, len(writes)), make(map[rowChange]time.Time, l.records)
	p.checker.onRecord = func(id int, _ *kgo.Record) { read[rowChange{id, int(l.progress[id])/2 - 1}] = time.Now() }
	p.from, p.events = line.now(), r.source.events
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.writeSteadily(ctx, writes, captured) })
	group.Go(func() error { return p.checker.readUntil(ctx, l.complete) })
	err = group.Wait()
	p.to, p.writing = line.now(), captured[len(captured)-1].Sub(p.from.at)
	for i, w := range writes {
		for _, change := range w.changes {
			p.latencies = append(p.latencies, max(0, read[change].Sub(captured[i])))
		}
	}
	return p, err
}

// writeSteadily notes when each write was captured.
func (r *run) writeSteadily(ctx context.Context, writes []write, captured []time.Time) (err error) {
	db := r.source.env.Connect(r.source.env.Database)
	defer func() { err = errors.Join(err, db.Close()) }()
	conn, err := db.Conn(ctx) // the session that has scanned the log keeps it
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	began, done := time.Now(), 0
	for burst := range slices.Chunk(writes, max(1, int(r.source.burst/tick))) {
		first := done
		for _, w := range burst {
			done++
			time.Sleep(time.Until(began.Add(time.Duration(done) * tick)))
			if _, err := conn.ExecContext(ctx, w.script); err != nil {
				return err
			}
		}
		// As the stock job does, each scan commits at most 500 transactions.
		if _, err := conn.ExecContext(ctx, "EXEC sys.sp_cdc_scan @maxtrans = 500, @maxscans = 1000"); err != nil {
			return err
		}
		copy(captured[first:], slices.Repeat([]time.Time{time.Now()}, len(burst)))
	}
	return nil
}

// statementsPerPoll watches an idle contender for at least one request. The
// request that comes most often is its poll, and all others are shared out.
func statementsPerPoll(server *sqlsim.Server, period time.Duration) float64 {
	var mu sync.Mutex
	counts, polls, polled := map[string]int{}, 0, make(chan struct{})
	before := server.Stats().Statements
	server.Intercept(func(s sqlsim.Statement) error {
		mu.Lock()
		defer mu.Unlock()
		if polls == 0 {
			close(polled)
		}
		counts[s.Text]++
		polls = max(polls, counts[s.Text])
		return nil
	})
	time.Sleep(period)
	select {
	case <-polled:
	case <-time.After(patience):
	}
	server.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return float64(server.Stats().Statements-before) / float64(max(polls, 1))
}
