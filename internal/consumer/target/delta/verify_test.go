package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// wantAltered checks that this writer and a new one report an alteration, and write nothing.
func (r *rig) wantAltered(table *target.Table, cause string) {
	r.t.Helper()
	entries := len(r.glob("_delta_log", "*.json"))
	for _, writer := range []*rig{r, r.reopened()} {
		wantError(r.t, writer.stored().Altered, target.ErrShape, cause)
		wantError(r.t, writer.try(table), target.ErrShape, cause)
		wantError(r.t, writer.attempt(func(context.Context, target.Tx, target.Progress) error { return nil }), target.ErrShape, cause)
	}
	if len(r.glob("_delta_log", "*.json")) != entries {
		r.t.Error("the log grew")
	}
}

func (r *rig) rebuild(table *target.Table, changes ...target.Change) {
	r.t.Helper()
	must(r.t, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
		return errors.Join(tx.Clear(ctx, users), tx.Apply(ctx, table, changes))
	}))
	must(r.t, r.reopened().stored().Altered)
}

func (r *rig) entry(version int) string {
	return r.path("_delta_log", fmt.Sprintf("%020d.json", version))
}

// unseal leaves the log's entries as a release without seals would have written them.
func (r *rig) unseal() *rig {
	ours := regexp.MustCompile(`.*"ctcast/seal/.*\n|"ctcast.checksum":"\w+",`)
	for _, name := range r.glob("_delta_log", "*.json") {
		entry, err := os.ReadFile(name)
		must(r.t, err)
		must(r.t, os.WriteFile(name, ours.ReplaceAll(entry, nil), 0o600))
	}
	return r.reopened()
}

func threeBatches(t *testing.T) (*rig, *target.Table) {
	r, table := newRig(t), keyed(idColumn, textColumn("a"), textColumn("b"))
	for id := range 3 {
		r.write(table, put(number(id), text(fmt.Sprint("a", id)), text("b")))
	}
	return r, table
}

func TestEveryChangeOfRowsByAnotherEngineStopsReplay(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for name, change := range map[string]func(path string){
		"delete":       func(path string) { peer.Write(path, "overwrite", "SELECT * FROM t WHERE id <> 1") },
		"truncate":     func(path string) { peer.Write(path, "overwrite", "SELECT * FROM t WHERE false") },
		"insert":       func(path string) { peer.Write(path, "append", "SELECT * FROM t WHERE id = 1") },
		"update":       func(path string) { peer.Write(path, "overwrite", "SELECT id, nullif(a, 'a1') AS a, b FROM t") },
		"swap columns": func(path string) { peer.Write(path, "overwrite", "SELECT id, b AS a, a AS b FROM t") },
		"swap rows":    func(path string) { peer.Write(path, "overwrite", "SELECT CAST(2 - id AS int) AS id, a, b FROM t") },
		"restore":      func(path string) { peer.Restore(path, 1) },
	} {
		t.Log(name)
		r, table := threeBatches(t)
		change(r.path())
		r.wantAltered(table, "in version 3")
		peer.Compact(r.path())
		peer.Checkpoint(r.path())
		r.wantAltered(table, "in version 3")
		removeAll(t, r.glob("_delta_log", "*.json"))
		r = r.reopened()
		r.wantAltered(table, "not those that were replayed")
		r.rebuild(table, put(number(9), null, null))
		wantRows(t, shown(peer.Read(r.path()).Rows), "id=9")

		r, _ = threeBatches(t)
		r = r.unseal()
		change(r.path())
		peer.Checkpoint(r.path())
		r.wantAltered(table, "in version 3; replay with --rebuild")
	}
}

func TestAChangeOfRowsDuringABatchStopsIt(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	r, table := threeBatches(t)
	err := r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
		peer.Write(r.path(), "append", "SELECT * FROM t")
		return tx.Apply(ctx, table, []target.Change{put(number(7), null, null)})
	})
	wantError(t, err, target.ErrShape, "in version 3")
}

func TestAnOverwrittenEntryOfTheLogIsNoticedOnLoading(t *testing.T) {
	t.Parallel()
	for _, sealed := range []bool{true, false} {
		r, table := threeBatches(t)
		if !sealed {
			r = r.unseal()
		}
		must(t, os.WriteFile(r.entry(1), []byte(`{"commitInfo":{"operation":"OPTIMIZE"}}`), 0o600))
		r.reopened().wantAltered(table, "overwrote an entry")
	}
}

func TestABatchWhoseEntryWasOverwrittenLastIsDoneAgain(t *testing.T) {
	t.Parallel()
	r, _ := threeBatches(t)
	must(t, os.WriteFile(r.entry(2), []byte(`{"commitInfo":{"operation":"OPTIMIZE"}}`), 0o600))
	if progress := r.stored(); progress.Batch != 2 || progress.Altered != nil {
		t.Errorf("the progress is %+v", progress)
	}
}

func TestATableThatLostItsPropertiesCanBeRebuilt(t *testing.T) {
	t.Parallel()
	r, table := threeBatches(t)
	first, err := os.ReadFile(r.entry(0))
	must(t, err)
	metadata := regexp.MustCompile(`\{"metaData".*`).Find(first)
	must(t, os.WriteFile(r.entry(3), bytes.ReplaceAll(metadata, []byte(`"ctcast.`), []byte(`"other.`)), 0o600))
	r.wantAltered(table, "the offsets are unknown")
	r.rebuild(table, put(number(9), null, null))
	wantRows(t, r.rows(table), "9 NULL NULL")
}

func TestAVacuumThatTakesFilesInUseIsNoticed(t *testing.T) {
	t.Parallel()
	r, table := threeBatches(t)
	r.limits.bufferBytes = 1
	r = r.reopened()
	err := r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
		must(t, tx.Apply(ctx, table, []target.Change{put(number(7), null, null)}))
		return os.Remove(r.glob("part-*")[3])
	})
	wantError(t, err, target.ErrConflict, "before it was committed")
	must(t, os.Remove(r.glob("part-*")[0]))
	r = r.reopened()
	r.wantAltered(table, "if it is lost")
	r.rebuild(table)
}

func TestFilesOfOthersAreReadOnceAndOursNever(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	r, table := threeBatches(t)
	opened := func() int {
		fresh := r.reopened()
		counter := &countingStore{Store: fresh.store}
		fresh.store = counter
		must(t, fresh.stored().Altered)
		fresh.write(table)
		return counter.opened
	}
	first := opened()
	peer.Compact(r.path())
	if got := []int{first, opened(), opened()}; !slices.Equal(got, []int{0, 1, 0}) {
		t.Errorf("three new writers opened %v files", got)
	}
}

func TestOldDatesInAFileThatNamesNoCalendarAreRewritten(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for day, ancient := range map[int]bool{-141_428: true, -141_427: false} {
		r, table := newRig(t), keyed(idColumn, source.Column{Name: "day", Kind: source.Date})
		r.write(table, put(number(1), number(day)))
		r.write(table, put(number(2), null))
		peer.Compact(r.path())
		if r.stored().Stale != ancient {
			t.Errorf("day %d: stale is %t", day, !ancient)
		}
		r.write(table)
		files := slices.Collect(maps.Keys(r.tables["dbo/users"].log.Files))
		if after := r.reopened().stored(); ownFile.MatchString(files[0]) != ancient || after.Stale || after.Altered != nil {
			t.Errorf("day %d: the files are %q, and the progress is %+v", day, files, after)
		}
		wantRows(t, r.rows(table), fmt.Sprint("1 ", day), "2 NULL")
	}
}

func TestFiltersStayRightWhenTheUserDeclaresOtherBounds(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	r, table := threeBatches(t)
	peer.SetProperty(r.path(), statsProperty, "id,a")
	if !r.stored().Stale {
		t.Error("the table is not stale")
	}
	r.write(table)
	wantRows(t, shown(peer.Filter(r.path(), "a", "=", "a1")), "a=a1 b=b id=1")
	if after := r.reopened().stored(); after.Stale || after.Altered != nil {
		t.Errorf("the progress is %+v", after)
	}
}
