package console

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// cell is a value as a page shows it. It keeps nothing of a long one but the part that is shown.
type cell struct {
	// Absent stands in place of the pieces: NULL, empty, unavailable or hidden.
	Absent string
	Pieces []piece
	// Tag is the mask that has made the value, or a variant's type.
	Tag string
	// CutStart and CutEnd say that the pieces are only a part of the value, which has Bytes in all.
	CutStart, CutEnd bool
	Bytes            int
}

// piece is some printable text, or the escapes of characters that are not.
type piece struct {
	Text    string
	Escapes bool
}

// excerpt is the bytes of a long value that are shown.
type excerpt struct{ from, length int }

// excerptOf begins shortly before two values differ, if they would otherwise look the same.
func excerptOf(a, b []byte, length int) excerpt {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < length || bytes.Equal(a, b) {
		return excerpt{0, length}
	}
	return excerpt{same - length/4, length}
}

func cellOf(column schema.Column, value source.Value, shown excerpt) *cell {
	c := &cell{}
	switch value.State {
	case source.Null, source.Unavailable:
		return &cell{Absent: column.Format(value)}
	case source.Present:
	}
	switch column.Kind {
	case source.Variant:
		c.Tag = string(value.Bytes[:value.Int])
		column.Kind, value.Bytes = source.Text, value.Bytes[value.Int:]
	case source.Text, source.Binary:
	default:
		return &cell{Pieces: piecesOf(column.Format(value))}
	}
	c.Bytes = len(value.Bytes)
	if c.Bytes == 0 {
		c.Absent = "empty"
		return c
	}
	from := min(shown.from, c.Bytes)
	to := min(from+shown.length, c.Bytes)
	if column.Kind == source.Text {
		from, to = runeStart(value.Bytes, from), runeStart(value.Bytes, to)
	}
	value.Bytes = value.Bytes[from:to]
	c.Pieces = piecesOf(column.Format(value))
	c.CutStart, c.CutEnd = from > 0, to < c.Bytes
	return c
}

// runeStart moves an offset back to the start of its character.
func runeStart(text []byte, at int) int {
	if at == len(text) {
		return at
	}
	earliest := max(0, at-utf8.UTFMax+1)
	for at > earliest && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// piecesOf sets apart what a browser would hide or act on, such as a direction override.
func piecesOf(text string) (pieces []piece) {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }
	for escapes := false; text != ""; escapes = !escapes {
		end := strings.IndexFunc(text, func(r rune) bool { return unprintable(r) != escapes })
		if end < 0 {
			end = len(text)
		}
		p := piece{Text: text[:end], Escapes: escapes}
		if escapes {
			p.Text = strings.Trim(strconv.QuoteToASCII(p.Text), `"`)
		}
		if end > 0 {
			pieces = append(pieces, p)
		}
		text = text[end:]
	}
	return pieces
}

// hiding is what a table now keeps out of its topic. Older events may still have it.
type hiding struct {
	masks   map[string]offsets.Mask
	leftOut []string
}

func hidingOf(t *offsets.Table) hiding {
	leftOut := slices.DeleteFunc(slices.Concat(t.Excluded, t.Unlisted), func(name string) bool { return slices.Contains(t.Columns, name) })
	return hiding{masks: t.Masks(), leftOut: leftOut}
}

// cellOf marks a masked value, and withholds one that the pipeline would no longer publish.
func (h hiding) cellOf(column schema.Column, value source.Value, shown excerpt) *cell {
	if value.State != source.Present {
		return cellOf(column, value, shown)
	}
	mask, masked := h.masks[column.Name]
	looksMasked := masked && pseudonym.MayHold(column.Column, mask) && pseudonym.MayHaveMade(mask, column.Kind, value.Bytes)
	if masked && !looksMasked || slices.Contains(h.leftOut, column.Name) {
		return &cell{Absent: "hidden"}
	}
	c := cellOf(column, value, shown)
	if masked {
		c.Tag = maskWord(mask)
	}
	return c
}

func maskWord(mask offsets.Mask) string {
	switch mask.Method {
	case offsets.Stars:
		return "masked"
	case offsets.Truncation:
		return "truncated"
	default:
		return "hashed"
	}
}
