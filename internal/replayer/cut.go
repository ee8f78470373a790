package replayer

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consume"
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

// mark sorts after the positions on this side of the cut, and not after the
// others, once their generations are taken off.
func (c cut) mark() string {
	if c.before {
		return c.commit
	}
	return c.commit + "~"
}

func (c cut) precedes(other cut) bool { return c.mark() < other.mark() }

// in returns the cut as a bound on a table's positions. Earlier generations lie
// before it whatever their commits, and later ones after it.
func (c cut) in(l *lane) string { return consume.StartOf(l.Generation) + c.mark() }

// commitOf returns the commit of an event's position, or "" if that belongs to
// another generation, whose commits may be those of another history.
func (l *lane) commitOf(position string) string {
	rest, found := strings.CutPrefix(position, consume.StartOf(l.Generation))
	digits := hex.EncodedLen(len(l.Published.Commit()))
	if !found || len(rest) < digits {
		return ""
	}
	return rest[:digits]
}

// flows reports whether a table has a place in today's log. Others take no part
// in cuts, or they would stop the rest for good.
func (l *lane) flows() bool { return !l.Apart && !l.Deselected && !l.Lost && !l.Published.IsZero() }

// lowest returns the last cut that all tables have reached, and the table that is last.
func lowest(lanes []*lane) (cut, *lane) {
	var last *lane
	for _, l := range lanes {
		if l.flows() && (last == nil || l.Published.Before(last.Published)) {
			last = l
		}
	}
	if last == nil {
		return cut{}, nil
	}
	return cutAt(last.Published), last
}

// unsettled returns a table whose rows at a cut are not those of the source at
// that commit, because a load had read some of them later or not yet.
func unsettled(lanes []*lane, at cut) *lane {
	for _, l := range lanes {
		if !l.Deselected && (!l.flows() || l.Load != nil || l.Settled == nil || at.precedes(cutAt(l.Settled.Position))) {
			return l
		}
	}
	return nil
}

// nearerCut returns the cut that keeps each part within its ration, and lifts the
// rations. Where history allows no such cut, they stay and it returns the goal.
func (p *pass) nearerCut(ctx context.Context, parts []*consume.Part) (cut, error) {
	heads, err := p.client.Peek(ctx, parts)
	if err != nil {
		return cut{}, err
	}
	near := p.goal
	for _, l := range p.lanes {
		for _, part := range l.parts {
			head, found := heads[part]
			if !found || !l.flows() || head.Position >= p.goal.in(l) {
				continue
			}
			at := cut{commit: l.commitOf(head.Position)}
			// Snapshot rows share a commit, however many they are.
			if at.isZero() || !l.Uncompacted(head.Published) || l.Settled == nil || !cutAt(l.Settled.Position).precedes(at) {
				return p.goal, nil
			}
			if at.precedes(near) {
				near = at
			}
		}
	}
	if unsettled(p.lanes, near) != nil {
		return p.goal, nil
	}
	for _, part := range parts {
		part.Enough = part.To
	}
	return near, nil
}

// reached returns the commit at which all tables stand after a batch that was
// read up to a cut, or "" if they cannot be shown to stand at one.
func (b *batch) reached(end cut) string {
	if end.isZero() || b.sawLoad || len(b.waiting) > 0 || unsettled(b.lanes, end) != nil {
		return ""
	}
	var last string
	for _, l := range b.lanes {
		if !l.flows() {
			continue
		}
		torn := func(part *consume.Part) bool {
			return part.More || part.Next < part.To && !l.Uncompacted(part.Waiting)
		}
		applied := b.positionOf(l)
		unproven := l.Doubt != "" || l.StartInDoubt() || l.Pass != nil && !l.Pass.Exact
		if unproven || applied >= end.in(l) || slices.ContainsFunc(l.parts, torn) {
			return ""
		}
		last = max(last, l.commitOf(applied), cutAt(l.Settled.Position).commit)
	}
	if end.before {
		return last
	}
	return end.commit
}

// startsLoad reports whether an event is from a load that began after the
// pipeline's state was read.
func (l *lane) startsLoad(event *consume.Event) bool {
	return event.Transaction.ID == "" && !event.Tombstone && l.Settled != nil && event.PublishTime.After(l.Settled.Time)
}
