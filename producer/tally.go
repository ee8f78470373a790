package producer

import (
	"maps"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// tally numbers the events of the source transaction that a lane is in.
type tally struct {
	commit  source.Position
	total   int64
	byTopic map[string]int64
	// stored are counts with which transactions were left halfway.
	stored []storedCounts
}

type storedCounts struct {
	at     source.Position
	counts *offsets.Counts
}

func newTally(at source.Position, stored []storedCounts) tally {
	t := tally{byTopic: map[string]int64{}, stored: stored}
	t.enter(at)
	return t
}

func (t *tally) enter(commit source.Position) {
	t.commit, t.total = commit, 0
	clear(t.byTopic)
	for _, s := range t.stored {
		if s.at.SameCommit(commit) {
			t.total = max(t.total, s.counts.Total)
			maps.Copy(t.byTopic, s.counts.ByTopic)
		}
	}
}

// before returns the number of events that precede one, in all and in its topic.
func (t *tally) before(at source.Position, topic string) (total, own int64) {
	if !at.SameCommit(t.commit) {
		t.enter(at)
	}
	return t.total, t.byTopic[topic]
}

func (t *tally) add(topic string, events int64) {
	t.total += events
	t.byTopic[topic] += events
}

// at returns what to store with a position.
func (t *tally) at(position source.Position) *offsets.Counts {
	if !position.InsideCommit() || !position.SameCommit(t.commit) {
		return nil
	}
	return &offsets.Counts{Total: t.total, ByTopic: maps.Clone(t.byTopic)}
}

// ownCounts narrows counts to what one table needs.
func ownCounts(counts *offsets.Counts, topic string) *offsets.Counts {
	if counts == nil {
		return nil
	}
	return &offsets.Counts{Total: counts.Total, ByTopic: map[string]int64{topic: counts.ByTopic[topic]}}
}
