package sqlserver

import (
	"context"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
)

const (
	presentSQL = `SELECT GETDATE(), m.start_lsn, m.tran_end_time FROM (SELECT 1 AS one) always
OUTER APPLY (SELECT TOP (1) start_lsn, tran_end_time FROM cdc.lsn_time_mapping %s ORDER BY start_lsn DESC) m`

	uncheckedScans = "whether the capture job is scanning, so a stall shows only after 15 minutes, " +
		"and an idle database can show a lag of up to 5 minutes: GRANT VIEW DATABASE STATE to the login's user"
	uncheckedReplica = "whether the capture job is scanning, which only the primary shows, so a stall shows only after 15 minutes, " +
		"and an idle database can show a lag of up to 5 minutes"
	uncheckedJobs = "the capture job's settings and the retention, and so the time left before cleanup: " +
		"give the login a user in msdb, and GRANT SELECT ON dbo.cdc_jobs to it"
	uncheckedRetention = "the time left before cleanup, as this server has no cleanup job for the database; " +
		"unless a primary or --purge cleans up, change tables grow until you run sys.sp_cdc_add_job N'cleanup'"
)

// healthCheck is one look at a database's health, on one connection.
type healthCheck struct {
	clock   *clock
	decoder Decoder
	refused *refusals
	conn    *conn
	// local is the present on the server's clock, and now the same in UTC.
	local, now time.Time
	// newest is zero if capture has never run.
	newest commit
	jobs   jobs
}

// Health implements source.HealthChecker, in about ten statements.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (health source.Health, err error) {
	err = s.pool.do(ctx, func(c *conn) (err error) {
		health, err = (&healthCheck{clock: s.clock, decoder: s.decoder, refused: &s.refused, conn: c}).run(cursors)
		return err
	})
	return health, err
}

func (k *healthCheck) run(cursors []source.Cursor) (health source.Health, err error) {
	row, err := k.conn.queryRow(fmt.Sprintf(presentSQL, k.conn.skipLocked))
	if err != nil {
		return health, err
	}
	k.local, k.newest = row.time(0), commit{lsn: row.lsn(1), ended: row.time(2)}
	instants, err := k.clock.commitTimes(k.conn, []commit{{ended: k.local}})
	if err != nil {
		return health, err
	}
	k.now = time.UnixMilli(instants[0].millis).UTC()
	k.jobs, err = readJobs(k.conn, k.refused)
	if err != nil {
		return health, err
	}
	signs, err := k.readCaptureSigns()
	if err != nil {
		return health, err
	}
	health = signs.judge()
	health.Now, health.Unchecked = k.now, k.unchecked(signs)
	health.Backlogs, err = k.backlogs(cursors)
	return health, err
}

func (k *healthCheck) unchecked(signs captureSigns) (checks []string) {
	switch {
	case k.jobs.readOnly:
		checks = append(checks, uncheckedReplica)
	case !signs.scansVisible:
		checks = append(checks, uncheckedScans)
	}
	switch {
	case !k.jobs.visible:
		checks = append(checks, uncheckedJobs)
	case k.jobs.cleanup == nil:
		checks = append(checks, uncheckedRetention)
	}
	return checks
}

// ages says how long ago some times on the server's clock were, or nil for a zero time.
// Around a change to or from summer time, either the local or the UTC difference is an
// hour too long. So it takes the shorter one.
func (k *healthCheck) ages(times ...time.Time) ([]*time.Duration, error) {
	var commits []commit
	for _, at := range times {
		if !at.IsZero() {
			commits = append(commits, commit{ended: at})
		}
	}
	instants, err := k.clock.commitTimes(k.conn, commits)
	if err != nil {
		return nil, err
	}
	ages := make([]*time.Duration, len(times))
	for i, at := range times {
		if !at.IsZero() {
			ages[i] = new(max(0, min(k.local.Sub(at), k.now.Sub(time.UnixMilli(instants[0].millis)))))
			instants = instants[1:]
		}
	}
	return ages, nil
}
