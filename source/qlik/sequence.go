package qlik

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

const (
	sequenceDigits = 35
	// A position holds two digits in each byte, so that it prints as a zero and the sequence.
	commitBytes = (sequenceDigits + 1) / 2
	rowBytes    = 1

	secondsLayout = "20060102150405"
	hundredth     = 10 * time.Millisecond
)

// sequence is a change_seq: a time in UTC to the hundredth of a second, and a
// counter. Sequences sort as text, and the empty one precedes all others.
type sequence string

func parseSequence(text string) (sequence, error) {
	valid := len(text) == sequenceDigits
	for _, digit := range []byte(text) {
		valid = valid && '0' <= digit && digit <= '9'
	}
	if !valid {
		return "", source.Errorf(source.ErrUnreadable, "a row's change_seq is not %d digits, so Replicate did not write it; delete that row", sequenceDigits)
	}
	return sequence(text), nil
}

func sequenceAt(at source.Position) sequence {
	digits := hex.EncodeToString(at.Commit())
	if strings.Trim(digits, "0") == "" {
		return ""
	}
	return sequence(digits[1:])
}

// lastSequenceOf returns the greatest sequence of a moment.
func lastSequenceOf(moment time.Time) sequence {
	moment = moment.UTC()
	prefix := fmt.Sprintf("%s%02d", moment.Format(secondsLayout), moment.Nanosecond()/int(hundredth))
	return sequence(prefix + strings.Repeat("9", sequenceDigits-len(prefix)))
}

// position returns the place of one of the sequence's changes, or without a row its end.
func (s sequence) position(row ...byte) source.Position {
	var commit [commitBytes]byte
	for i := range len(s) {
		commit[(i+1)/2] |= (s[i] - '0') << (4 * (i % 2))
	}
	return source.NewPosition(commit[:], row)
}

// time is usually that of the commit in Replicate's own source.
func (s sequence) time() time.Time {
	number := func(from, to int) (n int) {
		for _, digit := range []byte(s[from:to]) {
			n = 10*n + int(digit-'0')
		}
		return n
	}
	return time.Date(number(0, 4), time.Month(number(4, 6)), number(6, 8),
		number(8, 10), number(10, 12), number(12, 14), number(14, 16)*int(hundredth), time.UTC)
}

// AppendCommitLSN appends a position's change_seq.
func (*Source) AppendCommitLSN(dst []byte, at source.Position) []byte {
	if at.IsZero() {
		return dst
	}
	commit := at.Commit()
	return hex.AppendEncode(append(dst, '0'+commit[0]), commit[1:])
}

// AppendChangeLSN appends the same, as Replicate numbers changes and not commits.
func (s *Source) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return s.AppendCommitLSN(dst, at)
}
