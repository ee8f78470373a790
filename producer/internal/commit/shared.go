package commit

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
)

// In a shared topic other writers take offsets too, and so could hide that the partition
// has lost records. Whenever they have, the watch makes sure that the pipeline's last
// record there is still in its place, and looks among theirs for the pipeline's origins.

// inspectedOffsets is the most of other writers' records that one look reads in a partition.
const inspectedOffsets = 1000

// Sharer is one of the pipeline's tables in a shared topic.
type Sharer struct {
	Grower Grower
	Share  offsets.Share
	// Verified says that the table is known to be its origin's only writer so far.
	Verified bool
	// Lasts has the table's last record in each partition that has one.
	Lasts []*kgo.Record
}

type watchedSharer struct {
	Sharer
	claim codec.Claim
}

// witness is the pipeline's last record in a partition. If that is there, so are the earlier ones.
type witness struct {
	kafka.Span
	producerID int64
}

func witnessAt(topic string, partition int32, offset, producerID int64) witness {
	return witness{Span: kafka.Span{Topic: topic, Partition: partition, From: offset, To: offset + 1}, producerID: producerID}
}

// gap is offsets that other writers took, and the pipeline's last record before them.
type gap struct {
	kafka.Span
	witness witness
}

// ExpectShared is Expect for a topic that may have other writers. It takes all the
// tables that may write to it until the next call.
func (w *Watch) ExpectShared(topic string, sharers []Sharer, spans []kafka.Span) {
	watched := &watchedTopic{sharers: map[string]*watchedSharer{}}
	for _, span := range spans {
		watched.partition(span.Partition).end = span.To
	}
	for _, sharer := range sharers {
		watched.sharers[sharer.Share.Origin] = &watchedSharer{Sharer: sharer, claim: codec.NewClaim(sharer.Share)}
		for _, last := range sharer.Lasts {
			if p := watched.partition(last.Partition); last.Offset >= p.witness.To {
				p.witness = witnessAt(topic, last.Partition, last.Offset, last.ProducerID)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.topics[topic] = watched
}

// sharedGrowth collects what one batch adds to shared topics.
type sharedGrowth map[sharedPart]*growth

type sharedPart struct {
	sharer    *watchedSharer
	partition int32
}

type growth struct {
	from, added int64
	last        *kgo.Record
}

func (s sharedGrowth) add(topic *watchedTopic, record *kgo.Record) {
	part, p := sharedPart{topic.sharers[string(codec.OriginOf(record))], record.Partition}, topic.partition(record.Partition)
	g := s[part]
	if g == nil {
		g = &growth{from: p.next()}
		s[part] = g
	}
	g.added++
	g.last = record
	p.planned++
	topic.written = true
}

// report tells each table how the batch will leave its partitions, and returns those tables.
func (s sharedGrowth) report() (grown []Grower) {
	for part, g := range s {
		end := offsets.End{Last: topicend.FingerprintOf(g.last), Tombstone: g.last.Value == nil, From: g.from, Count: g.added}
		part.sharer.Grower.Grow(part.partition, end, g.added)
		part.sharer.Verified = true
		grown = append(grown, part.sharer.Grower)
	}
	return grown
}

// Disturbed looks at what others have written to the idle partitions of shared topics, and
// returns why some of those topics must be compared with the state again. Only the
// planner may call it, with spans that it has just measured.
func (w *Watch) Disturbed(ctx context.Context, client *kgo.Client, spans []kafka.Span) (map[string]error, error) {
	var gaps []gap
	w.mu.Lock()
	for _, span := range spans {
		topic := w.topics[span.Topic]
		if topic == nil || topic.sharers == nil {
			continue
		}
		p := topic.partition(span.Partition)
		if p.witness.From < span.From {
			p.witness = witness{} // retention or compaction has removed it
		}
		if p.planned == 0 && span.To > p.next() {
			span.From = max(span.From, p.end)
			gaps = append(gaps, gap{Span: span, witness: p.witness})
		}
	}
	w.mu.Unlock()
	disturbed, err := w.inspect(ctx, client, gaps)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range gaps {
		if p := w.topics[g.Topic].partition(g.Partition); disturbed[g.Topic] == nil {
			p.end, p.markers = g.To, 0
		}
	}
	return disturbed, nil
}

// inspect returns, by topic, what is wrong in or before some gaps.
func (w *Watch) inspect(ctx context.Context, client *kgo.Client, gaps []gap) (map[string]error, error) {
	// Each gap's sample comes first, and then each witness.
	spans := make([]kafka.Span, 2*len(gaps))
	for i, g := range gaps {
		spans[i], spans[len(gaps)+i] = g.Span, g.witness.Span
		spans[i].To = min(g.To, g.From+inspectedOffsets)
	}
	faults, seen := map[string]error{}, make([]bool, len(gaps))
	err := kafka.ReadEachUncommitted(ctx, client, spans, func(i int, record *kgo.Record) error {
		if i < len(gaps) {
			if w.isClaimed(record) {
				faults[record.Topic] = writtenByOthers(record)
			}
			return nil
		}
		i -= len(gaps)
		seen[i] = true
		if record.ProducerID != gaps[i].witness.producerID {
			faults[record.Topic] = gaps[i].witness.lost()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, g := range gaps {
		if seen[i] || g.witness.Empty() {
			continue
		}
		// Compaction and retention leave nothing at a record's offset, not even a marker.
		removed, err := kafka.Compacted(ctx, client, []kafka.Span{g.witness.Span})
		if err != nil {
			return nil, err
		}
		if len(removed) == 0 {
			faults[g.Topic] = g.witness.lost()
		}
	}
	return faults, nil
}

// isClaimed reports whether a record has an origin with which only this session may write.
func (w *Watch) isClaimed(record *kgo.Record) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	sharers := w.topics[record.Topic].sharers
	if origin := codec.OriginOf(record); origin != nil {
		return sharers[string(origin)] != nil && sharers[string(origin)].Verified
	}
	for _, sharer := range sharers {
		if sharer.Verified && sharer.claim.Covers(record) {
			return true
		}
	}
	return false
}

func (w witness) lost() error {
	return fmt.Errorf("partition %d of topic %s has lost records: offset %d no longer has the one that was written there", w.Partition, w.Topic, w.From)
}
