package delta

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
)

// batch is a target.Tx: a revision of each of its tables.
type batch struct {
	limits    limits
	logger    *slog.Logger
	revisions map[target.Name]*revision
}

func (b *batch) revision(name target.Name) (*revision, error) {
	r, begun := b.revisions[name]
	if !begun {
		return nil, fmt.Errorf("%s is not a table of this batch", name)
	}
	return r, nil
}

func (b *batch) Clear(ctx context.Context, name target.Name) error {
	r, err := b.revision(name)
	if err == nil {
		r.clear(ctx)
	}
	return err
}

func (b *batch) Apply(ctx context.Context, table *target.Table, changes []target.Change) error {
	r, err := b.revision(table.Name)
	if err != nil {
		return err
	}
	if err := r.apply(ctx, table, changes); err != nil {
		if refused := (*target.ValueError)(nil); errors.As(err, &refused) {
			return err
		}
		return r.table.fault(err)
	}
	return b.relieve(ctx)
}

// relieve writes out the largest buffers until the rest fit the limit.
func (b *batch) relieve(ctx context.Context) error {
	for {
		var largest *revision
		total := 0
		for _, r := range b.revisions {
			if r.pending == nil {
				continue
			}
			total += r.pending.bytes
			if largest == nil || r.pending.bytes > largest.pending.bytes {
				largest = r
			}
		}
		if largest == nil || total <= b.limits.bufferBytes {
			return nil
		}
		if err := largest.flush(ctx); err != nil {
			return largest.table.fault(err)
		}
	}
}

func (b *batch) Commit(ctx context.Context, load target.Load) error {
	for _, part := range load.Tables {
		r, err := b.revision(part.Name)
		if err != nil {
			return err
		}
		if err := r.commitLoad(ctx, load.Pipeline, part); err != nil {
			return r.table.fault(err)
		}
		r.table.maintain(ctx, b.logger)
	}
	return nil
}

func (r *revision) commitLoad(ctx context.Context, pipeline string, part target.TableLoad) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	r.shape.properties[topicProperty], r.shape.properties[topicIDProperty] = part.Progress.Topic, part.Progress.TopicID
	info := txlog.CommitInfo{
		Operation:  "MERGE",
		Parameters: map[string]string{"pipeline": pipeline, "batch": strconv.FormatInt(part.Progress.Batch, 10), "position": part.Position},
		Metrics: map[string]string{
			"events":  strconv.FormatInt(part.Events, 10),
			"written": strconv.FormatInt(part.Written, 10),
			"deleted": strconv.FormatInt(part.Deleted, 10),
		},
	}
	return r.commit(ctx, info, part.Progress.Batch, func(now time.Time) ([]txlog.Action, error) {
		definition, err := r.definitionActions(now)
		return slices.Concat(definition, r.table.txnActions(progressVersions(part.Progress), now), r.fileActions(now, true)), err
	})
}

func (b *batch) Rollback(ctx context.Context) error {
	for _, r := range b.revisions {
		r.abandon(ctx)
	}
	b.revisions = nil
	return nil
}
