package cut

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
)

// Stretch is what a reader applies in one transaction: the parts of some tables, up to a cut.
type Stretch struct {
	// End is zero if the stretch ends with the topics.
	End    Cut
	goal   Cut
	tables []*topicreader.Table
	parts  []*topicreader.Part
	// sawLoad says that a load began after the pipeline's state was read.
	sawLoad bool
}

// Whole limits the tables' unread parts to what lies before a cut.
func Whole(tables []*topicreader.Table, parts []*topicreader.Part, end Cut) *Stretch {
	for _, part := range parts {
		if !end.IsZero() && InLog(part.Table) {
			part.Before = end.In(part.Table)
		}
	}
	return &Stretch{End: end, goal: end, tables: tables, parts: parts}
}

// Next limits the tables' unread parts to about some number of events on the way to a goal.
func Next(ctx context.Context, client *topicreader.Client, tables []*topicreader.Table, parts []*topicreader.Part, goal Cut, events int64) (*Stretch, error) {
	end := goal
	limited := limitParts(parts, events)
	if limited && !goal.IsZero() {
		heads, err := client.Peek(ctx, parts)
		if err != nil {
			return nil, err
		}
		end = nearer(tables, parts, heads, goal)
	}
	s := Whole(tables, parts, end)
	s.goal = goal
	return s, nil
}

// limitParts shares a stretch's events among the parts in proportion to their backlog,
// by setting SoftEnd. It reports whether any part must leave records unread.
func limitParts(parts []*topicreader.Part, events int64) (limited bool) {
	// A partition that is cut short must be fetched again, so each gets a fair minimum.
	const leastShareDivisor = 16
	var backlog int64
	for _, part := range parts {
		backlog += part.To - part.From
	}
	if backlog <= events {
		return false
	}
	for _, part := range parts {
		share := int64(float64(events) * float64(part.To-part.From) / float64(backlog))
		part.SoftEnd = min(part.To, part.From+max(share, events/leastShareDivisor, 1))
		limited = limited || part.SoftEnd < part.To
	}
	return limited
}

// nearer returns a cut before the goal that keeps each part near its SoftEnd, and
// removes those limits so that the stretch ends at the cut. If the topics cannot give a
// consistent state there, it keeps the limits and returns the goal.
func nearer(tables []*topicreader.Table, parts []*topicreader.Part, heads map[*topicreader.Part]topicreader.Head, goal Cut) Cut {
	near := goal
	for part, head := range heads {
		t := part.Table
		if !InLog(t) || head.Position >= goal.In(t) {
			continue
		}
		at := Cut{Commit: CommitOf(t, head.Position)}
		// All rows of a load share one commit, so no cut can divide them.
		afterLoad := t.Settled != nil && At(t.Settled.Position).Precedes(at)
		if at.IsZero() || !afterLoad || !t.Uncompacted(head.Published) {
			return goal
		}
		if at.Precedes(near) {
			near = at
		}
	}
	if Unsettled(tables, near) != nil {
		return goal
	}
	for _, part := range parts {
		part.SoftEnd = part.To
	}
	return near
}

// Read hands over the stretch's events, as topicreader.Client.Read does.
func (s *Stretch) Read(ctx context.Context, client *topicreader.Client, each func(*topicreader.Event) error) error {
	return client.Read(ctx, s.parts, func(event *topicreader.Event) error {
		s.sawLoad = s.sawLoad || startsLoad(event)
		return each(event)
	})
}

// startsLoad reports whether an event is from a load that began after the
// pipeline's state was read.
func startsLoad(event *topicreader.Event) bool {
	loadedRow := event.Transaction.ID == "" && !event.Tombstone
	settled := event.Table.Settled
	return loadedRow && settled != nil && event.PublishTime.After(settled.Time)
}

// More reports, after Read, whether another stretch is needed to reach the goal.
func (s *Stretch) More() bool {
	return s.End != s.goal || slices.ContainsFunc(s.parts, func(part *topicreader.Part) bool { return part.More })
}

// Reached returns, after Read, the commit at which all tables stand, or "" if they cannot be
// shown to stand at one. It takes the greatest position that the reader has of each table.
func (s *Stretch) Reached(greatest func(*topicreader.Table) string) string {
	loading := s.sawLoad || Unsettled(s.tables, s.End) != nil
	if s.End.IsZero() || loading || slices.ContainsFunc(s.parts, missesCut) {
		return ""
	}
	var last string
	for _, t := range s.tables {
		if !InLog(t) {
			continue
		}
		applied := greatest(t)
		inexactLoad := t.Pass != nil && !t.Pass.Exact
		unproven := t.Doubt != "" || t.StartInDoubt() || inexactLoad
		if unproven || applied >= s.End.In(t) {
			return ""
		}
		last = max(last, CommitOf(t, applied), At(t.Settled.Position).Commit)
	}
	if s.End.Before {
		return last
	}
	return s.End.Commit
}

// missesCut reports whether a part stopped early, or compaction may have replaced a row
// from before the cut with one from after it.
func missesCut(part *topicreader.Part) bool {
	mayBeCompacted := part.Next < part.To && !part.Table.Uncompacted(part.NextPublished)
	return InLog(part.Table) && (part.More || mayBeCompacted)
}
