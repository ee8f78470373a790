package tables

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/source"
)

// NeedsFeed reports whether the table lacks a feed for a capture as that is now.
func (s Stream) NeedsFeed(capture *source.Capture) bool {
	facts := &s.t.stream
	return facts.feed == nil || facts.feedIsStale || facts.feed.Capture.Version != capture.Version
}

// RenewFeed asks for a new feed at the next refresh. The old one serves until then.
func (s Stream) RenewFeed() { s.t.stream.feedIsStale = true }

// AwaitsNewFeed reports whether a new feed has been asked for.
func (s Stream) AwaitsNewFeed() bool { return s.t.stream.feedIsStale }

// Draft is a copy of a table's record, in which a new feed records its pins: the facts
// that must not change while the topic has records, such as its key and schema ids.
// With drafts many tables can be prepared at once, and a
// failure changes nothing.
type Draft struct {
	Record offsets.Table
	edits  int
}

// Draft returns a copy of the record, which is valid until the table next changes.
func (s Stream) Draft() Draft { return Draft{Record: s.t.record, edits: s.t.edits} }

// ForgetPins is for a topic without records, which nothing can contradict.
func (d *Draft) ForgetPins() { forgetPins(&d.Record) }

func forgetPins(r *offsets.Table) {
	r.TopicID, r.Partitions = "", 0
	r.Columns, r.Fields, r.Key = nil, nil, nil
	r.VouchedKey, r.SharedKey, r.Identity = false, false, nil
	r.KeySchemaID, r.ValueSchemaID, r.Revisions, r.Schemas = 0, 0, nil, offsets.Schemas{}
	r.Mapping, r.Outbox = offsets.Mapping{}, offsets.Outbox{}
	r.Seam, r.Pass, r.Base = nil, nil, nil
}

// RiseAbove makes the table's events outrank those of a generation that its topic has.
func (d *Draft) RiseAbove(generation uint32) {
	if generation < d.Record.Generation {
		return
	}
	d.Record.Generation = generation + 1
	if d.Record.Load != nil {
		load := *d.Record.Load
		load.Generation = d.Record.Generation
		d.Record.Load = &load
	}
}

// Adopt plans a load and a sweep, which replace whatever the topic has.
func (d *Draft) Adopt() {
	d.Record.Load = wholeTable(true)
	d.Record.Load.Generation = d.Record.Generation
}

// AwaitTopic leaves a table Preparing until its topic has been made ready. Nothing is wrong
// with such a table, so it loses any hold.
func (s Stream) AwaitTopic(reason string) {
	t := s.t
	s.expect("it began to wait for its topic", Preparing, Held)
	if s.hasHold() {
		t.edit().Hold = nil
	}
	if t.record.TopicDelay != reason {
		t.edit().TopicDelay = reason
		t.Announce(slog.LevelInfo, "table waits: "+reason)
	}
}

// Bind gives a Preparing or Held table its feed, and the record that goes with it.
// The table becomes Streaming, or CatchingUp if it is behind.
func (s Stream) Bind(draft Draft, f *feed.Feed) {
	t, was := s.t, s.t.record
	s.expect("it got a feed", Preparing, Held)
	t.require(!was.Unstarted && !was.Lost, "it got a feed before its start")
	t.require(draft.edits == t.edits, "it changed while its feed was prepared")
	if was.ValueSchemaID != 0 && was.ValueSchemaID != draft.Record.ValueSchemaID {
		t.Announce(slog.LevelInfo, "table has a new schema", slog.Int("id", draft.Record.ValueSchemaID))
	}
	record := t.edit()
	*record = draft.Record
	record.TopicDelay = ""
	s.setFeed(f)
	t.stream.feedIsStale, t.stream.routeNeeded = false, nil
	if record.Load != nil || record.Generation != was.Generation {
		t.Settling().restart()
	}

	t.Load().followFilter(&was)

	columns := f.ColumnNames()
	if record.Columns != nil {
		added := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(record.Columns, name) })
		t.Load().planBackfill(added, slices.Collect(maps.Keys(was.Fields)))
	} else if !t.plan.opts.PerTable && f.IdentifiesRows() && !f.Index.Protected && !f.Capture.Vouched {
		// The unique index may be new. Capture lags, so the deletes of its duplicates may still come.
		t.Doubt().RaiseKey()
	}
	masked := was.Masks()
	if was.Seam != nil && was.Columns == nil {
		masked = record.Masked // the connector had the same masks
	}
	record.Since.NoteMasks(masked, record.Masks(), record.Generation)
	record.Columns = columns

	// A table that is behind keeps its hold until it has shown that it can advance.
	if !t.plan.opts.PerTable && !s.isBehind() {
		s.release()
	}
	s.joinMainLane()
	t.plan.grouping++
}

// Rehearse is Bind for a plan that will never be committed. It works in any state,
// and has no consequences.
func (s Stream) Rehearse(draft Draft, f *feed.Feed) {
	*s.t.edit() = draft.Record
	s.setFeed(f)
}
