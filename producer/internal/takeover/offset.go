package takeover

import (
	"github.com/ctcast/ctcast/source"
)

// verdict is what the connector's offset says of a change.
type verdict int

const (
	// notCovered changes lie beyond the offset, so only the topic can tell.
	notCovered verdict = iota
	// sentIfClean is the offset's own change. Only a clean stop shows that all its records were sent.
	sentIfClean
	surelySent
)

// offsetRule judges one table's changes, in log order. The connector merges
// tables by change LSN, which within a table steps back in a deferred update.
type offsetRule struct {
	offset Offset
	// rows counts the change table's rows that have the offset's change LSN.
	rows int
	// passed says that a greater LSN was seen, and ambiguous that the LSNs then stepped back.
	passed, ambiguous bool
}

func (r *offsetRule) judge(change eventID) verdict {
	switch lsn := r.offset.ChangeLSN; {
	case r.offset.Commit.Before(change.commit):
		return notCovered
	case change.commit != r.offset.Commit || lsn == "":
		return surelySent
	case change.changeLSN > lsn:
		r.passed = true
		return notCovered
	case change.changeLSN < lsn && !r.passed && r.rows == 0:
		return surelySent
	case change.changeLSN < lsn || r.passed:
		r.ambiguous = true
		return notCovered
	}
	r.rows++
	if change.op == source.Update {
		r.rows++
	}
	if r.rows <= r.offset.Rows {
		return sentIfClean
	}
	return notCovered
}
