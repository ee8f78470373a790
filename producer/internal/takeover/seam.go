package takeover

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	// mostListedEvents keeps a table's record far below the largest that Kafka takes.
	mostListedEvents = 4000
	restartRemedy    = "start the connector, let it publish a later transaction, stop it cleanly and try again"
)

// seamFinder matches a table's changes with the tails of its topic.
type seamFinder struct {
	feed      *feed.Feed
	lsns      event.LSNs
	format    schema.Format
	cleanStop bool
	offset    Offset
	rule      offsetRule
	edges     map[int32]*edge
	report    *TopicReport
	// trusted says that the offset alone decided about some event.
	trusted bool
	// listed counts the events in the edges' Also.
	listed int
}

// edge is where the connector's events end in one partition, or in all of a table without a key.
type edge struct {
	tail      *tail
	published offsets.Published
	// last is the last commit of which it has events. Unmatched are those for which no change has been found yet.
	last      source.Position
	unmatched map[eventID]bool
	// missed are the keys of the events that it lacks so far.
	missed map[string]bool
	// final is the event that its newest record should stand for.
	final   eventID
	finalAt offsets.Event
}

func (x *examiner) findSeam(ctx context.Context, f *feed.Feed, found *tails, report *TopicReport) (*offsets.Seam, error) {
	s := &seamFinder{
		feed: f, lsns: x.pipeline.Source, format: x.format, cleanStop: x.connector.CleanStop,
		offset: x.offset, rule: offsetRule{offset: x.offset}, edges: newEdges(found, f.Keyed()), report: report,
	}
	seam := &offsets.Seam{From: x.start, Until: x.offset.Commit, Partitions: map[int32]offsets.Published{}}
	for _, e := range s.edges {
		seam.Until = source.Later(seam.Until, e.last)
		if err := s.checkVouched(e.tail); err != nil {
			return nil, err
		}
	}
	if x.newest.Before(seam.Until) {
		return nil, fmt.Errorf("topic %s has commit %s, which the database's log has not; check that --source is the server that the connector read", f.Topic, seam.Until)
	}
	if err := x.eachChange(ctx, &f.Capture, seam.Until, s.place); err != nil {
		return nil, err
	}
	if s.trusted && s.rule.ambiguous {
		return nil, errors.New("the connector's offset is inside a deferred update, where it can mean two rows, and the records do not tell which; " + restartRemedy)
	}
	for partition, e := range s.edges {
		if err := s.close(e); err != nil {
			return nil, err
		}
		if !e.published.Through.Position.IsZero() || e.published.Also != nil {
			seam.Partitions[partition] = e.published
		}
	}
	if shared, some := seam.Partitions[0]; some && f.Keyed() && len(s.edges) == 1 {
		for partition := range int32(f.Partitions) {
			seam.Partitions[partition] = shared
		}
	}
	return seam, nil
}

// newEdges gives a whole topic one edge if an event's partition cannot be told from its
// key: the table has none, or no record shows the id of the keys' schema.
func newEdges(found *tails, keyed bool) map[int32]*edge {
	if !keyed || len(found.keys) == 0 {
		all := &tail{}
		for _, end := range found.partitions {
			all.events = append(all.events, end.events...)
			all.expired = all.expired || end.expired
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
		e.unmatched[event] = true
		e.last = source.Later(e.last, event.commit)
	}
	return e
}

// checkVouched insists on a clean stop where the records carry no LSNs.
func (s *seamFinder) checkVouched(end *tail) error {
	switch {
	case !s.format.Flatten.Enabled || end.newest == nil:
		return nil
	case !s.cleanStop:
		return errors.New("flattened records carry no LSN, so ctcast cannot tell which changes the connector published after its stored offset; " +
			"stop the connector cleanly, with PUT /connectors/NAME/stop, and add --stopped-cleanly")
	case !s.offset.Stored.IsZero() && end.newest.Timestamp.After(s.offset.Stored):
		return fmt.Errorf("%s is newer than the connector's offset, so it did not stop cleanly; %s", describeRecord(end.newest), restartRemedy)
	}
	return nil
}

// place decides about the one or two events of a change.
func (s *seamFinder) place(change *source.Change) error {
	oldKey, err := s.keyOf(change.Before)
	if err != nil {
		return err
	}
	newKey, err := s.keyOf(change.After)
	if err != nil {
		return err
	}
	id := eventID{commit: change.Position.EndOfCommit(), changeLSN: string(s.lsns.AppendChangeLSN(nil, change.Position)), op: change.Op, key: newKey}
	at, sent := offsets.Event{Position: change.Position}, s.rule.judge(id)
	if change.Op == source.Delete || change.Op == source.Update && oldKey != newKey {
		gone := id
		gone.op, gone.key = source.Delete, oldKey
		if err := s.placeEvent(gone, at, sent); err != nil || change.Op == source.Delete {
			return err
		}
		id.op, at.NewKey = source.Create, true
	}
	if s.feed.SkipsUnchanged(change, s.feed.MaskBefore.Apply(change.Before), s.feed.MaskAfter.Apply(change.After)) {
		return nil
	}
	return s.placeEvent(id, at, sent)
}

func (s *seamFinder) keyOf(image source.Row) (string, error) {
	if image == nil || !s.feed.Keyed() {
		return "", nil
	}
	key, err := s.feed.Encoder.AppendKey(nil, s.feed.KeyID, image)
	return string(key), err
}

func (s *seamFinder) placeEvent(id eventID, at offsets.Event, sent verdict) error {
	if s.feed.Skips(id.op) {
		return nil
	}
	e := s.edges[0]
	if len(s.edges) > 1 {
		e = s.edges[codec.PartitionOf([]byte(id.key), s.feed.Partitions)]
	}
	published, err := s.isPublished(e, id, sent)
	switch {
	case err != nil:
		return err
	case !published:
		// Beyond the last commit nothing is published, so no key need be remembered.
		if len(e.missed) == 0 || !source.Later(e.last, s.offset.Commit).Before(id.commit) {
			e.missed[id.key] = true
		}
		return nil
	case len(e.missed) == 0:
		e.published.Through = at
	case e.missed[id.key] && s.feed.Keyed():
		return fmt.Errorf("in commit %s, the connector published the change %s of a key but not an earlier one, so the order cannot be kept; %s",
			id.commit, id.changeLSN, restartRemedy)
	case s.listed == mostListedEvents:
		return fmt.Errorf("in commit %s, the connector published over %d events ahead of others; %s", id.commit, mostListedEvents, restartRemedy)
	default:
		e.published.Also = append(e.published.Also, at)
		s.listed++
	}
	s.report.Skipped++
	events := e.tail.events
	isLastInTail := len(events) > 0 && id == events[len(events)-1]
	if isLastInTail || s.format.Flatten.Enabled && s.leavesRecord(id) {
		e.final, e.finalAt = id, at
	}
	return nil
}

// leavesRecord is false for a delete that the connector's flattening drops.
func (s *seamFinder) leavesRecord(id eventID) bool {
	return id.op != source.Delete || s.format.Flatten.Deletes != "drop"
}

func (s *seamFinder) isPublished(e *edge, id eventID, sent verdict) (bool, error) {
	neverWritten := e.tail.newest == nil && !e.tail.expired
	recordsTell := !s.format.Flatten.Enabled && !e.tail.expired
	switch {
	case e.unmatched[id]:
		delete(e.unmatched, id)
		return true, nil
	case s.feed.Keyed() && id.commit.Before(e.last):
		return true, nil
	case sent == surelySent && neverWritten && s.leavesRecord(id):
		return false, fmt.Errorf("by its offset the connector has published the change %s, but topic %s lacks it; check for a transform that drops or reroutes records",
			id.changeLSN, s.feed.Topic)
	case sent == surelySent:
		return true, nil
	case id.commit != s.offset.Commit || recordsTell:
		return false, nil
	case !s.cleanStop:
		return false, fmt.Errorf("topic %s no longer has the records that would show how much of commit %s was published; "+
			"if the connector was stopped cleanly, add --stopped-cleanly, or else %s", s.feed.Topic, id.commit, restartRemedy)
	}
	s.trusted = true
	return sent == sentIfClean, nil
}

// close checks that an edge's records are all accounted for, and notes a missing tombstone.
func (s *seamFinder) close(e *edge) error {
	for id := range e.unmatched {
		return fmt.Errorf("topic %s has an event %q at commit %s and change %s that the source has not, or not under that key; "+
			"check --source, and the key's columns", s.feed.Topic, id.op, id.commit, id.changeLSN)
	}
	end, flatten := e.tail, s.format.Flatten
	allExpired := end.expired && end.newest == nil
	if !s.feed.Keyed() || e.final.op == 0 || allExpired {
		return nil
	}
	endsWithFinal := end.newest != nil && string(end.newest.Key) == e.final.key
	if flatten.Enabled && !endsWithFinal {
		return fmt.Errorf("topic %s does not end with the change %s, as the connector's offset says; %s", s.feed.Topic, e.final.changeLSN, restartRemedy)
	}
	tombstonesFollow := !s.format.NoTombstones && (!flatten.Enabled || flatten.Deletes == "rewrite-with-tombstone")
	endsWithDelete := endsWithFinal && e.final.op == source.Delete && !end.tombstone
	if tombstonesFollow && endsWithDelete {
		e.published.Unfinished = e.finalAt
		s.report.Tombstones++
	}
	return nil
}
