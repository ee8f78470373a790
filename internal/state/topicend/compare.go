package topicend

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// Finding is how one topic ends. In a shared topic, only Spans includes other tables' records.
type Finding struct {
	Spans []kafka.Span
	// Lasts has the last committed record of each partition that is not empty, without its
	// value. Ends describes the same records.
	Lasts []*kgo.Record
	Ends  offsets.Ends
	// Mismatch is nil if the topic is as the state says. It matches one of this
	// package's errors, or is the cluster's refusal to show the topic.
	Mismatch error
}

// Compare returns a Finding for each Evidence.ID. The pipeline must not be writing to the topics; if
// it may be, use Verify. Evidence without a topic id matches any topic.
func (c Cluster) Compare(ctx context.Context, all []Evidence) (map[string]Finding, error) {
	findings, err := c.compare(ctx, all)
	switch {
	case !kafka.RefusedByTopic(err):
		return findings, err
	case len(all) == 1:
		return map[string]Finding{all[0].ID(): {Mismatch: err}}, nil
	}
	// One topic that the login may not read must not hide the others.
	findings = map[string]Finding{}
	for half := range slices.Chunk(all, (len(all)+1)/2) {
		some, err := c.Compare(ctx, half)
		if err != nil {
			return nil, err
		}
		maps.Copy(findings, some)
	}
	return findings, nil
}

// comparison holds what the state says of one topic, and what was found in it.
type comparison struct {
	Evidence
	topic      kafka.Topic
	partitions []*partition
}

func (c Cluster) compare(ctx context.Context, all []Evidence) (map[string]Finding, error) {
	names := make([]string, len(all))
	for i, e := range all {
		names[i] = e.Topic
	}
	topics, err := kafka.Describe(ctx, c.Client, names...)
	if err != nil {
		return nil, err
	}
	comparisons := make(map[string]*comparison, len(all))
	var unshared []string
	var shared []*comparison
	for _, e := range all {
		t := &comparison{Evidence: e, topic: topics[e.Topic]}
		comparisons[e.ID()] = t
		switch {
		case !t.topic.Exists:
		case e.Share.Shared():
			shared = append(shared, t)
		default:
			unshared = append(unshared, e.Topic)
		}
	}
	if err := c.lookShared(ctx, shared); err != nil {
		return nil, err
	}
	partitions, err := c.look(ctx, unshared)
	if err != nil {
		return nil, err
	}
	doubtful := map[*partition]offsets.End{}
	for _, p := range partitions {
		t := comparisons[p.Topic]
		t.partitions = append(t.partitions, p)
		if end, written := t.Ends[p.Partition]; written && kafka.SameID(t.TopicID, t.topic.ID) && p.inDoubt(end) {
			doubtful[p] = end
		}
	}
	if err := c.lookCloser(ctx, doubtful); err != nil {
		return nil, err
	}
	findings := make(map[string]Finding, len(all))
	for id, t := range comparisons {
		findings[id] = t.finding()
	}
	return findings, nil
}

func (t *comparison) finding() Finding {
	f := Finding{Ends: offsets.Ends{}, Mismatch: t.mismatch()}
	for _, p := range t.partitions {
		f.Spans = append(f.Spans, p.Span)
		if p.last == nil {
			continue
		}
		end := p.last.end
		if known := t.Ends[p.Partition]; p.endsWith(known) {
			end.Total, end.Start = known.Total, known.Start
		}
		f.Lasts, f.Ends[p.Partition] = append(f.Lasts, p.last.Record), end
	}
	return f
}

func (t *comparison) mismatch() error {
	stillOpen := t.firstOpen()
	switch {
	case t.topic.Err != nil:
		return t.topic.Err
	case t.TopicID == "":
		return stillOpen
	case !t.topic.Exists:
		return Deleted(t.Topic)
	case !kafka.SameID(t.TopicID, t.topic.ID):
		return t.otherTopic(stillOpen)
	case t.Ends == nil:
		for _, p := range t.partitions {
			if p.last != nil && !t.allows(p.last.Record) {
				return ahead(t.Topic, p.Partition)
			}
		}
		return stillOpen
	}
	mismatch := t.partitionMismatch()
	// In a cluster without topic ids, only its lower offsets tell a copy from the original.
	withoutIDs := t.TopicID == kafka.UnknownID || t.topic.ID == kafka.UnknownID
	switch {
	case mismatch == nil:
		return stillOpen
	case withoutIDs && errors.Is(mismatch, ErrBehind) && t.endsAlike():
		return copied(t.Topic)
	}
	return mismatch
}

func (t *comparison) firstOpen() error {
	for _, p := range t.partitions {
		if p.open {
			return open(t.Topic, p.Partition)
		}
	}
	return nil
}

// otherTopic judges a topic whose id is not the stored one. Its offsets cannot be
// compared, so only its last records count.
func (t *comparison) otherTopic(stillOpen error) error {
	switch {
	case stillOpen != nil:
		return stillOpen
	case t.Ends == nil || !t.endsAlike():
		return recreated(t.Topic)
	case len(t.Ends) == 0:
		return nil // one empty topic is as good as another
	}
	return copied(t.Topic)
}

// endsAlike reports whether each partition ends with the record that the state names.
func (t *comparison) endsAlike() bool {
	alike := 0
	for _, p := range t.partitions {
		if p.endsWith(t.Ends[p.Partition]) {
			alike++
		} else if p.last != nil {
			return false
		}
	}
	return alike == len(t.Ends)
}

func (t *comparison) partitionMismatch() error {
	for _, number := range slices.Sorted(maps.Keys(t.Ends)) {
		if int(number) >= len(t.partitions) {
			return behind(t.Topic, number)
		}
	}
	for _, p := range t.partitions {
		end, written := t.Ends[p.Partition]
		switch {
		case written:
			if err := p.mismatch(end); err != nil {
				return err
			}
		case p.last != nil:
			return ahead(t.Topic, p.Partition)
		}
	}
	return nil
}

func (p *partition) endsWith(end offsets.End) bool {
	return p.last != nil && p.last.end.Last.Digest == end.Last.Digest
}

// inDoubt reports whether the partition needs a closer look, because its last record and
// end offset alone do not show whether it matches the state.
func (p *partition) inDoubt(end offsets.End) bool {
	asExpected := p.endsWith(end) && p.last.Offset < end.Least()
	return !p.open && p.To >= end.Least() && !asExpected
}

func (p *partition) mismatch(end offsets.End) error {
	switch {
	case p.To < end.Least():
		return behind(p.Topic, p.Partition)
	case p.open:
		return nil
	case p.endsWith(end) && p.last.Offset < end.Least()-1:
		return behind(p.Topic, p.Partition)
	case p.endsWith(end) && !p.extra:
		return nil
	case p.hasLast:
		return ahead(p.Topic, p.Partition)
	case !p.cleaned:
		return behind(p.Topic, p.Partition) // it lost records, and has grown again since
	}
	// The state's last record is gone. Retention may have removed it together with all
	// before it. Compaction may have, if it was a tombstone or a later record has its key.
	expired := p.From >= end.Least()
	endsLater := p.last != nil && (p.extra || expired || p.last.end.Last.Millis > end.Last.Millis)
	switch {
	case endsLater:
		return ahead(p.Topic, p.Partition)
	case end.Tombstone || expired:
		return nil
	}
	return behind(p.Topic, p.Partition)
}
