package delta

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

const vacuumInterval = time.Hour

// maintain does the upkeep that is due after a commit. The batch is safe whatever
// becomes of that, so a failure is only reported.
func (t *table) maintain(ctx context.Context, logger *slog.Logger) {
	report := func(chore string, err error) {
		lostRace := errors.Is(err, target.ErrConflict) || errors.Is(err, txlog.ErrConflict)
		if err != nil && ctx.Err() == nil && !lostRace {
			logger.WarnContext(ctx, "Delta upkeep failed, and will be tried again", "folder", t.folder, "step", chore, "error", err)
		}
	}
	report("compact", t.compact(ctx))
	// Compaction may have met a newer version, with features that we must not touch.
	if t.log.CheckWritable() != nil {
		return
	}
	report("bounds", t.dropBounds(ctx))
	if t.log.CheckpointDue() {
		report("checkpoint", t.log.Checkpoint(ctx))
	}
	if now := time.Now(); now.Sub(t.vacuumed) >= vacuumInterval {
		t.vacuumed = now
		report("vacuum", t.log.Vacuum(ctx, now))
	}
}

// needsRepair reports whether upkeep has work that should not wait for the table's next change.
func (t *table) needsRepair() bool {
	_, sealed := t.seal()
	return !sealed || len(t.ambiguous(t.log.Files)) > 0 || len(t.misbounded()) > 0
}

// compact joins small files and rewrites those whose dates Spark would misread,
// in a commit that tells streaming readers that no row changed.
func (t *table) compact(ctx context.Context) error {
	files := maps.Clone(t.log.Files)
	maps.DeleteFunc(files, func(_ string, file txlog.Add) bool { return !t.limits.small(file.Size) })
	if len(files) < t.limits.smallFiles {
		clear(files)
	}
	maps.Copy(files, t.ambiguous(t.log.Files))
	if len(files) == 0 {
		return nil
	}
	progress, err := t.progress(ctx)
	if err != nil {
		return err
	}
	r, err := t.revise(ctx, progress)
	if err != nil {
		return err
	}
	defer r.abandon(ctx)
	if err := r.produce(r.shape, func(out *output) error { return r.copyFiles(ctx, inKeyOrder(files), out.writerIn(ctx)) }); err != nil {
		return err
	}
	return r.commit(ctx, txlog.CommitInfo{Operation: "OPTIMIZE"}, progress.Batch, func(now time.Time) ([]txlog.Action, error) {
		return r.fileActions(now, false), nil
	})
}

// misbounded returns the files that have bounds for just the key, once the table
// declares other columns. A filter on one of those would miss their rows in delta-rs.
func (t *table) misbounded() (files []txlog.Add) {
	s, err := storedShape(t.log)
	if err != nil || s.bounded() != nil {
		return nil
	}
	for _, file := range inKeyOrder(t.log.Files) {
		bounded := file.BoundedColumns()
		others := slices.ContainsFunc(bounded, func(name string) bool {
			return !slices.ContainsFunc(s.key, func(i int) bool { return s.columns[i].Name == name })
		})
		if len(bounded) > 0 && !others && ownFile.MatchString(file.Path) {
			files = append(files, file)
		}
	}
	return files
}

func (t *table) dropBounds(ctx context.Context) error {
	var actions []txlog.Action
	for _, file := range t.misbounded() {
		file, err := file.WithoutBounds()
		if err != nil {
			return err
		}
		file.DataChange = false
		actions = append(actions, txlog.Action{Add: &file})
	}
	if actions == nil {
		return nil
	}
	return t.log.Commit(ctx, txlog.CommitInfo{Operation: "COMPUTE STATS"}, actions)
}
