package sqlserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

const (
	changeTablesSQL = `SELECT ct.object_id, ct.create_date, ct.start_lsn, c.name
FROM cdc.change_tables ct JOIN sys.objects c ` + uncommitted + ` ON c.object_id = ct.object_id`
	// Unlike sys.dm_db_partition_stats, these views need no right beyond one on the table.
	sizesSQL = `SELECT p.object_id, SUM(CASE WHEN p.index_id <= 1 AND u.type = 1 THEN p.rows ELSE 0 END), SUM(u.total_pages)
FROM sys.allocation_units u JOIN sys.partitions p ON p.partition_id = u.container_id
JOIN cdc.change_tables ct ON ct.object_id = p.object_id GROUP BY p.object_id`
	pageBytes = 8192

	aroundSQL = `SELECT %d, (SELECT TOP (1) tran_end_time FROM cdc.lsn_time_mapping %[3]s WHERE start_lsn <= %[2]s ORDER BY start_lsn DESC),
  (SELECT TOP (1) tran_end_time FROM cdc.lsn_time_mapping %[3]s WHERE start_lsn > %[2]s ORDER BY start_lsn)`
	oldestSQL = `SELECT %d, (SELECT tran_end_time FROM cdc.lsn_time_mapping %[4]s WHERE start_lsn =
  (SELECT MIN(__$start_lsn) FROM %[2]s %[4]s WHERE __$start_lsn > %[3]s))`
	// mostPlaces limits the distinct positions that one look examines.
	mostPlaces = 512
)

// backlog is a source.Backlog that is still being worked out. Its times are on the server's clock.
type backlog struct {
	source.Backlog
	objectID int64
	table    string
	// after is the last commit that the cursor has passed completely.
	after    lsn
	examined bool
	// overtaken says that cleanup has passed the cursor.
	overtaken bool
	// passed is the time of the commit at after, and oldest that of the first change since.
	passed, oldest time.Time
}

func (k *healthCheck) backlogs(cursors []source.Cursor) ([]source.Backlog, error) {
	backlogs, err := k.findChangeTables(cursors)
	if err != nil {
		return nil, err
	}
	if err := k.readSizes(backlogs); err != nil {
		return nil, err
	}
	if err := k.readCommitTimes(backlogs); err != nil {
		return nil, err
	}
	if err := k.readOldestChanges(backlogs); err != nil {
		return nil, err
	}
	times := make([]time.Time, 0, 2*len(backlogs))
	for _, b := range backlogs {
		times = append(times, b.oldest, b.passed)
	}
	ages, err := k.ages(times...)
	if err != nil {
		return nil, err
	}
	results := make([]source.Backlog, len(backlogs))
	for i, b := range backlogs {
		results[i] = k.result(b, ages[2*i], ages[2*i+1])
	}
	return results, nil
}

func (k *healthCheck) result(b backlog, oldest, passed *time.Duration) source.Backlog {
	switch {
	case b.overtaken:
		// The oldest change is gone, and its time with it.
		b.TimeLeft = new(time.Duration(0))
		return b.Backlog
	case !b.examined:
		return b.Backlog
	case oldest == nil:
		b.Oldest = &time.Time{}
	default:
		b.Oldest = new(k.now.Add(-*oldest))
	}
	// Once the cursor's own commit is cleaned up, nothing shows that it missed no change.
	if passed != nil && k.jobs.cleanup != nil {
		b.TimeLeft = new(k.jobs.cleanup.retention - *passed)
	}
	return b.Backlog
}

// findChangeTables leaves a backlog's table empty if its capture is gone or hidden.
func (k *healthCheck) findChangeTables(cursors []source.Cursor) ([]backlog, error) {
	readers := make(map[string][]int, len(cursors))
	for i, cursor := range cursors {
		readers[cursor.Capture.ID] = append(readers[cursor.Capture.ID], i)
	}
	backlogs := make([]backlog, len(cursors))
	return backlogs, k.conn.query(changeTablesSQL, nil, func(row record) error {
		for _, i := range readers[instanceID(row)] {
			at := cursors[i].After
			backlogs[i] = backlog{
				objectID: row.int(0), table: "cdc." + mssqlclient.QuoteName(row.text(3)),
				after: lastWholeCommit(at), overtaken: at.Before(row.lsn(2).start()),
			}
		}
		return nil
	})
}

func (k *healthCheck) readSizes(backlogs []backlog) error {
	type size struct{ rows, bytes int64 }
	sizes := map[int64]size{}
	_, err := k.refused.try(sizesSQL, func() error {
		return k.conn.query(sizesSQL, nil, func(row record) error {
			sizes[row.int(0)] = size{row.int(1), row.int(2) * pageBytes}
			return nil
		})
	})
	for i := range backlogs {
		if size, known := sizes[backlogs[i].objectID]; known {
			backlogs[i].Rows, backlogs[i].Bytes = &size.rows, &size.bytes
		}
	}
	// Any open DDL in the database can lock these views.
	if errors.Is(err, source.ErrBusy) {
		return nil
	}
	return err
}

// readCommitTimes finds the commit time of each distinct position. There are few, as
// most tables share one. The next commit of any table is the first estimate of the
// oldest change.
func (k *healthCheck) readCommitTimes(backlogs []backlog) error {
	var places []lsn
	index := map[lsn]int{}
	for _, b := range backlogs {
		if _, seen := index[b.after]; b.table != "" && !seen && len(places) < mostPlaces {
			index[b.after] = len(places)
			places = append(places, b.after)
		}
	}
	if len(places) == 0 {
		return nil
	}
	var args params
	branches := make([]string, paddedWidth(len(places)))
	for i := range branches {
		branches[i] = fmt.Sprintf(aroundSQL, i, args.cast(places[i%len(places)][:], lsnType), k.conn.skipLocked)
	}
	passed, next := make([]time.Time, len(branches)), make([]time.Time, len(branches))
	err := k.conn.query(unionOfSeeks(branches), args, func(row record) error {
		passed[row.int(0)], next[row.int(0)] = row.time(1), row.time(2)
		return nil
	})
	for i := range backlogs {
		b := &backlogs[i]
		if n, dated := index[b.after]; dated && b.table != "" {
			b.examined = true
			b.passed, b.oldest = cmp.Or(passed[n], next[n]), next[n]
		}
	}
	return err
}

// readOldestChanges improves that estimate from the change tables. A statement also names
// the tables that need no look, so that its text does not depend on which those are.
func (k *healthCheck) readOldestChanges(backlogs []backlog) error {
	var found []*backlog
	for i := range backlogs {
		if backlogs[i].table != "" {
			found = append(found, &backlogs[i])
		}
	}
	for _, some := range intoStatements(found, func(b *backlog) int64 { return b.objectID }) {
		if !slices.ContainsFunc(some, func(b *backlog) bool { return !b.oldest.IsZero() && !b.overtaken }) {
			continue
		}
		var args params
		branches := make([]string, len(some))
		for i, b := range some {
			branches[i] = fmt.Sprintf(oldestSQL, i, b.table, args.cast(b.after[:], lsnType), k.conn.skipLocked)
		}
		_, err := k.refused.try("oldest changes", func() error {
			_, err := k.conn.scanAll(k.decoder, []statement{{unionOfSeeks(branches), args, func(row cells) bool {
				found := row.record()
				some[found.int(0)].oldest = found.time(1)
				return true
			}}})
			return err
		})
		if err != nil && !errors.Is(err, source.ErrBusy) {
			return err
		}
	}
	return nil
}
