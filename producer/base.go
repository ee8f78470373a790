package producer

import (
	"context"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// markBases records where each load of a whole table begins, before its first row.
func (s *session) markBases(ctx context.Context) error {
	var starting []*table
	var used []string
	for _, t := range s.tables {
		if !t.lacksBase() {
			continue
		}
		starting = append(starting, t)
		// Without a sweep, what the topic has already is not replaced.
		if t.Load.Sweep {
			used = append(used, t.Topic)
		}
	}
	spans, err := kafka.Spans(ctx, s.client, used...)
	if err != nil {
		return fromKafka(err)
	}
	ends := map[string][]int64{}
	for _, span := range spans {
		ends[span.Topic] = append(ends[span.Topic], span.To)
	}
	for _, t := range starting {
		t.Base = &offsets.Base{Generation: t.Load.Generation, Offsets: ends[t.Topic]}
		s.touched[t] = true
	}
	return nil
}

func (t *table) lacksBase() bool {
	load := t.Load
	if load == nil || t.feed == nil || t.Base != nil && t.Base.Generation >= load.Generation {
		return false
	}
	return load.Generation > 0 && load.Rows == 0 && len(load.Ranges) > 0 && len(load.Filled) == 0
}
