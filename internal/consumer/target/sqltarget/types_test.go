package sqltarget_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func TestEveryTypeKeepsItsExtremesAsValueAndAsKey(t *testing.T) {
	// What each database prints is the value's text form unless it is given.
	cases := []struct{ sqlType, value, pgType, inPostgres, inSQLite string }{
		{"bit", "true", "boolean", "", "1"},
		{"tinyint", "255", "smallint", "", ""},
		{"int", "-2147483648", "integer", "", ""},
		{"bigint", "9223372036854775807", "bigint", "", ""},
		{"real", "3.4028235e+38", "real", "", "3.4028234663852886e+38"},
		{"real", "0.1", "real", "", "0.10000000149011612"},
		{"float", "-1.7976931348623157e+308", "double precision", "", ""},
		{"float", "5e-324", "double precision", "", ""},
		{"decimal(38,0)", strings.Repeat("9", 38), "numeric(38,0)", "", ""},
		{"decimal(38,38)", "-0." + strings.Repeat("0", 37) + "1", "numeric(38,38)", "", ""},
		{"decimal(19,4)", "0.0000", "numeric(19,4)", "", ""},
		{"char(4)", "é   ", "character varying(4)", "", ""},
		{"nvarchar(max)", "\\N\t\\.\r\n'\"日本語😀", "text", "", ""},
		{"nvarchar(3)", "007", "character varying(3)", "", ""},
		{"nvarchar(3)", "", "character varying(3)", "", ""},
		{"varbinary(max)", "0x005c0a09", "bytea", `\x005c0a09`, "\x00\\\n\t"},
		{"uniqueidentifier", "6f9619ff-8b86-d011-b42d-00c04fc964ff", "uuid", "", ""},
		{"date", "0001-01-01", "date", "", ""},
		{"time(0)", "23:59:59.000000", "time(0) without time zone", "23:59:59", ""},
		{"time(6)", "23:59:59.999999", "time(6) without time zone", "", ""},
		{"time(7)", "23:59:59.9999999", "text", "", ""},
		{"smalldatetime", "2079-06-06T23:59:00.000", "timestamp(0) without time zone", "2079-06-06 23:59:00", ""},
		{"datetime", "1753-01-01T00:00:00.003", "timestamp(3) without time zone", "1753-01-01 00:00:00.003", ""},
		{"datetime2(6)", "0001-01-01T00:00:00.000001", "timestamp(6) without time zone", "0001-01-01 00:00:00.000001", ""},
		{"datetime2(7)", "9999-12-31T23:59:59.9999999", "text", "", ""},
		{"datetimeoffset(7)", "0001-01-01T00:00:00.0000001-14:00", "text", "", ""},
		{"sql_variant", "time:01:02:03", "text", "", ""},
	}
	onEach(t, func(t *testing.T, s *store) {
		for i, c := range cases {
			table := newTable("k "+c.sqlType, "v "+c.sqlType, "n "+c.sqlType)
			table.Name.Table = fmt.Sprint("t", i)
			text := c.value + "|" + c.value + "|NULL"
			s.apply(table, text)
			printed := s.either(c.inPostgres, c.inSQLite)
			if printed == "" {
				printed = c.value
			}
			s.want(fmt.Sprintf("SELECT %s, n FROM dbo.t%d", s.either("v::text", "v"), i), printed+"|NULL")
			if s.isPostgres() {
				s.want(fmt.Sprintf("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'dbo.t%d'::regclass AND attname = 'v'", i), c.pgType)
			}
			want, got := parseRow(t, table, text), s.scan(table)
			check(t, s.Lookup(t.Context(), table, []source.Row{want[:1]}, func(row source.Row) error {
				got = append(got, row)
				return nil
			}))
			if len(got) != 2 || !sameRow(got[0], want) || !sameRow(got[1], want) {
				t.Errorf("%s: scan and lookup gave %v, want %v from each", c.sqlType, got, want)
			}
			s.apply(table, "delete "+text)
			s.want(fmt.Sprint("SELECT 1 FROM dbo.t", i))
		}
	})
}

func TestEmptyBytesAreNotNull(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id int", "v varbinary(4)")
		s.apply(table, "1|0x")
		s.want("SELECT length(v) FROM dbo.t", "0")
		if got := s.scan(table); !sameRow(got[0], parseRow(t, table, "1|0x")) {
			t.Errorf("read back %v", got)
		}
	})
}

type narrowCase struct{ source, stored, fits, doesNot string }

func checkNarrowColumns(t *testing.T, s *store, cases []narrowCase) {
	for i, c := range cases {
		table := newTable("id int", "v "+c.source)
		table.Name.Table = fmt.Sprint("t", i)
		s.exec(fmt.Sprintf("CREATE TABLE dbo.t%d (id int PRIMARY KEY, v %s)", i, c.stored))
		s.apply(table, "1|"+c.fits)
		err := s.try(table, "2|"+c.fits, "3|"+c.doesNot)
		wantRefusal(t, err, 1, "v")
		if c.doesNot != "NULL" && strings.Contains(fmt.Sprint(err), c.doesNot) {
			t.Errorf("the error quotes the value: %v", err)
		}
		if got := s.scan(table); len(got) != 1 || !sameRow(got[0], parseRow(t, table, "1|"+c.fits)) {
			t.Errorf("%s in %s: read back %v, want only %s", c.source, c.stored, got, c.fits)
		}
	}
}

func TestPostgresTakesOnlyWhatANarrowerColumnHolds(t *testing.T) {
	checkNarrowColumns(t, newPostgres(t), []narrowCase{
		{"int", "smallint", "-32768", "32768"},
		{"int", "int NOT NULL", "0", "NULL"},
		{"int", "boolean", "1", "77"},
		{"bigint", "numeric(5,2)", "-999", "1000"},
		{"decimal(10,4)", "numeric(10,2)", "1.2300", "1.2340"},
		{"decimal(30,1)", "bigint", "-9223372036854775808.0", "9223372036854775808.0"},
		{"float", "real", "0.5", "0.1"},
		{"nvarchar(9)", "varchar(3)", "日本語", "abc "},
		{"nvarchar(9)", "char(3)", "abc", "ab"},
		{"nvarchar(9)", "text", "ab", "a\x00b"},
		{"time(7)", "time", "01:02:03.1234560", "01:02:03.1234561"},
		{"datetime2(7)", "timestamp(3)", "2031-03-04T01:02:03.1230000", "2031-03-04T01:02:03.1231000"},
		{"datetime", "date", "1900-03-04T00:00:00.000", "1900-03-04T00:00:00.003"},
		{"datetimeoffset(7)", "timestamptz", "2031-03-04T01:02:03.0000000+00:00", "2031-03-04T01:02:03.0000000+01:00"},
	})
}

func TestSQLiteTakesNothingThatAffinityWouldAlter(t *testing.T) {
	checkNarrowColumns(t, newSQLite(t), []narrowCase{
		{"decimal(10,2)", "DECIMAL(10,2)", "12.00", "0.10"},
		{"nvarchar(30)", "DATETIME", "2031-03-04 01:02:03", "007"},
		{"float", "REAL", "0.1", "NaN"},
	})
}

func TestTextWithNULArrivesOnceItsColumnIsBytea(t *testing.T) {
	s := newPostgres(t)
	table := newTable("id int", "v nvarchar(9)")
	s.apply(table, "1|é")
	wantRefusal(t, s.try(table, "2|a\x00b"), 0, "v")
	s.exec("ALTER TABLE dbo.t ALTER v TYPE bytea USING convert_to(v, 'UTF8')")
	s.apply(table, "2|a\x00b")
	s.want("SELECT v FROM dbo.t", "é", "a\x00b")
}

func TestSQLiteKeepsTextWithNUL(t *testing.T) {
	s := newSQLite(t)
	table := newTable("id int", "v nvarchar(9)")
	s.apply(table, "1|a\x00b")
	s.want("SELECT hex(v) FROM dbo.t", "610062")
	if got := s.scan(table); string(got[0][1].Bytes) != "a\x00b" {
		t.Errorf("read back %v", got)
	}
}

func TestACharacterThatTheEncodingLacksIsRefused(t *testing.T) {
	s := newPostgres(t, "ENCODING 'LATIN1'")
	table := newTable("id int", "v nvarchar(9)")
	s.apply(table, "1|é")
	s.want("SELECT octet_length(v), ascii(v) FROM dbo.t", "1|233")
	wantRefusal(t, s.try(table, "2|a", "3|b", "4|日", "5|c"), 2, "")
}

func TestColumnsGrowWithTheSourceAndNeverShrink(t *testing.T) {
	cases := []struct{ before, old, after, recent string }{
		{"tinyint", "255", "bigint", "9223372036854775807"},
		{"bit", "1", "int", "7"},
		{"int", "-2147483648", "decimal(5,2)", "1.25"},
		{"decimal(9,1)", "12345678.9", "decimal(5,4)", "1.2345"},
		{"int", "12", "nvarchar(3)", "007"},
		{"real", "0.1", "float", "0.1"},
		{"nvarchar(2)", "ab", "nvarchar(max)", "abcdef"},
		{"date", "2031-03-04", "datetime", "2031-03-04T01:02:03.003"},
		{"datetime2(6)", "0001-01-01T00:00:00.000001", "datetime2(7)", "2031-03-04T01:02:03.1234567"},
		{"time(6)", "23:59:59.000001", "time(7)", "01:02:03.1234567"},
	}
	onEach(t, func(t *testing.T, s *store) {
		for i, c := range cases {
			older, newer := newTable("id int", "v "+c.before), newTable("id int", "v "+c.after)
			older.Name.Table = fmt.Sprint("t", i)
			newer.Name = older.Name
			s.apply(older, "1|"+c.old)
			s.apply(newer, "2|"+c.recent)
			s.apply(older, "3|"+c.old)
			for text, table := range map[string]*target.Table{"1|" + c.old: older, "2|" + c.recent: newer, "3|" + c.old: older} {
				want, found := parseRow(t, table, text), false
				check(t, s.Lookup(t.Context(), table, []source.Row{want[:1]}, func(row source.Row) error {
					found = sameRow(row, want)
					return nil
				}))
				if !found {
					t.Errorf("%s to %s: lost %s", c.before, c.after, text)
				}
			}
		}
	})
}
