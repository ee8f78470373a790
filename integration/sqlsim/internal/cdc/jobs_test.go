package cdc_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

const scans = "SELECT tran_count, empty_scan_count FROM sys.dm_cdc_log_scan_sessions ORDER BY session_id"

func TestEnablingATableStartsTheCaptureJob(t *testing.T) {
	c := start(t, sqlsim.Options{})
	c.exec("EXEC sys.sp_cdc_drop_job N'capture'")
	c.track("t", "id int")
	c.exec("INSERT t VALUES (1)")
	c.await("EXISTS (SELECT * FROM cdc.dbo_t_CT)")
	c.refuses(22903, "EXEC sys.sp_cdc_scan")
	c.refuses(22022, "EXEC sys.sp_cdc_start_job")

	c.exec("EXEC sys.sp_cdc_stop_job", "INSERT t VALUES (2)")
	c.refuses(22022, "EXEC sys.sp_cdc_stop_job")
	c.exec("EXEC sys.sp_cdc_change_job @maxtrans = 2", "INSERT t VALUES (3) INSERT t VALUES (4)", "EXEC sys.sp_cdc_start_job")
	c.await("(SELECT tran_count FROM sys.dm_cdc_log_scan_sessions WHERE session_id = 0) = 5")
	c.expect("SELECT TOP (2) tran_count FROM sys.dm_cdc_log_scan_sessions WHERE tran_count > 0 ORDER BY session_id DESC", "1", "2")
	c.expect(changes("id"), "1", "2", "3", "4")
}

func TestScansTakeWholeTransactionsUpToMaxtrans(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.capture()
	c.exec("INSERT t VALUES (1), (2), (3)", "INSERT t VALUES (4)", "EXEC sys.sp_cdc_scan @maxtrans = 1, @maxscans = 1")
	c.expect("SELECT COUNT(*) FROM cdc.dbo_t_CT WHERE __$start_lsn = sys.fn_cdc_get_max_lsn()", "3")
	c.expect("SELECT COUNT(*) FROM cdc.dbo_t_CT", "3")
	c.capture("EXEC sys.sp_cdc_scan", "EXEC sys.sp_cdc_scan")
	c.expect(scans, "3 2", "1 0", "1 0", "1 0", "0 2")
}

func TestScanViewKeepsThirtyTwoScansAndATotal(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	for range 40 {
		c.capture("INSERT t VALUES (1)")
	}
	c.expect("SELECT COUNT(*), MAX(session_id) FROM sys.dm_cdc_log_scan_sessions", "33 40")
}

func TestNewInstanceStartsAboveTheMaxLSN(t *testing.T) {
	const reached = "SELECT COUNT(*) FROM cdc.change_tables WHERE start_lsn <= sys.fn_cdc_get_max_lsn()"
	for _, null := range []bool{false, true} {
		c := startWith(t, sqlsim.Quirks{NullStartLSNUntilScan: null}, "id int")
		c.expect(maxLSN, "-")
		if got := c.one(minLSN); (got == "-") != null {
			t.Errorf("with the quirk %t, start_lsn is %s", null, got)
		}
		c.capture()
		c.track("u", "id int")
		c.expect(reached, "1")
		c.capture()
		c.expect(reached, "2")
	}
}

func TestIdleDatabaseGetsDummyLSNsInLocalTime(t *testing.T) {
	var clock clock
	c := start(t, sqlsim.Options{Now: clock.now, TimeZone: "Tokyo Standard Time"})
	c.track("t", "id int")
	c.capture("INSERT t VALUES (1)")
	const newest = "SELECT tran_end_time, DATALENGTH(tran_id) FROM cdc.lsn_time_mapping WHERE start_lsn = sys.fn_cdc_get_max_lsn()"
	clock.advance(4 * time.Minute)
	c.capture()
	c.expect(newest, "2024-07-01 21:00:00 10")
	clock.advance(time.Minute)
	c.capture()
	c.expect(newest, "2024-07-01 21:05:00 1")
	c.expect(changes("sys.fn_cdc_map_lsn_to_time(__$start_lsn)"), "2024-07-01 21:00:00")
}

func TestLSNArithmeticCarries(t *testing.T) {
	start(t, sqlsim.Options{}).expect("SELECT sys.fn_cdc_increment_lsn(0x0000000100000001FFFF), sys.fn_cdc_decrement_lsn(0x00000001000000020000)",
		"0x00000001000000020000 0x0000000100000001FFFF")
}

func TestTransactionIsNeverPartlyVisible(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.track("u", "id int")
	c.exec("EXEC sys.sp_cdc_change_job @maxtrans = 1, @maxscans = 1000",
		"DECLARE @i int = 0; WHILE @i < 500 BEGIN BEGIN TRAN; INSERT t VALUES (1); INSERT u VALUES (1), (2); COMMIT; SET @i += 1 END",
		"EXEC sys.sp_cdc_start_job")
	for captured := ""; captured != "500" && !t.Failed(); {
		hi := c.one("SELECT ISNULL(sys.fn_cdc_get_max_lsn(), 0x00)")
		captured = c.one("SELECT COUNT(*) FROM cdc.lsn_time_mapping WHERE tran_id <> 0x00 AND start_lsn <= " + hi)
		c.expect("SELECT COUNT(*) FROM cdc.dbo_t_CT WHERE __$start_lsn <= "+hi, captured)
		c.expect("SELECT COUNT(*) / 2 FROM cdc.dbo_u_CT WHERE __$start_lsn <= "+hi, captured)
	}
}

func TestJobSettingsAreCheckedAndListed(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.refuses(22991, "EXEC sys.sp_cdc_change_job @maxtrans = 0")
	c.refuses(22995, "EXEC sys.sp_cdc_change_job N'capture', @retention = 1")
	c.refuses(22992, "EXEC sys.sp_cdc_change_job N'other'")
	c.exec("EXEC sys.sp_cdc_change_job @pollinginterval = 1")
	jobs := c.rows("EXEC sys.sp_cdc_help_jobs")
	if len(jobs) != 2 || !strings.HasSuffix(jobs[0], " capture 500 10 true 1 0 0") || !strings.HasSuffix(jobs[1], " cleanup 0 0 false 0 4320 5000") {
		t.Errorf("got %q", jobs)
	}
}
