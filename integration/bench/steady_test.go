package bench_test

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// tick is the time between transactions at 5,000 changes a second.
const tick = time.Second * changesPerTransaction / 5000

// keepUp writes changes at a steady rate, and times each from its capture to a
// committed read. It captures them itself, in order to know when that is.
func (r *run) keepUp(ctx context.Context, e entrant, line *timeline, l *ledger) (p pass, err error) {
	env := r.source.env
	env.StopCapture()
	env.Exec(r.source.insert(1, changesPerTransaction))
	env.Capture()
	stop := watch(ctx, line)
	p.first, err = line.await(ctx, e.alive, atLeast(changesPerTransaction))
	if stop(); err != nil {
		return p, err
	}
	p.checker = newChecker(r, env.Brokers, r.topics(), l)
	if err = p.checker.readUntil(ctx, func() bool { return l.seen >= changesPerTransaction }); err != nil {
		return p, err
	}
	captured, read := make([]time.Time, l.rows()/changesPerTransaction), make([]time.Time, l.rows()+1)
	p.checker.onRecord = func(id int, _ *kgo.Record) { read[id] = time.Now() }
	p.from, p.events = line.now(), r.source.events
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.writeSteadily(ctx, captured) })
	group.Go(func() error { return p.checker.readUntil(ctx, l.complete) })
	err = group.Wait()
	p.to, p.writing = line.now(), captured[len(captured)-1].Sub(p.from.at)
	for id := changesPerTransaction + 1; id <= l.rows(); id++ {
		p.latencies = append(p.latencies, max(0, read[id].Sub(captured[(id-1)/changesPerTransaction])))
	}
	return p, err
}

// writeSteadily writes every transaction but the first, and notes when each was captured.
func (r *run) writeSteadily(ctx context.Context, captured []time.Time) (err error) {
	db := r.source.env.Connect(r.source.env.Database)
	defer func() { err = errors.Join(err, db.Close()) }()
	conn, err := db.Conn(ctx) // the session that has scanned the log keeps it
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	began := time.Now()
	for i := 1; i < len(captured); i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * tick)))
		insert := r.source.insert(i*changesPerTransaction+1, (i+1)*changesPerTransaction)
		for _, statement := range []string{insert, "EXEC sys.sp_cdc_scan"} {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		captured[i] = time.Now()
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
