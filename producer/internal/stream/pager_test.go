package stream

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sort"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const changeBytes = 1 << 10

// numberedLog is a window in which each commit changes one table. It counts what is read of it.
type numberedLog struct {
	commits map[*source.Capture][]uint32
	end     source.Position

	mu         sync.Mutex
	requests   int
	held, most holding
	// roundTrip delays each request.
	roundTrip time.Duration
}

// newNumberedLog returns a log of some commits, and a cursor for each of its tables.
func newNumberedLog(t *testing.T, commits uint32, tableCount int, tableOf func(n uint32) uint32) (*numberedLog, []*cursor) {
	log := &numberedLog{commits: map[*source.Capture][]uint32{}, end: commitAt(commits + 1)}
	table, cursors := ordersTable(t, schema.Format{}), make([]*cursor, tableCount)
	for i := range cursors {
		cursors[i] = &cursor{table: table, Cursor: source.Cursor{Capture: &source.Capture{}}}
	}
	for n := range commits {
		capture := cursors[tableOf(n)].Capture
		log.commits[capture] = append(log.commits[capture], n+1)
	}
	return log, cursors
}

// drain checks that a merge gives a log's commits in order, and spends some time on each.
func (l *numberedLog) drain(t *testing.T, cursors []*cursor, ahead readAhead, each time.Duration) {
	m := newMerge(t.Context(), job.NewGroup(), nil, source.Window{End: l.end, Reader: l}, cursors, ahead)
	defer m.stop()
	var r run
	for n := uint32(1); commitAt(n) != l.end; n++ {
		first, err := r.first(m, func(_ *tables.Table, _ source.Position, err error) { t.Error(err) })
		if first == nil || first.change.Position != commitAt(n) {
			t.Fatalf("change %d is missing: %v", n, err)
		}
		r.advance(m)
		time.Sleep(each)
	}
}

// holding counts pages, and their bytes beyond smallestPage, which is what the budget is for.
type holding struct{ pages, bytes int }

func commitAt(n uint32) source.Position {
	return source.NewPosition(binary.BigEndian.AppendUint32(nil, n), nil)
}

// hold adds a page, or with a count of -1 removes it.
func (l *numberedLog) hold(count, pageBytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held.pages += count
	l.held.bytes += count * max(0, pageBytes-smallestPage)
	l.most = holding{max(l.most.pages, l.held.pages), max(l.most.bytes, l.held.bytes)}
}

func (l *numberedLog) ReadChanges(_ context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	commits := l.commits[from.Capture]
	commits = commits[sort.Search(len(commits), func(i int) bool { return from.After.Before(commitAt(commits[i])) }):]
	page := source.Page{Through: l.end}
	if most := limit.Bytes / changeBytes; len(commits) > most {
		commits, page.Through = commits[:most], commitAt(commits[most-1])
	}
	for _, n := range commits {
		page.Changes = append(page.Changes, source.Change{Position: commitAt(n)})
	}
	page.Bytes = len(commits) * changeBytes
	page.Release = func() { l.hold(-1, page.Bytes) }
	l.hold(1, page.Bytes)
	return page, nil
}

func (l *numberedLog) ReadPages(ctx context.Context, queries []source.PageQuery) []source.PageResult {
	l.mu.Lock()
	l.requests++
	l.mu.Unlock()
	time.Sleep(l.roundTrip)
	results := make([]source.PageResult, len(queries))
	for i, query := range queries {
		results[i].Page, results[i].Err = l.ReadChanges(ctx, query.From, query.Limit)
	}
	return results
}

func TestReadAheadTakesFewRequestsAndBoundedMemoryWhicheverTablesAreActive(t *testing.T) {
	const commits, tableCount, budget = 100_000, 50, 1 << 20
	for name, c := range map[string]struct {
		tableOf         func(n uint32) uint32
		leastPerRequest int
	}{
		"all alike": {func(n uint32) uint32 { return n % tableCount }, 300},
		"one hot":   {func(n uint32) uint32 { return n % 10 / 9 * (n / 10 % tableCount) }, 200},
		// Each table is left with large pages, whose changes come much later.
		"one after another, twice": {func(n uint32) uint32 { return n / (commits / 2 / tableCount) % tableCount }, budget / tableCount / changeBytes},
	} {
		log, cursors := newNumberedLog(t, commits, tableCount, c.tableOf)
		ahead := readAheadFor(source.Limit{Rows: commits, Bytes: budget}, 0)
		log.drain(t, cursors, ahead, 0)
		bounded := log.most.bytes <= 3*budget/2 && log.most.pages <= (ahead.reads+1)*tableCount
		if log.requests > commits/c.leastPerRequest || !bounded || log.held != (holding{}) {
			t.Errorf("%s: took %d requests and %+v at once, and kept %+v", name, log.requests, log.most, log.held)
		}
	}
}

func TestPagesOfUnequallyBusyTablesArriveBeforeTheyAreNeeded(t *testing.T) {
	const commits, each = 100_000, 4 * time.Microsecond
	for _, tableCount := range []int{10, 300} {
		synctest.Test(t, func(t *testing.T) {
			skewed := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, uint64(tableCount-1))
			log, cursors := newNumberedLog(t, commits, tableCount, func(uint32) uint32 { return uint32(skewed.Uint64()) })
			log.roundTrip = 5 * time.Millisecond
			began := time.Now()
			log.drain(t, cursors, readAheadFor(source.Limit{Rows: commits, Bytes: 4 << 20}, log.roundTrip), each)
			waited := time.Since(began) - commits*each
			t.Log(tableCount, waited, log.requests)
			if inRoundTrips := int(waited / log.roundTrip); inRoundTrips > log.requests/4 {
				t.Errorf("%d tables: the merge waited for %d of %d round trips", tableCount, inRoundTrips, log.requests)
			}
		})
	}
}
