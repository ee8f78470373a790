package postgres

import (
	"bytes"
	"encoding/hex"
	"io"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

// copyReader gives rows in COPY's text format, as fast as the server takes them.
type copyReader struct {
	columns []sqltarget.Column
	rows    []source.Row
	encoded bytes.Buffer
}

func newCopyReader(rows *sqltarget.Rows) *copyReader {
	return &copyReader{columns: rows.Columns, rows: rows.Values}
}

func (r *copyReader) Read(p []byte) (int, error) {
	for r.encoded.Len() < len(p) && len(r.rows) > 0 {
		r.encoded.Write(r.appendRow(r.encoded.AvailableBuffer(), r.rows[0]))
		r.rows = r.rows[1:]
	}
	if r.encoded.Len() == 0 {
		return 0, io.EOF
	}
	return r.encoded.Read(p)
}

func (r *copyReader) appendRow(dst []byte, row source.Row) []byte {
	for i, v := range row {
		switch t := &r.columns[i].Type; {
		case v.State != source.Present:
			dst = append(dst, `\N`...)
		case t.Kind == source.Text:
			dst = appendEscaped(dst, v.Bytes)
		case t.Kind == source.Binary:
			dst = hex.AppendEncode(append(dst, `\\x`...), v.Bytes)
		default:
			dst = sqltarget.AppendText(dst, t, v)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func appendEscaped(dst, text []byte) []byte {
	const special, letters = "\\\t\n\r", `\tnr`
	for {
		i := bytes.IndexAny(text, special)
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(append(dst, text[:i]...), '\\', letters[bytes.IndexByte([]byte(special), text[i])])
		text = text[i+1:]
	}
}
