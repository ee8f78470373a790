package source

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
)

// The size of a commit tells its kind of source, and so its spelling.
const (
	openEdgeCommitBytes  = 8
	sqlServerCommitBytes = 10
	db2CommitBytes       = 16
	qlikCommitBytes      = 18
	qlikFileCommitBytes  = 27
	// A commit of Qlik's ends in a zero and a change_seq of this many digits.
	qlikSequenceDigits = 35
)

// decimalForm is shorter than any source's commit in hex, so neither is taken for the other.
var decimalForm = regexp.MustCompile(`^(0|[1-9][0-9]{0,14})$`)

// String returns the spelling that all of ctcast's output has, and that ParsePosition reads.
// The commit is written as in an event's commit_lsn: 0000002a:00000b58:0003 for SQL Server.
// A row follows it after "/", in hex. The zero Position is "start".
func (p Position) String() string { return p.text(spellCommit) }

// Hex is like String, but has the commit in plain hex. Positions are stored in this form.
func (p Position) Hex() string { return p.text(hex.EncodeToString) }

func (p Position) text(spell func(commit []byte) string) string {
	switch {
	case p.IsZero():
		return "start"
	case p.InsideCommit():
		return spell(p.Commit()) + "/" + hex.EncodeToString(p.Row())
	default:
		return spell(p.Commit())
	}
}

func spellCommit(commit []byte) string {
	digits := hex.EncodeToString(commit)
	switch len(commit) {
	case sqlServerCommitBytes, db2CommitBytes:
		return digits[:8] + ":" + digits[8:16] + ":" + digits[16:]
	case openEdgeCommitBytes:
		if decimal := strconv.FormatUint(binary.BigEndian.Uint64(commit), 10); decimalForm.MatchString(decimal) {
			return decimal
		}
	case qlikCommitBytes, qlikFileCommitBytes:
		// The time in a change file's name comes first, if there is one.
		if zero := len(digits) - qlikSequenceDigits - 1; digits[zero] == '0' {
			return strings.TrimPrefix(digits[:zero]+":"+digits[zero+1:], ":")
		}
	}
	return digits
}

// LogValue makes a log show String, where it would otherwise show MarshalText.
func (p Position) LogValue() slog.Value { return slog.StringValue(p.String()) }

// ParsePosition reads a position that a person gives: the form of String or of Hex, or a
// commit as databases print it, with a leading 0x or with colons, in either case.
func ParsePosition(text string) (p Position, err error) {
	text = strings.TrimSpace(text)
	if decimalForm.MatchString(text) {
		number, err := strconv.ParseUint(text, 10, 64)
		return NewPosition(binary.BigEndian.AppendUint64(nil, number), nil), err
	}
	err = p.UnmarshalText([]byte(text))
	return p, err
}

// MarshalText implements encoding.TextMarshaler with the form of Hex.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.Hex()), nil }

// UnmarshalText is ParsePosition for stored text, in which digits are always hex.
func (p *Position) UnmarshalText(text []byte) error {
	if string(text) == "start" {
		*p = Position{}
		return nil
	}
	const maxText = 3 * maxPositionBytes
	if len(text) > maxText {
		return fmt.Errorf("a position has at most %d characters, not %d", maxText, len(text))
	}
	commitText, rowHex, hasRow := strings.Cut(strings.TrimPrefix(strings.ToLower(string(text)), "0x"), "/")
	groups := strings.Split(commitText, ":")
	if last := &groups[len(groups)-1]; len(*last) == qlikSequenceDigits {
		*last = "0" + *last
	}
	commit, commitErr := hex.DecodeString(strings.Join(groups, ""))
	row, rowErr := hex.DecodeString(rowHex)
	validCommit := commitErr == nil && len(commit) > 0
	validRow := rowErr == nil && hasRow == (len(row) > 0)
	if !validCommit || !validRow || len(commit)+len(row) > maxPositionBytes {
		return fmt.Errorf("%q is not a position: expected an LSN in hex, such as 0000002a:00000b58:0003", text)
	}
	*p = NewPosition(commit, row)
	return nil
}
