package debezium_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

// peerRound is a database that several pairs publish at once. A pair that fails
// drops out and is reported at the end, so that one run shows every difference.
type peerRound struct {
	t      *testing.T
	env    *harness.Env
	worker *connect.Worker
	pairs  []*peerPair
	// marks is the number of rows in dbo.zz_marks.
	marks int
}

func newPeerRound(t *testing.T, worker *connect.Worker) *peerRound {
	t.Helper()
	return &peerRound{t: t, env: harness.New(t, harness.RealKafka()), worker: worker}
}

// createTables creates and fills the tables of peerSchema and peerTypeTables.
func (r *peerRound) createTables() {
	r.env.Exec(peerSchema)
	r.env.Exec(peerFirstRows)
	for _, table := range peerTypeTables() {
		r.env.Exec(table.create() + "\nGO\n" + table.insert(1))
	}
	for _, table := range append(peerTables(), "dbo.misread") {
		r.env.EnableCDC(table)
	}
}

// start starts each pair's connector.
func (r *peerRound) start(pairs []*peerPair) {
	r.pairs = pairs
	for _, p := range pairs {
		p.join(r.t, r.env)
	}
	r.inParallel(func(p *peerPair) error { return r.worker.Add(r.t.Context(), p.name, p.config) })
}

func (r *peerRound) inParallel(step func(*peerPair) error) {
	var steps sync.WaitGroup
	for _, p := range r.pairs {
		steps.Go(func() { p.failure = cmp.Or(p.failure, step(p)) })
	}
	steps.Wait()
}

// mark adds a row to dbo.zz_marks, which Debezium loads after the other tables.
func (r *peerRound) mark() {
	r.marks++
	r.env.Exec("INSERT dbo.zz_marks VALUES (@p1)", r.marks)
	r.env.Capture()
}

// awaitMark waits until both sides of each pair have published the last mark.
func (r *peerRound) awaitMark() {
	r.t.Helper()
	r.runPipelines()
	for _, p := range r.pairs {
		r.awaitConnector(p, p.topic("dbo.zz_marks"), r.marks)
	}
}

func (r *peerRound) runPipelines() {
	r.t.Helper()
	for _, p := range r.pairs {
		result := p.ours.Run(strings.Fields("run --until-caught-up " + p.flags)...)
		if result.Code != 0 {
			p.failure = cmp.Or(p.failure, fmt.Errorf("ctcast exited with %d:\n%s", result.Code, result.Stderr))
		}
	}
}

// awaitConnector waits until a pair's connector has published some records to a topic, or has failed.
func (r *peerRound) awaitConnector(p *peerPair, topic string, records int) {
	r.t.Helper()
	r.env.Await("connector "+p.name, func() bool {
		p.failure = cmp.Or(p.failure, r.worker.Check(r.t.Context(), p.name))
		ends, err := r.env.Admin.ListEndOffsets(r.t.Context(), topic)
		total := 0
		for _, end := range ends[topic] {
			total += int(end.Offset)
		}
		return p.failure != nil || err == nil && total >= records
	})
}

// finish stops the connectors, and compares each pair in a test of its own.
func (r *peerRound) finish(compare func(*testing.T, *peerPair)) {
	r.inParallel(func(p *peerPair) error { return r.worker.Stop(r.t.Context(), p.name) })
	for _, p := range r.pairs {
		r.t.Run(p.name, func(t *testing.T) {
			if p.failure != nil {
				t.Fatal(p.failure)
			}
			compare(t, p)
		})
	}
}
