package cdc_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestChangeTableHasTheRealLayout(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int IDENTITY PRIMARY KEY, v rowversion")
	c.expect("SELECT name, TYPE_NAME(system_type_id), max_length, is_nullable FROM sys.columns WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') ORDER BY column_id",
		"__$start_lsn binary 10 false", "__$end_lsn binary 10 true", "__$seqval binary 10 false", "__$operation int 4 false",
		"__$update_mask varbinary 128 true", "id int 4 true", "v binary 8 true", "__$command_id int 4 true")
	c.expect("SELECT column_id FROM sys.index_columns WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') AND index_id = 1 ORDER BY key_ordinal", "1", "8", "3", "4")
	c.expect("SELECT name FROM sys.indexes WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') ORDER BY index_id", "dbo_t_CT_clustered_idx", "dbo_t_CT_idx")
	c.expect("SELECT column_name, column_type FROM cdc.captured_columns WHERE object_id = OBJECT_ID('cdc.dbo_t_CT') ORDER BY column_ordinal", "id int", "v timestamp")
	c.expect("SELECT column_name, index_ordinal FROM cdc.index_columns", "id 1")
}

func TestOnlyCommittedChangesAreCapturedInCommitOrder(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY")
	slow := c.another()
	slow.exec("BEGIN TRAN; INSERT t VALUES (1)")
	c.capture("INSERT t VALUES (2)", "BEGIN TRAN; INSERT t VALUES (3); ROLLBACK")
	slow.exec("COMMIT")
	c.expect(changes("id"), "2")
	c.capture()
	c.expect(changes("id"), "2", "1")
	c.expect("SELECT id FROM cdc.dbo_t_CT ORDER BY __$seqval", "1", "2")
}

func TestMasksCountFromTheLastByte(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY, a int, b int, c int, d int, e int, f int, g int, h int")
	c.capture("INSERT t (id) VALUES (1)", "UPDATE t SET a = 1, b = NULL", "UPDATE t SET h = 1", "DELETE t")
	c.expect(changes("__$operation, __$update_mask, a, h"),
		"2 0x01FF - -", "3 0x0002 - -", "4 0x0002 1 -", "3 0x0100 1 -", "4 0x0100 1 1", "1 0x01FF 1 1")
}

func TestLargeValuesAreMissingFromBeforeImages(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY, n int, old text, long varchar(max), twice AS n * 2")
	c.capture("INSERT t VALUES (1, 1, 'o', 'l')", "UPDATE t SET n = 2", "UPDATE t SET long = 'L', old = 'O'", "DELETE t")
	c.expect(changes("__$operation, __$update_mask, old, long, twice"),
		"2 0x1F o l -", "3 0x02 - - -", "4 0x02 o l -", "3 0x0C - l -", "4 0x0C O L -", "1 0x1F - L -")
}

func TestKeyUpdateIsADeleteAndAnInsert(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "id int PRIMARY KEY")
	c.capture("INSERT t VALUES (1)", "UPDATE t SET id = 2")
	c.expect(changes("__$command_id, __$operation, id"), "1 2 1", "1 1 1", "2 2 2")
	c.expect("SELECT COUNT(DISTINCT __$seqval) FROM cdc.dbo_t_CT", "2")
}

func TestDeferredUpdateDeletesAllRowsBeforeInsertingAny(t *testing.T) {
	c := start(t, sqlsim.Options{})
	c.exec("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE)", "INSERT t VALUES (1, 1), (2, 2)", enable("t", ""))
	c.capture("UPDATE t SET u = u + 1")
	c.expect(changes("__$command_id, __$operation"), "1 1", "2 1", "3 2", "4 2")
	c.expect("SELECT __$command_id FROM cdc.dbo_t_CT ORDER BY __$seqval, __$operation", "1", "3", "2", "4")
}

func TestCommandIDsRunAcrossTables(t *testing.T) {
	for quirks, want := range map[sqlsim.Quirks][]string{
		{}:                        {"1", "3"},
		{CommandIDPerTable: true}: {"1", "2"},
		{CommandIDFromZero: true}: {"0", "2"},
		{NullCommandID: true}:     {"-", "-"},
	} {
		c := startWith(t, quirks, "id int")
		c.track("u", "id int")
		c.capture("BEGIN TRAN; INSERT t VALUES (1); INSERT u VALUES (1); INSERT t VALUES (2); COMMIT")
		c.expect(changes("__$command_id"), want...)
	}
}

func TestOldChangeTablesHaveNoCommandID(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{NoCommandID: true}, "id int PRIMARY KEY")
	c.capture("INSERT t VALUES (1)")
	c.expect("SELECT id FROM cdc.dbo_t_CT", "1")
	c.refuses(207, changes("id"))
}

func TestQuirksChangeRowImages(t *testing.T) {
	for quirks, want := range map[sqlsim.Quirks][]string{
		{}:                                 {"3 0x00 true <a/>", "4 0x00 true <a/>", "1 0xFF true <a/>"},
		{LongMask: true}:                   {"3 0x0000 true <a/>", "4 0x0000 true <a/>", "1 0x00FF true <a/>"},
		{SkipNoOpUpdates: true}:            {"1 0xFF true <a/>"},
		{XMLBeforeImageOmitted: true}:      {"3 0x00 true -", "4 0x00 true <a/>", "1 0xFF true <a/>"},
		{NullForNotNullBitInDeletes: true}: {"3 0x00 true <a/>", "4 0x00 true <a/>", "1 0xFF - <a/>"},
	} {
		c := start(t, sqlsim.Options{Quirks: quirks})
		c.exec("CREATE TABLE t (flag bit NOT NULL, x xml, a int, b int, c int, d int, e int, f int)", "INSERT t (flag, x) VALUES (1, '<a/>')")
		c.capture(enable("t", ""), "UPDATE t SET flag = 1", "DELETE t")
		c.expect(changes("__$operation, __$update_mask, flag, x"), want...)
	}
}

func TestKeyThatOnlyChangesCaseIsUpdatedInPlace(t *testing.T) {
	c := startWith(t, sqlsim.Quirks{}, "code varchar(9) PRIMARY KEY")
	c.capture("INSERT t VALUES ('a')", "UPDATE t SET code = 'A'")
	c.expect(changes("__$operation, code"), "2 a", "3 a", "4 A")
}

func BenchmarkLoadAndCapture(b *testing.B) {
	c := start(b, sqlsim.Options{})
	c.exec("CREATE TABLE t (id int PRIMARY KEY, a int, b bigint, c bit, d decimal(12, 2), e money, f float, g date, h datetime2, i varchar(30), j nvarchar(30), k uniqueidentifier)",
		enable("t", ", @supports_net_changes = 0"))
	b.ResetTimer()
	c.capture(fmt.Sprintf("INSERT t SELECT value, value %% 7, value, 1, value / 100.0, value, value, DATEADD(day, value %% 999, '2020-01-01'), "+
		"SYSDATETIME(), CONCAT('row ', value), REPLICATE(N'x', value %% 30), NEWID() FROM GENERATE_SERIES(1, %d)", b.N))
	b.StopTimer()
	c.expect("SELECT COUNT(*) FROM cdc.dbo_t_CT", strconv.Itoa(b.N))
}
