package sqlsim_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

const changeOrder = " ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation"

func TestRecordedValuesComeBackThroughCapture(t *testing.T) {
	cases := []struct{ declared, written, want string }{
		{"tinyint", "128", "128"},
		{"bigint", "9876543219876543", "9876543219876543"},
		{"bit", "1", "true"},
		{"numeric(10,5)", "12345.12", "12345.12000"},
		{"money", "922337203685477.5807", "922337203685477.5807"},
		{"smallmoney", "214748.3647", "214748.3647"},
		{"float", "9.87654321e-10", "9.87654321e-10"},
		{"real", "9.876e-10", "9.876000017783326e-10"},
		{"char(6)", "'xyz'", "xyz   "},
		{"nchar(6)", "''", "      "},
		{"varchar(9)", "'vcč'", "vcc"},
		{"nvarchar(max)", "N'vcč'", "vcč"},
		{"text", "''", ""},
		{"ntext", "N'日本'", "日本"},
		{"binary(4)", "0xABCD", "\xab\xcd\x00\x00"},
		{"image", "0xABCDEF01", "\xab\xcd\xef\x01"},
		{"date", "'2000-06-15'", "2000-06-15T00:00:00Z"},
		{"time", "'23:59:59.9999999'", "0001-01-01T23:59:59.9999999Z"},
		{"datetime", "'1991-08-31T12:34:56.789'", "1991-08-31T12:34:56.79Z"},
		{"smalldatetime", "'1991-08-31T12:34:56.789'", "1991-08-31T12:35:00Z"},
		{"datetime2", "'9999-12-31 23:59:59.9999999'", "9999-12-31T23:59:59.9999999Z"},
		{"datetimeoffset", "'2000-06-15T06:30:00-07:00'", "2000-06-15T06:30:00-07:00"},
		{"uniqueidentifier", "'64636261-6665-6867-696a-6b6c6d6e6f70'", "abcdefghijklmnop"},
		{"xml", "'<empty/>'", "<empty/>"},
		{"hierarchyid", "'/2/1/'", "\x6a\xc0"},
		{"geometry", "geometry::STGeomFromText('POINT(0 0)', 7)", "\x07\x00\x00\x00\x01\x0c" + strings.Repeat("\x00", 16)},
		{"sql_variant", "CAST(1.5 AS decimal(5,2))", "1.50"},
		{"sql_variant", "N'é'", "é"},
	}
	var columns, values []string
	for i, c := range cases {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.declared)), append(values, c.written)
	}
	_, db := startShop(t, sqlsim.Options{})
	run(t, db, "CREATE TABLE t (id int PRIMARY KEY, "+strings.Join(columns, ", ")+")")
	capture(t, db, "t")
	run(t, db, "INSERT t VALUES (1, "+strings.Join(values, ", ")+")", "INSERT t (id) VALUES (2)")
	awaitChanges(t, db, "t", 2)
	for i, c := range cases {
		wantRows(t, db, fmt.Sprintf("SELECT c%d FROM cdc.dbo_t_CT", i)+changeOrder, c.want, "NULL")
	}
}

func TestChangeTableHoldsOperationsAndMasks(t *testing.T) {
	_, db := startShop(t, sqlsim.Options{})
	run(t, db, "CREATE TABLE t (id int PRIMARY KEY, name varchar(9), notes varchar(max))")
	capture(t, db, "t")
	run(t, db, "INSERT t VALUES (1, 'a', 'long')", "UPDATE t SET name = 'b'", "UPDATE t SET id = 2", "DELETE t")
	awaitChanges(t, db, "t", 6)
	wantRows(t, db, "SELECT __$operation, CONVERT(varchar(9), __$update_mask, 2), id, name, notes FROM cdc.dbo_t_CT"+changeOrder,
		"2|07|1|a|long", "3|02|1|a|NULL", "4|02|1|b|long", "1|07|1|b|long", "2|07|2|b|long", "1|07|2|b|long")
}

func TestQuirksReachTheCaptureJob(t *testing.T) {
	for quirks, want := range map[sqlsim.Quirks]string{{}: "1", {CommandIDFromZero: true}: "0", {NullCommandID: true}: "NULL"} {
		_, db := startShop(t, sqlsim.Options{Quirks: quirks})
		run(t, db, "CREATE TABLE t (id int PRIMARY KEY)")
		capture(t, db, "t")
		run(t, db, "INSERT t VALUES (1)")
		awaitChanges(t, db, "t", 1)
		wantRows(t, db, "SELECT __$command_id FROM cdc.dbo_t_CT", want)
	}
}

func TestStatsTellASeekFromAScan(t *testing.T) {
	server, db := startShop(t, sqlsim.Options{})
	run(t, db, "CREATE TABLE t (code varchar(9) PRIMARY KEY)",
		"INSERT t SELECT CAST(value AS varchar(9)) FROM GENERATE_SERIES(1000, 1999)")
	for operand, scans := range map[string]bool{"CAST(@p1 AS varchar(9))": false, "@p1": true} {
		before := server.Stats()
		got, err := query(t.Context(), db, "SELECT TOP (2) code FROM t WHERE code > "+operand+" ORDER BY code", "1900")
		check(t, err)
		visited := server.Stats().RowsVisited - before.RowsVisited
		if !slices.Equal(got, []string{"1901", "1902"}) || visited > 900 != scans {
			t.Errorf("code > %s gave %q and visited %d rows", operand, got, visited)
		}
	}
}

// BenchmarkScanChangeTable reads pages of a change table with 12 captured
// columns. The time includes the driver's decoding.
func BenchmarkScanChangeTable(b *testing.B) {
	const total, page = 200_000, 10_000
	server, db := startShop(b, sqlsim.Options{})
	run(b, db, `CREATE TABLE t (id int PRIMARY KEY, customer bigint, quantity smallint, paid bit, price decimal(12,2), tax money,
		weight float, placed datetime2, due date, sku varchar(20), name nvarchar(40), token uniqueidentifier)`)
	capture(b, db, "t")
	run(b, db, fmt.Sprintf(`INSERT t SELECT value, value * 7, value %% 100, value %% 2, value / 100.0, 1.5, value * 0.5,
		DATEADD(second, value, '2024-01-01'), '2024-02-01', CONCAT('sku-', value), CONCAT(N'Näme ', value), NEWID()
		FROM GENERATE_SERIES(1, %d)`, total))
	awaitChanges(b, db, "t", total)
	reader := open(b, server.URL("shop")+"&packet+size=32767")
	var lsn []byte
	check(b, db.QueryRowContext(b.Context(), "SELECT MAX(__$start_lsn) FROM cdc.dbo_t_CT").Scan(&lsn))

	after := 0
	for b.Loop() {
		if got := readPage(b, reader, page, lsn, after); got != page {
			b.Fatalf("read %d rows after command %d, want %d", got, after, page)
		}
		after = (after + page) % total
	}
	b.ReportMetric(float64(b.N*page)/b.Elapsed().Seconds(), "rows/s")
}

func readPage(b *testing.B, db *sql.DB, size int, lsn []byte, after int) (count int) {
	rows, err := db.QueryContext(b.Context(), `SELECT TOP (@p1) __$start_lsn, __$command_id, __$seqval, __$operation, __$update_mask,
		id, customer, quantity, paid, price, tax, weight, placed, due, CAST(sku AS varbinary(20)), CAST(name AS varbinary(80)), token
		FROM cdc.dbo_t_CT WHERE __$start_lsn = CAST(@p2 AS binary(10)) AND __$command_id > @p3`+changeOrder, size, lsn, after)
	check(b, err)
	for rows.Next() {
		count++
	}
	check(b, rows.Err())
	return count
}
