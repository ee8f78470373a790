package wait

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/consumer/cut"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

type partition struct {
	topic  string
	number int32
}

// endSearch finds the last record before a cut in each partition of some tables. The topics'
// own ends would not do: they may be inside a source transaction, and a consumer may never
// commit past the markers and aborted records there.
type endSearch struct {
	// writers is keyed by topic.
	writers map[string][]writer
	// older has the ends of shared topics from before the fence. They spare a search through
	// all the records of other tables.
	older      map[partition]int64
	consistent bool

	// offsets are those of a Result. lasts has only the partitions with a record to read.
	offsets map[string]map[int32]int64
	lasts   map[partition]int64
}

// writer is a table in one of its topics.
type writer struct {
	table *topicreader.Table
	claim codec.Claim
	// limit is the least position that lies beyond the cut.
	limit string
}

// endsOfSharedTopics must be called before the request for a fence.
func (w *waiter) endsOfSharedTopics(ctx context.Context) map[partition]int64 {
	tables, _ := selectTables(w.state, w.Tables) // what is missing here is only searched for longer
	var topics []string
	for i := range tables {
		if t := &tables[i]; t.IsOutbox() || t.Share.Shared() {
			topics = append(topics, t.Topics()...)
		}
	}
	if len(topics) == 0 {
		return nil
	}
	ends := map[partition]int64{}
	for topic, spans := range kafka.ReachableSpans(ctx, w.client, topics...) {
		for _, span := range spans {
			ends[partition{topic, span.Partition}] = span.To
		}
	}
	return ends
}

// newEndSearch takes the last cut that a state has for all the tables. Without a log, each has its own.
func newEndSearch(state *offsets.State, records []offsets.Table, older map[partition]int64) *endSearch {
	tables := make([]*topicreader.Table, len(records))
	for i := range records {
		tables[i] = &topicreader.Table{Table: records[i], Published: state.PositionOf(&records[i]), PerTable: state.Pipeline.PerTable}
	}
	at, _ := cut.Lowest(tables)
	s := &endSearch{writers: map[string][]writer{}, older: older, consistent: !at.IsZero() && cut.Unsettled(tables, at) == nil}
	for _, t := range tables {
		w := writer{table: t, claim: codec.NewClaim(t.Share), limit: t.PublishedLimit()}
		if t.IsOutbox() {
			w.claim = codec.NewClaim(offsets.Share{Origin: t.OutboxOrigin()})
		}
		// The rows of a load may lie beyond the cut, although they were committed long before.
		if cut.Unsettled([]*topicreader.Table{t}, at) == nil {
			w.limit = at.In(t)
		}
		for _, topic := range t.Topics() {
			s.writers[topic] = append(s.writers[topic], w)
		}
	}
	// If a table is beyond the cut, its later records may precede those with which another caught up.
	beyondCut := func(w writer) bool { return at.Before || cut.At(w.table.Published) != at }
	for _, writers := range s.writers {
		if len(writers) > 1 && slices.ContainsFunc(writers, beyondCut) {
			s.consistent = false
		}
	}
	return s
}

// run waits for open transactions, as the state may be visible before the records that it was committed with.
func (s *endSearch) run(ctx context.Context, client *kgo.Client) error {
	spans, err := kafka.Spans(ctx, client, slices.Sorted(maps.Keys(s.writers))...)
	if err != nil {
		return err
	}
	s.lasts = map[partition]int64{}
	rests := spans
	for back := int64(4); len(rests) > 0; back *= 16 {
		var ends []kafka.Span
		ends, rests = kafka.CutEnds(rests, back)
		err := kafka.Read(ctx, client, ends, func(record *kgo.Record) error {
			if s.isNeeded(record) {
				s.lasts[partition{record.Topic, record.Partition}] = record.Offset + 1
			}
			return nil
		})
		if err != nil {
			return err
		}
		rests = slices.DeleteFunc(rests, func(span kafka.Span) bool { return s.lasts[partition{span.Topic, span.Partition}] > 0 })
	}
	s.offsets = map[string]map[int32]int64{}
	for _, span := range spans {
		if s.offsets[span.Topic] == nil {
			s.offsets[span.Topic] = map[int32]int64{}
		}
		s.offsets[span.Topic][span.Partition] = max(span.From, s.lasts[partition{span.Topic, span.Partition}])
	}
	return nil
}

// isNeeded reports whether a record may be one of the tables' from before the cut.
func (s *endSearch) isNeeded(record *kgo.Record) bool {
	if record.Offset < s.older[partition{record.Topic, record.Partition}] {
		return true
	}
	position := string(codec.PositionOf(record))
	return slices.ContainsFunc(s.writers[record.Topic], func(w writer) bool {
		mayOwn := !w.claim.Decides(record) || w.claim.Covers(record)
		return mayOwn && position < w.limit
	})
}
