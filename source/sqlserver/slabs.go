package sqlserver

import (
	"sync"

	"github.com/ctcast/ctcast/source"
)

const slabValues = 1024

type slab [slabValues]source.Value

// rowSpace cuts rows from slabs. It is most of what a read allocates, so slabs
// come from a pool, if there is one, and go back once the rows are done with.
type rowSpace struct {
	pool  *sync.Pool
	slabs []*slab
	free  []source.Value
	rows  int
}

func (s *rowSpace) newRow(width int) source.Row {
	// A read of a few rows, as from each of many quiet tables, stays small.
	const fewRows = 8
	if s.rows++; s.rows <= fewRows || width > slabValues/4 {
		return make(source.Row, width)
	}
	if len(s.free) < width {
		var next *slab
		if s.pool != nil {
			next, _ = s.pool.Get().(*slab)
		}
		if next == nil {
			next = new(slab)
		}
		if s.free = next[:]; s.pool != nil {
			s.slabs = append(s.slabs, next)
		}
	}
	row := s.free[:width:width]
	s.free = s.free[width:]
	return row
}

// release invalidates every row.
func (s *rowSpace) release() {
	for _, used := range s.slabs {
		clear(used[:])
		s.pool.Put(used)
	}
	s.slabs, s.free = nil, nil
}
