package avro

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

// ErrDamaged means that a message cannot be decoded. It never quotes the data.
var ErrDamaged = errors.New("is cut short or does not follow its schema")

// Wire reads Avro's primitive types from the front of a message. It exists because
// goavro builds a map for each record and union, at five times the cost. Once a read has
// failed, all later ones return zeros.
type Wire struct {
	Data    []byte
	Damaged bool
}

// Fail marks the message as damaged.
func (w *Wire) Fail() { w.Data, w.Damaged = nil, true }

// Rest returns what is unread, or ErrDamaged if a read has failed.
func (w *Wire) Rest() ([]byte, error) {
	if w.Damaged {
		return nil, ErrDamaged
	}
	return w.Data, nil
}

// Long reads a 64-bit integer.
func (w *Wire) Long() int64 {
	n, size := binary.Varint(w.Data)
	if size <= 0 {
		w.Fail()
		return 0
	}
	w.Data = w.Data[size:]
	return n
}

// Int reads an integer that must fit 32 bits.
func (w *Wire) Int() int64 {
	n := w.Long()
	if n < math.MinInt32 || n > math.MaxInt32 {
		w.Fail()
	}
	return n
}

// take returns a part of the message, not a copy.
func (w *Wire) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(w.Data)) {
		w.Fail()
		return nil
	}
	taken, w.Data = w.Data[:n], w.Data[n:]
	return taken
}

// Fixed reads a little-endian number of some bytes.
func (w *Wire) Fixed(size int64) uint64 {
	var wide [8]byte
	copy(wide[:], w.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

// Bytes returns a part of the message, not a copy.
func (w *Wire) Bytes() []byte { return w.take(w.Long()) }

// Text reads a string.
func (w *Wire) Text() string { return string(w.Bytes()) }

// Present reads the branch of a union with null.
func (w *Wire) Present() bool {
	branch := w.Fixed(1)
	if branch != NullBranch && branch != ValueBranch {
		w.Fail()
	}
	return branch == ValueBranch
}

// Items reads the counts of an array, and yields once for each item, which the
// caller must then read. An item that takes no bytes counts as damage, because a
// huge count of those would be endless work.
func (w *Wire) Items() iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for count := w.Long(); count != 0; count = w.Long() {
			if count < 0 {
				count = -count
				w.Long() // the block's length in bytes follows a negated count
			}
			for range count {
				unread := len(w.Data)
				if !yield(struct{}{}) {
					return
				}
				if w.Damaged || len(w.Data) == unread {
					w.Fail()
					return
				}
			}
		}
	}
}

// OptionalText is the inverse of AppendOptional.
func (w *Wire) OptionalText() string {
	if !w.Present() {
		return ""
	}
	return w.Text()
}
