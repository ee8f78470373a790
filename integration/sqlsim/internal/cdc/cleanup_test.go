package cdc_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// startWithHistory captures the rows 1 to 4, each after a pause, and returns their LSNs.
func startWithHistory(t *testing.T, pauses [4]time.Duration) (*client, []string) {
	t.Helper()
	var clock clock
	c := start(t, sqlsim.Options{Now: clock.now})
	c.track("t", "id int")
	for i, pause := range pauses {
		clock.advance(pause)
		c.capture(fmt.Sprintf("INSERT t VALUES (%d)", i+1))
	}
	return c, c.rows(changes("__$start_lsn"))
}

func cleanUpTo(mark string) string {
	return "EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'dbo_t', @threshold = 1, @low_water_mark = " + mark
}

func TestCleanupLowersItsMarkToTheFirstCommitOfTheSameTime(t *testing.T) {
	c, lsns := startWithHistory(t, [4]time.Duration{time.Second, time.Second, time.Second, 0})
	c.refuses(22964, cleanUpTo("0x01"))
	c.exec(cleanUpTo(lsns[3]))
	c.expect(changes("id"), "3", "4")
	c.expect(minLSN, lsns[2])
	c.expect("SELECT MIN(start_lsn) FROM cdc.lsn_time_mapping", lsns[2])
}

func TestCleanupRaisesTheLowEndEvenIfTheDeleteFails(t *testing.T) {
	c, lsns := startWithHistory(t, [4]time.Duration{time.Second, time.Second, time.Second, time.Second})
	blocker := c.another()
	blocker.exec("BEGIN TRAN; DELETE cdc.dbo_t_CT WHERE __$start_lsn = " + lsns[1])
	c.refuses(1222, "SET LOCK_TIMEOUT 0; "+cleanUpTo(lsns[3]))
	blocker.exec("ROLLBACK")
	c.expect(minLSN, lsns[3])
	c.expect(changes("id"), "2", "3", "4")
	c.refuses(22957, cleanUpTo(lsns[2]))
	c.exec(cleanUpTo("NULL"))
	c.expect(changes("id"), "4")
}

func TestCleanupJobMeasuresRetentionFromTheNewestCommit(t *testing.T) {
	c, lsns := startWithHistory(t, [4]time.Duration{time.Hour, time.Hour, time.Hour, time.Minute})
	c.exec("EXEC sys.sp_cdc_change_job N'cleanup', @retention = 10", "EXEC sys.sp_cdc_start_job N'cleanup'")
	c.expect(changes("id"), "3", "4")
	c.expect(minLSN, lsns[2])
}
