package replicate

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// The sizes of a sequence, and of the parts of its position.
const (
	SequenceDigits = 35
	// A position holds two digits in each byte, so that its hex is a zero and the sequence.
	CommitBytes = (SequenceDigits + 1) / 2
	RowBytes    = 1
)

const (
	secondsLayout = "20060102150405"
	hundredth     = 10 * time.Millisecond
)

// Sequence is a change_seq: a time in UTC to the hundredth of a second, and a
// counter. Sequences sort as text, and the empty one precedes all others.
type Sequence string

// ParseSequence fails with ErrForeignRow unless the text is a change_seq.
func ParseSequence(text string) (Sequence, error) {
	valid := len(text) == SequenceDigits
	for _, digit := range []byte(text) {
		valid = valid && '0' <= digit && digit <= '9'
	}
	if !valid {
		return "", source.Errorf(ErrForeignRow, "a row's change_seq is not %d digits, so Replicate did not write it", SequenceDigits)
	}
	return Sequence(text), nil
}

// SequenceAt is the reverse of Position.
func SequenceAt(at source.Position) Sequence {
	digits := hex.EncodeToString(at.Commit())
	if strings.Trim(digits, "0") == "" {
		return ""
	}
	return Sequence(digits[1:])
}

// LastSequenceOf returns the greatest sequence of a moment.
func LastSequenceOf(moment time.Time) Sequence {
	moment = moment.UTC()
	prefix := fmt.Sprintf("%s%02d", moment.Format(secondsLayout), moment.Nanosecond()/int(hundredth))
	return Sequence(prefix + strings.Repeat("9", SequenceDigits-len(prefix)))
}

// Position returns the place of one of the sequence's changes, or without a row its end.
func (s Sequence) Position(row ...byte) source.Position {
	var commit [CommitBytes]byte
	for i := range len(s) {
		commit[(i+1)/2] |= (s[i] - '0') << (4 * (i % 2))
	}
	return source.NewPosition(commit[:], row)
}

// Moment returns the digits of the sequence's time.
func (s Sequence) Moment() string { return string(s[:min(len(s), len(secondsLayout)+2)]) }

// Time is usually that of the commit in Replicate's own source.
func (s Sequence) Time() time.Time {
	number := func(from, to int) (n int) {
		for _, digit := range []byte(s[from:to]) {
			n = 10*n + int(digit-'0')
		}
		return n
	}
	return time.Date(number(0, 4), time.Month(number(4, 6)), number(6, 8),
		number(8, 10), number(10, 12), number(12, 14), number(14, 16)*int(hundredth), time.UTC)
}

// LSNs prints positions for the envelope. A source embeds it.
type LSNs struct{}

// AppendCommitLSN appends a position's change_seq.
func (LSNs) AppendCommitLSN(dst []byte, at source.Position) []byte {
	if at.IsZero() {
		return dst
	}
	commit := at.Commit()
	return hex.AppendEncode(append(dst, '0'+commit[0]), commit[1:])
}

// AppendChangeLSN appends the same, as Replicate numbers changes and not commits.
func (s LSNs) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return s.AppendCommitLSN(dst, at)
}
