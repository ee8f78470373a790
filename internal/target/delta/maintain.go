package delta

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/internal/target/delta/txlog"
)

const vacuumInterval = time.Hour

// maintain does the chores that are due after a commit. The batch is safe
// whatever becomes of them, so a failure is only reported.
func (t *table) maintain(ctx context.Context, logger *slog.Logger) {
	report := func(chore string, err error) {
		if err != nil && ctx.Err() == nil && !errors.Is(err, target.ErrConflict) {
			logger.WarnContext(ctx, "Delta upkeep failed, and will be tried again", "folder", t.folder, "step", chore, "error", err)
		}
	}
	report("compact", t.compact(ctx))
	// Compaction may have met a newer version, with features that we must not touch.
	if t.log.CheckWritable() != nil {
		return
	}
	if t.log.CheckpointDue() {
		report("checkpoint", t.log.Checkpoint(ctx))
	}
	if now := time.Now(); now.Sub(t.vacuumed) >= vacuumInterval {
		t.vacuumed = now
		report("vacuum", t.log.Vacuum(ctx, now))
	}
}

// compact joins small files, in a commit that tells streaming readers that no row changed.
func (t *table) compact(ctx context.Context) error {
	small := slices.DeleteFunc(inKeyOrder(t.log.Files), func(file txlog.Add) bool { return !t.limits.small(file.Size) })
	if len(small) < t.limits.smallFiles {
		return nil
	}
	progress, err := t.progress()
	if err != nil {
		return err
	}
	r, err := t.revise(progress)
	if err != nil {
		return err
	}
	defer r.abandon(ctx)
	if err := r.produce(r.shape, func(out *output) error { return r.copyFiles(ctx, small, out.writerIn(ctx)) }); err != nil {
		return err
	}
	return r.commit(ctx, txlog.CommitInfo{Operation: "OPTIMIZE"}, func() ([]txlog.Action, error) {
		return r.fileActions(time.Now(), false), nil
	})
}
