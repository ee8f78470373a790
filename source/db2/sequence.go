package db2

import (
	"encoding/hex"
	"math/big"

	"github.com/ctcast/ctcast/source"
)

const sequenceBytes = 16

// sequence is a place in the log. One of ten bytes has zeros put before it, as
// IBM's migration to sixteen does, so that positions outlast that migration.
type sequence [sequenceBytes]byte

func sequenceOf(stored []byte) (s sequence) {
	stored = stored[max(len(stored)-sequenceBytes, 0):]
	copy(s[sequenceBytes-len(stored):], stored)
	return s
}

func commitOf(at source.Position) sequence { return sequenceOf(at.Commit()) }

// stored returns the sequence at the database's width. Db2 would pad the
// shorter of two values with blanks.
func (s sequence) stored(width int) []byte { return s[sequenceBytes-width:] }

// end is the position after the commit with this sequence.
func (s sequence) end() source.Position { return source.NewPosition(s[:], nil) }

// previous is the last sequence before this one, which must not be zero.
func (s sequence) previous() sequence {
	return sequenceOf(new(big.Int).Sub(s.number(), big.NewInt(1)).Bytes())
}

func (s sequence) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

func (s *sequence) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(sequenceBytes) {
		return hex.ErrLength
	}
	_, err := hex.Decode(s[:], text)
	return err
}

// AppendCommitLSN appends the IBMSNAP_COMMITSEQ of a position.
func (s *Source) AppendCommitLSN(dst []byte, at source.Position) []byte {
	return appendSequence(dst, commitOf(at))
}

// AppendChangeLSN appends the IBMSNAP_INTENTSEQ of a position.
func (s *Source) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return appendSequence(dst, sequenceOf(at.Row()))
}

// appendSequence groups the digits as Debezium does.
func appendSequence(dst []byte, s sequence) []byte {
	dst = append(hex.AppendEncode(dst, s[:4]), ':')
	dst = append(hex.AppendEncode(dst, s[4:8]), ':')
	return hex.AppendEncode(dst, s[8:])
}
