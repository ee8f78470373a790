package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

// verdict is the outcome of verifying one state of a table.
type verdict struct {
	version, files int64
	// altered is nil if the table holds what was replayed.
	altered error
}

// verify finds out whether the table still holds what was replayed into it. It
// fails only if it cannot tell at present.
func (t *table) verify(ctx context.Context) error {
	_, replayed := t.log.Txns[batchApp]
	next := verdict{version: t.log.Version, files: hashNames(t.log.Files)}
	if next.version == t.verdict.version && next.files == t.verdict.files {
		return nil
	}
	if replayed {
		next.altered = t.compare(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(next.altered, store.ErrUnavailable):
		return next.altered
	case errors.Is(next.altered, target.ErrConflict):
		return t.verify(ctx) // The log has moved on, and has been read again.
	}
	t.verdict = next
	return nil
}

// compare returns how the table differs from what ctcast's last commit left.
func (t *table) compare(ctx context.Context) error {
	if err := t.checkFilesExist(ctx); err != nil {
		return err
	}
	last, sealed := t.seal()
	if sealed && last.files == hashNames(t.log.Files) {
		return nil
	}
	if !sealed {
		return t.compareUnsealed(ctx)
	}
	rows, err := t.sumRows(ctx, t.log.Files)
	switch {
	case err != nil && !errors.Is(err, errDeletionVector):
		return err
	case err == nil && storable(rows) == last.rows:
		return nil
	}
	recent, err := t.recentCommits(ctx)
	if err != nil {
		return err
	}
	if recent.changed >= 0 && recent.lastBatch >= 0 {
		return fmt.Errorf("another engine changed its rows in version %d; RESTORE it to version %d, or replay with --rebuild", recent.changed, recent.lastBatch)
	}
	return errors.New("its rows are not those that were replayed: another engine changed them, or overwrote an entry of the log; replay with --rebuild")
}

// compareUnsealed has only the log to go by, in a table that an earlier release wrote last.
func (t *table) compareUnsealed(ctx context.Context) error {
	switch recent, err := t.recentCommits(ctx); {
	case err != nil:
		return err
	case recent.changed >= 0:
		return fmt.Errorf("another engine changed its rows in version %d; replay with --rebuild", recent.changed)
	case recent.skipped:
		return errors.New("a batch is missing: another engine overwrote an entry of the log; replay with --rebuild")
	default:
		return nil
	}
}

// checkFilesExist finds what a vacuum with too short a retention has deleted.
func (t *table) checkFilesExist(ctx context.Context) error {
	entries, err := t.store.List(ctx, t.folder)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, entry := range entries {
		listed[entry.Name] = true
	}
	for _, file := range inKeyOrder(t.log.Files) {
		if listed[file.Path] || file.Vector != nil {
			continue
		}
		if err := t.read(ctx, file, func(datafile.File) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// commits is what the newest entries of a log show. A version is -1 if there is none.
type commits struct {
	lastBatch int64
	// changed is the first version after lastBatch in which rows changed.
	changed int64
	// skipped says that a batch is missing between the checkpoint and lastBatch.
	skipped bool
}

func (t *table) recentCommits(ctx context.Context) (commits, error) {
	found, batch := commits{lastBatch: -1, changed: -1}, t.log.Txns[batchApp].Version
	err := t.log.Backward(ctx, func(version int64, actions []txlog.Action) bool {
		i := slices.IndexFunc(actions, func(a txlog.Action) bool { return a.Txn != nil && a.Txn.AppID == batchApp })
		switch {
		case i >= 0:
			found.lastBatch = max(found.lastBatch, version)
			found.skipped = found.skipped || actions[i].Txn.Version != batch
			batch--
		case found.lastBatch < 0 && slices.ContainsFunc(actions, changesRows):
			found.changed = version
		}
		return found.lastBatch < 0 || version > t.log.Checkpointed()
	})
	return found, err
}

func changesRows(a txlog.Action) bool {
	return a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange
}
