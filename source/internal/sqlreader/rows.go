package sqlreader

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// alias is the table's name within a statement.
const alias = "T"

// Table is what a source knows of the table behind a capture.
type Table struct {
	// Name is quoted and qualified.
	Name string
	// Estimate selects about how many rows it has, from statistics. Without it,
	// or if it finds nothing or a negative number, the estimate is zero.
	Estimate       string
	EstimateParams *Params
	// Verify, unless nil, is called after rows were read and before they are
	// used. It checks that the table is as listed, and that the mark holds.
	Verify func(ctx context.Context, mark source.Mark) error
}

// Rows reads tables' present rows. Embedded in a source, it supplies those of
// the producer's methods. Databases disagree on where NULL sorts, so a source
// must not call a key Ordered if one of its columns is nullable.
type Rows struct {
	db     *DB
	locate func(*source.Capture) (Table, error)
}

// NewRows takes a function that finds a capture's table in the last listing.
func NewRows(db *DB, locate func(*source.Capture) (Table, error)) Rows { return Rows{db, locate} }

// tableRead is one read of one table.
type tableRead struct {
	Table
	Decoder
	db    *DB
	query source.RowQuery
	// order is nil for a read without a key.
	order *order
	// selected are the places in a Row of the columns that are read.
	selected []int
}

func (r Rows) begin(query source.RowQuery) (read *tableRead, err error) {
	read = &tableRead{db: r.db, query: query}
	read.Table, err = r.locate(query.Capture)
	if err != nil {
		return nil, err
	}
	for i, column := range query.Capture.Columns {
		if !slices.Contains(query.Capture.Dropped, column.Name) {
			read.selected = append(read.selected, i)
		}
	}
	if len(query.Key) > 0 {
		read.order, err = newOrder(&r.db.Dialect, query)
	}
	return read, err
}

// read does work that needs a key, and then verifies that the table is still as listed.
func (r Rows) read(ctx context.Context, query source.RowQuery, work func(*tableRead) error) error {
	read, err := r.begin(query)
	if err != nil {
		return err
	}
	if read.order == nil {
		return source.Errorf(source.ErrUnreadable, "%s has no key by which to find its rows", read.Name)
	}
	return read.verify(ctx, work(read))
}

// verify reports a changed table in preference to the read's own error, which the change would explain.
func (t *tableRead) verify(ctx context.Context, readErr error) error {
	if t.Verify != nil && !Temporary(readErr) {
		if err := t.Verify(ctx, t.query.Mark); err != nil {
			return err
		}
	}
	return ForTable(readErr, t.Name)
}

// body is a statement without its first word and its conditions.
func (t *tableRead) body() string {
	list := make([]string, len(t.selected))
	for i, at := range t.selected {
		column := t.query.Capture.Columns[at]
		list[i] = t.db.Select(alias+"."+t.db.Quote(column.Name), column)
	}
	if len(list) == 0 {
		list = []string{"0"}
	}
	return strings.Join(list, ", ") + " FROM " + t.Name + " " + alias
}

func (t *tableRead) row(record Record) (row source.Row, err error) {
	columns := t.query.Capture.Columns
	row = t.NewRow(len(columns))
	for i, at := range t.selected {
		row[at], err = t.Value(&columns[at], record[i])
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

// ReadChunk returns the first rows of a range, in the order of the query's key.
func (r Rows) ReadChunk(ctx context.Context, query source.RowQuery) (chunk source.Chunk, err error) {
	err = r.read(ctx, query, func(t *tableRead) (err error) {
		chunk, err = t.readChunk(ctx)
		return err
	})
	return chunk, err
}

func (t *tableRead) readChunk(ctx context.Context) (chunk source.Chunk, err error) {
	seeks, err := t.order.seeks(&t.db.Dialect, t.query.Range)
	if err != nil {
		return chunk, err
	}
	var filled []int
	for i, column := range t.query.Capture.Columns {
		if slices.Contains(t.query.Filled, column.Name) {
			filled = append(filled, i)
		}
	}
	var last source.Row
	rows, full := t.db.RowsWithin(t.Name, t.query.Limit), false
	for i := 0; i < len(seeks) && !full; i++ {
		statement := t.db.Limit(t.body()+seeks[i].where+" ORDER BY "+t.order.String(), 0, rows-chunk.Visited)
		err := t.db.Query(ctx, statement, seeks[i].params, func(record Record) (err error) {
			last, err = t.row(record)
			if err != nil {
				return err
			}
			if len(t.query.Filled) == 0 || slices.ContainsFunc(filled, func(at int) bool { return !isNull(last[at]) }) {
				chunk.Rows = append(chunk.Rows, last)
			}
			chunk.Visited++
			full = chunk.Visited == rows || t.Bytes >= t.query.Limit.Bytes
			if full {
				return ErrEnough
			}
			return nil
		})
		if err != nil {
			return source.Chunk{}, err
		}
	}
	t.db.Observe(t.Name, chunk.Visited, t.Bytes)
	chunk.Bytes, chunk.Done = t.Bytes, !full
	if full {
		chunk.Next, err = t.order.cursorAt(last)
		chunk.Done = chunk.Next == t.query.Range.Until
	}
	return chunk, err
}

// SplitRange returns a cursor at least Limit.Rows rows into an open-ended range,
// or "" if it finds none. Only the key is read.
func (r Rows) SplitRange(ctx context.Context, query source.RowQuery) (split string, err error) {
	err = r.read(ctx, query, func(t *tableRead) error {
		t.selected = t.order.at
		seeks, err := t.order.seeks(&t.db.Dialect, source.Range{After: query.Range.After})
		for i := 0; err == nil && split == "" && i < len(seeks); i++ {
			statement := t.db.Limit(t.body()+seeks[i].where+" ORDER BY "+t.order.String(), max(query.Limit.Rows-1, 0), 1)
			err = t.db.Query(ctx, statement, seeks[i].params, func(record Record) error {
				row, err := t.row(record)
				if err == nil {
					split, err = t.order.cursorAt(row)
				}
				return err
			})
		}
		return err
	})
	return split, err
}

// FindKeys returns the keys of the rows that the server takes for equal to the
// given ones, as they are stored. Other columns are not read.
func (r Rows) FindKeys(ctx context.Context, query source.RowQuery, rows []source.Row) (found []source.Row, err error) {
	err = r.read(ctx, query, func(t *tableRead) (err error) {
		t.selected = t.order.at
		found, err = t.find(ctx, rows)
		return err
	})
	return found, err
}

// FindRows is FindKeys with all columns.
func (r Rows) FindRows(ctx context.Context, query source.RowQuery, rows []source.Row) (found []source.Row, err error) {
	err = r.read(ctx, query, func(t *tableRead) (err error) {
		found, err = t.find(ctx, rows)
		return err
	})
	return found, err
}

func (t *tableRead) find(ctx context.Context, rows []source.Row) (found []source.Row, err error) {
	// Few enough that every planner still seeks for each.
	const keysPerStatement = 32
	for some := range slices.Chunk(rows, keysPerStatement) {
		params, matches := t.db.Params(), make([]string, len(some))
		for i, row := range some {
			matches[i] = t.order.compare(params, t.order.keyOf(row), len(t.order.at)-1, "=")
		}
		err := t.db.Query(ctx, "SELECT "+t.body()+" WHERE "+strings.Join(matches, " OR "), params, func(record Record) error {
			row, err := t.row(record)
			found = append(found, row)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// ScanTable reads a whole table in one statement and hands it over in chunks.
func (r Rows) ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error {
	t, err := r.begin(query)
	if err != nil {
		return err
	}
	// Scans hold their connections for long, and must leave one for the checks.
	select {
	case r.db.scans <- struct{}{}:
		defer func() { <-r.db.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var rows []source.Row
	verified := false
	handOver := func(done bool) error {
		// The running statement keeps DDL out, so one check covers all its rows.
		if !verified {
			if err := t.verify(ctx, nil); err != nil {
				return err
			}
			verified = true
		}
		chunk := source.Chunk{Rows: rows, Visited: len(rows), Bytes: t.Bytes, Done: done}
		rows, t.Decoder = nil, Decoder{}
		return each(chunk)
	}
	err = t.db.Query(ctx, "SELECT "+t.body(), nil, func(record Record) error {
		row, err := t.row(record)
		rows = append(rows, row)
		if err == nil && (len(rows) >= query.Limit.Rows || t.Bytes >= query.Limit.Bytes) {
			err = handOver(false)
		}
		return err
	})
	if err != nil {
		return ForTable(err, t.Name)
	}
	return handOver(true)
}

// EstimateRows returns the statistics' count of a table's rows, without reading them.
func (r Rows) EstimateRows(ctx context.Context, capture *source.Capture) (int64, error) {
	table, err := r.locate(capture)
	if err != nil || table.Estimate == "" {
		return 0, err
	}
	record, err := r.db.QueryRow(ctx, table.Estimate, table.EstimateParams)
	if record == nil {
		return 0, err
	}
	bits, _ := record[0].floatBits(source.Float64)
	return max(int64(math.Float64frombits(uint64(bits))), 0), nil
}
