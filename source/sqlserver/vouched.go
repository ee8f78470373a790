package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// vouchedIndex stands in for the unique index that a vouched key lacks. It returns nil for any other key.
func vouchedIndex(in *instance, query source.RowQuery) *index {
	if !query.Capture.Vouched || !slices.Equal(query.Key, query.Capture.Key) {
		return nil
	}
	x := &index{}
	for _, name := range query.Key {
		c := find(in.sourceColumns, func(c *column) bool { return c.name == name })
		if c == nil {
			return nil
		}
		x.parts = append(x.parts, indexPart{column: c})
	}
	return x
}

// lookupAny is lookup for a key that may have no index at all, so that the server reads the table only once.
func (r *tableRead) lookupAny(reader *rowReader, keys []source.Row) (string, params) {
	var args params
	matches := make([]string, paddedWidth(len(keys)))
	for i := range matches {
		matches[i] = r.order.equal(r.order.lenientOperands(&args, keys[i%len(keys)])).where
	}
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE ((%s))", reader.selectList(), r.in.sourceName(), strings.Join(matches, ") OR ("))
	if conditions := r.conditions(&args); conditions != "" {
		sql += " AND " + conditions
	}
	return sql, args
}

// CheckUnique has the server group the table's rows, which may take long.
func (s *Source) CheckUnique(ctx context.Context, capture *source.Capture, only *source.Condition) error {
	r, err := s.newTableRead(source.RowQuery{Capture: capture, Key: capture.Key, Only: only})
	if err != nil {
		return err
	}
	var args params
	table, grouping := r.in.sourceName(), fmt.Sprintf("GROUP BY %s HAVING COUNT_BIG(*) > 1", r.order)
	rows, among := table, ""
	if conditions := r.conditions(&args); conditions != "" {
		rows += " WHERE " + conditions
	}
	if capture.Where != nil {
		among = " (only those that match the table's `where` count)"
	}
	var found record
	err = s.pool.doAtLength(ctx, func(c *conn) (err error) {
		found, err = c.queryRow(fmt.Sprintf("SELECT TOP (1) 1 FROM %s %s", rows, grouping), args...)
		return forTable(err, table)
	})
	if err != nil || found == nil {
		return err
	}
	return source.Errorf(source.ErrDuplicateKey, "several rows have one key, although `key-uniqueness` vouches for %q. Remove the duplicates, which SELECT %s FROM %s %s lists%s; "+
		"or under table-settings give the table a new `topic` with `key-uniqueness: shared`, and run `ctcast offsets reset`", capture.Key, r.order, table, grouping, among)
}
