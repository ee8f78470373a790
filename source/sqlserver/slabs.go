package sqlserver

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

// spareMemory is what released pages and chunks have left for the next ones.
type spareMemory struct {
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

// rowSpace cuts rows from slabs, and their bytes from blocks. If it has spare
// memory, those come from there and go back once the rows are done with.
//
// A read of a few rows, as from each of many quiet tables, stays small.
type rowSpace struct {
	spare   *spareMemory
	slabs   []*slab
	blocks  []*block
	changes *[]source.Change

	free      []source.Value
	freeBytes []byte
	// rows and bytes count what has been handed out.
	rows, bytes int
}

func (s *rowSpace) newRow(width int) source.Row {
	const fewRows = 8
	if s.rows++; s.rows <= fewRows || width > slabValues/4 {
		return make(source.Row, width)
	}
	switch {
	case len(s.free) >= width:
	case s.spare == nil:
		s.free = new(slab)[:]
	default:
		s.slabs = append(s.slabs, s.spare.slabs.get())
		s.free = s.slabs[len(s.slabs)-1][:]
	}
	row := s.free[:width:width]
	s.free = s.free[width:]
	return row
}

// keep returns what convert appends for data, which is expected to be about as long.
func (s *rowSpace) keep(data []byte, convert func(dst, data []byte) []byte) []byte {
	const large, smallestBlock = blockBytes / 4, 256
	switch {
	case len(data) < cap(s.freeBytes):
	case len(data) > large:
		return convert(nil, data)
	case s.bytes < large:
		s.freeBytes = make([]byte, 0, max(smallestBlock, s.bytes, len(data)))
	case s.spare == nil:
		s.freeBytes = new(block)[:0]
	default:
		s.blocks = append(s.blocks, s.spare.blocks.get())
		s.freeBytes = s.blocks[len(s.blocks)-1][:0]
	}
	kept := convert(s.freeBytes, data)
	if cap(kept) != cap(s.freeBytes) {
		return kept // it outgrew the block, and has memory of its own
	}
	s.freeBytes, s.bytes = kept[len(kept):], s.bytes+len(kept)
	return slices.Clip(kept)
}

// moveChanges copies changes to where there is room for more of them. It needs spare memory.
func (s *rowSpace) moveChanges(changes []source.Change, more int) []source.Change {
	s.changes = s.spare.changes.get()
	*s.changes = slices.Grow(*s.changes, len(changes)+more)
	return append(*s.changes, changes...)
}

// release invalidates every row. It clears the bytes too, so that a value that
// was wrongly kept is wrong every time.
func (s *rowSpace) release() {
	for _, used := range s.slabs {
		clear(used[:])
		s.spare.slabs.put(used)
	}
	for _, used := range s.blocks {
		clear(used[:])
		s.spare.blocks.put(used)
	}
	if s.changes != nil {
		clear((*s.changes)[:cap(*s.changes)])
		s.spare.changes.put(s.changes)
	}
	*s = rowSpace{spare: s.spare}
}
