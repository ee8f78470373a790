package source

import (
	"bytes"
	"cmp"
)

const maxPositionBytes = 46

// Position is a place in a database's log: a commit and, optionally, a row
// within it. Without a row it stands after the whole commit. Both parts are
// ordered as unsigned bytes. The zero Position precedes all others.
type Position struct {
	data      [maxPositionBytes]byte
	commitLen uint8
	rowLen    uint8
}

// NewPosition returns the place of a row in a commit, or the end of the commit
// if row is empty. It panics if the two together are longer than 46 bytes.
func NewPosition(commit, row []byte) Position {
	p := Position{commitLen: uint8(len(commit)), rowLen: uint8(len(row))}
	copy(p.data[:len(commit)], commit)
	copy(p.data[len(commit):len(commit)+len(row)], row)
	return p
}

// Commit returns the bytes that order commits.
func (p *Position) Commit() []byte { return p.data[:p.commitLen] }

// Row returns the bytes that order rows within the commit; none at its end.
func (p *Position) Row() []byte { return p.data[p.commitLen : p.commitLen+p.rowLen] }

// IsZero reports whether p is the place before the whole log.
func (p Position) IsZero() bool { return p.commitLen == 0 }

// InsideCommit reports whether more rows of the same commit may follow p.
func (p Position) InsideCommit() bool { return p.rowLen > 0 }

// SameCommit reports whether p and q belong to one source transaction.
func (p Position) SameCommit(q Position) bool { return bytes.Equal(p.Commit(), q.Commit()) }

// EndOfCommit returns the position after the whole of p's commit.
func (p Position) EndOfCommit() Position { return NewPosition(p.Commit(), nil) }

// Later returns the later of two positions.
func Later(p, q Position) Position {
	if p.Before(q) {
		return q
	}
	return p
}

// Compare returns -1, 0 or +1 as p is before, at or after q in the log.
func (p Position) Compare(q Position) int {
	if order := bytes.Compare(p.Commit(), q.Commit()); order != 0 {
		return order
	}
	if p.rowLen == 0 || q.rowLen == 0 {
		return cmp.Compare(q.rowLen, p.rowLen)
	}
	return bytes.Compare(p.Row(), q.Row())
}

// Before reports whether p comes earlier in the log than q.
func (p Position) Before(q Position) bool { return p.Compare(q) < 0 }

// Mark identifies one point of one history of a database. Positions alone do
// not: after a restore the log issues the same ones again. Only the source that
// made a Mark can read it; the empty Mark claims nothing.
type Mark string
