// Package cut finds consistent cuts: places between two source commits at which the topics
// of several tables stand together. A reader ends each [Stretch] at one where it can.
package cut

import (
	"encoding/hex"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/source"
)

// Cut is a place between two source commits: just after Commit, or just before.
// The zero Cut stands for the topics' ends.
type Cut struct {
	// Commit is in hex, as it is within events' positions.
	Commit string
	Before bool
}

// At returns the last cut at or before a position.
func At(position source.Position) Cut {
	return Cut{Commit: hex.EncodeToString(position.Commit()), Before: position.InsideCommit()}
}

// IsZero reports whether c is no cut.
func (c Cut) IsZero() bool { return c.Commit == "" }

// mark returns a text to compare with positions whose generation has been removed.
// Those before the cut are less than it, and the others are not.
func (c Cut) mark() string {
	if c.Before {
		return c.Commit
	}
	return c.Commit + "~"
}

// Precedes reports whether c comes earlier in the log than other.
func (c Cut) Precedes(other Cut) bool { return c.mark() < other.mark() }

// In returns the cut as a limit on a table's positions. Earlier generations lie
// before it whatever their commits, and later ones after it.
func (c Cut) In(t *topicreader.Table) string { return topicreader.StartOf(t.Generation) + c.mark() }

// CommitOf returns the commit in an event's position. It returns "" for another
// generation, whose commits may come from the log as it was before a restore.
func CommitOf(t *topicreader.Table, position string) string {
	rest, found := strings.CutPrefix(position, topicreader.StartOf(t.Generation))
	digits := hex.EncodedLen(len(t.Published.Commit()))
	if !found || len(rest) < digits {
		return ""
	}
	return rest[:digits]
}

// InLog reports whether a table has a position in the source's current log. Other
// tables take no part in cuts, since they would keep the rest waiting for ever.
func InLog(t *topicreader.Table) bool {
	stopped := t.Deselected || t.Lost
	return !t.PerTable && !stopped && !t.Published.IsZero()
}

// Lowest returns the last cut that the pipeline has published for all tables, and the
// table that is furthest behind.
func Lowest(tables []*topicreader.Table) (Cut, *topicreader.Table) {
	var last *topicreader.Table
	for _, t := range tables {
		if InLog(t) && (last == nil || t.Published.Before(last.Published)) {
			last = t
		}
	}
	if last == nil {
		return Cut{}, nil
	}
	return At(last.Published), last
}

// Unsettled returns a table whose topic, read up to a cut, may differ from the source
// at that commit, because a load read some of its rows later or has yet to read them.
func Unsettled(tables []*topicreader.Table, at Cut) *topicreader.Table {
	for _, t := range tables {
		if t.Deselected {
			continue
		}
		loading := t.Load != nil || t.Settled == nil
		if !InLog(t) || loading || at.Precedes(At(t.Settled.Position)) {
			return t
		}
	}
	return nil
}
