package delta

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func TestColumnsComeGoAndWidenWithinOneBatch(t *testing.T) {
	t.Parallel()
	price := func(precision, scale int) source.Column {
		return source.Column{Name: "price", Kind: source.Decimal, Precision: precision, Scale: scale}
	}
	first := keyed(source.Column{Name: "id", SQLType: "smallint", Kind: source.Int32}, price(5, 2), textColumn("old"))
	second := keyed(idColumn, textColumn("new"), price(20, 3))
	r := newRig(t)
	r.write(first, put(number(1), text("-1.25"), text("a")), put(number(2), text("2.00"), text("b")))
	must(t, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
		return errors.Join(
			tx.Apply(ctx, first, []target.Change{put(number(3), text("3.00"), text("c"))}),
			tx.Apply(ctx, second, []target.Change{put(number(2), text("n"), text("0.001")), put(number(70000), null, null)}),
			tx.Apply(ctx, first, []target.Change{put(number(4), text("4.10"), null)}))
	}))
	wantRows(t, r.reopened().rows(keyed(idColumn, price(20, 3), textColumn("old"), textColumn("new"), textColumn("never"))),
		"1 -1.250 a NULL NULL", "2 0.001 b n NULL", "3 3.000 c NULL NULL", "4 4.100 NULL NULL NULL", "70000 NULL NULL NULL NULL")
}

func TestAValueThatDoesNotFitNamesItsPlaceAndStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	numbers := keyed(idColumn, source.Column{Name: "a", Kind: source.Int32})
	r.write(numbers, put(number(1), number(5)))
	err := r.try(keyed(idColumn, textColumn("a")), put(number(2), text("6")),
		target.Change{Row: source.Row{number(3), text("secret")}, Partition: 2, Offset: 41})
	if _, ok := errors.AsType[*target.ValueError](err); !ok ||
		!strings.Contains(err.Error(), `partition 2, offset 41, column "a"`) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("error %v", err)
	}
	wantRows(t, r.rows(numbers), "1 5")
	if batch := r.stored().Batch; batch != 1 {
		t.Errorf("batch %d, want 1", batch)
	}
}

func TestAnotherKeyOrModeNeedsARebuild(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write(keyed(idColumn, textColumn("a")), put(number(1), text("x")))
	byText := keyed(textColumn("a, `b`"), textColumn("id"))
	wantError(t, r.try(byText), target.ErrShape, "its key is (id)")
	wantError(t, r.try(&target.Table{Name: users, Mode: target.Log, Columns: byText.Columns}), target.ErrShape, `mode "latest"`)
	must(t, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error { return tx.Clear(ctx, users) }))
	r.reopened().write(byText, put(text("k"), text("one")))
	r.reopened().write(byText, put(text("k"), text("two")))
	wantRows(t, r.rows(byText), "k two")
}

func TestAColumnThatUsesAFeatureIsRefused(t *testing.T) {
	t.Parallel()
	for note, refused := range map[string]bool{
		"delta.invariants": true, "delta.generationExpression": true, "delta.identity.start": true, "delta.typeChanges": true,
		"CURRENT_DEFAULT": true, "__COLLATIONS": true, "comment": false,
	} {
		f := field{Name: "a", Type: textJSON("string")}
		f.note(note, "x")
		if _, err := f.column(); (err != nil) != refused {
			t.Errorf("%s: error %v", note, err)
		}
	}
}

func TestProgressIsStoredBeforeTheFirstRow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	must(t, r.attempt(func(context.Context, target.Tx, target.Progress) error { return nil }))
	r = r.reopened()
	wantError(t, r.Scan(t.Context(), keyed(idColumn), nil), target.ErrNoTable, "")
	r.write(keyed(idColumn), put(number(1)))
	wantRows(t, r.rows(keyed(idColumn)), "1")
	if batch := r.stored().Batch; batch != 2 {
		t.Errorf("batch %d, want 2", batch)
	}
}

func TestATableNameIsOneFolderAndClashesAreRefused(t *testing.T) {
	t.Parallel()
	if got := folderOf(target.Name{Schema: "..", Table: `Größe a/b\c%.`}); got != "__/Größe a_b_c__" {
		t.Errorf("folder %q", got)
	}
	_, err := newRig(t).Progress(t.Context(), []target.Name{{Schema: "dbo", Table: "a/b"}, {Schema: "dbo", Table: "a_b"}})
	wantError(t, err, target.ErrShape, "would share the folder")
}

func TestBadLocationsAreRefused(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for location, cause := range map[string]string{"": "is missing", file: "is a file", "hdfs://name/lake": "not a known store", "s3://": "with a bucket"} {
		_, err := Open(t.Context(), "delta:"+location, slog.Default())
		wantError(t, err, target.ErrURL, cause)
	}
}

func TestATableIsNotCreatedAmongFilesOfOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write(keyed(idColumn), put(number(1)))
	// A crash before the first commit leaves a data file, and no log.
	must(t, os.RemoveAll(r.path("_delta_log")))
	export, old := r.path("part-00000-c000.snappy.parquet"), time.Now().AddDate(-1, 0, 0)
	must(t, os.WriteFile(export, nil, 0o600))
	must(t, os.Chtimes(export, old, old))
	wantError(t, r.reopened().try(keyed(idColumn), put(number(1))), target.ErrShape, "part-00000-c000")
	must(t, os.Remove(export))
	r.reopened().write(keyed(idColumn), put(number(1)))
}

func TestFailedUpkeepIsAWarningAndKeepsTheBatch(t *testing.T) {
	t.Parallel()
	var warnings strings.Builder
	r := newRig(t)
	r.logger = slog.New(slog.NewTextHandler(&warnings, nil))
	r.limits.smallFiles = 2
	r.write(keyed(idColumn), put(number(1)))
	must(t, os.WriteFile(r.glob("part-*")[0], []byte("damaged"), 0o600))
	r.write(keyed(idColumn), put(number(2)))
	if batch := r.stored().Batch; batch != 2 || !strings.Contains(warnings.String(), "step=compact") {
		t.Errorf("at batch %d, with the warnings %q", batch, warnings.String())
	}
}

func TestADamagedTableStopsTheWriter(t *testing.T) {
	t.Parallel()
	const second = "00000000000000000001.json"
	for cause, damage := range map[string]func(*rig) error{
		"neither version 1": func(r *rig) error { return os.Remove(r.path("_delta_log", second)) },
		"is damaged":        func(r *rig) error { return os.Truncate(r.path("_delta_log", second), 30) },
		"it is empty":       func(r *rig) error { return os.Truncate(r.path("_delta_log", second), 0) },
		"if it is lost":     func(r *rig) error { return os.Remove(r.glob("part-*")[0]) },
		"if it is damaged":  func(r *rig) error { return os.Truncate(r.glob("part-*")[0], 30) },
	} {
		r := newRig(t)
		for id := range 3 {
			r.write(keyed(idColumn), put(number(id)))
		}
		must(t, damage(r))
		if err := r.reopened().try(keyed(idColumn), drop(number(0))); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error %v, want %q", err, cause)
		}
	}
}
