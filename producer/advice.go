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

func (s *session) captureNotes(ctx context.Context, t *table) ([]string, error) {
	own, captures := t.capture(t.Capture.ID), t.origin.Captures
	manager, _ := s.src.(captureManager)
	manages := s.cfg.ManageCapture && manager != nil && t.settings.CaptureInstance == ""
	var note string
	var act func(context.Context, *source.Capture) error
	subject := own
	switch {
	case own != &captures[len(captures)-1]:
		return nil, nil // pinned, or about to switch
	case len(captures) > 1 && t.settings.CaptureInstance == "":
		subject = &captures[0]
		note = fmt.Sprintf("capture instance %q is no longer read and may be dropped, if nothing else reads it: %s", subject.Name, subject.DropSQL)
		// Only one that this pipeline has left behind.
		if manages && t.Capture.Since != nil {
			act = manager.DropCapture
		}
	case len(own.Added) > 0 && len(t.settings.Columns) == 0:
		note = fmt.Sprintf("columns %q were added but are not captured; to publish them, run: %s", own.Added, own.RecaptureSQL)
		if manages {
			act = manager.Recapture
		}
	default:
		return nil, nil
	}
	if act == nil {
		return []string{note}, nil
	}
	// A switch must be committed before the capture that it left can go.
	if err := s.commitState(ctx); err != nil {
		return nil, err
	}
	if err := act(ctx, subject); err != nil {
		return []string{fmt.Sprintf("%s (--manage-capture tried: %v)", note, err)}, ctx.Err()
	}
	s.log.Info("changed the table's capture instances (--manage-capture)", "table", t.Name, "instance", subject.Name)
	s.refreshSoon()
	return nil, nil
}

func (s *session) topicNotes(t *table) []string {
	var notes []string
	if !t.feed.keyed() && t.settings.Key == nil {
		notes = append(notes, "the table has no usable key, so it is published with null keys to a topic that is never compacted; "+
			"to key it, set `key` under table-settings before its first event")
	}
	if t.topicPartitions > t.Partitions {
		notes = append(notes, fmt.Sprintf("topic %s now has %d partitions; only the first %d are used, so that every key stays in its partition",
			t.Topic, t.topicPartitions, t.Partitions))
	}
	if wanted := s.topicFor(t); wanted != t.Topic && (t.FirstName == "" || t.settings.Topic != "") {
		notes = append(notes, fmt.Sprintf("the settings name topic %s, but the table stays in %s until you run %s",
			wanted, t.Topic, command("offsets reset", t.Name)))
	}
	return notes
}
