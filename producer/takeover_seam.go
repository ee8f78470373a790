package producer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

const (
	// mostListedEvents keeps a table's record far below the largest that Kafka takes.
	mostListedEvents = 4000
	restartRemedy    = "start the connector, let it publish a later transaction, stop it cleanly and try again"
)

// seamFinder matches a table's changes with the tails of its topic.
type seamFinder struct {
	*takeover
	heir  *heir
	feed  *feed
	edges map[int32]*edge
	rule  offsetRule
	// trusted says that the offset alone decided about some event.
	trusted bool
	listed  int
}

// edge is where the connector's events end in one partition, or in all of a
// table without a key.
type edge struct {
	*tail
	offsets.Published
	// last is the last commit of which it has events; unmatched are those that
	// no change has yet been found for.
	last      source.Position
	unmatched map[eventID]bool
	// missed are the keys of the events that it lacks so far.
	missed map[string]bool
	// final is the event that its newest record should stand for.
	final   eventID
	finalAt offsets.Event
}

func (t *takeover) settleSeam(ctx context.Context, h *heir, f *feed, found *tails) (*offsets.Seam, error) {
	s := &seamFinder{takeover: t, heir: h, feed: f, edges: newEdges(found, f.keyed()), rule: offsetRule{offset: t.offset}}
	seam := &offsets.Seam{From: t.start, Until: t.offset.Commit, Partitions: map[int32]offsets.Published{}}
	for _, e := range s.edges {
		seam.Until = later(seam.Until, e.last)
		if err := s.checkVouched(e); err != nil {
			return nil, err
		}
	}
	if t.newest.Before(seam.Until) {
		return nil, fmt.Errorf("topic %s has commit %s, which the database's log has not; check that --source is the server that the connector read", f.topic, seam.Until)
	}
	if err := t.eachChange(ctx, &f.capture, seam.Until, s.place); err != nil {
		return nil, err
	}
	if s.trusted && s.rule.ambiguous {
		return nil, errors.New("the connector's offset is inside a deferred update, where it can mean two rows, and the records do not tell which; " + restartRemedy)
	}
	for partition, e := range s.edges {
		if err := s.close(e); err != nil {
			return nil, err
		}
		if !e.Through.Position.IsZero() || e.Also != nil {
			seam.Partitions[partition] = e.Published
		}
	}
	if shared, some := seam.Partitions[0]; some && f.keyed() && len(s.edges) == 1 {
		for partition := range int32(f.partitions) {
			seam.Partitions[partition] = shared
		}
	}
	return seam, nil
}

// newEdges gives a whole topic one edge if partitions cannot be told from keys:
// there are none, or no record shows their schema's id.
func newEdges(found *tails, keyed bool) map[int32]*edge {
	if !keyed || len(found.keys) == 0 {
		all := &tail{}
		for _, end := range found.partitions {
			all.events, all.expired = append(all.events, end.events...), all.expired || end.expired
			if end.newest != nil && (all.newest == nil || all.newest.Timestamp.Before(end.newest.Timestamp)) {
				all.newest = end.newest
			}
		}
		return map[int32]*edge{0: newEdge(all)}
	}
	edges := map[int32]*edge{}
	for partition, end := range found.partitions {
		edges[partition] = newEdge(end)
	}
	return edges
}

func newEdge(end *tail) *edge {
	e := &edge{tail: end, unmatched: map[eventID]bool{}, missed: map[string]bool{}}
	for _, event := range end.events {
		e.unmatched[event], e.last = true, later(e.last, event.commit)
	}
	return e
}

// checkVouched insists on a clean stop where the records carry no LSNs.
func (s *seamFinder) checkVouched(e *edge) error {
	switch {
	case !s.cfg.Format.Flatten.Enabled || e.newest == nil:
		return nil
	case !s.CleanStop:
		return errors.New("flattened records do not say which changes they are, so only the offset can settle the seam; " +
			"stop the connector cleanly, with PUT /connectors/NAME/stop, and add --stopped-cleanly")
	case !s.offset.Stored.IsZero() && e.newest.Timestamp.After(s.offset.Stored):
		return fmt.Errorf("%s is newer than the connector's offset, so it did not stop cleanly; %s", describeRecord(e.newest), restartRemedy)
	}
	return nil
}

// eachChange reads a capture from the takeover's start to the end of a commit.
func (t *takeover) eachChange(ctx context.Context, capture *source.Capture, until source.Position, each func(*source.Change) error) error {
	for from := (source.Cursor{Capture: capture, After: t.start}); from.After.Before(until); {
		window, err := t.oneLog.Poll(ctx, source.Poll{After: from.After, Until: until, Mark: t.mark, Cursors: []source.Cursor{from}})
		switch {
		case err != nil:
			return err
		case window.End == from.After:
			return fmt.Errorf("the source has no changes beyond position %s any more; check --source", from.After)
		case window.Faults[0] != nil:
			return window.Faults[0]
		}
		for window.Changed[0] && from.After.Before(window.End) {
			page, err := window.Reader.ReadChanges(ctx, from, source.Limit{Rows: t.cfg.BatchRows, Bytes: t.cfg.BatchBytes})
			for i := 0; err == nil && i < len(page.Changes); i++ {
				err = each(&page.Changes[i])
			}
			if err != nil {
				return err
			}
			from.After = page.Through
		}
		from.After = window.End
	}
	return nil
}

// place decides about the one or two events of a change.
func (s *seamFinder) place(change *source.Change) error {
	var keys [2][]byte
	for i, image := range []source.Row{change.Before, change.After} {
		if image == nil || !s.feed.keyed() {
			continue
		}
		var err error
		if keys[i], err = s.feed.encoder.AppendKey(nil, s.feed.keyID, image); err != nil {
			return err
		}
	}
	id := eventID{commit: endOfCommit(change.Position), changeLSN: string(s.src.AppendChangeLSN(nil, change.Position)), op: change.Op, key: string(keys[1])}
	at, sent := offsets.Event{Position: change.Position}, s.rule.judge(id)
	if change.Op == source.Delete || change.Op == source.Update && !bytes.Equal(keys[0], keys[1]) {
		gone := id
		gone.op, gone.key = source.Delete, string(keys[0])
		if err := s.placeEvent(gone, at, sent); err != nil || change.Op == source.Delete {
			return err
		}
		id.op, at.NewKey = source.Create, true
	}
	return s.placeEvent(id, at, sent)
}

func (s *seamFinder) placeEvent(id eventID, at offsets.Event, sent verdict) error {
	e := s.edges[0]
	if len(s.edges) > 1 {
		e = s.edges[partitionOf([]byte(id.key), s.feed.partitions)]
	}
	published, err := s.isPublished(e, id, sent)
	switch {
	case err != nil:
		return err
	case !published:
		// Beyond the last commit nothing is published, so no key need be remembered.
		if len(e.missed) == 0 || !later(e.last, s.offset.Commit).Before(id.commit) {
			e.missed[id.key] = true
		}
		return nil
	case len(e.missed) == 0:
		e.Through = at
	case e.missed[id.key] && s.feed.keyed():
		return fmt.Errorf("in commit %s, the connector published the change %s of a key but not an earlier one, so the order cannot be kept; %s",
			id.commit, id.changeLSN, restartRemedy)
	case s.listed == mostListedEvents:
		return fmt.Errorf("in commit %s, the connector published over %d events ahead of others; %s", id.commit, mostListedEvents, restartRemedy)
	default:
		e.Also, s.listed = append(e.Also, at), s.listed+1
	}
	s.heir.plan.Skipped++
	flatten := s.cfg.Format.Flatten
	if flatten.Enabled && (id.op != source.Delete || flatten.Deletes != "drop") || len(e.events) > 0 && id == e.events[len(e.events)-1] {
		e.final, e.finalAt = id, at
	}
	return nil
}

func (s *seamFinder) isPublished(e *edge, id eventID, sent verdict) (bool, error) {
	flatten := s.cfg.Format.Flatten
	switch {
	case e.unmatched[id]:
		delete(e.unmatched, id)
		return true, nil
	case s.feed.keyed() && id.commit.Before(e.last):
		return true, nil
	case sent == surelySent && e.newest == nil && !e.expired && (id.op != source.Delete || flatten.Deletes != "drop"):
		return false, fmt.Errorf("by its offset the connector has published the change %s, but topic %s lacks it; check for a transform that drops or reroutes records",
			id.changeLSN, s.feed.topic)
	case sent == surelySent || id.commit != s.offset.Commit || !flatten.Enabled && !e.expired:
		return sent == surelySent, nil
	case !s.CleanStop:
		return false, fmt.Errorf("topic %s no longer has the records that would show how much of commit %s was published; "+
			"if the connector was stopped cleanly, add --stopped-cleanly, or else %s", s.feed.topic, id.commit, restartRemedy)
	}
	s.trusted = true
	return sent == sentIfClean, nil
}

// close checks that an edge's records are all accounted for, and notes a missing tombstone.
func (s *seamFinder) close(e *edge) error {
	for id := range e.unmatched {
		return fmt.Errorf("topic %s has an event %q at commit %s and change %s that the source has not, or not under that key; "+
			"check --source, and the key's columns", s.feed.topic, id.op, id.commit, id.changeLSN)
	}
	if !s.feed.keyed() || e.final.op == 0 || e.expired && e.newest == nil {
		return nil
	}
	format := s.cfg.Format
	if format.Flatten.Enabled && (e.newest == nil || string(e.newest.Key) != e.final.key) {
		return fmt.Errorf("topic %s does not end with the change %s, as the connector's offset says; %s", s.feed.topic, e.final.changeLSN, restartRemedy)
	}
	followed := !format.NoTombstones && (!format.Flatten.Enabled || format.Flatten.Deletes == "rewrite-with-tombstone")
	if followed && e.final.op == source.Delete && !e.tombstone && string(e.newest.Key) == e.final.key {
		e.Unfinished = e.finalAt
		s.heir.plan.Tombstones++
	}
	return nil
}
