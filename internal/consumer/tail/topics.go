package tail

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// The pipeline's state is read again every refreshInterval, or waitInterval while there are no topics.
const (
	waitInterval    = 250 * time.Millisecond
	refreshInterval = 2 * time.Second
)

// topics holds, by name, the topics that exist for the selected tables.
type topics map[string]kafka.Topic

// firstTopics returns the topics to begin with. It fails if a started pipeline lacks a
// table that was named, since that is more likely a typo than a table still to come.
func (t *tailer) firstTopics(ctx context.Context) (topics, error) {
	state, err := t.states.Read(ctx)
	notStarted := errors.Is(err, statelog.ErrNoState) || err == nil && len(state.Tables) == 0
	if notStarted && !t.options.UntilEnd {
		t.options.Logger.Info("waiting for the pipeline to start; check --name if it is running", "pipeline", t.options.Pipeline)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	names, err := t.selected(state)
	if err != nil {
		return nil, err
	}
	if t.options.SchemaChanges && len(names) == 0 {
		return nil, errors.New("no schema change of these tables has been published; the pipeline publishes them only with --schema-change-topic")
	}
	return t.describe(ctx, names)
}

// selectedTables returns those that the patterns match, even if some match nothing.
func (t *tailer) selectedTables(state *offsets.State) (tables []offsets.Table, unmatched error) {
	if len(t.options.Tables) == 0 {
		tables = state.Tables
	}
	for _, pattern := range t.options.Tables {
		matched, err := state.Select([]string{pattern})
		tables = append(tables, matched...)
		unmatched = errors.Join(unmatched, err)
	}
	return tables, unmatched
}

// selected returns the topics of those tables.
func (t *tailer) selected(state *offsets.State) (names []string, unmatched error) {
	tables, unmatched := t.selectedTables(state)
	for i := range tables {
		if !t.options.SchemaChanges {
			names = append(names, tables[i].Topics()...)
		} else if topic := tables[i].Announced.Topic; topic != "" {
			names = append(names, topic)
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

// awaitOtherTopics returns the topics once they differ from the known ones. It only logs
// failures, since the known topics may still be readable.
func (t *tailer) awaitOtherTopics(ctx context.Context) (topics, error) {
	interval := refreshInterval
	if len(t.topics) == 0 {
		interval = waitInterval
	}
	for {
		if err := backoff.Sleep(ctx, interval); err != nil {
			return nil, err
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
	state, err := t.states.Read(ctx)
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
		t.options.Logger.Warn(message, "error", err)
	}
}

// open starts reading the found topics, and keeps its offsets in those that it already reads.
func (t *tailer) open(ctx context.Context, found topics, fromNow bool) error {
	maps.DeleteFunc(t.spans, func(place partition, _ kafka.Span) bool {
		return !found[place.topic].Exists || found[place.topic].ID != t.topics[place.topic].ID
	})
	var changed []string
	for name, topic := range found {
		if topic != t.topics[name] {
			changed = append(changed, name)
			maps.DeleteFunc(t.readers, func(from sender, _ []*codec.Reader) bool { return from.topic == name })
		}
	}
	t.topics = found
	spans, err := kafka.Spans(ctx, t.client, changed...)
	if err != nil {
		return err
	}
	var since kadm.ListedOffsets
	if !t.options.Earliest && !t.options.Since.IsZero() && len(changed) > 0 {
		// Kafka takes a negative time as a code for the start or the end of the log.
		since, err = kadm.NewClient(t.client).ListOffsetsAfterMilli(ctx, max(0, t.options.Since.UnixMilli()), changed...)
		if err != nil {
			return fmt.Errorf("cannot find the events since %s: %w", t.options.Since.Format(time.RFC3339), err)
		}
	}
	for _, span := range spans {
		// This only saves reading. If the lookup failed, print still skips the older records.
		if first, ok := since.Lookup(span.Topic, span.Partition); ok && first.Err == nil {
			span.From = max(span.From, min(first.Offset, span.To))
		}
		if fromNow {
			span.From = span.To
		}
		if !t.options.UntilEnd {
			span.To = kafka.Follow
		}
		place := partition{span.Topic, span.Partition}
		if _, known := t.spans[place]; !known {
			t.spans[place] = span
		}
	}
	return nil
}
