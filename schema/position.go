package schema

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/ctcast/ctcast/source"
)

// Position orders the events of one table. Of the events with one key, the one
// with the greatest position has the row's latest state.
//
// It is lower-case hex, and is compared as text. Its fields are the table's
// generation, the commit, the row within the commit, and a Part.
type Position string

// Part is the last byte of a Position. It orders events that share a place in the log.
type Part byte

// The parts, in order.
const (
	// PartChange is a change, or the delete of a key that a change replaced.
	PartChange Part = iota
	// PartNewKey is the create that follows the delete of a changed key.
	PartNewKey
	// PartLoadedRow is a row that was read from the table after the whole commit.
	PartLoadedRow
	// PartSweptKey is the delete of a key that the table no longer has.
	PartSweptKey
)

const (
	generationDigits = 8
	partDigits       = 2
)

// AppendPosition appends the text of a Position. Rows have rowBytes in this source.
func AppendPosition(dst []byte, generation uint32, at *source.Position, rowBytes int, part Part) []byte {
	dst = appendPrefix(dst, generation, at)
	dst = hex.AppendEncode(dst, at.Row())
	if !at.InsideCommit() {
		for range rowBytes {
			dst = append(dst, "ff"...) // after every row of the commit
		}
	}
	return hex.AppendEncode(dst, []byte{byte(part)})
}

// PositionPrefix returns how the positions in one commit of a generation begin.
// With the zero source.Position, it returns how all of that generation's begin.
func PositionPrefix(generation uint32, commit source.Position) Position {
	return Position(appendPrefix(nil, generation, &commit))
}

func appendPrefix(dst []byte, generation uint32, at *source.Position) []byte {
	var raw [generationDigits / 2]byte
	binary.BigEndian.PutUint32(raw[:], generation)
	return hex.AppendEncode(hex.AppendEncode(dst, raw[:]), at.Commit())
}

// Generation returns zero for text that is no position.
func (p Position) Generation() uint32 {
	var raw [generationDigits / 2]byte
	if len(p) < generationDigits {
		return 0
	}
	if _, err := hex.Decode(raw[:], []byte(p[:generationDigits])); err != nil {
		return 0
	}
	return binary.BigEndian.Uint32(raw[:])
}

// Place returns the position without its Part.
func (p Position) Place() Position { return p[:max(0, len(p)-partDigits)] }

// Is reports whether the position ends in a Part.
func (p Position) Is(part Part) bool {
	var digits [partDigits]byte
	hex.Encode(digits[:], []byte{byte(part)})
	return string(p[len(p.Place()):]) == string(digits[:])
}
