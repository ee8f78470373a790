package sqlserver

import (
	"context"
	"errors"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// window reads changes up to one captured commit.
type window struct {
	source *Source
	end    lsn
	mark   source.Mark
	times  commitTimes
}

// pageRead is a page that has been asked for, and where its result goes.
type pageRead struct {
	source.PageQuery
	query  *changeQuery
	result *source.PageResult
}

// ReadChanges implements source.ChangeReader.
func (w *window) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	result := w.ReadPages(ctx, []source.PageQuery{{From: from, Limit: limit}})[0]
	return result.Page, result.Err
}

// ReadPages implements source.PagesReader.
func (w *window) ReadPages(ctx context.Context, queries []source.PageQuery) []source.PageResult {
	results, reads := make([]source.PageResult, len(queries)), make([]pageRead, 0, len(queries))
	for i, asked := range queries {
		query, err := w.source.changeQuery(asked.From.Capture, asked.Limit)
		if err != nil {
			results[i].Err = err
			continue
		}
		reads = append(reads, pageRead{PageQuery: asked, query: query, result: &results[i]})
	}
	w.readTogether(ctx, reads)
	return results
}

// readTogether keeps a table that the server refuses from failing the others.
func (w *window) readTogether(ctx context.Context, reads []pageRead) {
	if len(reads) == 0 {
		return
	}
	var refused *source.PageResult
	err := w.source.pool.do(ctx, func(c *conn) (err error) {
		refused, err = w.readOn(c, reads)
		return err
	})
	if err == nil {
		return
	}
	if refused != nil && errors.Is(err, source.ErrUnreadable) {
		*refused = source.PageResult{Err: err}
		at := slices.IndexFunc(reads, func(r pageRead) bool { return r.result == refused })
		w.readTogether(ctx, reads[:at])
		w.readTogether(ctx, reads[at+1:])
		return
	}
	for _, r := range reads {
		*r.result = source.PageResult{Err: err}
	}
}

// readOn fills the pages, and then checks their tables. If one table's statement fails, it
// says whose.
//
// Each request has the next range of every page that needs one. The check goes with the last
// request, so pages that begin between two commits take a single round trip.
func (w *window) readOn(c *conn, reads []pageRead) (refused *source.PageResult, _ error) {
	if err := c.confirm(w.mark); err != nil {
		return nil, err
	}
	builders, instances := make([]*pageBuilder, len(reads)), make([]*instance, len(reads))
	for i, r := range reads {
		builders[i], instances[i] = newPageBuilder(w, r.query, r.From, r.Limit), r.query.in
	}
	var stamps stampRows
	for stamps == nil {
		statements, owners, last := nextRanges(builders)
		if last {
			stamps = stampRows{}
			statements = append(statements, stamps.statements(c, instances)...)
		}
		failed, err := c.scanAll(w.source.decoder, statements)
		if err != nil && failed < len(owners) {
			return reads[owners[failed]].result, forTable(err, instances[owners[failed]].changeName())
		}
		if err != nil {
			return nil, err
		}
	}
	for i, r := range reads {
		r.result.Page, r.result.Err = finishChecked(builders[i], r.From, stamps[r.query.in.objectID])
	}
	return nil, nil
}

// nextRanges returns a statement for each page that needs more rows, the index of that page,
// and whether no range is left after these.
func nextRanges(builders []*pageBuilder) (statements []statement, owners []int, last bool) {
	last = true
	for i, b := range builders {
		if b.stopped() || len(b.ranges) == 0 {
			continue
		}
		statements, owners = append(statements, b.nextRange()), append(owners, i)
		last = last && len(b.ranges) == 0
	}
	return statements, owners, last
}

// finishChecked looks at the table's stamp and low end first. Cleanup during the read can
// explain a broken pair or a missing commit time.
func finishChecked(b *pageBuilder, from source.Cursor, stampRow record) (source.Page, error) {
	now, lowEnd, err := b.in.judgeStamp(stampRow, b.in.fitsChanges)
	if err != nil {
		return source.Page{}, err
	}
	if err := checkLowEnd(from, lowEnd); err != nil {
		return source.Page{}, err
	}
	page, err := b.finish()
	page.Altered = now != b.in.stamp
	return page, err
}

// stampRows are rows of stampsSQL, by the change table's id.
type stampRows map[int64]record

// statements fill the rows for some instances. Like recheck, they wait for no DDL.
func (rows stampRows) statements(c *conn, instances []*instance) (statements []statement) {
	const perStatement = 64
	keep := func(row cells) bool {
		rows[row[0].Int] = row.record()
		return true
	}
	for some := range slices.Chunk(instances, perStatement) {
		of := among(some)
		statements = append(statements, statement{c.stampsSQL(of, uncommitted, ""), of.args, keep})
	}
	return statements
}
