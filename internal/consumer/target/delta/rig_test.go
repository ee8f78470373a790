package delta

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

var (
	users    = target.Name{Schema: "dbo", Table: "users"}
	idColumn = source.Column{Name: "id", SQLType: "int", Kind: source.Int32}
	withheld = source.Value{State: source.Unavailable}
	null     = source.Value{}
)

func textColumn(name string) source.Column {
	return source.Column{Name: name, SQLType: "nvarchar(max)", Kind: source.Text, Nullable: true}
}

func number[N int | int64](n N) source.Value {
	return source.Value{Int: int64(n), State: source.Present}
}

func text(s string) source.Value { return source.Value{Bytes: []byte(s), State: source.Present} }

// keyed returns the table users, keyed by its first column.
func keyed(columns ...source.Column) *target.Table {
	return &target.Table{Name: users, Columns: columns, Key: []int{0}}
}

func put(values ...source.Value) target.Change { return target.Change{Row: values} }

func drop(values ...source.Value) target.Change { return target.Change{Row: values, Delete: true} }

// rig is one writer of the table users.
type rig struct {
	*lake
	t        testing.TB
	location string
}

func newRig(t testing.TB) *rig { return openRig(t, t.TempDir()) }

func openRig(t testing.TB, location string) *rig {
	t.Helper()
	opened, err := Open(t.Context(), "delta:"+location, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return &rig{lake: opened.(*lake), t: t, location: location}
}

// reopened returns a writer that knows only what is stored.
func (r *rig) reopened() *rig {
	other := openRig(r.t, r.location)
	other.limits = r.limits
	return other
}

func (r *rig) path(parts ...string) string {
	return filepath.Join(append([]string{r.location, "dbo", "users"}, parts...)...)
}

func (r *rig) glob(parts ...string) []string {
	found, err := filepath.Glob(r.path(parts...))
	must(r.t, err)
	return found
}

func (r *rig) stored() target.Progress {
	r.t.Helper()
	progress, err := r.Progress(r.t.Context(), []target.Name{users})
	must(r.t, err)
	return progress[0]
}

// after returns the progress of the batch that follows another.
func after(p target.Progress) target.Progress {
	n := p.Batch + 1
	return target.Progress{
		Topic: "shop.dbo.users", TopicID: "t1", Batch: n, Offsets: []int64{10 * n, 0, 7},
		Position: strings.Repeat("f", int(n%9)) + strconv.FormatInt(n, 16), Seen: time.UnixMilli(1_800_000_000_000 + n).UTC(),
		Evidence: strings.Repeat("5@0c,", int(n%5)),
	}
}

// attempt runs one batch. It may be called from any goroutine.
func (r *rig) attempt(work func(ctx context.Context, tx target.Tx, from target.Progress) error) (err error) {
	ctx := r.t.Context()
	from, err := r.Progress(ctx, []target.Name{users})
	if err != nil {
		return err
	}
	tx, err := r.Begin(ctx, map[target.Name]target.Progress{users: from[0]})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback(ctx)) }()
	if err := work(ctx, tx, from[0]); err != nil {
		return err
	}
	return tx.Commit(ctx, target.Load{Pipeline: "shop", Tables: []target.TableLoad{{Name: users, Progress: after(from[0])}}})
}

func (r *rig) try(table *target.Table, changes ...target.Change) error {
	return r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error { return tx.Apply(ctx, table, changes) })
}

func (r *rig) write(table *target.Table, changes ...target.Change) {
	r.t.Helper()
	must(r.t, r.try(table, changes...))
}

// rows returns the table's rows, each as show prints it.
func (r *rig) rows(table *target.Table) []string {
	r.t.Helper()
	var rows []string
	must(r.t, r.Scan(r.t.Context(), table, collect(&rows)))
	return rows
}

func collect(rows *[]string) func(source.Row) error {
	return func(row source.Row) error {
		*rows = append(*rows, show(row))
		return nil
	}
}

func show(row source.Row) string {
	parts := make([]string, len(row))
	for i, v := range row {
		switch {
		case v.State != source.Present:
			parts[i] = "NULL"
		case v.Bytes != nil:
			parts[i] = string(v.Bytes)
		default:
			parts[i] = strconv.FormatInt(v.Int, 10)
		}
	}
	return strings.Join(parts, " ")
}

// shown prints the rows that delta-rs read, such as "id=1 name=Ada".
func shown(rows []deltalake.Row) []string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		for _, name := range slices.Sorted(maps.Keys(row)) {
			texts[i] += fmt.Sprintf(" %s=%s", name, row[name])
		}
		texts[i] = strings.TrimPrefix(texts[i], " ")
	}
	return texts
}

func wantRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if got, want := slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Fatalf("%d rows %.2000q\nwant %d: %.2000q", len(got), strings.Join(got, "; "), len(want), strings.Join(want, "; "))
	}
}

func wantError(t testing.TB, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Fatalf("error %v, want %q with %q", err, kind, part)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func removeAll(t *testing.T, paths []string) {
	t.Helper()
	if len(paths) == 0 {
		t.Fatal("nothing to remove")
	}
	for _, path := range paths {
		must(t, os.RemoveAll(path))
	}
}
