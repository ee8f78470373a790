// Package rowspace gives the rows of one read their memory, and takes it back for the next.
package rowspace

import (
	"slices"
	"sync"

	"github.com/ctcast/ctcast/source"
)

const (
	slabValues = 1024
	blockBytes = 32 << 10
)

type (
	slab  [slabValues]source.Value
	block [blockBytes]byte
)

// Spare is the memory that released pages and chunks have left for the next ones.
type Spare struct {
	slabs   spares[slab]
	blocks  spares[block]
	changes spares[[]source.Change]
}

type spares[T any] struct{ pool sync.Pool }

func (s *spares[T]) get() *T {
	if spare, ok := s.pool.Get().(*T); ok {
		return spare
	}
	return new(T)
}

func (s *spares[T]) put(spare *T) { s.pool.Put(spare) }

// Space cuts rows from slabs, and their bytes from blocks. If it has spare
// memory, those come from there and go back once the rows are done with.
//
// A read of a few rows, as from each of many quiet tables, stays small.
type Space struct {
	Spare   *Spare
	slabs   []*slab
	blocks  []*block
	changes *[]source.Change

	free      []source.Value
	freeBytes []byte
	// rows and bytes count what has been handed out.
	rows, bytes int
}

// NewRow returns a row of NULLs.
func (s *Space) NewRow(width int) source.Row {
	const fewRows = 8
	s.rows++
	if s.rows <= fewRows || width > slabValues/4 {
		return make(source.Row, width)
	}
	switch {
	case len(s.free) >= width:
	case s.Spare == nil:
		s.free = new(slab)[:]
	default:
		s.slabs = append(s.slabs, s.Spare.slabs.get())
		s.free = s.slabs[len(s.slabs)-1][:]
	}
	row := s.free[:width:width]
	s.free = s.free[width:]
	return row
}

// Keep returns what convert appends for data, which is expected to be about as long.
func (s *Space) Keep(data []byte, convert func(dst, data []byte) []byte) []byte {
	const large, smallestBlock = blockBytes / 4, 256
	switch {
	case len(data) < cap(s.freeBytes):
	case len(data) > large:
		return convert(nil, data)
	case s.bytes < large:
		s.freeBytes = make([]byte, 0, max(smallestBlock, s.bytes, len(data)))
	case s.Spare == nil:
		s.freeBytes = new(block)[:0]
	default:
		s.blocks = append(s.blocks, s.Spare.blocks.get())
		s.freeBytes = s.blocks[len(s.blocks)-1][:0]
	}
	kept := convert(s.freeBytes, data)
	if cap(kept) != cap(s.freeBytes) {
		return kept // it outgrew the block, and has memory of its own
	}
	s.freeBytes, s.bytes = kept[len(kept):], s.bytes+len(kept)
	return slices.Clip(kept)
}

// MakeRoom copies a page's changes to where there is room for more of them, once
// they are more than a few: most pages are tiny or full.
func (s *Space) MakeRoom(changes []source.Change, more int) []source.Change {
	const tinyPage = 32
	if len(changes) < tinyPage || s.changes != nil || s.Spare == nil {
		return changes
	}
	s.changes = s.Spare.changes.get()
	*s.changes = slices.Grow(*s.changes, len(changes)+more)
	return append(*s.changes, changes...)
}

// Release invalidates every row. It clears the bytes too, so that a value that
// was wrongly kept is wrong every time.
func (s *Space) Release() {
	for _, used := range s.slabs {
		clear(used[:])
		s.Spare.slabs.put(used)
	}
	for _, used := range s.blocks {
		clear(used[:])
		s.Spare.blocks.put(used)
	}
	if s.changes != nil {
		clear((*s.changes)[:cap(*s.changes)])
		s.Spare.changes.put(s.changes)
	}
	*s = Space{Spare: s.Spare}
}
