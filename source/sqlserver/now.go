package sqlserver

import (
	"context"
	"time"
)

// Now returns a time that the CommitTime of no earlier commit is after.
func (s *Source) Now(ctx context.Context) (now time.Time, err error) {
	err = s.pool.do(ctx, func(c *conn) error {
		row, err := c.queryRow(`SELECT GETDATE(), GETUTCDATE()`)
		if err != nil {
			return err
		}
		asCommit, err := s.clock.commitTimes(c, []commit{{ended: row.time(0)}})
		if err != nil {
			return err
		}
		// The two differ in the hour that repeats, and under a wrong --source-timezone.
		now = time.UnixMilli(max(asCommit[0].millis, row.time(1).UnixMilli())).UTC()
		return nil
	})
	return now, err
}
