package delta

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func randomText(random *rand.Rand, mayWithhold bool) source.Value {
	switch n := random.IntN(5); {
	case n == 0:
		return null
	case n == 1 && mayWithhold:
		return withheld
	default:
		return text(fmt.Sprint("v", random.IntN(1000)))
	}
}

func inherit(row, earlier source.Row) source.Row {
	row = slices.Clone(row)
	for i := range row {
		if row[i].State == source.Unavailable && earlier != nil {
			row[i] = earlier[i]
		}
	}
	return row
}

// randomBatches runs seeded batches of several calls each, through buffers and
// files so small that every boundary is crossed, and checks after each.
func randomBatches(t *testing.T, table *target.Table, next func(*rand.Rand) []target.Change, want func() []string) *rig {
	t.Helper()
	random := rand.New(rand.NewPCG(4, uint64(table.Mode)))
	r := newRig(t)
	r.limits = limits{bufferBytes: 8000, fileBytes: 3000, smallFiles: 3}
	for range 30 {
		from := r.stored()
		must(t, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
			for range 1 + random.IntN(6) {
				must(t, tx.Apply(ctx, table, next(random)))
			}
			return nil
		}))
		if random.IntN(3) == 0 {
			r = r.reopened()
		}
		wantRows(t, r.rows(table), want()...)
		if got := r.stored(); !reflect.DeepEqual(got, after(from)) {
			t.Fatalf("progress %+v, want %+v", got, after(from))
		}
	}
	return r
}

func TestMergesEqualAModel(t *testing.T) {
	t.Parallel()
	table := &target.Table{Name: users, Columns: []source.Column{textColumn("a"), textColumn("region"), idColumn, textColumn("b")}, Key: []int{1, 2}}
	long := strings.Repeat("x", 80)
	regions := []source.Value{null, text(""), text("a"), text("A"), text("a\x00"), text(long + "1"), text(long + "2")}
	model := map[int]source.Row{}
	keyOf := func(n int) source.Row { return source.Row{regions[n%len(regions)], number(n/len(regions) - 5)} }
	r := randomBatches(t, table, func(random *rand.Rand) (changes []target.Change) {
		for _, n := range random.Perm(90)[:random.IntN(20)] {
			change := put(randomText(random, true), keyOf(n)[0], keyOf(n)[1], randomText(random, true))
			if change.Delete = random.IntN(4) == 0; change.Delete {
				delete(model, n)
			} else {
				model[n] = inherit(change.Row, model[n])
			}
			changes = append(changes, change)
		}
		return changes
	}, func() (rows []string) {
		for _, row := range model {
			rows = append(rows, show(row))
		}
		return rows
	})
	for n := range 100 {
		var got, want []string
		if model[n] != nil {
			want = append(want, show(model[n]))
		}
		must(t, r.Lookup(t.Context(), table, []source.Row{keyOf(n)}, collect(&got)))
		wantRows(t, got, want...)
	}
}

func TestHistoryEqualsAModel(t *testing.T) {
	t.Parallel()
	const from, to, current = 3, 4, 5
	table := keyed(idColumn, textColumn("a"), textColumn(target.Position),
		source.Column{Name: target.ValidFrom, Kind: source.Millis}, source.Column{Name: target.ValidTo, Kind: source.Millis},
		source.Column{Name: target.Current, Kind: source.Bool}, source.Column{Name: target.Deleted, Kind: source.Bool})
	table.Mode = target.History
	var versions []source.Row
	newest := map[int]source.Row{}
	randomBatches(t, table, func(random *rand.Rand) (changes []target.Change) {
		for _, id := range random.Perm(25)[:random.IntN(10)] {
			for i, count := 0, 1+random.IntN(2); i < count; i++ {
				now := len(versions)
				change := put(number(id), randomText(random, i == 0), text(fmt.Sprint(now)), number(now), null, number(1), number(0))
				if i < count-1 {
					change.Row[to], change.Row[current] = number(now+1), number(0)
				}
				if change.Supersedes = i == 0; change.Supersedes && newest[id] != nil {
					newest[id][to], newest[id][current] = change.Row[from], number(0)
				}
				newest[id] = inherit(change.Row, newest[id])
				versions, changes = append(versions, newest[id]), append(changes, change)
			}
		}
		return changes
	}, func() (rows []string) {
		for _, row := range versions {
			rows = append(rows, show(row))
		}
		return rows
	})
}

func TestALogKeepsEqualRowsAndItsSmallFilesAreCompacted(t *testing.T) {
	t.Parallel()
	table := &target.Table{Name: users, Mode: target.Log, Columns: []source.Column{idColumn}}
	var rows []string
	r := randomBatches(t, table, func(random *rand.Rand) []target.Change {
		change := put(number(random.IntN(3)))
		rows = append(rows, show(change.Row))
		return []target.Change{change}
	}, func() []string { return rows })
	if files := len(r.tables["dbo/users"].log.Files); files > 4 {
		t.Errorf("30 batches left %d files", files)
	}
}

// countingStore counts the data files that are opened.
type countingStore struct {
	store.Store
	opened int
}

func (s *countingStore) Open(ctx context.Context, name string) (store.File, error) {
	if strings.Contains(name, "part-") {
		s.opened++
	}
	return s.Store.Open(ctx, name)
}

func TestAChangeOpensOnlyTheFileOfItsKey(t *testing.T) {
	t.Parallel()
	table := keyed(source.Column{Name: "id", Kind: source.Decimal, Precision: 30}, textColumn("a"))
	r := newRig(t)
	for hundred := -6; hundred < 6; hundred++ {
		r.write(table, put(text(fmt.Sprint(100*hundred)), null), put(text(fmt.Sprint(100*hundred+99)), null))
	}
	r = r.reopened()
	counter := &countingStore{Store: r.store}
	r.store = counter
	r.write(table, put(text("-300"), text("changed")))
	if counter.opened != 1 || len(r.glob("part-*")) != 13 {
		t.Errorf("an update opened %d of 12 files, and there are now %d", counter.opened, len(r.glob("part-*")))
	}
	r.write(table, drop(text("250"), null))
	if len(r.glob("part-*")) != 13 || len(r.rows(table)) != 24 {
		t.Error("the delete of a missing row rewrote a file")
	}
}

func TestALargeBatchIsSpilledAndARollbackLeavesNothing(t *testing.T) {
	t.Parallel()
	table := keyed(idColumn, textColumn("a"))
	r := newRig(t)
	r.limits.bufferBytes = 1 << 20
	tx, err := r.Begin(t.Context(), map[target.Name]target.Progress{users: {}})
	must(t, err)
	for id := range 50 {
		must(t, tx.Apply(t.Context(), table, []target.Change{put(number(id), text(strings.Repeat("x", 100_000)))}))
	}
	if files := len(r.glob("part-*")); files != 4 {
		t.Errorf("5 MB through a buffer of 1 MiB wrote %d files, want 4", files)
	}
	wantError(t, r.reopened().Scan(t.Context(), table, nil), target.ErrNoTable, "dbo/users")
	must(t, tx.Rollback(t.Context()))
	if left := r.glob("*"); left != nil {
		t.Errorf("the rollback left %q", left)
	}
}
