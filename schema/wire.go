package schema

import (
	"encoding/binary"
	"errors"
	"math"
)

// errDamaged does not quote the data.
var errDamaged = errors.New("is cut short or does not follow its schema")

// wire reads Avro's primitive types from the front of a message. goavro would
// build a map for each record and union, at five times the cost. Once a read has
// failed, the others return zeros.
type wire struct {
	data    []byte
	damaged bool
}

func (w *wire) fail() { w.data, w.damaged = nil, true }

func (w *wire) rest() ([]byte, error) {
	if w.damaged {
		return nil, errDamaged
	}
	return w.data, nil
}

func (w *wire) long() int64 {
	n, size := binary.Varint(w.data)
	if size <= 0 {
		w.fail()
		return 0
	}
	w.data = w.data[size:]
	return n
}

func (w *wire) int() int64 {
	n := w.long()
	if n < math.MinInt32 || n > math.MaxInt32 {
		w.fail()
	}
	return n
}

// take returns a part of the message, not a copy.
func (w *wire) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(w.data)) {
		w.fail()
		return nil
	}
	taken, w.data = w.data[:n], w.data[n:]
	return taken
}

// fixed reads a little-endian number of some bytes.
func (w *wire) fixed(size int64) uint64 {
	var wide [8]byte
	copy(wide[:], w.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

func (w *wire) bytes() []byte { return w.take(w.long()) }

func (w *wire) text() string { return string(w.bytes()) }

// present reads the branch of a union with null.
func (w *wire) present() bool {
	branch := w.fixed(1)
	if branch != nullBranch && branch != valueBranch {
		w.fail()
	}
	return branch == valueBranch
}

func (w *wire) optionalText() string {
	if !w.present() {
		return ""
	}
	return w.text()
}
