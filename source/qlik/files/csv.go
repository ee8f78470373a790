package files

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/transform"
)

// csvRecords reads CSV. encoding/csv parses it, but does not tell "" from NULL, and
// drops the CR of a line break in a value. So the text of each record is kept beside it.
type csvRecords struct {
	textFields
	columns []column
	dialect Dialect
	// mayBeCut says that nothing but a last delimiter shows that the file is whole.
	mayBeCut bool

	input  *retainer
	parser *csv.Reader
	// back is nil unless the dialect was respelled.
	back *strings.Replacer
	// order has the column of each field. It is nil before the first record.
	order []int
	// raw is the present record's text, and line its first line.
	raw  []byte
	line int
}

func newCSVRecords(text io.Reader, d description, mayBeCut bool) *csvRecords {
	r := &csvRecords{textFields: make(textFields, len(d.columns)), columns: d.columns, dialect: d.dialect, mayBeCut: mayBeCut}
	comma := d.dialect.comma()
	if comma == 0 {
		respelled := newRespelling(d.dialect)
		text, comma = transform.NewReader(text, respelled), ','
		r.back = respelled.back
	}
	r.input = &retainer{from: text}
	r.parser = csv.NewReader(bufio.NewReaderSize(r.input, bufferBytes))
	r.parser.Comma = comma
	r.parser.FieldsPerRecord = -1
	r.parser.ReuseRecord = true
	return r
}

func (r *csvRecords) where() string { return fmt.Sprintf("line %d", r.line) }

func (r *csvRecords) next() error {
	r.line = max(1, r.line+bytes.Count(r.raw, []byte("\n")))
	record, err := r.parser.Read()
	var syntax *csv.ParseError
	switch {
	case r.input.err != nil && err != nil:
		return r.input.err
	case errors.As(err, &syntax):
		r.line = syntax.StartLine
		return fmt.Errorf("a quote in it is not closed, not escaped or not followed by the field delimiter %q", r.dialect.FieldDelimiter)
	case err != nil:
		return err
	}
	taken := r.input.take(r.parser.InputOffset())
	r.raw = bytes.TrimLeft(taken, "\r\n")
	r.raw = taken[bytes.LastIndexByte(taken[:len(taken)-len(r.raw)], '\n')+1:]
	if len(r.raw) < len(taken) && len(r.columns) == 1 && r.dialect.NullValue == "" {
		return errors.New("it is empty, which in a table of one column may be NULL or no row")
	}
	r.line, _ = r.parser.FieldPos(0)
	if len(r.raw) > maxRecordBytes {
		return errTooLarge
	}
	if len(record) != len(r.columns) {
		return fmt.Errorf("it has %d fields between delimiters %q, but there should be the %d columns %q",
			len(record), r.dialect.FieldDelimiter, len(r.columns), namesOf(r.columns))
	}
	// A last quote may be the first half of a doubled one.
	if r.mayBeCut && r.raw[len(r.raw)-1] != '\n' {
		return errors.New("it has no record delimiter at its end, so the file may be cut short or still being written")
	}
	if err := r.restoreText(record); err != nil {
		return err
	}
	if r.order == nil && r.takeHeader(record) {
		return r.next()
	}
	for i, text := range record {
		isNull := text == r.dialect.NullValue && (!takesAnyText(r.columns[r.order[i]].Kind) || !r.quoted(i))
		r.textFields[r.order[i]] = textField{text: text, present: !isNull}
	}
	return nil
}

// start returns where a field begins in raw.
func (r *csvRecords) start(field int) (offset int) {
	line, column := r.parser.FieldPos(field)
	for range line - r.line {
		offset += bytes.IndexByte(r.raw[offset:], '\n') + 1
	}
	return offset + column - 1
}

func (r *csvRecords) quoted(field int) bool {
	return bytes.HasPrefix(r.raw[r.start(field):], []byte(`"`))
}

// restoreText undoes what parsing and respelling have done to the values.
func (r *csvRecords) restoreText(record []string) error {
	body, endsInCRLF := bytes.CutSuffix(r.raw, []byte("\r\n"))
	if bytes.Contains(body, []byte("\r\n")) {
		if endsInCRLF && r.dialect.RecordDelimiter == "\n" {
			return errors.New("it ends in CRLF though the record delimiter is LF, so the CRLF in one of its values may have been an LF too")
		}
		for i := range record {
			end := len(body)
			if i+1 < len(record) {
				end = r.start(i + 1)
			}
			if quoted := body[r.start(i):end]; r.quoted(i) {
				record[i] = strings.ReplaceAll(string(quoted[1:bytes.LastIndexByte(quoted, '"')]), `""`, `"`)
			}
		}
	}
	for i := 0; r.back != nil && i < len(record); i++ {
		record[i] = r.back.Replace(record[i])
	}
	return nil
}

// takeHeader reports whether the first record names every column, and sets the order of the fields.
func (r *csvRecords) takeHeader(record []string) bool {
	isHeader, named := true, make([]bool, len(record))
	for _, name := range record {
		place := placeOf(r.columns, strings.TrimSpace(name))
		// "With data types" makes it price:DECIMAL(12,2).
		if colon := strings.LastIndexByte(name, ':'); place < 0 && colon >= 0 {
			place = placeOf(r.columns, name[:colon])
		}
		if place < 0 || named[place] {
			isHeader = false
			break
		}
		r.order, named[place] = append(r.order, place), true
	}
	if !isHeader {
		r.order = r.order[:0]
		for i := range record {
			r.order = append(r.order, i)
		}
	}
	return isHeader
}

// retainer keeps what is read through it until that is taken.
type retainer struct {
	from io.Reader
	kept []byte
	// taken counts the bytes at the start of kept that were taken, and offset all that were.
	taken  int
	offset int64
	// err is why reading failed.
	err error
}

func (r *retainer) Read(data []byte) (int, error) {
	if r.taken > 0 {
		r.kept, r.taken = append(r.kept[:0], r.kept[r.taken:]...), 0
	}
	if len(r.kept) > maxRecordBytes {
		r.err = errTooLarge
		return 0, r.err
	}
	n, err := r.from.Read(data)
	r.kept = append(r.kept, data[:n]...)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// take returns the bytes up to an offset, which are valid until the next Read.
func (r *retainer) take(offset int64) []byte {
	data := r.kept[r.taken:][:offset-r.offset]
	r.taken, r.offset = r.taken+len(data), offset
	return data
}
