package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ReadEach is Read for spans of which several may be in one partition. It fetches what
// they have in common once, and calls each for every span that has a record, with the
// span's index. ErrEndSpan ends only that span.
func ReadEach(ctx context.Context, client *kgo.Client, spans []Span, each func(span int, record *kgo.Record) error) error {
	return readEach(spans, each, func(joined []Span, each func(*kgo.Record) error) error { return Read(ctx, client, joined, each) })
}

// ReadEachUncommitted is ReadEach with the records of open and aborted transactions.
func ReadEachUncommitted(ctx context.Context, client *kgo.Client, spans []Span, each func(span int, record *kgo.Record) error) error {
	return readEach(spans, each, func(joined []Span, each func(*kgo.Record) error) error {
		return ReadUncommitted(ctx, client, joined, each)
	})
}

// widestGap is how many offsets between two spans are read through, as that is cheaper than another request.
const widestGap = 1000

// overlap is what is left to read of the spans in one partition.
type overlap struct {
	rests []rest
	// interrupted says that the read was ended at a wide gap.
	interrupted bool
}

type rest struct {
	Span
	index int
}

func readEach(spans []Span, each func(int, *kgo.Record) error, read func([]Span, func(*kgo.Record) error) error) error {
	var unread []*overlap
	byPartition := map[partition]*overlap{}
	for i, span := range spans {
		if span.Empty() {
			continue
		}
		at := partition{span.Topic, span.Partition}
		if byPartition[at] == nil {
			byPartition[at] = &overlap{}
			unread = append(unread, byPartition[at])
		}
		byPartition[at].rests = append(byPartition[at].rests, rest{span, i})
	}
	for len(unread) > 0 {
		joined := make([]Span, len(unread))
		for i, o := range unread {
			joined[i], o.interrupted = o.joined(), false
		}
		err := read(joined, func(record *kgo.Record) error {
			return byPartition[partition{record.Topic, record.Partition}].take(record, each)
		})
		if err != nil {
			return err
		}
		unread = slices.DeleteFunc(unread, func(o *overlap) bool { return !o.interrupted })
	}
	return nil
}

func (o *overlap) joined() Span {
	all := o.rests[0].Span
	for _, r := range o.rests {
		all.From, all.To = min(all.From, r.From), max(all.To, r.To)
	}
	return all
}

// take hands a record to each span that has it. It returns ErrEndSpan unless one goes on nearby.
func (o *overlap) take(record *kgo.Record, each func(int, *kgo.Record) error) error {
	kept, nearby := o.rests[:0], false
	for _, r := range o.rests {
		if r.From <= record.Offset && record.Offset < r.To {
			err := each(r.index, record)
			if errors.Is(err, ErrEndSpan) {
				continue
			}
			if err != nil {
				return err
			}
		}
		r.From = max(r.From, record.Offset+1)
		if !r.Empty() {
			kept, nearby = append(kept, r), nearby || r.From <= record.Offset+widestGap
		}
	}
	o.rests = kept
	if nearby {
		return nil
	}
	o.interrupted = len(kept) > 0
	return ErrEndSpan
}
