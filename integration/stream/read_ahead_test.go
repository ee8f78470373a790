package stream_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// unevenTable makes up changes to a table (id, n, body), and remembers them.
type unevenTable struct {
	name   string
	random *rand.Rand
	// The table has the ids after deleted, up to inserted.
	deleted, inserted int
	want              []string
}

func (u *unevenTable) expect(op string, first, last, width int) {
	for id := first; id <= last; id++ {
		u.want = append(u.want, fmt.Sprint(op, " ", id, " ", width))
	}
}

func (u *unevenTable) insert(rows, width int) string {
	first := u.inserted + 1
	u.inserted += rows
	u.expect("c", first, u.inserted, width)
	return fmt.Sprintf("INSERT %s SELECT value, 0, REPLICATE('x', %d) FROM GENERATE_SERIES(%d, %d) ORDER BY value;", u.name, width, first, u.inserted)
}

func (u *unevenTable) statement() string {
	rows := []int{1, 1, 1, 1, 1, 2, 3, 9, 30, 120}[u.random.IntN(10)]
	width := []int{0, 0, 0, 5, 60, 3000}[u.random.IntN(6)]
	first, last := u.deleted+1, u.deleted+rows
	switch kind := u.random.IntN(4); {
	case kind < 2 || last > u.inserted:
		return u.insert(rows, width)
	case kind == 2:
		u.expect("u", first, last, width)
		return fmt.Sprintf("UPDATE %s SET n = n + 1, body = REPLICATE('x', %d) WHERE id <= %d;", u.name, width, last)
	}
	u.expect("d", first, last, 0)
	u.deleted = last
	return fmt.Sprintf("DELETE %s WHERE id <= %d;", u.name, last)
}

func TestReadAheadPublishesEachChangeOnceAndInOrder(t *testing.T) {
	for seed := range 4 {
		quirks := []sqlsim.Quirks{{}, {NoCommandID: true}, {CommandIDFromZero: true}, {NoCommandID: true}}[seed%4]
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rig.NewStreamingWithQuirks(t, quirks)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			tables := []*unevenTable{{name: "dbo.hot", random: random}, {name: "dbo.warm", random: random}}[:1+seed/2]
			for _, u := range tables {
				r.Create(u.name, "id int PRIMARY KEY, n int, body varchar(8000)")
			}
			r.Exec(unevenWorkload(random, tables))
			r.Capture()
			overlapped := overlapReads(r, "dbo_hot", 4/len(tables))
			r.CatchUp("--from", "earliest", "--partitions", "1", "--batch-rows", fmt.Sprint(20+random.IntN(15)), "--batch-bytes", "64KiB")
			if !overlapped() {
				t.Error("the table's reads were not in flight together")
			}
			for _, u := range tables {
				wantUneven(r, u)
			}
		})
	}
}

// unevenWorkload begins with small transactions, from which a stride can be guessed.
func unevenWorkload(random *rand.Rand, tables []*unevenTable) string {
	var script strings.Builder
	for range 160 {
		script.WriteString(tables[0].insert(1, 0))
	}
	for range 20 {
		script.WriteString("BEGIN TRANSACTION;")
		for range 1 + random.IntN(4) {
			script.WriteString(tables[random.IntN(len(tables))].statement())
		}
		script.WriteString("COMMIT;")
	}
	return script.String()
}

// overlapReads lets the first read of an instance pass, and the next n only together.
func overlapReads(r *rig.Rig, instance string, n int) (overlapped func() bool) {
	var reads atomic.Int64
	var alone atomic.Bool
	together := make(chan struct{})
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if !rig.ReadsChangePage(s, instance) {
			return nil
		}
		switch nth := int(reads.Add(1)) - 1; {
		case nth == n:
			close(together)
		case nth > 0 && nth < n:
			select {
			case <-together:
			case <-time.After(30 * time.Second):
				alone.Store(true)
			}
		}
		return nil
	})
	return func() bool { return int(reads.Load()) > n && !alone.Load() }
}

// wantUneven compares a table's events with the changes that were made, in the order of
// the topic's one partition.
func wantUneven(r *rig.Rig, u *unevenTable) {
	r.T.Helper()
	n, position := 0, ""
	for _, event := range r.Log(r.Topic(u.name)) {
		if event.Tombstone {
			continue
		}
		width := 0
		if event.After != nil {
			width = len(event.After.Text("body"))
		}
		got := fmt.Sprint(event.Op, " ", event.Key.Int("id"), " ", width)
		if n >= len(u.want) || got != u.want[n] || event.Position <= position {
			r.T.Fatalf("%s: event %d is %q at %s after %s, want %q", u.name, n, got, event.Position, position, u.want[n:min(n+1, len(u.want))])
		}
		n, position = n+1, event.Position
	}
	if n != len(u.want) {
		r.T.Fatalf("%s has %d events, want %d", u.name, n, len(u.want))
	}
}

// The source's own tests show that a request for pages is one round trip, with one check.
func TestManyBusyTablesShareTheirRequests(t *testing.T) {
	const tables, events, leastPerRequest, mostStatements = 40, 8000, 500, 200
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	for i := range tables {
		r.Create(fmt.Sprint("dbo.t", i), "id int PRIMARY KEY")
	}
	var script strings.Builder
	inserted, random := make([]int, tables), rand.New(rand.NewPCG(1, 0))
	for range events {
		i := random.IntN(1 + random.IntN(tables))
		inserted[i]++
		fmt.Fprintf(&script, "INSERT dbo.t%d VALUES (%d);", i, inserted[i])
	}
	r.Exec(script.String())
	r.Capture()
	var checks, pages atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if rig.ReadsChangePage(s, "") {
			pages.Add(1)
		} else if strings.Contains(s.Text, "FROM cdc.change_tables WHERE object_id IN") {
			checks.Add(1)
		}
		return nil
	})
	r.CatchUp("--from", "earliest", "--partitions", "1", "--batch-bytes", "1MiB")
	if checks.Load() == 0 || checks.Load() > events/leastPerRequest || pages.Load() > mostStatements {
		t.Errorf("%d events took %d requests, for %d pages", events, checks.Load(), pages.Load())
	}
	r.WantIDs("dbo.t0", 1, inserted[0])
	r.WantIDs("dbo.t20", 1, inserted[20])
}
