package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/jsonlite"
)

// jsonRecords reads one object from each line. A member that is left out is NULL.
type jsonRecords struct {
	textFields
	columns []column
	lines   *bufio.Scanner
	line    int
	given   []bool
}

func newJSONRecords(text io.Reader, d description) *jsonRecords {
	r := &jsonRecords{textFields: make(textFields, len(d.columns)), columns: d.columns, lines: bufio.NewScanner(text), given: make([]bool, len(d.columns))}
	r.lines.Buffer(make([]byte, bufferBytes), maxRecordBytes)
	return r
}

func (r *jsonRecords) where() string { return fmt.Sprintf("line %d", r.line) }

func (r *jsonRecords) next() error {
	r.line++
	for ; r.lines.Scan() && r.lines.Err() == nil; r.line++ {
		if line := bytes.TrimSpace(r.lines.Bytes()); len(line) > 0 {
			return r.parse(string(line))
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLarge
	case err != nil:
		return err
	}
	return io.EOF
}

// parse does not pass on the parser's errors, which quote values.
func (r *jsonRecords) parse(line string) error {
	object, err := jsonlite.Parse(line)
	if err != nil || object.Kind() != jsonlite.Object {
		return errors.New("it is not one whole JSON object")
	}
	clear(r.textFields)
	clear(r.given)
	place := -1
	for name, value := range object.Object {
		place++
		// Members usually come in the order of the columns.
		if place >= len(r.columns) || r.columns[place].Name != name {
			place = placeOf(r.columns, name)
		}
		if place < 0 || r.given[place] {
			return fmt.Errorf("its member %.100q is there twice, or is not among the columns %q", name, namesOf(r.columns))
		}
		r.given[place] = true
		switch value.Kind() {
		case jsonlite.Null:
		case jsonlite.String:
			text, err := jsonlite.Unquote(value.JSON())
			if err != nil {
				return fmt.Errorf("its member %q is not a valid string", name)
			}
			r.textFields[place] = textField{text: text, present: true}
		default:
			r.textFields[place] = textField{text: value.JSON(), present: true}
		}
	}
	return nil
}
