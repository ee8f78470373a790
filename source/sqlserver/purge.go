package sqlserver

import (
	"context"
	"fmt"
	"math"

	"github.com/ctcast/ctcast/source"
)

const (
	// The procedure takes only an LSN of the mapping, and keeps that commit's rows.
	lowWaterSQL = `SELECT TOP (1) start_lsn FROM cdc.lsn_time_mapping
WHERE start_lsn <= CAST(@p1 AS binary(10)) AND tran_end_time <= DATEADD(second, -CAST(@p2 AS int), GETDATE())
ORDER BY start_lsn DESC`
	purgeableSQL = `SELECT COUNT_BIG(*) FROM %s WHERE __$start_lsn < CAST(@p1 AS binary(10))`
	// Below 5,000 rows a delete does not escalate to a table lock.
	cleanupSQL = `EXEC sys.sp_cdc_cleanup_change_table @capture_instance = %s, @low_water_mark = 0x%x, @threshold = 4000`
)

// Purge removes published changes through sys.sp_cdc_cleanup_change_table, for
// every reader of the change tables. It needs db_owner, except for a dry
// run, and returns one result for each cursor.
func (s *Source) Purge(ctx context.Context, purge source.Purge) ([]source.Purged, error) {
	// Most tables share the watermark, and so the answer.
	lowWaters := map[lsn]lsn{}
	return purge.Each(ctx, func(cursor source.Cursor, result *source.Purged) error {
		return s.pool.do(ctx, func(c *conn) error {
			if err := c.confirm(purge.Mark); err != nil {
				return err
			}
			published := commitOf(cursor.After)
			if _, known := lowWaters[published]; !known {
				row, err := c.queryRow(lowWaterSQL, published[:], min(int64(math.Ceil(purge.Margin.Seconds())), math.MaxInt32))
				if err != nil || row == nil {
					return err
				}
				lowWaters[published] = row.lsn(0)
			}
			return s.purgeBelow(c, cursor.Capture, lowWaters[published], purge.DryRun, result)
		})
	})
}

func (s *Source) purgeBelow(c *conn, capture *source.Capture, lowWater lsn, dryRun bool, result *source.Purged) error {
	in, _, err := s.resolve(capture)
	if err != nil {
		return err
	}
	lowEnd, err := in.recheck(c)
	if err != nil || lowEnd.isZero() || lowWater.compare(lowEnd) <= 0 {
		return err
	}
	count := func() (int64, error) {
		row, err := c.queryRow(fmt.Sprintf(purgeableSQL, in.changeName()), lowWater[:])
		if err != nil {
			return 0, forTable(err, in.changeName())
		}
		return row.int(0), nil
	}
	before, err := count()
	if err != nil || before == 0 {
		return err
	}
	var after int64
	if !dryRun {
		if err := c.exec(fmt.Sprintf(cleanupSQL, quoteText(in.name), lowWater[:])); err != nil {
			return needsOwner(err, "purging")
		}
		// The server keeps all commits of the same instant as the mark.
		after, err = count()
		if err != nil {
			return err
		}
	}
	*result = source.Purged{Through: lowWater.start(), Rows: before - after}
	return nil
}
