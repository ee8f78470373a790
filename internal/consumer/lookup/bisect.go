package lookup

import (
	"context"
	"encoding/hex"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// scanOffsets is the length of a span that is cheaper to read than to halve: about one fetch.
const scanOffsets = 4096

// commit is a commit's part of a schema.Position.
type commit string

func commitOf(position source.Position) commit { return commit(hex.EncodeToString(position.Commit())) }

// inLog returns a position without its generation. That orders the changes of all tables.
func inLog(position schema.Position) string {
	const generationDigits = 8
	return string(position[min(len(position), generationDigits):])
}

// side says where an event stands in its generation: before the commit's changes, among them, or after them.
type side int

const (
	before side = iota - 1
	among
	after
)

// mark is what a search needs of a record's position. The zero mark is for a record without one.
type mark struct {
	generation uint32
	side       side
}

func (c commit) markOf(position schema.Position) mark {
	place := inLog(position)
	if position.Generation() == 0 || len(place) < len(c) {
		return mark{}
	}
	m := mark{position.Generation(), side(strings.Compare(place[:len(c)], string(c)))}
	// A load's events have the commit at which it was made, and follow that commit's changes.
	if m.side == among && (position.Is(schema.PartLoadedRow) || position.Is(schema.PartSweptKey)) {
		m.side = after
	}
	return m
}

// stretch is a span in which positions rise, and marks that none of its records is below or above.
// Each generation rises by itself, so a rewound table can have a commit in several.
type stretch struct {
	kafka.Span
	low, high mark
}

func (s stretch) mayHaveCommit() bool {
	switch {
	case s.Empty():
		return false
	case s.low.generation == s.high.generation:
		return s.low.side <= among && s.high.side >= among
	case s.low.generation+1 == s.high.generation:
		return s.low.side <= among || s.high.side >= among
	}
	return true
}

func (s stretch) isWorthHalving() bool {
	allAmong := s.low == s.high && s.low.side == among
	return s.To-s.From > scanOffsets && !allAmong
}

// bisect returns the parts of some stretches that may have a commit's changes.
func (p *Pipeline) bisect(ctx context.Context, wanted commit, open []stretch) (found []kafka.Span, _ error) {
	for len(open) > 0 {
		var halved []stretch
		var uppers []kafka.Span
		for _, s := range open {
			switch {
			case !s.mayHaveCommit():
			case s.isWorthHalving():
				upper := s.Span
				upper.From += (s.To - s.From) / 2
				halved, uppers = append(halved, s), append(uppers, upper)
			default:
				found = append(found, s.Span)
			}
		}
		middles, err := p.firstMarks(ctx, wanted, uppers)
		if err != nil {
			return nil, err
		}
		open = nil
		for i, s := range halved {
			lower := s
			lower.To = s.From + (s.To-s.From)/2
			// The upper half has no event if it was compacted or aborted.
			if middles[i] != (mark{}) {
				lower.high = middles[i]
				open = append(open, stretch{uppers[i], middles[i], s.high})
			}
			open = append(open, lower)
		}
	}
	return found, nil
}

// firstMarks returns the mark of each span's first event, or the zero mark if it has none.
func (p *Pipeline) firstMarks(ctx context.Context, wanted commit, spans []kafka.Span) ([]mark, error) {
	marks, rests := make([]mark, len(spans)), slices.Clone(spans)
	// A read of a long span fetches ahead, so a few offsets are tried first.
	const few = 8
	for _, offsets := range []int64{few, math.MaxInt64} {
		tried := slices.Clone(rests)
		for i := range rests {
			tried[i].To = tried[i].From + min(offsets, tried[i].To-tried[i].From)
			rests[i].From = tried[i].To
		}
		err := p.readEach(ctx, tried, func(i int, record *kgo.Record) error {
			marks[i] = wanted.markOf(schema.Position(codec.PositionOf(record)))
			if marks[i] == (mark{}) {
				return nil
			}
			rests[i].From = rests[i].To
			return kafka.ErrEndSpan
		})
		if err != nil {
			return nil, err
		}
	}
	return marks, nil
}
