package openedge

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/ctcast/ctcast/source"
)

const sequenceBytes = 8

// positionAt returns the position of a _Change-Sequence. Zero precedes them all.
func positionAt(sequence int64) source.Position {
	var commit [sequenceBytes]byte
	binary.BigEndian.PutUint64(commit[:], uint64(sequence))
	return source.NewPosition(commit[:], nil)
}

func sequenceAt(at source.Position) int64 {
	if len(at.Commit()) != sequenceBytes {
		return 0
	}
	// A position that the user set must leave room for sums.
	return int64(min(binary.BigEndian.Uint64(at.Commit()), math.MaxInt64/2))
}

// AppendCommitLSN appends a position's _Change-Sequence, in decimal.
func (*Source) AppendCommitLSN(dst []byte, at source.Position) []byte {
	return strconv.AppendInt(dst, sequenceAt(at), 10)
}

// AppendChangeLSN appends the same, as OpenEdge numbers changes and not commits.
func (s *Source) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return s.AppendCommitLSN(dst, at)
}
