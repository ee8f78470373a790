package rowfilter

import (
	"slices"

	"github.com/ctcast/ctcast/source"
)

// Verdict says on which side of a filter a version of a row is.
type Verdict uint8

// The verdicts. An image that a change does not have is Outside.
const (
	Outside Verdict = iota
	Inside
	// Unknown is for an old image that lacks a value which the filter tests.
	Unknown
)

// Apply makes a change what it is to a reader of only the rows inside a capture's filter.
//
// An old image that is Unknown keeps only its key. The reader may have that row, and
// must then learn that it is gone.
func Apply(change *source.Change, capture *source.Capture, before, after Verdict) {
	if before == Unknown {
		for i, column := range capture.Columns {
			if !slices.Contains(capture.Key, column.Name) {
				change.Before[i] = source.Value{State: source.Unavailable}
			}
		}
	}
	switch {
	case after == Inside && (before != Outside || capture.OnlyInsertsEnter):
		return
	case before != Outside:
		change.Op, change.After = source.Delete, nil
	case after == Inside:
		change.Op, change.Before = source.Create, nil
	default:
		change.Op = source.Unmatched
		change.Before, change.After = nil, nil
	}
	change.Changed = nil
}
