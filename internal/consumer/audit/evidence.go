package audit

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/ctcast/ctcast/internal/keyset"
)

// suspect is what is known of a key on which the source and the copy disagree.
type suspect struct {
	source, copy digest
	// changed says that the key has had events since the copy was read. Of the row's
	// versions in those events, last is the newest, nearSource is the most like the source's
	// row, and nearCopy is the most like the copy's.
	changed                    bool
	last, nearSource, nearCopy digest
}

// witness takes note of an event.
func (s *suspect) witness(before, after digest) {
	if !s.changed {
		s.changed = true
		s.nearSource = before
		s.nearCopy = before
	}
	for _, version := range []digest{before, after} {
		if s.source.distance(version) < s.source.distance(s.nearSource) {
			s.nearSource = version
		}
		if s.copy.distance(version) < s.copy.distance(s.nearCopy) {
			s.nearCopy = version
		}
	}
	s.last = after
}

// mismatch returns what the row should be and what it is, leaving out whatever
// its changes explain. The two agree if they explain all.
func (s *suspect) mismatch() (want, got digest) {
	switch {
	case !s.changed:
		return s.source, s.copy
	case s.source.distance(s.nearSource) > 0:
		return s.source, s.nearSource
	default:
		return s.nearCopy, s.copy
	}
}

// The first byte of a change to the evidence says what it is.
const (
	tagCopy = iota
	tagStored
	tagSource
	tagEvent
	tagQuietSuspect
	tagChangedSuspect
)

func pack(tag byte, digests ...digest) []byte {
	size := 1
	for _, d := range digests {
		size += binary.MaxVarintLen16 + len(d)
	}
	packed := append(make([]byte, 0, size), tag)
	for _, d := range digests {
		packed = append(binary.AppendUvarint(packed, uint64(len(d))), d...)
	}
	return packed
}

func unpack(packed []byte, digests ...*digest) {
	rest := packed[1:]
	for _, d := range digests {
		length, n := binary.Uvarint(rest)
		*d, rest = rest[n:n+int(length)], rest[n+int(length):]
	}
}

func (s *suspect) pack() []byte {
	tag := byte(tagQuietSuspect)
	if s.changed {
		tag = tagChangedSuspect
	}
	return pack(tag, s.source, s.copy, s.last, s.nearSource, s.nearCopy)
}

func unpackSuspect(packed []byte) (s suspect) {
	if len(packed) > 0 {
		s.changed = packed[0] == tagChangedSuspect
		unpack(packed, &s.source, &s.copy, &s.last, &s.nearSource, &s.nearCopy)
	}
	return s
}

// fold drops a key as soon as both sides agree on it. So it needs the copy's
// rows first, then the source's, then the events.
func fold(value, change []byte) []byte {
	s := unpackSuspect(value)
	switch change[0] {
	case tagCopy:
		unpack(change, &s.copy)
	case tagStored:
		if len(s.copy) > 0 {
			s.copy = doubled()
		} else {
			unpack(change, &s.copy)
		}
	case tagSource:
		unpack(change, &s.source)
	case tagEvent:
		var before, after digest
		unpack(change, &before, &after)
		s.witness(before, after)
	default:
		return bytes.Clone(change)
	}
	if s.source.distance(s.copy) == 0 {
		return nil
	}
	return s.pack()
}

// evidence holds the suspects of one round, in bounded memory.
type evidence struct{ keys *keyset.Map }

func newEvidence() evidence { return evidence{keyset.NewMap(fold)} }

func (e evidence) copyHas(key []byte, row digest) error {
	return noRoom(e.keys.Apply(key, pack(tagCopy, row)))
}

// targetHas is copyHas for a copy in which no row replaces another.
func (e evidence) targetHas(key []byte, row digest) error {
	return noRoom(e.keys.Apply(key, pack(tagStored, row)))
}

func (e evidence) sourceHas(key []byte, row digest) error {
	return noRoom(e.keys.Apply(key, pack(tagSource, row)))
}

func (e evidence) topicHas(key []byte, before, after digest) error {
	before.ignoreReplaced(after)
	return noRoom(e.keys.Apply(key, pack(tagEvent, before, after)))
}

func (e evidence) each(each func(key []byte, s suspect) error) error {
	return e.keys.Each(func(key, value []byte) error { return each(key, unpackSuspect(value)) })
}

// suspects returns new evidence without the keys that agree, and its size.
func (e evidence) suspects() (_ evidence, count int64, _ error) {
	few := newEvidence()
	err := e.keys.Each(func(key, value []byte) error {
		count++
		return few.keys.Apply(key, value)
	})
	return few, count, noRoom(err)
}

func (e evidence) close() { e.keys.Close() }

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting the keys failed: %w; point TMPDIR at a directory that is writable and has room for them", err)
}
