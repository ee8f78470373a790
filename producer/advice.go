package producer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// advise rewrites each flowing table's notes, which tell the operator what to
// do. With --manage-capture it does those things that concern captures itself.
func (s *session) advise(ctx context.Context) error {
	for _, t := range s.tables {
		if t.feed == nil {
			continue
		}
		notes, err := s.captureNotes(ctx, t)
		if err != nil {
			return err
		}
		notes = slices.Concat(notes, t.feed.capture.Warnings, s.topicNotes(t))
		for _, note := range notes {
			if !slices.Contains(t.Notes, note) {
				s.announce(slog.LevelWarn, t, note)
			}
		}
		t.Notes, s.touched[t] = notes, true
	}
	return nil
}

func (s *session) captureNotes(ctx context.Context, t *table) (notes []string, err error) {
	own, captures := t.capture(t.Capture.ID), t.origin.Captures
	pinned := t.settings.CaptureInstance != ""
	if !pinned && own != &captures[len(captures)-1] {
		return nil, nil // about to switch
	}
	manager, manages := s.src.(source.CaptureManager)
	manages = manages && s.cfg.ManageCapture && !pinned
	var act func() error
	if len(captures) > 1 && !pinned {
		old := &captures[0]
		notes = append(notes, fmt.Sprintf("capture instance %q is no longer read and may be dropped, if nothing else reads it: %s", old.Name, old.DropSQL))
		// Only one that this pipeline has left behind.
		if manages && t.Capture.Since != nil {
			act = func() error { return manager.DropCapture(ctx, old) }
		}
	}
	excluded := slices.Concat(t.settings.Exclude, t.Excluded)
	added := slices.DeleteFunc(slices.Clone(own.Added), func(name string) bool { return containsFold(excluded, name) })
	if len(added) > 0 && len(t.settings.Columns) == 0 {
		first := ""
		if len(captures) > 1 {
			first = "drop the table's other capture instance, as it may have only two, and "
		} else if manages {
			act = func() error { return manager.Recapture(ctx, own, added) }
		}
		notes = append(notes, fmt.Sprintf("columns %q were added but are not captured; to publish them, %srun: %s", added, first, own.RecaptureSQL(added)))
	}
	if act == nil {
		return notes, nil
	}
	// A switch must be committed before the capture that it left can go.
	if err := s.commitState(ctx); err != nil {
		return nil, err
	}
	if err := act(); err != nil {
		return append(notes, "--manage-capture failed: "+err.Error()), ctx.Err()
	}
	s.log.Info("changed the table's capture instances (--manage-capture)", "table", t.Name)
	s.refreshSoon()
	return nil, nil
}
