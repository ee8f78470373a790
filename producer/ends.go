package producer

import (
	"github.com/ctcast/ctcast/internal/topicend"
	"github.com/ctcast/ctcast/offsets"
)

// A topic's Ends are in its table's record, except those of partitions that were
// written lately. These ride in the pipeline's record, which every commit rewrites
// anyway. So a busy table's record is left alone, and an idle table costs nothing.

// recordEnds notes in the state how a batch leaves the partitions that it writes.
func (s *session) recordEnds(b *batch) {
	for _, w := range s.committer.watch.plan(b) {
		t := w.table
		recent := s.state.Ends[t.Topic]
		if recent == nil {
			recent = offsets.Ends{}
			s.state.Ends[t.Topic] = recent
		}
		before, written := recent[w.last.Partition]
		if !written {
			before, written = t.Ends[w.last.Partition]
		}
		end := offsets.End{Last: topicend.FingerprintOf(w.last), Tombstone: w.last.Value == nil, From: w.from, Count: w.count, Start: before.Start}
		if !written {
			end.Start = w.from
		}
		if !written || before.Total > 0 {
			end.Total = before.Total + w.added
		}
		recent[w.last.Partition], t.topic.carried = end, 0
	}
	s.foldIdleEnds()
}

// foldIdleEnds folds a table's Ends once its record is rewritten anyway, or carrying
// them since its last event has cost as much as rewriting the record will.
func (s *session) foldIdleEnds() {
	// mostEnds keeps the pipeline's record far from the size that Kafka takes.
	const endBytes, mostEnds = 100, 2000
	kept := 0
	for topic, recent := range s.state.Ends {
		t := s.committer.watch.tableOf(topic)
		if s.touched[t] || t.topic.carried > len(t.stored.Value) || kept+len(recent) > mostEnds {
			s.foldEnds(t)
			continue
		}
		t.topic.carried += len(recent) * endBytes
		kept += len(recent)
	}
}

// foldEnds moves a table's Ends from the pipeline's record to its own.
func (s *session) foldEnds(t *table) {
	s.setEnds(t, (&offsets.State{Pipeline: s.state}).EndsOf(&t.Table))
}

func (s *session) setEnds(t *table, ends offsets.Ends) {
	t.Ends, s.touched[t] = ends, true
	delete(s.state.Ends, t.Topic)
}
