package sqlserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// guardedSQL runs at every listing, since a GRANT changes no table's date.
const guardedSQL = `SELECT ct.object_id, c.name, c.is_masked
FROM %s ct
JOIN sys.columns c ON c.object_id = ct.source_object_id
WHERE c.encryption_type IS NOT NULL OR (c.is_masked = 1
  AND ISNULL(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0)
ORDER BY ct.object_id, c.column_id`

// findGuardedColumns notes the columns for which the server would send, with no
// error, something other than their values.
func findGuardedColumns(c *conn, tables string, listed []*instance) error {
	faults := map[int64]map[string]string{}
	err := c.query(fmt.Sprintf(guardedSQL, tables), nil, func(row record) error {
		if faults[row.int(0)] == nil {
			faults[row.int(0)] = map[string]string{}
		}
		fault := "is Always Encrypted, and ctcast has no key for it"
		if row.bool(2) {
			fault = "is masked for this login (run GRANT UNMASK TO its user)"
		}
		faults[row.int(0)][row.text(1)] = fault
		return nil
	})
	if errors.Is(err, source.ErrCatalogChanged) {
		return nil // before SQL Server 2016 there is neither feature
	}
	for _, in := range listed {
		in.guarded = faults[in.objectID]
	}
	return err
}

var errRowsHidden = errors.New("the login sees only some of the table's rows")

// CheckRowsVisible fails if the login sees clearly fewer rows than the table
// has, as under row-level security. It counts them, which reads a whole index.
func (s *Source) CheckRowsVisible(ctx context.Context, capture *source.Capture) error {
	before, err := s.EstimateRows(ctx, capture)
	if err != nil {
		return err
	}
	var visible int64
	err = s.readTable(ctx, source.RowQuery{Capture: capture}, func(r *tableRead, c *conn) error {
		row, err := c.queryRow(fmt.Sprintf("SELECT COUNT_BIG(*) FROM %s", r.in.sourceName()))
		if err == nil {
			visible = row.int(0)
		}
		return err
	})
	if err != nil {
		return err
	}
	after, err := s.EstimateRows(ctx, capture)
	if stored := min(before, after); err == nil && visible < stored-stored/100 {
		return source.Errorf(source.ErrUnreadable, "%w, so rows that it cannot see would be taken for deleted; "+
			"exempt it from the table's row-level security policy and run `ctcast snapshot` again, or if there is none, correct the row count with DBCC UPDATEUSAGE", errRowsHidden)
	}
	return err
}
