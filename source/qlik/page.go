package qlik

import (
	"bytes"
	"context"
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The places of the headers in a page's statement. The data columns follow.
const (
	sequenceCell = iota
	operationCell
	maskCell
	transactionCell
	headerCells
)

// ReadChanges returns the next changes, in the order of their sequences.
func (s *Source) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	t, err := s.locate(from.Capture)
	if err != nil {
		return source.Page{}, err
	}
	m, err := parseMemo(from.Memo)
	if err != nil {
		return source.Page{}, err
	}
	after := max(replicate.SequenceAt(from.After), m.Through)
	// The last sequence of a full result may lack rows, so it takes more than a pair to get on.
	const fewestRows = 3
	read := pageRead{Decoder: s.db.NewDecoder(), table: t, capture: from.Capture, layout: t.layoutOf(from.Capture), through: after}
	err = s.readPage(ctx, &read, replicate.SequenceAt(from.Until), max(fewestRows, s.db.RowsWithin(t.capture.ID, limit)), limit.Bytes)
	if sqlreader.Passing(err) {
		return source.Page{}, err
	}
	// A changed or emptied table would explain any other error.
	if err := s.verify(ctx, t.definition); err != nil {
		return source.Page{}, err
	}
	if err := s.checkMarker(ctx, t, m); err != nil {
		return source.Page{}, err
	}
	// What precedes a row that cannot be read is published first.
	if err != nil && (read.rows == 0 || !concernsTable(err)) {
		return source.Page{}, err
	}
	if now := time.Now(); read.rows > 0 {
		if m.full(now, s.cfg.LateWindow) {
			if m, err = s.recount(ctx, t, m); err != nil {
				return source.Page{}, err
			}
			m = m.withoutOlder()
		}
		m = m.with(read.rows, read.through, now)
	}
	s.untangle(&read, after)
	s.db.Observe(t.capture.ID, read.rows, read.bytes())
	return source.Page{Changes: read.changes, Through: read.through.Position(), Memo: m.text(), Bytes: read.bytes(), Release: read.Release}, nil
}

// untangle takes out of a page the leaving of keys that other rows have taken.
// The table may lag, so it cannot settle the cases that the rows leave in doubt.
func (s *Source) untangle(r *pageRead, after sequence) {
	var moves *replicate.Moves
	s.withWatch(r.table, func(w *watch) {
		if moves, w.moves = w.moves, nil; moves == nil || w.movesOf != r.capture || w.movesThrough != after {
			moves = replicate.NewMoves(r.capture)
		}
	})
	r.changes = moves.Untangle(r.changes)
	s.withWatch(r.table, func(w *watch) { w.moves, w.movesOf, w.movesThrough = moves, r.capture, r.through })
}

// pageRead turns rows into changes, one whole sequence at a time.
type pageRead struct {
	sqlreader.Decoder
	table   *changeTable
	capture *source.Capture
	layout  replicate.Layout

	// changes are those of the rows up to a sequence.
	changes []source.Change
	rows    int
	through sequence
	// open are the rows so far of the sequence after that.
	open []replicate.Row
	// transaction is the last row's, which the next usually shares.
	transaction []byte
}

func (r *pageRead) bytes() int { return r.Bytes + len(r.changes)*int(unsafe.Sizeof(source.Change{})) }

func (s *Source) readPage(ctx context.Context, r *pageRead, until sequence, rows, mostBytes int) error {
	q, seen, cut := s.queryOn(r.table), 0, false
	// The qualifier keeps ORDER BY from meaning an item of the select list.
	statement := s.db.Limit(s.selectList(r.table, r.capture)+" FROM "+q.from+" T WHERE "+q.between(r.through, until)+" ORDER BY T."+q.sequence, 0, rows)
	err := s.db.Query(ctx, statement, q.params, func(record sqlreader.Record) error {
		r.changes = r.MakeRoom(r.changes, rows-seen)
		digits := record[sequenceCell].Unpadded()
		if seen++; len(r.open) > 0 && string(digits) != string(r.open[0].Sequence) {
			if err := r.closeSequence(); err != nil {
				return err
			}
			if cut = r.bytes() >= mostBytes; cut {
				return sqlreader.ErrEnough
			}
		}
		return r.add(digits, record)
	})
	switch {
	case err != nil || cut:
		return sqlreader.ForTable(err, q.from)
	case seen == rows && r.rows == 0 && rows <= math.MaxUint8:
		r.open = nil
		return s.readPage(ctx, r, until, math.MaxUint8+1, mostBytes)
	case seen == rows && r.rows > 0, r.awaitsUpdate():
		return nil
	}
	return r.closeSequence()
}

func (s *Source) selectList(t *changeTable, narrowed *source.Capture) string {
	list := make([]string, headerCells, headerCells+len(narrowed.Columns))
	for i, header := range [headerCells]*column{t.sequence, t.operation, t.mask, t.transaction} {
		if list[i] = "NULL"; header != nil {
			list[i] = s.db.Quote(header.Name)
		}
	}
	for _, c := range narrowed.Columns {
		list = append(list, s.db.Select(s.db.Quote(c.Name), c))
	}
	return strings.Join(list, ", ")
}

func (r *pageRead) add(digits []byte, record sqlreader.Record) (err error) {
	var row replicate.Row
	if len(r.open) > 0 {
		row.Sequence = r.open[0].Sequence
	} else if row.Sequence, err = replicate.ParseSequence(string(digits)); err != nil {
		return err
	}
	if name := record[operationCell].Unpadded(); len(name) > 0 {
		row.Operation = replicate.ParseOperation(name)
	}
	if row.Operation == replicate.Update || row.Operation == replicate.Delete {
		row.Mask = r.maskOf(record[maskCell])
	}
	if id := record[transactionCell].Unpadded(); !bytes.Equal(id, r.transaction) {
		r.transaction = bytes.Clone(id)
	}
	row.Transaction = r.transaction
	if row.Values, err = r.Row(r.capture.Columns, record[headerCells:]); err == nil {
		r.open = append(r.open, row)
	}
	return err
}

// maskOf also reads hex, as targets without a binary type have it.
func (r *pageRead) maskOf(cell sqlreader.Cell) replicate.Mask {
	if cell.IsNull() {
		return nil
	}
	if r.table.mask.Kind == source.Binary {
		return append(replicate.Mask{}, cell.Bytes()...)
	}
	return replicate.ParseMask(cell.Text())
}

// awaitsUpdate reports whether the page would end on a before image.
func (r *pageRead) awaitsUpdate() bool {
	return len(r.open) == 1 && r.open[0].Operation == replicate.BeforeImage
}

func (r *pageRead) closeSequence() error {
	if len(r.open) == 0 {
		return nil
	}
	changes, err := r.layout.AppendChanges(r.changes, r.open)
	if err == nil {
		r.changes, r.rows, r.through, r.open = changes, r.rows+len(r.open), r.open[0].Sequence, r.open[:0]
	}
	return err
}
