package cdc_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestGateNeedsSelectAndTheRole(t *testing.T) {
	const help, zero = "EXEC sys.sp_cdc_help_change_data_capture", "0x00000000000000000000"
	c := start(t, sqlsim.Options{})
	c.capture("CREATE TABLE t (id int PRIMARY KEY, n int)", "EXEC sys.sp_cdc_enable_table N'dbo', N't', @role_name = N'gate'",
		"CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'", "CREATE USER reader", "GRANT SELECT ON t TO reader")
	reader := connect(t, c.server, "sqlserver://reader:Reader-Pass1@"+c.server.Addr()+"?database=shop&encrypt=disable")
	reader.expect(maxLSN, c.one(maxLSN))
	reader.expect(minLSN, zero)
	reader.expect(help)

	c.exec("ALTER ROLE gate ADD MEMBER reader")
	reader.expect(minLSN, c.one("SELECT start_lsn FROM cdc.change_tables"))
	if got := reader.one(help); !strings.HasPrefix(got, "dbo t dbo_t ") || !strings.HasSuffix(got, " [id] [id], [n]") {
		t.Errorf("help gave %q", got)
	}
	c.exec("REVOKE SELECT ON t FROM reader")
	reader.expect(minLSN, zero)

	reader.refuses(229, changes("id"))
	reader.refuses(297, scans)
	reader.refuses(22904, "EXEC sys.sp_cdc_stop_job")
	reader.refuses(22902, "EXEC sys.sp_cdc_disable_db")
	c.exec("GRANT SELECT ON SCHEMA::cdc TO reader", "GRANT VIEW DATABASE STATE TO reader")
	reader.expect(changes("id"))
	reader.expect(scans, "1 0", "1 0")
}

func TestTheFunctionOfAllChangesChecksItsRangeAndItsGate(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY, n int")
	c.capture("INSERT t VALUES (1, 0)")
	c.capture("UPDATE t SET n = 1")
	first, last := c.one(minLSN), c.one(maxLSN)
	query := func(from, to, filter string) string {
		return "SELECT __$operation, n FROM shop.cdc.fn_cdc_get_all_changes_dbo_t(" + from + ", " + to + ", N'" + filter + "') ORDER BY __$start_lsn, __$operation"
	}
	c.expect(query(first, last, "all"), "2 0", "4 1")
	c.expect(query(last, last, "all update old"), "3 0", "4 1")
	for _, wrong := range []string{query("0x00", last, "all"), query(first, "0xFF", "all"), query("NULL", last, "all"), query(first, last, "some")} {
		c.refuses(313, wrong)
	}
	c.refuses(207, strings.Replace(query(first, last, "all"), ", n", ", __$command_id", 1))
	c.refuses(208, strings.Replace(query(first, last, "all"), "dbo_t", "dbo_u", 1))

	c.exec("CREATE LOGIN reader WITH PASSWORD = 'Reader-Pass1'", "CREATE USER reader")
	connect(t, c.server, "sqlserver://reader:Reader-Pass1@"+c.server.Addr()+"?database=shop&encrypt=disable").refuses(229, query(first, last, "all"))
}

func TestRestoreInPlaceIssuesTheSameLSNsAgain(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.capture("INSERT t VALUES (1)")
	c.capture("BACKUP DATABASE shop TO DISK = 'shop.bak'", "INSERT t VALUES (2)", "INSERT t VALUES (3)", "INSERT t VALUES (4)")
	lost := c.one(maxLSN)
	c.exec("USE master", "RESTORE DATABASE shop FROM DISK = 'shop.bak' WITH REPLACE", "USE shop")
	c.expect(scans)
	c.capture("INSERT t VALUES (5)")
	c.expect(changes("id"), "1", "5")
	c.expect("SELECT COUNT(*) FROM cdc.dbo_t_CT WHERE __$start_lsn < "+lost, "2")
}

func TestRestoreElsewhereKeepsCDCOnlyIfAsked(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int")
	c.exec("INSERT t VALUES (1)", "BACKUP DATABASE shop TO DISK = 'shop.bak'", "USE master",
		"RESTORE DATABASE plain FROM DISK = 'shop.bak'", "RESTORE DATABASE kept FROM DISK = 'shop.bak' WITH KEEP_CDC")
	c.expect("SELECT name FROM sys.databases WHERE is_cdc_enabled = 1 ORDER BY name", "kept", "shop")
	c.refuses(208, "SELECT * FROM plain.cdc.change_tables")
	c.exec("USE kept", "EXEC sys.sp_cdc_add_job N'capture'")
	c.await("EXISTS (SELECT * FROM cdc.dbo_t_CT)")
}
