package audit

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/widetext"
	"github.com/ctcast/ctcast/source"
)

// digest stands for a row: a hash for each published column. It is empty for
// a row that is not there. Only digests and keys reach temporary files.
type digest []byte

const hashBytes = 8

// These hashes are reserved, and no value has them.
const (
	// ignoredHash is that of a value which is left out of the comparison.
	ignoredHash = iota
	// unavailableHash is that of a value which a row lacks. It agrees with none.
	unavailableHash
	nullHash
)

func (d digest) at(column int) uint64 { return binary.LittleEndian.Uint64(d[column*hashBytes:]) }

func (d digest) ignore(column int) { binary.LittleEndian.PutUint64(d[column*hashBytes:], ignoredHash) }

// ignoreReplaced leaves out the values that an old row lacks, if its change
// deletes the row or supplies them anew.
func (d digest) ignoreReplaced(after digest) {
	for column := range len(d) / hashBytes {
		replaced := len(after) == 0 || after.at(column) != unavailableHash
		if replaced && d.at(column) == unavailableHash {
			d.ignore(column)
		}
	}
}

// doubled stands for several rows under one key. No row's digest is that short,
// so it agrees with none.
func doubled() digest { return digest{0} }

func (d digest) isDoubled() bool { return len(d) == 1 }

// differing returns the columns in which two present rows disagree.
func (d digest) differing(other digest) []int {
	var columns []int
	for i := range len(d) / hashBytes {
		a, b := d.at(i), other.at(i)
		compared := a != ignoredHash && b != ignoredHash
		if compared && (a != b || a == unavailableHash) {
			columns = append(columns, i)
		}
	}
	return columns
}

// distance is zero for rows that agree, and greatest if only one is there.
func (d digest) distance(other digest) int {
	if len(d) != len(other) {
		return math.MaxInt
	}
	return len(d.differing(other))
}

// hasher gives equal values equal hashes, also where a column's type has been
// widened since a row was published.
type hasher struct {
	seed    maphash.Seed
	scratch []byte
	// replacesNUL gives a NUL in text the hash of U+FFFD.
	replacesNUL bool
}

func newHasher() *hasher { return &hasher{seed: maphash.MakeSeed()} }

func (h *hasher) append(d digest, kind source.Kind, v source.Value) digest {
	hash := uint64(unavailableHash)
	switch v.State {
	case source.Null:
		hash = nullHash
	case source.Present:
		hash = max(maphash.Bytes(h.seed, h.canonical(kind, v)), nullHash+1)
	}
	return binary.LittleEndian.AppendUint64(d, hash)
}

func (h *hasher) canonical(kind source.Kind, v source.Value) []byte {
	const secondsPerDay = 24 * 60 * 60
	if h.replacesNUL && (kind == source.Text || kind == source.Variant) {
		v.Bytes = bytes.ReplaceAll(v.Bytes, []byte{0}, []byte(string(utf8.RuneError)))
	}
	switch kind {
	case source.Text, source.Binary, source.UUID:
		return v.Bytes
	case source.Decimal:
		if bytes.IndexByte(v.Bytes, '.') < 0 {
			return v.Bytes
		}
		return bytes.TrimSuffix(bytes.TrimRight(v.Bytes, "0"), []byte("."))
	case source.Bool, source.Int32, source.Int64:
		h.scratch = strconv.AppendInt(h.scratch[:0], v.Int, 10)
		return h.scratch
	case source.Float32, source.Float64:
		// Minus zero equals zero, and SQLite stores it as that.
		if v.Int == math.MinInt64 {
			v.Int = 0
		}
	case source.Date:
		v.Int *= secondsPerDay
	}
	h.scratch = h.scratch[:0]
	for _, part := range [...]int64{v.Int, int64(v.Nanos), int64(v.Offset)} {
		h.scratch = binary.AppendVarint(h.scratch, part)
	}
	h.scratch = append(h.scratch, v.Bytes...)
	return h.scratch
}

// asPublished applies to a source's value the losses that a user can ask of a
// pipeline. Without being asked, a pipeline publishes no such value at all.
func asPublished(column source.Column, v source.Value) source.Value {
	const millisDigits, microsDigits, nanosPerMicro, nanosPerMilli = 3, 6, 1000, 1_000_000
	switch column.Kind {
	case source.Time, source.DateTime:
		if column.Scale == millisDigits {
			v.Nanos -= v.Nanos % nanosPerMilli
		} else if column.Scale <= microsDigits {
			v.Nanos -= v.Nanos % nanosPerMicro
		}
	case source.Text, source.Variant:
		if !utf8.Valid(v.Bytes) {
			v.Bytes = replaceInvalid(v.Bytes)
		}
	}
	return v
}

// replaceInvalid writes one U+FFFD for each unpaired surrogate or stray byte.
func replaceInvalid(text []byte) []byte {
	valid := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if widetext.StartsWithSurrogate(text) {
			size = 3
		}
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return valid
}
