package db2

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// window reads changes up to one synchpoint.
type window struct {
	progress
	source    *Source
	end       sequence
	mark      source.Mark
	firstPass *firstPass
}

// ReadChanges implements source.ChangeReader.
func (w *window) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	s := w.source
	c, err := s.resolve(from.Capture)
	if err != nil {
		return source.Page{}, err
	}
	page, readErr := w.readPage(ctx, c, from, limit)
	readErr = sqlreader.ForTable(readErr, s.quoted(c.changes))
	if readErr == nil {
		readErr = w.untangle(ctx, c, from, limit, &page)
	}
	if readErr == nil {
		readErr = w.date(ctx, page.Changes)
	}
	if sqlreader.Temporary(readErr) {
		return source.Page{}, readErr
	}
	now, p, err := s.recheck(ctx, c, w.mark)
	if err != nil {
		return source.Page{}, err
	}
	gaps, err := s.findGaps(ctx, p, []registration{now}, []source.Cursor{from})
	if err != nil {
		return source.Page{}, err
	}
	if gaps[0] != nil {
		return source.Page{}, gaps[0]
	}
	return page, readErr
}

// readPage leaves each CommitTime as the server's clock showed it, for date to convert.
func (w *window) readPage(ctx context.Context, c *capture, from source.Cursor, limit source.Limit) (source.Page, error) {
	db, name := w.source.db, w.source.quoted(c.changes)
	limit.Rows = db.RowsWithin(name, limit)
	b := newPageBuilder(db.NewDecoder(), c, from.Capture, w.progress, limit)
	commit, end := commitOf(from.After).stored(w.width), w.end
	if !from.Until.IsZero() && from.Until.Before(end.end()) {
		end = commitOf(from.Until)
	}
	// Two seeks, as an OR might make Db2 scan the index from its start.
	type seek struct {
		where  string
		params *sqlreader.Params
	}
	seeks := []seek{
		{`C.IBMSNAP_COMMITSEQ = ? AND C.IBMSNAP_INTENTSEQ > ?`, db.Params(commit, commit, sequenceOf(from.After.Row()).stored(w.width))},
		{`C.IBMSNAP_COMMITSEQ > ? AND C.IBMSNAP_COMMITSEQ <= ?`, db.Params(commit, commit, end.stored(w.width))},
	}
	if !from.After.InsideCommit() {
		seeks = seeks[1:]
	}
	through := end.end()
	for _, next := range seeks {
		asked, before := b.rowsWanted(), b.records
		if err := db.Query(ctx, db.Limit(w.body(c, b, next.where), 0, asked), next.params, b.add); err != nil {
			return source.Page{}, err
		}
		if b.full() || b.records-before == asked {
			// A delete that is held back is read again, with what follows it.
			through = b.through
			break
		}
		b.flush()
	}
	db.Observe(name, b.records, b.Bytes)
	return source.Page{Changes: b.changes, Through: through, Bytes: b.Bytes, Stride: b.stride(through, w.end), Release: b.Release}, nil
}

// body joins IBMSNAP_UOW for the time only, so a change without a row there is kept.
// Its first parameter keeps a merge join from reading that table from its start.
func (w *window) body(c *capture, b *pageBuilder, where string) string {
	list := []string{"C.IBMSNAP_COMMITSEQ", "C.IBMSNAP_INTENTSEQ", "C.IBMSNAP_OPERATION", "U.IBMSNAP_LOGMARKER"}
	for _, name := range slices.Concat(b.valueColumns(), b.beforeColumns) {
		list = append(list, "C."+w.source.db.Quote(name))
	}
	return fmt.Sprintf(`%s FROM %s C LEFT JOIN %s U ON U.IBMSNAP_COMMITSEQ = C.IBMSNAP_COMMITSEQ AND U.IBMSNAP_COMMITSEQ >= ?
WHERE %s ORDER BY C.IBMSNAP_COMMITSEQ, C.IBMSNAP_INTENTSEQ`,
		strings.Join(list, ", "), w.source.quoted(c.changes), w.source.control("UOW"), where)
}
