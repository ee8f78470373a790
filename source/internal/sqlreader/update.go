package sqlreader

import "github.com/ctcast/ctcast/source"

// Bitmap flags columns, from the lowest bit of its first byte on.
type Bitmap []byte

// Has reports whether a bit is set. Those outside the bitmap are not.
func (m Bitmap) Has(bit int) bool { return bit >= 0 && bit/8 < len(m) && m[bit/8]>>(bit%8)&1 == 1 }

// ShareValue gives both images of an unchanged column the value that either has.
// It reports false if neither has one.
func ShareValue(before, after *source.Value) bool {
	switch {
	case after.State == source.Present:
		*before = *after
	case before.State == source.Present:
		*after = *before
	default:
		return false
	}
	return true
}
