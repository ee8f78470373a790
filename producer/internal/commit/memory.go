package commit

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The sizes of the largest blocks.
const (
	blockBytes   = 64 << 10
	blockHeaders = 256
	blockRecords = 64
)

// shelves is how many partitions have blocks of their own. The client goes through one
// partition at a time, which is much faster if its records lie next to each other.
const shelves = 8

// memory hands out a batch's records and their contents, from blocks that it keeps.
// Unlike growing slices it leaves no outgrown copies behind, which the records would keep alive.
type memory struct {
	// blocks is nil until it is needed. A batch shares it with its parts.
	blocks  *blocks
	shelves [shelves]shelf
}

// shelf is what is left of the blocks that some partitions have taken last.
type shelf struct {
	blocks  *blocks
	data    []byte
	headers []kgo.RecordHeader
	records []kgo.Record
}

func (m *memory) shelfOf(partition int32) *shelf {
	s := &m.shelves[partition%shelves]
	s.blocks = m.ownBlocks()
	return s
}

type blocks struct {
	data    blockList[byte]
	headers blockList[kgo.RecordHeader]
	records blockList[kgo.Record]
}

func (m *memory) ownBlocks() *blocks {
	if m.blocks == nil {
		m.blocks = &blocks{}
	}
	return m.blocks
}

func (m *memory) borrowFrom(owner *memory) { m.blocks = owner.ownBlocks() }

// keep returns a copy. Nil stays nil, which Kafka tells from empty.
func (s *shelf) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	kept := s.blocks.data.cut(&s.data, len(data), blockBytes)
	copy(kept, data)
	return kept
}

func (s *shelf) newHeaders(n int) []kgo.RecordHeader {
	return s.blocks.headers.cut(&s.headers, n, blockHeaders)
}

// newRecord returns a zero record.
func (s *shelf) newRecord() *kgo.Record {
	return &s.blocks.records.cut(&s.records, 1, blockRecords)[0]
}

// reset takes back all that was handed out.
func (m *memory) reset() {
	b := m.ownBlocks()
	for _, block := range b.records.all[:b.records.used] {
		clear(block)
	}
	b.data.used = 0
	b.headers.used = 0
	b.records.used = 0
	*m = memory{blocks: b}
}

type blockList[T any] struct {
	mu   sync.Mutex
	all  [][]T
	used int
}

// cut takes n elements from the rest of a block, or else from the next block.
func (l *blockList[T]) cut(rest *[]T, n, largest int) []T {
	if n > largest/4 {
		return make([]T, n)
	}
	for n > len(*rest) || *rest == nil {
		*rest = l.next(largest)
	}
	taken := (*rest)[:n:n]
	*rest = (*rest)[n:]
	return taken
}

// next begins with small blocks, so that a quiet pipeline stays small.
func (l *blockList[T]) next(largest int) []T {
	const doublings = 4
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used == len(l.all) {
		l.all = append(l.all, make([]T, largest>>max(0, doublings-l.used/shelves)))
	}
	l.used++
	return l.all[l.used-1]
}
