package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowfilter"
	"github.com/ctcast/ctcast/source/internal/rowsecurity"
)

// tableRead is a read of a source table's present rows.
type tableRead struct {
	in      *instance
	query   source.RowQuery
	decoder Decoder
	// columns are in the capture's order, and nil where one has been dropped.
	columns []*column
	// order is nil for a read without a key.
	order *order
}

func (s *Source) newTableRead(query source.RowQuery) (*tableRead, error) {
	in, captured, err := s.resolve(query.Capture)
	if err != nil {
		return nil, err
	}
	r := &tableRead{in: in, query: query, decoder: s.decoder, columns: make([]*column, len(captured))}
	for i, c := range captured {
		r.columns[i] = c.inSource
		if err := c.checkApplied(); err != nil {
			return nil, err
		}
	}
	if err := in.checkTested(query.Capture.Where, query.Only, query.Except); err != nil {
		return nil, err
	}
	if len(query.Key) > 0 {
		r.order, err = newOrder(in, query)
	}
	return r, err
}

func (c *capturedColumn) checkApplied() error {
	if c.inSource != nil && !c.inSource.readsLike(c.inChange) {
		return source.Errorf(source.ErrBusy,
			"column %q was altered and the capture job has not applied that yet; if this lasts, see sys.dm_cdc_errors", c.inSource.name)
	}
	return nil
}

// readTable runs work between the two checks that every read of rows needs. Before it,
// the server must have reached the query's mark. After it, the columns must still be as
// expected.
func (s *Source) readTable(ctx context.Context, query source.RowQuery, work func(*tableRead, *conn) error) error {
	r, err := s.newTableRead(query)
	if err != nil {
		return err
	}
	return s.pool.do(ctx, func(c *conn) error {
		if err := c.confirm(query.Mark); err != nil {
			return err
		}
		if err := work(r, c); err != nil {
			return forTable(err, r.in.sourceName())
		}
		return r.in.recheckRows(c)
	})
}

// ReadChunk returns the first rows of a range, in the order of the query's key.
func (s *Source) ReadChunk(ctx context.Context, query source.RowQuery) (chunk source.Chunk, err error) {
	err = s.readTable(ctx, query, func(r *tableRead, c *conn) (err error) {
		chunk, err = r.readChunk(c, &s.spare)
		if err != nil {
			return err
		}
		chunk.Filtered, err = r.filtered(c)
		return err
	})
	return chunk, err
}

// filtered reports whether the login can see a security policy that filters the table.
func (r *tableRead) filtered(c *conn) (bool, error) {
	policy, err := securedTable(c, r.in.sourceName()).Policy()
	if errors.Is(err, source.ErrCatalogChanged) {
		return false, nil // before SQL Server 2016 there are no policies
	}
	return policy == rowsecurity.Filtered, err
}

// SplitRange returns a cursor at least Limit.Rows rows into an open-ended
// range, or "" if it finds none. Only index entries are read.
func (s *Source) SplitRange(ctx context.Context, query source.RowQuery) (split string, err error) {
	err = s.readTable(ctx, query, func(r *tableRead, c *conn) error {
		var args params
		clauses, err := r.whereAfter(&args)
		if err != nil {
			return err
		}
		reader, skipped := r.order.keyOnly(len(r.columns)), args.add(int64(query.Limit.Rows-1))
		for _, where := range clauses {
			sql := fmt.Sprintf("SELECT %s FROM %s %s ORDER BY %s OFFSET %s ROWS FETCH NEXT 1 ROWS ONLY",
				reader.selectList(), r.in.sourceName(), where, r.order, skipped)
			var found source.Row
			err := c.scan(r.decoder, sql, args, func(from cells) (err error) {
				found, err = reader.read(from)
				return err
			})
			if err != nil {
				return err
			}
			if found != nil {
				split, err = r.order.cursorAt(found)
				return err
			}
		}
		return nil
	})
	return split, err
}

// FindKeys returns the keys of the rows that the server takes for equal to the
// given ones, as they are stored. Other columns are not read.
func (s *Source) FindKeys(ctx context.Context, query source.RowQuery, rows []source.Row) ([]source.Row, error) {
	return s.findBy(ctx, query, rows, func(r *tableRead) *rowReader { return r.order.keyOnly(len(r.columns)) })
}

// FindRows is FindKeys with all columns.
func (s *Source) FindRows(ctx context.Context, query source.RowQuery, rows []source.Row) ([]source.Row, error) {
	return s.findBy(ctx, query, rows, func(r *tableRead) *rowReader { return newRowReader(r.columns, query.Limit) })
}

func (s *Source) findBy(ctx context.Context, query source.RowQuery, rows []source.Row, readerOf func(*tableRead) *rowReader) (found []source.Row, err error) {
	err = s.readTable(ctx, query, func(r *tableRead, c *conn) error {
		found = nil
		reader := readerOf(r)
		for _, some := range r.order.intoLookups(rows) {
			sql, args := r.lookup(reader, some)
			err := c.scan(r.decoder, sql, args, func(from cells) error {
				row, err := reader.read(from)
				found = append(found, row)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

// intoLookups splits rows' keys among statements. Those of one statement have NULL in the
// same places, since that decides its text.
func (o *order) intoLookups(rows []source.Row) (lookups [][]source.Row) {
	const mostKeys = 64
	keysPerStatement := min(mostKeys, rowsPerStatement(len(o.parts)))
	byNulls := map[uint64][]source.Row{}
	for _, row := range rows {
		key := o.keyOf(row)
		var nulls uint64
		for i, value := range key {
			if value.State != source.Present {
				nulls |= 1 << i
			}
		}
		byNulls[nulls] = append(byNulls[nulls], key)
	}
	for _, nulls := range slices.Sorted(maps.Keys(byNulls)) {
		lookups = slices.AppendSeq(lookups, slices.Chunk(byNulls[nulls], keysPerStatement))
	}
	return lookups
}

// lookup has a branch for each key. The first parameter turns off those that only pad it.
func (r *tableRead) lookup(reader *rowReader, keys []source.Row) (string, params) {
	if r.query.Capture.Vouched {
		return r.lookupAny(reader, keys)
	}
	var args params
	count := args.add(int64(len(keys)))
	conditions := r.conditions(&args)
	branches := make([]string, paddedWidth(len(keys)))
	for i := range branches {
		match := r.order.equal(r.order.lenientOperands(&args, keys[i%len(keys)]))
		if conditions != "" {
			match.where += " AND " + conditions
		}
		branches[i] = fmt.Sprintf("SELECT %s FROM %s WHERE %s > %d AND %s", reader.selectList(), r.in.sourceName(), count, i, match.where)
	}
	return strings.Join(branches, "\nUNION ALL "), args
}

// ScanTable reads a whole table in one statement and hands it over in chunks.
// It waits out locks, since giving up would mean starting over.
func (s *Source) ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error {
	r, err := s.newTableRead(query)
	if err != nil {
		return err
	}
	reader := newRowReader(r.columns, query.Limit)
	var chunk source.Chunk
	checked, filtered := false, false
	handOver := func() error {
		// The running statement keeps DDL out, so one check covers all its rows.
		if !checked {
			err := s.readTable(ctx, query, func(r *tableRead, c *conn) (err error) {
				filtered, err = r.filtered(c)
				return err
			})
			if err != nil {
				return err
			}
			checked = true
		}
		full := chunk
		full.Bytes, full.Filtered = reader.bytes, filtered
		chunk, reader.bytes = source.Chunk{}, 0
		return each(full)
	}
	err = s.pool.doPatiently(ctx, func(c *conn) error {
		if err := c.confirm(query.Mark); err != nil {
			return err
		}
		var args params
		sql := fmt.Sprintf("SELECT %s FROM %s", reader.selectList(verdictOf(r.conditions(&args))), r.in.sourceName())
		if query.Only != nil {
			// A scan has no cursor to keep within bounds, so the server may use any index.
			sql += " WHERE " + rowfilter.SQL(query.Only, binder{in: r.in, args: &args})
		}
		return forTable(c.scanProven(r.decoder, sql, args, func(from cells) error {
			wanted, err := isInside(&from[0])
			if wanted {
				var row source.Row
				row, err = reader.read(from[1:])
				chunk.Rows = append(chunk.Rows, row)
			}
			chunk.Visited++
			if err == nil && (chunk.Visited >= query.Limit.Rows || reader.bytes >= query.Limit.Bytes) {
				err = handOver()
			}
			return err
		}), r.in.sourceName())
	})
	if err != nil {
		return err
	}
	chunk.Done = true
	return handOver()
}

const estimateSQL = `SELECT SUM(rows) FROM sys.partitions WHERE object_id = CAST(@p1 AS int) AND index_id IN (0, 1)`

// EstimateRows returns the server's count of a table's rows, without reading them.
func (s *Source) EstimateRows(ctx context.Context, capture *source.Capture) (rows int64, err error) {
	in, _, err := s.resolve(capture)
	if err != nil {
		return 0, err
	}
	err = s.pool.do(ctx, func(c *conn) error {
		row, err := c.queryRow(estimateSQL, in.sourceID)
		if row != nil {
			rows = row.int(0)
		}
		return err
	})
	return rows, err
}

// CountStoredRows is EstimateRows for a caller that relies on it: SQL Server keeps
// the count up to date, and row-level security does not lower it.
func (s *Source) CountStoredRows(ctx context.Context, capture *source.Capture) (int64, error) {
	return s.EstimateRows(ctx, capture)
}
