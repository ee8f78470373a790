package store

import "io"

// spoolBlock trades the number of requests against bytes fetched in vain.
const spoolBlock = 2 << 20

// spool reads an object through a temporary file, a block at a time. Parquet
// readers make many small reads, and one that wants only the key's columns
// should not pay for the others.
type spool struct {
	*scratch
	size    int64
	fetched []bool
	fetch   func(to io.Writer, offset, length int64) error
}

func newSpool(size int64, fetch func(to io.Writer, offset, length int64) error) (File, error) {
	file, err := newScratch()
	if err != nil {
		return nil, err
	}
	return &spool{scratch: file, size: size, fetched: make([]bool, size/spoolBlock+1), fetch: fetch}, nil
}

func (s *spool) ReadAt(data []byte, offset int64) (int, error) {
	end := min(offset+int64(len(data)), s.size)
	for block := max(offset, 0) / spoolBlock; block*spoolBlock < end; block++ {
		if s.fetched[block] {
			continue
		}
		start := block * spoolBlock
		if err := s.fetch(io.NewOffsetWriter(s.file, start), start, min(spoolBlock, s.size-start)); err != nil {
			return 0, err
		}
		s.fetched[block] = true
	}
	return s.file.ReadAt(data, offset)
}

func (s *spool) Size() int64 { return s.size }
