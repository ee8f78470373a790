package sqlserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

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
