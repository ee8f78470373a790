package delta

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

// revision is the next version of one table, while it is being prepared.
type revision struct {
	table *table
	// from and metadata are what the table had when the revision began.
	from     target.Progress
	metadata txlog.Metadata

	shape *shape
	// files is what the table will hold: those it had, less removed, plus added.
	files, added, removed map[string]txlog.Add
	// exhaustive says that the revision replaces every file, even those that it has not seen.
	exhaustive bool
	// cleared says that the revision keeps no stored row, and so may follow an alteration.
	cleared bool
	pending *pending

	// incoming is the last table given to apply, and places is where its columns are.
	incoming *target.Table
	places   []int
}

func (t *table) revise(ctx context.Context, from target.Progress) (*revision, error) {
	from, err := t.checkUnmoved(ctx, from)
	if err != nil {
		return nil, err
	}
	s, err := storedShape(t.log)
	if err != nil {
		return nil, err
	}
	return &revision{
		table: t, from: from, metadata: t.log.Metadata, shape: s,
		files: maps.Clone(t.log.Files), added: map[string]txlog.Add{}, removed: map[string]txlog.Add{},
	}, nil
}

// checkUnmoved returns the table's progress. It fails unless that is the same as
// the given one, and the table may be written.
func (t *table) checkUnmoved(ctx context.Context, from target.Progress) (target.Progress, error) {
	stored, err := t.progress(ctx)
	if err != nil {
		return stored, err
	}
	if err := t.log.CheckWritable(); err != nil {
		return stored, misshapen(err)
	}
	if !stored.Same(from) {
		return stored, target.ErrConflict
	}
	return stored, nil
}

// checkUnaltered keeps a revision from building on rows that were not replayed.
func (r *revision) checkUnaltered() error {
	if r.cleared {
		return nil
	}
	return r.from.Altered
}

func (r *revision) clear(ctx context.Context) {
	for _, file := range r.files {
		r.remove(ctx, file)
	}
	r.shape.forget()
	r.exhaustive = true
	r.cleared = true
	r.pending = nil
	r.incoming = nil
}

func (r *revision) apply(ctx context.Context, incoming *target.Table, changes []target.Change) error {
	if err := r.checkUnaltered(); err != nil {
		return err
	}
	if incoming != r.incoming {
		if err := r.fit(ctx, incoming); err != nil {
			return err
		}
	}
	if r.pending == nil {
		r.pending = newPending(r.shape, incoming.Mode)
	}
	return r.pending.add(incoming, r.places, changes)
}

func (r *revision) fit(ctx context.Context, incoming *target.Table) error {
	next, places, err := r.shape.fitted(incoming)
	if err != nil {
		return err
	}
	if !slices.Equal(next.columns, r.shape.columns) {
		if err := r.flush(ctx); err != nil {
			return err
		}
		if len(r.files) > 0 && !slices.Equal(next.columns[:min(len(next.columns), len(r.shape.columns))], r.shape.columns) {
			if err := r.retype(ctx, next); err != nil {
				return err
			}
		}
	}
	r.shape = next
	r.incoming = incoming
	r.places = places
	return nil
}

// retype rewrites every file with wider columns. Delta's own type widening would
// spare that, but is a feature that many readers lack.
func (r *revision) retype(ctx context.Context, next *shape) error {
	r.exhaustive = true
	wide := make(datafile.Row, len(next.columns))
	return r.produce(next, func(out *output) error {
		write := out.writerIn(ctx)
		return r.copyFiles(ctx, inKeyOrder(r.files), func(row datafile.Row) error {
			for i, column := range r.shape.columns[:min(len(row), len(wide))] {
				value, err := column.Type.Decode(column.Type.Source(), row[i])
				if err == nil {
					wide[i], err = next.columns[i].Type.Encode(column.Type.Source(), value)
				}
				if err != nil {
					return misshapen(fmt.Errorf("widen column %q: %w; replay with --rebuild", column.Name, err))
				}
			}
			return write(wide)
		})
	})
}

// copyFiles hands over the rows of files, and removes those.
func (r *revision) copyFiles(ctx context.Context, files []txlog.Add, write func(datafile.Row) error) error {
	for _, file := range files {
		if err := r.table.scan(ctx, file, r.shape.columns, write); err != nil {
			return err
		}
		r.remove(ctx, file)
	}
	return nil
}

// flush merges the pending changes into the files that hold their keys, and
// writes the remaining rows in the order of their keys.
func (r *revision) flush(ctx context.Context) error {
	p := r.pending
	if p == nil {
		return nil
	}
	r.pending = nil
	return r.produce(r.shape, func(out *output) error {
		var rewritten []txlog.Add
		displacing := p.keys(func(e *edit) bool { return e.displaces })
		err := r.table.withKeys(ctx, inKeyOrder(r.files), r.shape, displacing, func(file txlog.Add, content datafile.File) error {
			rewritten = append(rewritten, file)
			return r.mergeFile(ctx, p, file, content, out)
		})
		if err != nil {
			return err
		}
		for _, file := range rewritten {
			r.remove(ctx, file)
		}
		write := out.writerIn(ctx)
		for _, key := range p.keys(func(e *edit) bool { return len(e.rows) > 0 }) {
			if err := p.edits[key].drain(write); err != nil {
				return err
			}
		}
		return nil
	})
}

// mergeFile joins small files, and keeps a large one apart so that its range of keys stays narrow.
func (r *revision) mergeFile(ctx context.Context, p *pending, file txlog.Add, content datafile.File, out *output) error {
	keepApart := func() error {
		if r.table.limits.small(file.Size) {
			return nil
		}
		return out.cut()
	}
	if err := keepApart(); err != nil {
		return err
	}
	var key []byte
	write := out.writerIn(ctx)
	err := content.Scan(r.shape.columns, func(row datafile.Row) error {
		key = row.AppendKey(key[:0], r.shape.key)
		return p.merge(p.edits[string(key)], row, write)
	})
	if err != nil {
		return err
	}
	return keepApart()
}

// produce adds the files that fill writes.
func (r *revision) produce(s *shape, fill func(*output) error) error {
	out := &output{table: r.table, shape: s, done: func(file txlog.Add) { r.files[file.Path], r.added[file.Path] = file, file }}
	defer out.discard()
	if err := fill(out); err != nil {
		return err
	}
	return out.cut()
}

// remove takes a file out of the revision. One that was never committed is
// deleted at once; should that fail, a vacuum will find it.
func (r *revision) remove(ctx context.Context, file txlog.Add) {
	delete(r.files, file.Path)
	if _, own := r.added[file.Path]; !own {
		r.removed[file.Path] = file
		return
	}
	delete(r.added, file.Path)
	_ = r.table.store.Delete(ctx, path.Join(r.table.folder, file.Path))
}

// abandon deletes the files that the revision wrote and no version names.
func (r *revision) abandon(ctx context.Context) {
	for _, file := range r.added {
		r.remove(ctx, file)
	}
}
