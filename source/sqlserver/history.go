package sqlserver

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// commit is a row of cdc.lsn_time_mapping.
type commit struct {
	lsn lsn
	// ended is on the server's clock, labelled UTC.
	ended         time.Time
	transactionID []byte
}

const commitColumns = `start_lsn, tran_end_time, tran_id FROM cdc.lsn_time_mapping`

func readCommit(row record) commit {
	return commit{lsn: row.lsn(0), ended: row.time(1), transactionID: row.bytes(2)}
}

// mark is a commit and what tells it from another with the same LSN in a
// restored database: its time and id, and the recovery fork where visible.
type mark struct {
	lsn               lsn
	fingerprint, fork string
}

func (c commit) fingerprint() string {
	return c.ended.Format("2006-01-02T15:04:05.000") + "/" + hex.EncodeToString(c.transactionID)
}

func parseMark(text source.Mark) (mark, error) {
	if text == "" {
		return mark{}, nil
	}
	fields := strings.Fields(string(text))
	var at source.Position
	if len(fields) < 2 || at.UnmarshalText([]byte(fields[0])) != nil || len(at.Commit()) != lsnBytes {
		return mark{}, fmt.Errorf("the stored mark %q is damaged; restore the offsets topic, or delete it and start with --adopt-topics", text)
	}
	return mark{lsn: commitOf(at), fingerprint: fields[1], fork: strings.Join(fields[2:], " ")}, nil
}

// recovery is a row of sys.database_recovery_status, or empty where the login
// or the platform does not show it.
type recovery struct{ family, fork string }

const recoverySQL = `SELECT CAST(family_guid AS nvarchar(36)), CAST(recovery_fork_guid AS nvarchar(36))
FROM sys.database_recovery_status WHERE database_id = DB_ID()`

func (c *conn) recoveryStatus() (recovery, error) {
	if c.recovery == nil {
		row, err := c.queryRow(recoverySQL)
		if err != nil && !errors.Is(err, source.ErrUnreadable) && !errors.Is(err, source.ErrCatalogChanged) {
			return recovery{}, err
		}
		c.recovery = &recovery{}
		if row != nil {
			c.recovery.family, c.recovery.fork = row.text(0), row.text(1)
		}
	}
	return *c.recovery, nil
}

// traces makes the pipeline compare every table with its topic once the fork changes. The
// mark vouches for the published changes, but a load may have read rows that a restore then lost.
func (r recovery) traces() map[string]string {
	if r.fork == "" {
		return nil
	}
	return map[string]string{"the database was restored or failed over": r.fork}
}

// markOf returns the mark of a commit that was read on this connection.
func (c *conn) markOf(seen commit) (source.Mark, error) {
	status, err := c.recoveryStatus()
	if err != nil {
		return "", err
	}
	c.confirmed = source.Mark(strings.TrimSpace(seen.lsn.String() + " " + seen.fingerprint() + " " + status.fork))
	return c.confirmed, nil
}

// Confirm fails with source.ErrDiverged if a mark is not in the database's history.
func (s *Source) Confirm(ctx context.Context, m source.Mark) error {
	return s.explainCatalog(ctx, s.pool.do(ctx, func(c *conn) error { return c.confirm(m) }))
}

// confirm checks that this connection's server has reached a mark, in the same
// history. Replicas lag, so what one connection saw says nothing of another.
func (c *conn) confirm(text source.Mark) error {
	if text == "" || text == c.confirmed {
		return nil
	}
	m, err := parseMark(text)
	if err != nil {
		return err
	}
	status, err := c.recoveryStatus()
	if err != nil {
		return err
	}
	// A failover may change the fork and keep the history, so the fork counts only if the commit is gone.
	forked := status.fork != "" && m.fork != "" && status.fork != m.fork
	row, err := c.queryRow(`SELECT TOP (1) `+commitColumns+` WHERE start_lsn >= CAST(@p1 AS binary(10)) ORDER BY start_lsn`, m.lsn[:])
	switch {
	case err != nil:
	case row == nil:
		err = c.explainBehind(m)
	case row.lsn(0) != m.lsn && forked:
		err = errDiverged(m, "its recovery fork has changed, and it has no such transaction")
	case row.lsn(0) != m.lsn:
		err = c.explainMissing(m)
	case readCommit(row).fingerprint() != m.fingerprint:
		err = errDiverged(m, "another transaction now has that LSN")
	}
	if err == nil {
		c.confirmed = text
	}
	return err
}

// explainBehind tells a replica that will catch up from a primary, which
// cannot be behind what was once read from it.
func (c *conn) explainBehind(m mark) error {
	row, err := c.queryRow(`SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20))`)
	if err != nil {
		return err
	}
	if row != nil && row.text(0) == "READ_ONLY" {
		return source.Errorf(source.ErrUnavailable,
			"this read-only database has not reached LSN %s, which was read before; if it is a replica, it must catch up", m.lsn)
	}
	return errDiverged(m, "its log ends before that")
}

// explainMissing accepts a mark that cleanup has removed. Each table's low end shows
// whether that has lost any change.
func (c *conn) explainMissing(m mark) error {
	row, err := c.queryRow(`SELECT TOP (1) object_id FROM cdc.change_tables WHERE start_lsn <= CAST(@p1 AS binary(10))`, m.lsn[:])
	if err != nil || row == nil {
		return err
	}
	return errDiverged(m, "it has no such transaction")
}

func errDiverged(m mark, evidence string) error {
	return source.Errorf(source.ErrDiverged,
		"the database was restored or forked: it was read up to LSN %s, but %s", m.lsn, evidence)
}

// newestCommit returns the zero commit if capture has never run. It passes over the rows
// of a scan that is under way. Any other row proves that its scan, and every earlier one,
// has committed.
func (c *conn) newestCommit() (commit, error) {
	row, err := c.queryRow(c.newestSQL())
	if row == nil {
		return commit{}, err
	}
	return readCommit(row), err
}

func (c *conn) newestSQL() string {
	return `SELECT TOP (1) ` + commitColumns + ` ` + c.skipLocked + ` ORDER BY start_lsn DESC`
}

// newestLSN is that of newestCommit. Every idle poll asks for it, so its statement stays prepared.
func (c *conn) newestLSN(decoder Decoder) (newest lsn, _ error) {
	_, err := c.scanAll(decoder, []statement{{sql: c.newestSQL(), each: func(row cells) bool {
		newest = row.lsn(0)
		return true
	}}})
	return newest, err
}

// ifCommittedSince runs a statement only if the LSN of newestCommit, which it may use as
// @newest, is after @p1. Otherwise it gives an empty result.
func (c *conn) ifCommittedSince(sql string) string {
	return `DECLARE @newest binary(10) = (SELECT TOP (1) start_lsn FROM cdc.lsn_time_mapping ` + c.skipLocked + ` ORDER BY start_lsn DESC);
IF @newest IS NULL OR @newest <= CAST(@p1 AS binary(10)) SELECT 0 WHERE 1 = 0 ELSE
` + sql
}

// Newest returns how far capture has got. Both results are zero if it has never run.
func (s *Source) Newest(ctx context.Context) (at source.Position, m source.Mark, err error) {
	err = s.pool.do(ctx, func(c *conn) error {
		newest, err := c.newestCommit()
		if err != nil || newest.lsn.isZero() {
			return err
		}
		at = newest.lsn.end()
		m, err = c.markOf(newest)
		return err
	})
	return at, m, s.explainCatalog(ctx, err)
}
