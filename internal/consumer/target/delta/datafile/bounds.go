package datafile

import (
	"bytes"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// boundBytes is about the most that a page's least or greatest value takes in a file.
const boundBytes = 256

// shortBounds is a type of strings or bytes whose pages have short bounds. The
// library would write each page's extremes in full, and keep them in memory until
// the file ends: for large values, twice the file's uncompressed size.
type shortBounds struct{ parquet.Type }

func (t shortBounds) NewColumnBuffer(column, values int) parquet.ColumnBuffer {
	return shortBoundsBuffer{t.Type.NewColumnBuffer(column, values)}
}

type shortBoundsBuffer struct{ parquet.ColumnBuffer }

func (b shortBoundsBuffer) Page() parquet.Page { return shortBoundsPage{b.ColumnBuffer.Page()} }

type shortBoundsPage struct{ parquet.Page }

func (p shortBoundsPage) Bounds() (least, greatest parquet.Value, ok bool) {
	least, greatest, ok = p.Page.Bounds()
	if !ok {
		return least, greatest, false
	}
	return parquet.ByteArrayValue(lowerBound(least.ByteArray())), parquet.ByteArrayValue(upperBound(greatest.ByteArray())), true
}

// lowerBound returns a value's beginning. Like upperBound, it leaves text valid.
func lowerBound(value []byte) []byte {
	if len(value) <= boundBytes {
		return value
	}
	end := boundBytes
	for end > 0 && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// upperBound returns a value's beginning, up to a character that it raises by one.
func upperBound(value []byte) []byte {
	if len(value) <= boundBytes {
		return value
	}
	for head := value[:boundBytes]; len(head) > 0; {
		last, size := utf8.DecodeLastRune(head)
		head = head[:len(head)-size]
		if last != utf8.RuneError && utf8.ValidRune(last+1) {
			return utf8.AppendRune(bytes.Clone(head), last+1)
		}
	}
	return value
}
