package openedge

import (
	"context"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// A unique index allows any number of rows whose key has the unknown value, which
// is NULL to SQL. In a topic they would replace each other.
const unknownKeyText = "key field %q holds the unknown value, which several rows may share; " +
	"give those rows a value, or choose another `key` under table-settings"

// placesOf returns where a capture's rows have some columns.
func placesOf(capture *source.Capture, names []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = slices.IndexFunc(capture.Columns, func(c source.Column) bool { return c.Name == name })
	}
	return places
}

// unknownField names a field of a key in which a row has no value, if there is a row and such a field.
func unknownField(columns []source.Column, key []int, row source.Row) string {
	for _, at := range key {
		if row != nil && row[at].State != source.Present {
			return columns[at].Name
		}
	}
	return ""
}

func checkKeysKnown(capture *source.Capture, rows []source.Row) error {
	key := placesOf(capture, capture.Key)
	for _, row := range rows {
		if name := unknownField(capture.Columns, key, row); name != "" {
			return source.Errorf(source.ErrUnreadable, unknownKeyText, name)
		}
	}
	return nil
}

// ScanTable reads a whole table in one statement.
func (s *Source) ScanTable(ctx context.Context, query source.RowQuery, each func(source.Chunk) error) error {
	return s.presentRows.ScanTable(ctx, query, func(chunk source.Chunk) error {
		if err := checkKeysKnown(query.Capture, chunk.Rows); err != nil {
			return err
		}
		return each(chunk)
	})
}

// ReadChunk returns the first rows of a range. No range contains the unknown value,
// so the last chunk looks for rows that have it.
func (s *Source) ReadChunk(ctx context.Context, query source.RowQuery) (source.Chunk, error) {
	chunk, err := s.presentRows.ReadChunk(ctx, query)
	if err == nil {
		err = checkKeysKnown(query.Capture, chunk.Rows)
	}
	if err != nil || !chunk.Done || query.Range.Until != "" {
		return chunk, err
	}
	d, err := s.definitionOf(query.Capture)
	if err != nil {
		return source.Chunk{}, err
	}
	for _, name := range query.Key {
		if d.table.field(name).mandatory {
			continue
		}
		statement := fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NULL FETCH FIRST 1 ROWS ONLY", d.table.quoted(), sqlreader.Quote(name))
		found, err := s.db.QueryRow(ctx, statement, nil)
		if err != nil {
			return source.Chunk{}, sqlreader.ForTable(err, d.table.quoted())
		}
		if found != nil {
			return source.Chunk{}, source.Errorf(source.ErrUnreadable, unknownKeyText, name)
		}
	}
	return chunk, nil
}
