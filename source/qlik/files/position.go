package files

import (
	"encoding/hex"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
)

// The commit of a position is a file's stamp and then a sequence, two digits in each byte.
const (
	stampDigits = 18
	stampBytes  = stampDigits / 2
	commitBytes = stampBytes + replicate.CommitBytes
)

// stamp is the time in a change file's name, padded with zeros. Stamps sort as text.
type stamp string

const (
	// beforeFiles precedes the stamp of every file, and afterFiles follows it.
	beforeFiles stamp = "000000000000000000"
	afterFiles  stamp = "999999999999999999"
	// startOfFile precedes every sequence in a file, and endOfFile follows it.
	startOfFile replicate.Sequence = "00000000000000000000000000000000000"
	endOfFile   replicate.Sequence = "99999999999999999999999999999999999"
)

func parseStamp(stem string) (stamp, bool) {
	day, clock, _ := strings.Cut(stem, "-")
	digits := day + clock
	valid := len(day) == len("20060102") && len(clock) >= len("150405") && len(digits) <= stampDigits && strings.Trim(digits, "0123456789") == ""
	if !valid {
		return "", false
	}
	return stamp(digits) + beforeFiles[len(digits):], true
}

// point is a position taken apart.
type point struct {
	file     stamp
	sequence replicate.Sequence
}

func pointAt(at source.Position) point {
	commit := at.Commit()
	if len(commit) != commitBytes {
		return point{file: beforeFiles}
	}
	return point{stamp(hex.EncodeToString(commit[:stampBytes])), replicate.SequenceAt(source.NewPosition(commit[stampBytes:], nil))}
}

func (p point) before(q point) bool {
	return p.file < q.file || p.file == q.file && p.sequence < q.sequence
}

func (p point) position() source.Position { return p.file.place(p.sequence.Position()) }

func (f stamp) end() point { return point{f, endOfFile} }

// place puts the position of a sequence, or of one of its changes, into a file.
func (f stamp) place(at source.Position) source.Position {
	var commit [commitBytes]byte
	for i := range stampBytes {
		commit[i] = (f[2*i]-'0')<<4 | (f[2*i+1] - '0')
	}
	copy(commit[stampBytes:], at.Commit())
	return source.NewPosition(commit[:], at.Row())
}

// AppendCommitLSN appends a position's change_seq.
func (s *Source) AppendCommitLSN(dst []byte, at source.Position) []byte {
	if at.IsZero() {
		return dst
	}
	return replicate.LSNs{}.AppendCommitLSN(dst, source.NewPosition(at.Commit()[stampBytes:], nil))
}

// AppendChangeLSN appends the same, as Replicate numbers changes and not commits.
func (s *Source) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return s.AppendCommitLSN(dst, at)
}
