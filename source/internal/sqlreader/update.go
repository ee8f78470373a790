package sqlreader

import (
	"slices"

	"github.com/ctcast/ctcast/source"
)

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

// NullHint marks an Unavailable value of an update that has either set it to NULL or
// left it as it was. It says how strong the signs of a NULL are.
type NullHint int64

// The hints. Any other value has none, which is zero.
const (
	// PossiblyNull has no sign either way.
	PossiblyNull NullHint = iota + 1
	// SomeNull is in an update that shows no change, and so has probably set one such value to NULL.
	SomeNull
	// ProbablyNull is flagged as set, by a mask that may be wrong.
	ProbablyNull
)

// Value returns an Unavailable value with the hint.
func (h NullHint) Value() source.Value { return source.Value{State: source.Unavailable, Int: int64(h)} }

// HintOf returns a value's hint.
func HintOf(value source.Value) NullHint {
	if value.State != source.Unavailable {
		return 0
	}
	return NullHint(value.Int)
}

// MaySet reports whether an update has, or may have, set a column.
func MaySet(change *source.Change, column int) bool {
	return HintOf(change.After[column]) != 0 || slices.Contains(change.Changed, column)
}
