// Package keyset holds sets and maps of keys that may be larger than memory.
// Keys are changed in any order, and the result is read once at the end.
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
	entryBytes = 64
	fanOut     = 32
)

// Fold returns a key's value after a change. The result must not share memory with change.
// An empty value means that the key is absent. Fold(nil, result) must return result
// again, since that is how a value comes back from a file.
type Fold func(value, change []byte) []byte

// Map keeps its values in memory until they outgrow it. From then on it
// appends every change to one of several temporary files, chosen by the key's
// hash, and replays each file as a Map of its own.
type Map struct {
	fold   Fold
	values map[string][]byte
	bytes  int
	limit  int

	seed  maphash.Seed
	files []*spillFile
}

type spillFile struct {
	file   *os.File
	writer *bufio.Writer
}

// NewMap returns an empty map.
func NewMap(fold Fold) *Map { return newMap(fold, memoryBytes) }

func newMap(fold Fold, limit int) *Map {
	return &Map{fold: fold, values: map[string][]byte{}, limit: limit, seed: maphash.MakeSeed()}
}

// Apply folds a change into a key's value, and keeps neither argument.
func (m *Map) Apply(key, change []byte) error {
	if m.files != nil {
		return m.append(key, change)
	}
	old, present := m.values[string(key)]
	if present {
		m.bytes -= len(key) + len(old) + entryBytes
	}
	value := m.fold(old, change)
	if len(value) == 0 {
		delete(m.values, string(key))
		return nil
	}
	m.values[string(key)] = value
	m.bytes += len(key) + len(value) + entryBytes
	if m.bytes > m.limit && len(m.values) > 1 {
		return m.spill()
	}
	return nil
}

func (m *Map) spill() error {
	for range fanOut {
		file, err := os.CreateTemp("", "ctcast-keys-")
		if err != nil {
			return err
		}
		// Removing the open file now, where the system allows it, leaves no keys behind after a kill.
		_ = os.Remove(file.Name())
		m.files = append(m.files, &spillFile{file: file, writer: bufio.NewWriterSize(file, 32<<10)})
	}
	for key, value := range m.values {
		if err := m.append([]byte(key), value); err != nil {
			return err
		}
	}
	m.values = nil
	return nil
}

// append writes the key and the change, each after its length.
func (m *Map) append(key, change []byte) error {
	w := m.files[maphash.Bytes(m.seed, key)%fanOut].writer
	record := append(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(key))), key...)
	_, err := w.Write(append(binary.AppendUvarint(record, uint64(len(change))), change...))
	return err
}

// Each hands over the present keys and their values, in no order.
func (m *Map) Each(each func(key, value []byte) error) error {
	for _, f := range m.files {
		if err := m.eachInFile(f, each); err != nil {
			return err
		}
	}
	for key, value := range m.values {
		if err := each([]byte(key), value); err != nil {
			return err
		}
	}
	return nil
}

func (m *Map) eachInFile(f *spillFile, each func(key, value []byte) error) error {
	if err := f.writer.Flush(); err != nil {
		return err
	}
	if _, err := f.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	part := newMap(m.fold, m.limit)
	defer part.Close()
	reader := bufio.NewReader(f.file)
	for {
		key, err := readBytes(reader)
		if errors.Is(err, io.EOF) {
			return part.Each(each)
		}
		if err != nil {
			return err
		}
		change, err := readBytes(reader)
		if err != nil {
			return err
		}
		if err := part.Apply(key, change); err != nil {
			return err
		}
	}
}

func readBytes(reader *bufio.Reader) ([]byte, error) {
	length, err := binary.ReadUvarint(reader)
	if err != nil {
		return nil, err
	}
	data := make([]byte, length)
	_, err = io.ReadFull(reader, data)
	return data, err
}

// Close removes the temporary files.
func (m *Map) Close() {
	for _, f := range m.files {
		// Their content is no longer wanted, and they are usually removed already.
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
	}
	m.files, m.values = nil, nil
}
