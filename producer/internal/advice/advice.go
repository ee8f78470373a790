// Package advice writes the notes that tell an operator what to do about a table. With
// --manage-capture it does those things that concern capture instances itself.
package advice

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/producer/internal/topics"
	"github.com/ctcast/ctcast/source"
)

// Adviser keeps the notes of a session's tables up to date.
type Adviser struct {
	Plan      *tables.Plan
	Inventory *topics.Inventory
	// Manager is nil unless the pipeline may create and drop capture instances.
	Manager source.CaptureManager
	// Sync returns once all that has been planned is committed.
	Sync     func(context.Context) error
	Log      *slog.Logger
	Schedule job.Schedule

	// failures has the tables whose last action failed.
	failures map[*tables.Table]failure
}

// failure spaces out the tries of an action, each of which locks the user's table.
type failure struct {
	note    string
	retries job.Retries
}

// Advise rewrites the notes of each table that has a feed.
func (a *Adviser) Advise(ctx context.Context) error {
	for _, t := range a.Plan.Tables() {
		if t.Feed() == nil {
			continue
		}
		notes, err := a.manageCaptures(ctx, t)
		if err != nil {
			return err
		}
		t.SetNotes(slices.Concat(notes, t.Feed().Capture.Warnings, a.Inventory.Notes(t)))
	}
	return nil
}

// manageCaptures returns the notes on a table's capture instances that it could not act on.
func (a *Adviser) manageCaptures(ctx context.Context, t *tables.Table) ([]string, error) {
	notes, act := ForCaptures(t)
	if act == nil || a.Manager == nil {
		delete(a.failures, t)
		return notes, nil
	}
	failed := a.failures[t]
	if !failed.retries.Due() {
		return append(notes, failed.note), nil
	}
	// A switch must be committed before the capture that it left can go.
	if err := a.Sync(ctx); err != nil {
		return nil, err
	}
	if err := act(ctx, a.Manager); err != nil {
		failed.note = "--manage-capture failed: " + err.Error()
		failed.retries.Postpone(a.Schedule)
		if a.failures == nil {
			a.failures = map[*tables.Table]failure{}
		}
		a.failures[t] = failed
		return append(notes, failed.note), ctx.Err()
	}
	delete(a.failures, t)
	a.Log.Info("changed the table's capture instances (--manage-capture)", "table", t.Name())
	a.Plan.RefreshSoon()
	return nil, nil
}

// Action is what --manage-capture does about a note.
type Action func(context.Context, source.CaptureManager) error

// ForCaptures returns the notes on the capture instances of a table that has a feed,
// and an action if one of them is safe for the pipeline to carry out.
func ForCaptures(t *tables.Table) (notes []string, act Action) {
	record, settings := t.Record(), t.Settings()
	inUse, captures := t.Captures().InUse(), t.Origin().Captures
	pinned := settings.CaptureInstance != ""
	if !pinned && inUse != &captures[len(captures)-1] {
		return nil, nil // it is about to switch
	}
	if len(captures) > 1 && !pinned {
		old := &captures[0]
		notes = append(notes, fmt.Sprintf("capture instance %q is no longer read and may be dropped, if nothing else reads it: %s", old.Name, old.DropSQL))
		if leftByThisPipeline := record.Capture.Since != nil; leftByThisPipeline {
			act = func(ctx context.Context, manager source.CaptureManager) error { return manager.DropCapture(ctx, old) }
		}
	}
	excluded := slices.Concat(settings.Exclude, record.Excluded)
	added := slices.DeleteFunc(slices.Clone(inUse.Added), func(name string) bool { return selection.ContainsFold(excluded, name) })
	if len(added) > 0 && len(settings.Columns) > 0 {
		listed := settings.Collation.ExpandColumns(settings.Columns, selection.EveryColumn(inUse))
		added = slices.DeleteFunc(added, func(name string) bool { return !slices.Contains(listed, name) })
	}
	if len(added) == 0 {
		return notes, act
	}
	first := ""
	if len(captures) > 1 {
		first = "drop the table's other capture instance, as it may have only two, and "
	} else if !pinned {
		act = func(ctx context.Context, manager source.CaptureManager) error {
			return manager.Recapture(ctx, inUse, added)
		}
	}
	notes = append(notes, fmt.Sprintf("columns %q were added but are not captured; to publish them, %srun: %s", added, first, inUse.RecaptureSQL(added)))
	return notes, act
}
