package keyset

import "bytes"

// Set is a Map whose keys are only in or out.
type Set struct{ *Map }

// New returns an empty set.
func New() *Set { return withLimit(memoryBytes) }

func withLimit(limit int) *Set {
	return &Set{newMap(func(_, change []byte) []byte { return bytes.Clone(change) }, limit)}
}

// Set puts a key in or takes it out.
func (s *Set) Set(key []byte, member bool) error {
	if member {
		return s.Apply(key, []byte{1})
	}
	return s.Apply(key, nil)
}

// Drain hands over the keys in batches of at most size, in no order.
func (m *Map) Drain(size int, each func([][]byte) error) error {
	var batch [][]byte
	err := m.Each(func(key, _ []byte) error {
		batch = append(batch, key)
		if len(batch) < size {
			return nil
		}
		full := batch
		batch = nil
		return each(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return each(batch)
}
