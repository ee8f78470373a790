package rowfilter

import "github.com/ctcast/ctcast/source"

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
func Apply(change *source.Change, capture *source.Capture, before, after Verdict) {
	if before == Unknown {
		change.Before, change.Undecided = nil, true
	}
	switch {
	case after == Inside && (before != Outside || capture.OnlyInsertsEnter):
		return
	case before == Inside:
		change.Op, change.After = source.Delete, nil
	case after == Inside:
		change.Op, change.Before = source.Create, nil
	default:
		change.Op = source.Unmatched
		change.Before, change.After = nil, nil
	}
	change.Changed = nil
}
