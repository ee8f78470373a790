// Package rowspace gives the rows of one read their memory, and takes it back for the next.
package rowspace

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/ctcast/ctcast/source"
)

// A read's pieces of memory grow with what it has used, between these sizes. So a read of a
// few rows, as from each of many quiet tables, stays small.
const (
	smallestSlab, largestSlab   = 64, 1024
	smallestBlock, largestBlock = 512, 32 << 10
	fewestChanges               = 16
)

// Spare is the memory that released pages and chunks have left for the next ones.
type Spare struct {
	slabs   spares[source.Value]
	blocks  spares[byte]
	changes spares[source.Change]
}

// spares has a pool for each power of two, of cleared pieces with that length.
type spares[T any] [20]sync.Pool

// pieces are those that one read has taken.
type pieces[T any] []*[]T

// take returns a piece of at least some length. Without spares it is left to the collector.
func (p *pieces[T]) take(from *spares[T], length int) []T {
	power := bits.Len(uint(length - 1))
	if from == nil || power >= len(from) {
		return make([]T, length)
	}
	piece, ok := from[power].Get().(*[]T)
	if !ok {
		piece = new(make([]T, 1<<power))
	}
	*p = append(*p, piece)
	return *piece
}

func (p pieces[T]) release(to *spares[T]) {
	for _, piece := range p {
		clear(*piece)
		to[bits.Len(uint(len(*piece)-1))].Put(piece)
	}
}

// Space cuts rows from slabs, and their bytes from blocks. If it has spare
// memory, those come from there and go back once the rows are done with.
type Space struct {
	Spare   *Spare
	slabs   pieces[source.Value]
	blocks  pieces[byte]
	changes pieces[source.Change]

	free      []source.Value
	freeBytes []byte
	// values and bytes count what has been handed out.
	values, bytes int
}

func (s *Space) spares() (*spares[source.Value], *spares[byte], *spares[source.Change]) {
	if s.Spare == nil {
		return nil, nil, nil
	}
	return &s.Spare.slabs, &s.Spare.blocks, &s.Spare.changes
}

// NewRow returns a row of NULLs.
func (s *Space) NewRow(width int) source.Row {
	if width > largestSlab/4 {
		return make(source.Row, width)
	}
	if len(s.free) < width || s.free == nil {
		slabs, _, _ := s.spares()
		s.free = s.slabs.take(slabs, min(max(smallestSlab, 4*width, s.values/4), largestSlab))
	}
	row := s.free[:width:width]
	s.free, s.values = s.free[width:], s.values+width
	return row
}

// Keep returns what convert appends for data, which is expected to be about as long.
func (s *Space) Keep(data []byte, convert func(dst, data []byte) []byte) []byte {
	switch {
	case len(data) < cap(s.freeBytes):
	case len(data) > largestBlock/4:
		return convert(nil, data)
	default:
		_, blocks, _ := s.spares()
		s.freeBytes = s.blocks.take(blocks, min(max(smallestBlock, 2*len(data), s.bytes/4), largestBlock))[:0]
	}
	kept := convert(s.freeBytes, data)
	if cap(kept) != cap(s.freeBytes) {
		return kept // it outgrew the block, and has memory of its own
	}
	s.freeBytes, s.bytes = kept[len(kept):], s.bytes+len(kept)
	return slices.Clip(kept)
}

// MakeRoom returns a page's changes with room for another, and for up to so many more.
// If it moves them, the given slice must not be used again.
func (s *Space) MakeRoom(changes []source.Change, more int) []source.Change {
	const growth = 4
	if len(changes) < cap(changes) {
		return changes
	}
	_, _, spare := s.spares()
	length := min(max(fewestChanges, growth*len(changes)), len(changes)+max(1, more, len(changes)/2))
	outgrown := s.changes
	s.changes = nil
	changes = append(s.changes.take(spare, length)[:0], changes...)
	outgrown.release(spare)
	return changes
}

// Release invalidates every row. It clears the bytes too, so that a value that
// was wrongly kept is wrong every time.
func (s *Space) Release() {
	slabs, blocks, changes := s.spares()
	s.slabs.release(slabs)
	s.blocks.release(blocks)
	s.changes.release(changes)
	*s = Space{Spare: s.Spare}
}
