package applier

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// cut is a place between two source commits: just after commit, or just before.
type cut struct {
	// commit is in hex, as it is within events' positions.
	commit string
	before bool
}

// cutAt returns the last cut at or before a position.
func cutAt(position source.Position) cut {
	return cut{commit: hex.EncodeToString(position.Commit()), before: position.InsideCommit()}
}

func (c cut) isZero() bool { return c.commit == "" }

// mark returns a text to compare with positions whose generation has been removed.
// Those before the cut are less than it, and the others are not.
func (c cut) mark() string {
	if c.before {
		return c.commit
	}
	return c.commit + "~"
}

func (c cut) precedes(other cut) bool { return c.mark() < other.mark() }

// in returns the cut as a limit on a table's positions. Earlier generations lie
// before it whatever their commits, and later ones after it.
func (c cut) in(r *replica) string { return topicreader.StartOf(r.Generation) + c.mark() }

// commitOf returns the commit in an event's position. It returns "" for another
// generation, whose commits may come from the log as it was before a restore.
func (r *replica) commitOf(position string) string {
	rest, found := strings.CutPrefix(position, topicreader.StartOf(r.Generation))
	digits := hex.EncodedLen(len(r.Published.Commit()))
	if !found || len(rest) < digits {
		return ""
	}
	return rest[:digits]
}

// inLog reports whether a table has a position in the source's current log. Other
// tables take no part in cuts, since they would keep the rest waiting for ever.
func (r *replica) inLog() bool {
	stopped := r.Deselected || r.Lost
	return !r.PerTable && !stopped && !r.Published.IsZero()
}

// lowest returns the last cut that the pipeline has published for all tables, and the
// table that is furthest behind.
func lowest(replicas []*replica) (cut, *replica) {
	var last *replica
	for _, r := range replicas {
		if r.inLog() && (last == nil || r.Published.Before(last.Published)) {
			last = r
		}
	}
	if last == nil {
		return cut{}, nil
	}
	return cutAt(last.Published), last
}

// unsettled returns a table whose topic, read up to a cut, may differ from the source
// at that commit, because a load read some of its rows later or has yet to read them.
func unsettled(replicas []*replica, at cut) *replica {
	for _, r := range replicas {
		if r.Deselected {
			continue
		}
		loading := r.Load != nil || r.Settled == nil
		if !r.inLog() || loading || at.precedes(cutAt(r.Settled.Position)) {
			return r
		}
	}
	return nil
}

// nearerCut returns a cut before the goal that keeps each part near its SoftEnd, and
// removes those limits so that the batch ends at the cut. If the topics cannot give a
// consistent state there, it keeps the limits and returns the goal.
func (p *pass) nearerCut(ctx context.Context, parts []*topicreader.Part) (cut, error) {
	heads, err := p.client.Peek(ctx, parts)
	if err != nil {
		return cut{}, err
	}
	near := p.goal
	for _, r := range p.replicas {
		for _, part := range r.parts {
			head, found := heads[part]
			if !found || !r.inLog() || head.Position >= p.goal.in(r) {
				continue
			}
			at := cut{commit: r.commitOf(head.Position)}
			// All rows of a load share one commit, so no cut can divide them.
			afterLoad := r.Settled != nil && cutAt(r.Settled.Position).precedes(at)
			if at.isZero() || !afterLoad || !r.Uncompacted(head.Published) {
				return p.goal, nil
			}
			if at.precedes(near) {
				near = at
			}
		}
	}
	if unsettled(p.replicas, near) != nil {
		return p.goal, nil
	}
	for _, part := range parts {
		part.SoftEnd = part.To
	}
	return near, nil
}

// reached returns the commit at which all tables stand after a batch that was
// read up to a cut, or "" if they cannot be shown to stand at one.
func (b *batch) reached(end cut) string {
	if end.isZero() || b.sawLoad || unsettled(b.replicas, end) != nil {
		return ""
	}
	var last string
	for _, r := range b.replicas {
		if !r.inLog() {
			continue
		}
		// A part misses the cut if it stopped early, or if compaction may have replaced
		// a row from before the cut with one from after it.
		missesCut := func(part *topicreader.Part) bool {
			return part.More || part.Next < part.To && !r.Uncompacted(part.NextPublished)
		}
		applied := b.positionOf(r)
		inexactLoad := r.Pass != nil && !r.Pass.Exact
		unproven := r.Doubt != "" || r.StartInDoubt() || inexactLoad
		if unproven || applied >= end.in(r) || slices.ContainsFunc(r.parts, missesCut) {
			return ""
		}
		last = max(last, r.commitOf(applied), cutAt(r.Settled.Position).commit)
	}
	if end.before {
		return last
	}
	return end.commit
}

// startsLoad reports whether an event is from a load that began after the
// pipeline's state was read.
func (r *replica) startsLoad(event *topicreader.Event) bool {
	loadedRow := event.Transaction.ID == "" && !event.Tombstone
	return loadedRow && r.Settled != nil && event.PublishTime.After(r.Settled.Time)
}
