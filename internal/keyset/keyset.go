// Package keyset is a set of keys that may be larger than memory. Keys are put
// in and taken out in any order, and the members are read once at the end.
package keyset

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"io"
	"os"
)

const (
	memoryBytes = 8 << 20
	// entryBytes is about what a map spends on a key besides its bytes.
	entryBytes = 48
	fanOut     = 32
)

// Set keeps its members in memory until they outgrow it. From then on it
// appends every change to one of several temporary files, chosen by the key's
// hash, and replays each file as a Set of its own.
type Set struct {
	members map[string]struct{}
	bytes   int
	limit   int

	seed  maphash.Seed
	files []*spillFile
}

type spillFile struct {
	file   *os.File
	writer *bufio.Writer
}

// New returns an empty set.
func New() *Set { return withLimit(memoryBytes) }

func withLimit(bytes int) *Set {
	return &Set{members: map[string]struct{}{}, limit: bytes, seed: maphash.MakeSeed()}
}

// Set puts a key in or takes it out.
func (s *Set) Set(key []byte, member bool) error {
	if s.files != nil {
		return s.append(key, member)
	}
	_, present := s.members[string(key)]
	switch {
	case member == present:
	case present:
		delete(s.members, string(key))
		s.bytes -= len(key) + entryBytes
	default:
		s.members[string(key)] = struct{}{}
		if s.bytes += len(key) + entryBytes; s.bytes > s.limit && len(s.members) > 1 {
			return s.spill()
		}
	}
	return nil
}

func (s *Set) spill() error {
	for range fanOut {
		file, err := os.CreateTemp("", "ctcast-keys-")
		if err != nil {
			return err
		}
		// Where an open file can be removed, a kill then leaves no keys behind.
		_ = os.Remove(file.Name())
		s.files = append(s.files, &spillFile{file: file, writer: bufio.NewWriterSize(file, 32<<10)})
	}
	for key := range s.members {
		if err := s.append([]byte(key), true); err != nil {
			return err
		}
	}
	s.members = nil
	return nil
}

// append writes the key's length, doubled, plus one for a member; then the key.
func (s *Set) append(key []byte, member bool) error {
	w := s.files[maphash.Bytes(s.seed, key)%fanOut].writer
	head := uint64(len(key)) << 1
	if member {
		head |= 1
	}
	_, err := w.Write(append(binary.AppendUvarint(w.AvailableBuffer(), head), key...))
	return err
}

// Drain hands over the members in batches of at most size, in no order.
func (s *Set) Drain(size int, each func([][]byte) error) error {
	for _, f := range s.files {
		if err := s.drainFile(f, size, each); err != nil {
			return err
		}
	}
	var batch [][]byte
	left := len(s.members)
	for key := range s.members {
		batch = append(batch, []byte(key))
		if left--; left == 0 || len(batch) == size {
			if err := each(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return nil
}

func (s *Set) drainFile(f *spillFile, size int, each func([][]byte) error) error {
	if err := f.writer.Flush(); err != nil {
		return err
	}
	if _, err := f.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	part := withLimit(s.limit)
	defer part.Close()
	reader := bufio.NewReader(f.file)
	for {
		head, err := binary.ReadUvarint(reader)
		if errors.Is(err, io.EOF) {
			return part.Drain(size, each)
		}
		if err != nil {
			return err
		}
		key := make([]byte, head>>1)
		if _, err := io.ReadFull(reader, key); err != nil {
			return err
		}
		if err := part.Set(key, head&1 == 1); err != nil {
			return err
		}
	}
}

// Close removes the temporary files.
func (s *Set) Close() {
	for _, f := range s.files {
		// Their content is no longer wanted, and they are usually removed already.
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
	}
	s.files = nil
}
