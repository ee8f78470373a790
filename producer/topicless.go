package producer

import (
	"slices"

	"github.com/ctcast/ctcast/offsets"
)

// listTopicless keeps a held record for each selected table that cannot be given
// a topic, so that whatever shows held tables shows it too.
func (s *session) listTopicless(refused []topiclessTable) {
	listed := map[string]*table{}
	for _, t := range s.tables {
		if t.Topicless() {
			listed[t.SourceID], t.forgotten = t, true
		}
	}
	for _, r := range refused {
		t := listed[r.table.SourceID]
		if t == nil {
			t = &table{Table: offsets.Table{SourceID: r.table.SourceID, Topic: offsets.NoTopic(r.table.SourceID), Unstarted: true}}
			s.tables = append(s.tables, t)
		}
		t.Name, t.FirstSchema = r.table.Name, r.table.FirstSchema
		t.forgotten = false
		s.hold(t, r.cause)
	}
	s.tables = slices.DeleteFunc(s.tables, func(t *table) bool { return t.forgotten })
}
