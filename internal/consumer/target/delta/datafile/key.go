package datafile

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/parquet-go/parquet-go"
)

// AppendKey appends the values at some indexes as bytes that are equal only for
// equal values, and that sort as integers, dates, decimals and text do. The
// ranges stored with files depend on this form, so it must never change.
func (r Row) AppendKey(dst []byte, indexes []int) []byte {
	for _, i := range indexes {
		if r[i].IsNull() {
			dst = append(dst, 0)
		} else {
			dst = appendKeyPart(append(dst, 1), r[i])
		}
	}
	return dst
}

func appendKeyPart(dst []byte, v parquet.Value) []byte {
	const signBit = 1 << 63
	switch v.Kind() {
	case parquet.Boolean:
		return v.AppendBytes(dst)
	case parquet.Int32:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int32())^signBit)
	case parquet.Int64:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int64())^signBit)
	case parquet.Float:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(v.Float()))
	case parquet.Double:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Double()))
	case parquet.FixedLenByteArray:
		return append(append(dst, v.ByteArray()[0]^0x80), v.ByteArray()[1:]...)
	}
	for _, b := range v.ByteArray() {
		dst = append(dst, b)
		if b == 0 {
			dst = append(dst, 0xff)
		}
	}
	return append(dst, 0, 0)
}

// rangeBytes keeps long keys from swelling the log.
const rangeBytes = 64

// KeyRange holds the beginnings of a file's least and greatest keys. The zero
// KeyRange has no key in it.
type KeyRange struct{ Min, Max string }

// Include widens the range to a key.
func (r *KeyRange) Include(key []byte) {
	key = key[:min(len(key), rangeBytes)]
	if r.Min == "" || string(key) < r.Min {
		r.Min = string(key)
	}
	if string(key) > r.Max {
		r.Max = string(key)
	}
}

// MayHold reports whether any of the sorted keys is in the range.
func (r KeyRange) MayHold(sorted []string) bool {
	i := sort.SearchStrings(sorted, r.Min)
	return i < len(sorted) && sorted[i][:min(len(sorted[i]), rangeBytes)] <= r.Max
}
