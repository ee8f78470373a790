package cdc_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestSecondInstanceCapturesAnAddedColumn(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY, old int")
	c.capture("ALTER TABLE t ADD new int", "INSERT t VALUES (1, 1, 1)", enable("t", ", @capture_instance = N'v2'"),
		"ALTER TABLE t DROP COLUMN old", "INSERT t VALUES (2, 2)")
	c.expect(changes("id, old"), "1 1", "2 -")
	c.expect("SELECT id, old, new FROM cdc.v2_CT", "2 - 2")
	c.expect("SELECT ddl_command FROM cdc.ddl_history WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') ORDER BY ddl_lsn",
		"ALTER TABLE t ADD new int", "ALTER TABLE t DROP COLUMN old")
	c.refuses(207, changes("new"))
	c.refuses(22962, enable("t", ", @capture_instance = N'v3'"))

	c.exec("EXEC sys.sp_cdc_disable_table N'dbo', N't', N'dbo_t'")
	c.refuses(208, changes("id"))
	c.expect("SELECT COUNT(*) FROM cdc.ddl_history", "1")
	c.expect("SELECT is_tracked_by_cdc FROM sys.tables WHERE name = 't'", "true")
	c.exec("EXEC sys.sp_cdc_disable_table N'dbo', N't', N'all'")
	c.expect("SELECT is_tracked_by_cdc FROM sys.tables WHERE name = 't'", "false")
}

func TestAlteredTypeReachesOlderRowsWhenCaptureDoes(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "n int")
	c.capture("INSERT t VALUES (1)")
	c.exec("INSERT t VALUES (2)", "ALTER TABLE t ALTER COLUMN n decimal(9, 2)", "INSERT t VALUES (3.5)")
	c.expect(changes("CAST(n AS varchar)"), "1")
	c.capture()
	c.expect(changes("CAST(n AS varchar)"), "1.00", "2.00", "3.50")
	c.expect("SELECT required_column_update, column_type FROM cdc.ddl_history, cdc.captured_columns", "true decimal")
}

func TestNarrowingJamsCaptureUntilTheInstanceIsDisabled(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "s varchar(9)")
	c.track("u", "id int")
	c.capture("INSERT t VALUES ('too long')", "DELETE t")
	frozen := c.one(maxLSN)
	c.exec("INSERT u VALUES (1)", "ALTER TABLE t ALTER COLUMN s varchar(2)", "EXEC sys.sp_cdc_start_job")
	c.await("EXISTS (SELECT * FROM sys.dm_cdc_errors WHERE error_number = 2628)")
	c.expect(maxLSN, frozen)
	c.expect("SELECT id FROM cdc.dbo_u_CT")
	c.exec("EXEC sys.sp_cdc_disable_table N'dbo', N't', N'dbo_t'")
	c.await("EXISTS (SELECT * FROM cdc.dbo_u_CT)")
}

func TestTrackedTableRefusesWhatWouldBreakCapture(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int CONSTRAINT pk PRIMARY KEY, n int CONSTRAINT other UNIQUE")
	c.refuses(4711, "TRUNCATE TABLE t")
	c.refuses(4928, "EXEC sp_rename 't.n', 'm', 'COLUMN'")
	c.refuses(4929, "ALTER TABLE t DROP CONSTRAINT pk")
	c.capture("ALTER TABLE t DROP CONSTRAINT other", "EXEC sp_rename 't', 'renamed'", "INSERT renamed VALUES (1, 1)")
	c.expect(changes("id"), "1")
}

func TestDroppingATableDropsItsInstances(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.exec("INSERT t VALUES (1)", "DROP TABLE t")
	c.expect("SELECT capture_instance FROM cdc.change_tables")
	c.track("t", "id int")
	c.capture("INSERT t VALUES (2)")
	c.expect(changes("id"), "2")
}

func TestEnablingChecksItsArguments(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.exec("CREATE TABLE u (a int NOT NULL, b int, [c d] int)", "CREATE UNIQUE INDEX a ON u (a)", "CREATE UNIQUE INDEX b ON u (b)")
	c.refuses(22931, enable("missing", ""))
	c.refuses(201, "EXEC sys.sp_cdc_enable_table N'dbo', N'u'")
	c.refuses(22926, enable("u", ", @capture_instance = N'DBO_T'"))
	c.refuses(22927, enable("u", ", @capture_instance = N'"+strings.Repeat("n", 101)+"'"))
	c.refuses(22939, enable("u", ", @supports_net_changes = 1"))
	c.refuses(22928, enable("u", ", @index_name = N'missing'"))
	c.refuses(22929, enable("u", ", @index_name = N'b'"))
	c.refuses(22932, enable("u", ", @captured_column_list = N'a, missing'"))
	c.capture(enable("u", ", @index_name = N'a', @captured_column_list = N'[c d], a'"), "INSERT u VALUES (1, 2, 3)")
	c.expect("SELECT __$update_mask, a, [c d] FROM cdc.dbo_u_CT", "0x03 1 3")

	c.exec("EXEC sys.sp_cdc_disable_db")
	c.refuses(22901, enable("t", ""))
	c.refuses(208, maxLSN)
	c.expect("SELECT name FROM sys.tables WHERE is_tracked_by_cdc = 1 OR is_ms_shipped = 1")
}

func TestIndexThatAnInstanceUsesCannotBeDroppedOrDisabled(t *testing.T) {
	c := start(t, sqlsim.Options{})
	c.exec("CREATE TABLE t (id int NOT NULL)", "CREATE UNIQUE INDEX ix ON t (id)", enable("t", ", @index_name = N'ix'"))
	c.refuses(4929, "DROP INDEX ix ON t")
	c.refuses(4929, "ALTER INDEX ix ON t DISABLE")
}

func TestAlterColumnConvertsStoredValuesWithoutChangeRows(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "at datetime2(6), code varchar(4), word varchar(4)")
	c.capture("INSERT t VALUES ('2020-01-01 00:00:00.7', 'a', N'þ')", "ALTER TABLE t ALTER COLUMN at datetime2(0)",
		"ALTER TABLE t ALTER COLUMN code char(4)", "ALTER TABLE t ALTER COLUMN word varchar(4) COLLATE Cyrillic_General_CI_AS")
	c.expect("SELECT at, DATALENGTH(code), word FROM t", "2020-01-01 00:00:01 4 ?")
	c.expect(changes("at, DATALENGTH(code), word"), "2020-01-01 00:00:01 4 ?")
	c.expect("SELECT COUNT(*) FROM cdc.ddl_history WHERE required_column_update = 1", "3")
}

func TestEnablingMapsTheLowEndWhichAnOwnerCanMove(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.capture()
	c.expect("SELECT start_lsn FROM cdc.lsn_time_mapping", c.one(minLSN))
	c.capture(enable("t", ", @capture_instance = N'v2'"), "UPDATE cdc.change_tables SET start_lsn = sys.fn_cdc_get_min_lsn('dbo_t')")
	c.expect("SELECT sys.fn_cdc_get_min_lsn('v2')", c.one(minLSN))
}

func TestChangeTableKeepsTheMasksThatItsSourceHad(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "old int MASKED WITH (FUNCTION = 'default()'), new int")
	c.capture("ALTER TABLE t ALTER COLUMN old DROP MASKED", "ALTER TABLE t ALTER COLUMN new ADD MASKED WITH (FUNCTION = 'default()')")
	c.expect("SELECT OBJECT_NAME(object_id), name FROM sys.columns WHERE is_masked = 1 ORDER BY 1", "dbo_t_CT old", "t new")
}

func TestCaptureFollowsATableIntoAnotherSchema(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.capture("CREATE SCHEMA other", "ALTER SCHEMA other TRANSFER dbo.t", "INSERT other.t VALUES (1)")
	c.refuses(208, "SELECT id FROM dbo.t")
	c.expect(changes("id"), "1")
}
