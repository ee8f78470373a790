package tail

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// How often the pipeline's state is read again: sooner while there is nothing to show.
const (
	waitInterval    = 250 * time.Millisecond
	refreshInterval = 2 * time.Second
)

// topics holds, by name, the topics that exist for the selected tables.
type topics map[string]kafka.Topic

// firstTopics fails on a table that a started pipeline does not have, which is
// more likely a slip than a table to come.
func (t *tailer) firstTopics(ctx context.Context) (topics, error) {
	state, err := statelog.Read(ctx, t.Kafka, t.Pipeline)
	if !t.UntilEnd && (errors.Is(err, statelog.ErrNoState) || err == nil && len(state.Tables) == 0) {
		t.Logger.Info("waiting for the pipeline to start; check --name if it is running", "pipeline", t.Pipeline)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	names, err := t.selected(state)
	if err != nil {
		return nil, err
	}
	return t.describe(ctx, names)
}

// selected returns the topics that the patterns match, even if some match nothing.
func (t *tailer) selected(state *offsets.State) (names []string, unmatched error) {
	var tables []offsets.Table
	if len(t.Tables) == 0 {
		tables = state.Tables
	}
	for _, pattern := range t.Tables {
		matched, err := state.Select([]string{pattern})
		tables, unmatched = append(tables, matched...), errors.Join(unmatched, err)
	}
	for i := range tables {
		if !tables[i].Topicless() {
			names = append(names, tables[i].Topic)
		}
	}
	return names, unmatched
}

// describe leaves out a table that is held or waiting and has no topic yet.
func (t *tailer) describe(ctx context.Context, names []string) (topics, error) {
	slices.Sort(names)
	found, err := kafka.Describe(ctx, t.client, slices.Compact(names)...)
	if err != nil {
		return nil, err
	}
	for _, topic := range found {
		if topic.Err != nil {
			return nil, fmt.Errorf("%w; name only the tables whose topics you may read", topic.Err)
		}
	}
	return found, nil
}

// awaitOtherTopics outlasts failures, as the known topics may still be flowing.
func (t *tailer) awaitOtherTopics(ctx context.Context) (topics, error) {
	interval := refreshInterval
	if len(t.topics) == 0 {
		interval = waitInterval
	}
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		found, err := t.currentTopics(ctx)
		if err == nil && !maps.Equal(found, t.topics) {
			return found, nil
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, statelog.ErrNoState) {
			t.warn("cannot look for new tables just now", err)
		}
	}
}

func (t *tailer) currentTopics(ctx context.Context) (topics, error) {
	state, err := statelog.Read(ctx, t.Kafka, t.Pipeline)
	if err != nil {
		return nil, err
	}
	names, unmatched := t.selected(state)
	if unmatched != nil && len(state.Tables) > 0 {
		t.warn("waiting for a table", unmatched)
	}
	// A renamed table no longer matches, but keeps its topic.
	return t.describe(ctx, slices.AppendSeq(names, maps.Keys(t.topics)))
}

func (t *tailer) warn(message string, err error) {
	if err.Error() != t.warning {
		t.warning = err.Error()
		t.Logger.Warn(message, "error", err)
	}
}

// open makes found the topics to read, and keeps its place in those it knew.
func (t *tailer) open(ctx context.Context, found topics, fromNow bool) error {
	maps.DeleteFunc(t.spans, func(place partition, _ kafka.Span) bool {
		return !found[place.topic].Exists || found[place.topic].ID != t.topics[place.topic].ID
	})
	var changed []string
	for name, topic := range found {
		if topic != t.topics[name] {
			changed = append(changed, name)
			delete(t.readers, name)
		}
	}
	t.topics = found
	spans, err := kafka.Spans(ctx, t.client, changed...)
	if err != nil {
		return err
	}
	var since kadm.ListedOffsets
	if !t.Earliest && !t.Since.IsZero() && len(changed) > 0 {
		// To Kafka, a time before 1970 is a code for one end of the log.
		since, err = kadm.NewClient(t.client).ListOffsetsAfterMilli(ctx, max(0, t.Since.UnixMilli()), changed...)
		if err != nil {
			return fmt.Errorf("cannot find the events since %s: %w", t.Since.Format(time.RFC3339), err)
		}
	}
	for _, span := range spans {
		// Without this shortcut the span is still right, as print checks the time.
		if first, ok := since.Lookup(span.Topic, span.Partition); ok && first.Err == nil {
			span.From = max(span.From, min(first.Offset, span.To))
		}
		if fromNow {
			span.From = span.To
		}
		if !t.UntilEnd {
			span.To = kafka.Follow
		}
		place := partition{span.Topic, span.Partition}
		if _, known := t.spans[place]; !known {
			t.spans[place] = span
		}
	}
	return nil
}
