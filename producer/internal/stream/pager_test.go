package stream

import (
	"context"
	"encoding/binary"
	"sort"
	"sync"
	"testing"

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
	results := make([]source.PageResult, len(queries))
	for i, query := range queries {
		results[i].Page, results[i].Err = l.ReadChanges(ctx, query.From, query.Limit)
	}
	return results
}

func TestReadAheadTakesFewRequestsAndBoundedMemoryWhicheverTablesAreActive(t *testing.T) {
	const commits, tableCount, budget = 100_000, 50, 1 << 20
	table := ordersTable(t, schema.Format{})
	for name, c := range map[string]struct {
		tableOf         func(n uint32) uint32
		leastPerRequest int
	}{
		"all alike": {func(n uint32) uint32 { return n % tableCount }, 300},
		"one hot":   {func(n uint32) uint32 { return n % 10 / 9 * (n / 10 % tableCount) }, 200},
		// Each table is left with large pages, whose changes come much later.
		"one after another, twice": {func(n uint32) uint32 { return n / (commits / 2 / tableCount) % tableCount }, budget / tableCount / changeBytes},
	} {
		log := &numberedLog{commits: map[*source.Capture][]uint32{}, end: commitAt(commits + 1)}
		cursors := make([]*cursor, tableCount)
		for i := range cursors {
			cursors[i] = &cursor{table: table, Cursor: source.Cursor{Capture: &source.Capture{}}}
		}
		for n := range uint32(commits) {
			capture := cursors[c.tableOf(n)].Capture
			log.commits[capture] = append(log.commits[capture], n+1)
		}
		ahead := readAheadFor(source.Limit{Rows: commits, Bytes: budget}, 0)
		m := newMerge(t.Context(), job.NewGroup(), nil, source.Window{End: log.end, Reader: log}, cursors, ahead)
		var r run
		for n := range uint32(commits) {
			first, err := r.first(m, func(_ *tables.Table, _ source.Position, err error) { t.Error(err) })
			if first == nil || first.change.Position != commitAt(n+1) {
				t.Fatalf("%s: change %d is missing: %v", name, n+1, err)
			}
			r.advance(m)
		}
		m.stop()
		bounded := log.most.bytes <= 3*budget/2 && log.most.pages <= (ahead.reads+1)*tableCount
		if log.requests > commits/c.leastPerRequest || !bounded || log.held != (holding{}) {
			t.Errorf("%s: took %d requests and %+v at once, and kept %+v", name, log.requests, log.most, log.held)
		}
	}
}
