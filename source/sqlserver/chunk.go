package sqlserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowspace"
)

const (
	rowNumberColumn = "[__$row]"
	verdictColumn   = "[__$verdict]"
)

// chunkBuilder collects one chunk from the seeks that make up its range.
type chunkBuilder struct {
	read   *tableRead
	reader *rowReader
	// filled are the conditions of a backfill, one of which a row must meet.
	filled []string
	// conditions is what a row must meet besides, unless it is empty. It is selected and not put into
	// WHERE, so that a statement visits a bounded number of rows, and they can be counted.
	conditions string

	chunk source.Chunk
	last  source.Row
	// transferred counts the rows that the server sent, wanted or not.
	transferred int
	// stopped says that later seeks are not needed.
	stopped bool
}

func (r *tableRead) readChunk(c *conn, spare *rowspace.Spare) (source.Chunk, error) {
	b := &chunkBuilder{read: r, reader: newRowReader(r.columns, r.query.Limit).recycling(spare)}
	rows := r.in.rowsWithin(r.query.Limit.Rows, r.query.Limit.Bytes*3/4)
	if len(r.query.Filled) > 0 {
		for _, column := range r.columns {
			if column != nil && slices.Contains(r.query.Filled, column.name) {
				b.filled = append(b.filled, mssqlclient.QuoteName(column.name)+" IS NOT NULL")
			}
		}
		if len(b.filled) == 0 {
			return source.Chunk{Done: true}, nil
		}
	}
	var args params
	clauses, err := r.whereAfter(&args)
	if err != nil {
		return source.Chunk{}, err
	}
	past, err := r.order.isPast(&args, r.query.Range.Until)
	if err != nil {
		return source.Chunk{}, err
	}
	b.conditions = r.conditions(&args)
	for _, where := range clauses {
		if err := b.readSeek(c, where, past, args, rows-b.chunk.Visited); err != nil {
			return source.Chunk{}, err
		}
		if b.stopped {
			break
		}
	}
	return b.finish()
}

func (b *chunkBuilder) readSeek(c *conn, where, past string, args params, rows int) error {
	args = slices.Clip(args)
	top := args.add(int64(rows))
	visitedBefore := b.chunk.Visited
	return c.scan(b.read.decoder, b.statement(where, past, top), args, func(from cells) error {
		if isPast := from[0].Int == 1; isPast {
			b.stopped, b.chunk.Done = true, true
			return errEnough
		}
		row, err := b.reader.read(from[3:])
		if err != nil {
			return err
		}
		wanted, err := isInside(&from[1])
		if err != nil {
			return err
		}
		if wanted {
			b.chunk.Rows = append(b.chunk.Rows, row)
		}
		b.last = row
		b.transferred++
		b.chunk.Visited = max(b.chunk.Visited+1, visitedBefore+int(from[2].Int))
		b.stopped = b.chunk.Visited == visitedBefore+rows
		if !b.stopped && b.reader.bytes >= b.read.query.Limit.Bytes {
			b.stopped = true
			return errEnough
		}
		return nil
	})
}

// statement selects three numbers before each row: whether it is past the
// range, whether it is wanted, and its place among the rows visited if known.
func (b *chunkBuilder) statement(where, past, top string) string {
	from := fmt.Sprintf("FROM %s %s ORDER BY %s", b.read.in.sourceName(), where, b.read.order)
	if len(b.filled) == 0 {
		return fmt.Sprintf("SELECT TOP (%s) %s %s", top, b.reader.selectList(past, verdictOf(b.conditions), "0"), from)
	}
	// A backfill visits a bounded number of rows, and transfers only those that
	// it wants and the last one, which is its cursor.
	var names []string
	for _, column := range b.read.columns {
		if column != nil {
			names = append(names, mssqlclient.QuoteName(column.name))
		}
	}
	wanted := "(" + strings.Join(b.filled, " OR ") + ")"
	if b.conditions != "" {
		wanted += " AND " + b.conditions
	}
	names = append(names, insideIf(wanted)+" AS "+verdictColumn)
	visited := fmt.Sprintf("SELECT TOP (%s) %s, ROW_NUMBER() OVER (ORDER BY %s) AS %s %s",
		top, strings.Join(names, ", "), b.read.order, rowNumberColumn, from)
	return fmt.Sprintf("SELECT %s FROM (%s) visited WHERE %s <> %d OR %s = %s ORDER BY %s",
		b.reader.selectList(past, verdictColumn, rowNumberColumn), visited,
		verdictColumn, rowOutside, rowNumberColumn, top, rowNumberColumn)
}

func (b *chunkBuilder) finish() (chunk source.Chunk, err error) {
	chunk = b.chunk
	chunk.Bytes, chunk.Release = b.reader.bytes, b.reader.space.Release
	b.read.in.observe(b.transferred, chunk.Bytes)
	chunk.Done = chunk.Done || !b.stopped
	if !chunk.Done {
		chunk.Next, err = b.read.order.cursorAt(b.last)
		chunk.Done = chunk.Next == b.read.query.Range.Until
	}
	return chunk, err
}
