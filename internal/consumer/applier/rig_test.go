package applier

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// recorder is a target that remembers what each committed batch was given.
type recorder struct {
	target.Reader
	progress map[target.Name]target.Progress
	// occupied says that every table has a row that replay did not write.
	occupied bool
	commits  []recorded
	// beforeCommit may fail a commit, and afterCommit its reply.
	beforeCommit, afterCommit func() error
}

type recorded struct {
	cut     string
	applies int
	// changes are such as "orders 1 a" and "orders delete 1", sorted.
	changes []string
}

func (r *recorder) Traits() target.Traits { return target.Traits{Atomic: true} }
func (r *recorder) Close() error          { return nil }

func (r *recorder) Progress(_ context.Context, names []target.Name) (stored []target.Progress, _ error) {
	for _, name := range names {
		stored = append(stored, r.progress[name])
	}
	return stored, nil
}

func (r *recorder) Scan(_ context.Context, _ *target.Table, each func(source.Row) error) error {
	if r.occupied {
		return each(nil)
	}
	return target.ErrNoTable
}

func (r *recorder) Begin(context.Context, map[target.Name]target.Progress) (target.Tx, error) {
	return &recording{into: r}, nil
}

type recording struct {
	recorded
	into *recorder
}

func (r *recording) Rollback(context.Context) error { return nil }

func (r *recording) Clear(_ context.Context, name target.Name) error {
	r.changes = append(r.changes, name.Table+" clear")
	return nil
}

func (r *recording) Apply(_ context.Context, table *target.Table, changes []target.Change) error {
	r.applies += min(1, len(changes))
	for _, change := range changes {
		words, row := []string{table.Name.Table}, change.Row
		if change.Delete {
			words, row = append(words, "delete"), row[:1]
		}
		if change.Supersedes {
			words = append(words, "supersede")
		}
		for i, value := range row {
			if column := table.Columns[i]; column.Name != target.Position && !strings.Contains(column.Name, "valid") {
				text := schema.Column{Column: column}.Format(value)
				words = append(words, text[:min(len(text), 20)])
			}
		}
		r.changes = append(r.changes, strings.Join(words, " "))
	}
	return nil
}

func (r *recording) Commit(_ context.Context, load target.Load) error {
	if err := r.into.beforeCommit(); err != nil {
		return err
	}
	for _, table := range load.Tables {
		r.into.progress[table.Name] = table.Progress
	}
	r.cut = load.Cut
	slices.Sort(r.changes)
	r.into.commits = append(r.into.commits, r.recorded)
	return r.into.afterCommit()
}

type rig struct {
	*topictest.Stage
	t       *testing.T
	store   *recorder
	options Options
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	succeed := func() error { return nil }
	r := &rig{Stage: topictest.New(t.Fatal), t: t, store: &recorder{
		progress: map[target.Name]target.Progress{}, beforeCommit: succeed, afterCommit: succeed,
	}}
	t.Cleanup(r.Close)
	r.options = Options{
		Kafka: r.Kafka, Registry: r, Pipeline: topictest.Name, UntilEnd: true, BatchEvents: 1000, Logger: slog.New(slog.DiscardHandler),
		Open: func(context.Context) (target.Target, error) { return r.store, nil },
	}
	return r
}

// replay returns each new batch as "cut: change, change".
func (r *rig) replay() (batches []string, err error) {
	r.store.commits = nil
	_, err = Run(r.t.Context(), r.options)
	for _, commit := range r.store.commits {
		batches = append(batches, commit.cut+": "+strings.Join(commit.changes, ", "))
	}
	return batches, err
}

func (r *rig) want(batches ...string) {
	r.t.Helper()
	if got, err := r.replay(); err != nil || !slices.Equal(got, batches) {
		r.t.Errorf("got %q, %v\nwant %q", got, err, batches)
	}
}

func (r *rig) wantRefusal(texts ...string) {
	r.t.Helper()
	before := maps.Clone(r.store.progress)
	_, err := r.replay()
	if err == nil || !maps.EqualFunc(before, r.store.progress, target.Progress.Same) {
		r.t.Fatalf("got %v after %d commits; want a refusal", err, len(r.store.commits))
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			r.t.Errorf("%q lacks %q", err, text)
		}
	}
}
