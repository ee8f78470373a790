package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	task "github.com/ctcast/ctcast/integration/peer/replicate"
	"github.com/ctcast/ctcast/source"
)

// rig reads the one table of a folder as the producer would.
type rig struct {
	*task.Task
	t     testing.TB
	cfg   Config
	src   *Source
	limit source.Limit
	// cursor has only what a pipeline stores, until the table is listed.
	cursor source.Cursor
}

func people() task.Table {
	return task.Table{Name: "hr.people", Columns: []task.Column{{Name: "id", Type: "INT4", Key: true}, {Name: "name", Type: "WSTRING", Size: 40}}}
}

func newRig(t testing.TB, format task.Format) *rig {
	r := &rig{t: t, cfg: Defaults(), limit: source.Limit{Rows: 100, Bytes: 1 << 20}}
	r.cfg.Location, r.cfg.Settle = t.TempDir(), 0
	r.Task = task.Start(t, r.cfg.Location, format)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// stop ends the process, as far as the source can tell.
func (r *rig) stop() {
	if r.src != nil {
		r.must(r.src.Close())
	}
	r.src, r.cursor.Capture = nil, nil
}

func (r *rig) path(name string) string { return filepath.Join(r.cfg.Location, name) }

func (r *rig) write(name, content string) {
	r.t.Helper()
	r.must(errors.Join(os.MkdirAll(filepath.Dir(r.path(name)), 0o700), os.WriteFile(r.path(name), []byte(content), 0o600)))
}

func (r *rig) read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.path(name))
	r.must(err)
	return string(content)
}

func metadataOf(name string) string {
	stem, _, _ := strings.Cut(filepath.Base(name), ".")
	return filepath.Join(filepath.Dir(name), stem+".dfm")
}

// hide takes files away, and returns what puts them back as they were.
func (r *rig) hide(names ...string) func() {
	aside := r.t.TempDir()
	move := func(back bool) {
		for _, name := range names {
			from, to := r.path(name), filepath.Join(aside, filepath.Base(name))
			if back {
				from, to = to, from
			}
			r.must(os.Rename(from, to))
		}
	}
	move(false)
	return func() { move(true) }
}

// insert commits one row for each id, and returns their files.
func (r *rig) insert(ids ...int) (names []string) {
	for _, id := range ids {
		names = append(names, r.Commit(people(), task.Change{After: task.Row{fmt.Sprint(id), "x"}})...)
	}
	return names
}

func (r *rig) list() {
	r.t.Helper()
	var err error
	if r.src == nil {
		r.src, err = New(r.cfg)
		r.must(err)
	}
	tables, err := r.src.Tables(r.t.Context())
	r.must(err)
	capture := &tables[0].Captures[0]
	if r.cursor.Capture == nil || r.cursor.Capture.Version != capture.Version {
		r.cursor.Capture = capture
	}
	if r.cursor.After.IsZero() {
		r.cursor.After = capture.Start
	}
}

// page polls, and reads one page if there is one.
func (r *rig) page() (changes []string, moved bool, err error) {
	bounds, err := r.src.Bounds(r.t.Context(), []source.Cursor{r.cursor})
	if err != nil || bounds[0].Fault != nil {
		return nil, false, errors.Join(err, bounds[0].Fault)
	}
	r.cursor.Until, r.cursor.Memo = bounds[0].End, bounds[0].Memo
	if !r.cursor.After.Before(r.cursor.Until) {
		return nil, false, nil
	}
	page, err := r.src.ReadChanges(r.t.Context(), r.cursor, r.limit)
	if err != nil {
		return nil, false, err
	}
	defer page.Release()
	for _, change := range page.Changes {
		if !r.cursor.After.Before(change.Position) || page.Through.Before(change.Position) {
			r.t.Fatalf("position %s is outside its page", change.Position)
		}
		changes = append(changes, fmt.Sprintf("%c %s>%s", change.Op, r.spell(change.Before), r.spell(change.After)))
	}
	moved = r.cursor.After.Before(page.Through)
	r.cursor.After, r.cursor.Memo = page.Through, page.Memo
	return changes, moved, nil
}

// drain returns the changes that can be read now.
func (r *rig) drain() (all []string, err error) {
	r.list()
	for {
		changes, moved, err := r.page()
		if all = append(all, changes...); !moved {
			return all, err
		}
	}
}

func (r *rig) spell(row source.Row) string {
	values := make([]string, len(row))
	for i, v := range row {
		switch kind := r.cursor.Capture.Columns[i].Kind; {
		case v.State == source.Null:
			values[i] = "NULL"
		case v.State == source.Unavailable:
			values[i] = "?"
		case kind == source.Text, kind == source.Decimal, kind == source.Binary:
			values[i] = string(v.Bytes)
		default:
			values[i] = fmt.Sprint(v.Int)
		}
	}
	return strings.Join(values, "|")
}

func (r *rig) collect(rows *[]string) func(source.Chunk) error {
	return func(chunk source.Chunk) error {
		for _, row := range chunk.Rows {
			*rows = append(*rows, r.spell(row))
		}
		return nil
	}
}

func (r *rig) loaded() (rows []string, err error) {
	r.list()
	err = r.src.ScanTable(r.t.Context(), source.RowQuery{Capture: r.cursor.Capture, Limit: r.limit}, r.collect(&rows))
	return rows, err
}

func (r *rig) wantChanges(want ...string) {
	r.t.Helper()
	if got, err := r.drain(); err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

// wantFault also wants it of another process.
func (r *rig) wantFault(kind error, text string) {
	r.t.Helper()
	for range 2 {
		_, err := r.drain()
		wantError(r.t, err, kind, text)
		r.stop()
	}
}

func (r *rig) checkHistory() error {
	r.list()
	return r.src.CheckHistory(r.t.Context(), r.cursor)
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want %q with %q", err, kind, text)
	}
}
