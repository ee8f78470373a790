package files

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Dialect is how a task writes CSV. Its fields are named as in a metadata file, and
// each may be written as Replicate takes it: as itself, as \t, \r or \n, or as 0x1F.
type Dialect struct {
	FieldDelimiter, RecordDelimiter, NullValue, QuoteChar, EscapeChar string
}

// resolve returns the characters themselves.
func (d Dialect) resolve() (Dialect, error) {
	escapes := strings.NewReplacer(`\t`, "\t", `\r`, "\r", `\n`, "\n")
	for _, text := range []*string{&d.FieldDelimiter, &d.RecordDelimiter, &d.QuoteChar, &d.EscapeChar} {
		*text = escapes.Replace(fromHex(*text))
	}
	d.NullValue, d.EscapeChar = fromHex(d.NullValue), cmp.Or(d.EscapeChar, d.QuoteChar)
	marks := []string{d.FieldDelimiter, d.RecordDelimiter, d.QuoteChar}
	if d.EscapeChar != d.QuoteChar {
		marks = append(marks, d.EscapeChar)
	}
	const longest = 16
	for i, mark := range marks {
		overlaps := func(other string) bool {
			return mark != "" && other != "" && (strings.Contains(mark, other) || strings.Contains(other, mark))
		}
		isDelimiter := i < 2
		missing := isDelimiter && mark == ""
		malformed := len(mark) > longest || !utf8.ValidString(mark)
		if missing || malformed || slices.ContainsFunc(marks[:i], overlaps) {
			return d, fmt.Errorf("the delimiters, the quote and the escape character must be short texts that differ, not %.20q", marks)
		}
	}
	return d, nil
}

func fromHex(text string) string {
	digits, isHex := strings.CutPrefix(text, "0x")
	decoded, err := hex.DecodeString(digits)
	if !isHex || err != nil || len(decoded) == 0 {
		return text
	}
	return string(decoded)
}

// endsLines reports whether records end as lines do, in which case either ending is taken.
func (d Dialect) endsLines() bool { return d.RecordDelimiter == "\n" || d.RecordDelimiter == "\r\n" }

// comma returns the field delimiter if encoding/csv reads the dialect as it is, and otherwise zero.
func (d Dialect) comma() rune {
	comma, size := utf8.DecodeRuneInString(d.FieldDelimiter)
	single := size == len(d.FieldDelimiter) && !strings.ContainsRune("\r\n\uFFFD", comma)
	usualQuotes := d.QuoteChar == `"` && d.EscapeChar == `"`
	if single && d.endsLines() && usualQuotes {
		return comma
	}
	return 0
}

// respelling turns any dialect into the one of RFC 4180, mark for mark, and so
// leaves all parsing to encoding/csv. Where the file has RFC 4180's marks as
// ordinary characters, bytes that UTF-8 never has stand in for them.
type respelling struct {
	transform.NopResetter
	from, to [][]byte
	// starts has the first bytes of from.
	starts [256]bool
	// back restores a field's own text.
	back *strings.Replacer
}

var errDoubledEscape = errors.New("it has two escape characters in a row, which may stand for one or for two")

func newRespelling(d Dialect) *respelling {
	r := &respelling{}
	var back []string
	spell := func(from, to string) {
		r.from, r.to = append(r.from, []byte(from)), append(r.to, []byte(to))
		r.starts[from[0]] = true
	}
	swap := func(from, to string) {
		spell(from, to)
		back = append(back, to, from)
	}
	if d.QuoteChar != "" && d.EscapeChar != d.QuoteChar {
		spell(d.EscapeChar+d.EscapeChar, "")
		spell(d.EscapeChar+d.QuoteChar, `""`)
	}
	if d.QuoteChar != "" {
		swap(d.QuoteChar, `"`)
	}
	swap(d.FieldDelimiter, ",")
	ordinary := `",`
	if !d.endsLines() {
		swap(d.RecordDelimiter, "\n")
		ordinary += "\r\n"
	}
	for i := range len(ordinary) {
		standIn := string([]byte{0xF8 + byte(i)})
		swap(ordinary[i:i+1], standIn)
		spell(standIn, "\xFF") // still invalid, and refused as that
	}
	r.back = strings.NewReplacer(back...)
	return r
}

// Transform implements transform.Transformer.
func (r *respelling) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		from, to := rest[:1], rest[:1]
		for i := 0; r.starts[rest[0]] && i < len(r.from); i++ {
			if bytes.HasPrefix(rest, r.from[i]) {
				from, to = r.from[i], r.to[i]
				break
			}
			if !atEOF && bytes.HasPrefix(r.from[i], rest) {
				return written, read, transform.ErrShortSrc
			}
		}
		if len(to) == 0 {
			return written, read, errDoubledEscape
		}
		if len(dst)-written < len(to) {
			return written, read, transform.ErrShortDst
		}
		written, read = written+copy(dst[written:], to), read+len(from)
	}
	return written, read, nil
}
