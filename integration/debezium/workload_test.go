package debezium_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// peerSchema has a table for each kind of key, and one with each kind of default.
const peerSchema = `
CREATE TYPE dbo.amount FROM decimal(9,2)
GO
CREATE TYPE dbo.label FROM nvarchar(30)
GO
CREATE TABLE dbo.orders (id int PRIMARY KEY, code int NOT NULL UNIQUE, note varchar(max), state varchar(9) NOT NULL DEFAULT 'new',
	doubled AS code * 2, version rowversion)
CREATE TABLE dbo.[Order Lines] (
	guid uniqueidentifier, price decimal(9,2) DEFAULT 1.5, day date, tag varbinary(4), name nvarchar(9), [2nd-value] int,
	PRIMARY KEY (name, guid, price, day, tag))
CREATE TABLE dbo.indexed (code char(3) NOT NULL, serial bigint IDENTITY, CONSTRAINT b UNIQUE (serial), CONSTRAINT a UNIQUE (code))
CREATE TABLE dbo.keyless (n int, word varchar(9))
CREATE TABLE dbo.defaults (id int PRIMARY KEY,
	yes bit DEFAULT 1, no bit NOT NULL DEFAULT 0, tiny tinyint DEFAULT 255, negative int DEFAULT -5, big bigint DEFAULT 3147483648,
	quoted int DEFAULT '5', nothing int DEFAULT NULL, exact decimal(9,3) DEFAULT 1.5, cash money DEFAULT 2.25,
	single real DEFAULT 0.5, wide float DEFAULT 1.2345e3, word varchar(9) DEFAULT 'a', padded nchar(4) DEFAULT N'語',
	apostrophe varchar(9) DEFAULT 'it''s', brackets varchar(9) DEFAULT 'a(b)c', empty varchar(9) NOT NULL DEFAULT '',
	raw varbinary(4) DEFAULT 0x01ff, guid uniqueidentifier DEFAULT '6F9619FF-8B86-D011-B42D-00C04FC964FF',
	day date DEFAULT '2019-02-03', clock time(3) DEFAULT '12:34:56.789', old datetime DEFAULT '2019-01-01 00:00:00.003',
	small smalldatetime DEFAULT '2019-01-01 10:11:00', fine datetime2 DEFAULT '2019-01-01 00:00:00.1234567',
	zoned datetimeoffset DEFAULT '2019-01-01 00:00:00.1234567+02:00', stamped datetime2(3) DEFAULT SYSDATETIME(),
	random uniqueidentifier NOT NULL DEFAULT NEWID(), aliased dbo.amount DEFAULT 7,
	tick datetime DEFAULT '1970-01-01 00:00:00.999', half datetime DEFAULT '1969-12-31 23:59:59.005',
	minute smalldatetime DEFAULT '2019-01-01 10:11:29.999', whole datetime2(0) DEFAULT '2019-01-01 00:00:00.999',
	ninth datetime2 DEFAULT '2019-01-01 00:00:00.123456789', micro time(6) DEFAULT '12:34:56.789512',
	nano time DEFAULT '12:34:56.123456789', noon time(0) DEFAULT '12:34:56.7', coarse datetimeoffset(1) DEFAULT '2019-01-01 00:00:00.123456789+02:00')
CREATE TABLE dbo.misread (id int PRIMARY KEY, absent int DEFAULT 5, skipped date, far datetime2(7), early datetimeoffset(3),
	note varchar(max), old text, touched int)
CREATE TABLE dbo.zz_marks (id int PRIMARY KEY)`

const peerFirstRows = `
INSERT dbo.orders (id, code, note) VALUES (1, 1, 'one'), (2, 2, NULL), (3, 3, 'three')
INSERT dbo.[Order Lines] VALUES ('00112233-4455-6677-8899-AABBCCDDEEFF', -1.28, '2020-02-29', 0x00ff, N'日本 "語"', 1)
INSERT dbo.indexed (code) VALUES ('a')
INSERT dbo.keyless VALUES (1, 'same'), (1, 'same')
INSERT dbo.defaults (id) VALUES (1)
INSERT dbo.misread VALUES (1, NULL, '1582-10-10', '9999-12-31T23:59:59.9999999', '1969-12-31T23:59:58.123Z', 'kept', 'kept', 0)`

// peerChanges has, in this order, a change of key, deferred updates of a key
// and of a unique column, and updates that leave a (max) value alone and set it.
const peerChanges = `
INSERT dbo.orders (id, code, note) SELECT value, value, 'more' FROM GENERATE_SERIES(4, 20)
UPDATE dbo.orders SET id = 100 WHERE id = 20
UPDATE dbo.orders SET id = id + 1 WHERE id BETWEEN 15 AND 19
UPDATE dbo.orders SET code = code + 1 WHERE id > 10
UPDATE dbo.orders SET state = 'paid' WHERE id = 2
UPDATE dbo.orders SET note = 'uno' WHERE id = 1
BEGIN TRANSACTION
DELETE dbo.orders WHERE id = 3
INSERT dbo.keyless VALUES (2, NULL)
INSERT dbo.indexed (code) VALUES ('b')
INSERT dbo.orders (id, code) VALUES (3, 3)
UPDATE dbo.orders SET code = code + 1 WHERE id > 17
UPDATE dbo.[Order Lines] SET [2nd-value] = 2
COMMIT
UPDATE dbo.[Order Lines] SET price = 128
UPDATE dbo.indexed SET code = 'c' WHERE code = 'a'
UPDATE dbo.keyless SET word = 'other' WHERE n = 2
DELETE dbo.keyless WHERE n = 1
INSERT dbo.defaults (id) VALUES (2)
UPDATE dbo.defaults SET yes = NULL, negative = NULL, exact = NULL, word = NULL, raw = NULL, day = NULL, zoned = NULL WHERE id = 2
DELETE dbo.defaults WHERE id = 2
UPDATE dbo.misread SET touched = 1`

// peerTypeTable has a column for each type, and as many rows as any has samples.
type peerTypeTable struct {
	name  string
	cases []rig.TypeCase
}

// peerTypeTables keeps apart the times that 64 bits of nanoseconds cannot hold.
func peerTypeTables() []peerTypeTable {
	moments := func(sqlType string, values ...string) rig.TypeCase {
		return rig.TypeCase{SQLType: sqlType, Samples: rig.AsWritten("'%s'", values...)}
	}
	times := []rig.TypeCase{
		moments("date", "1969-12-31", "2020-02-29"),
		moments("smalldatetime", "1900-01-01T00:00:00", "2079-06-06T23:59:00"),
		moments("datetime", "1899-12-31T23:59:59.003", "1969-12-31T23:59:59.997", "2031-03-09T02:30:00.007"),
	}
	for _, scale := range []int{0, 3, 4, 6, 7} {
		times = append(times,
			moments(fmt.Sprintf("time(%d)", scale), "00:00:00", "08:30:00.25", "23:59:58.1234567"),
			moments(fmt.Sprintf("datetime2(%d)", scale), "1969-12-31T23:59:58.1234567", "2020-02-29T08:30:00", "2262-01-01T08:30:00.25"),
			moments(fmt.Sprintf("datetimeoffset(%d)", scale), "2000-06-15T06:30:00Z", "2031-03-04T01:02:03.4567891-08:00", "1900-01-01T23:59:00+05:30"))
	}
	far := []rig.TypeCase{
		moments("date", "1583-01-01", "9999-12-31"),
		moments("datetime", "1753-01-01T00:00:00", "9999-12-31T23:59:59.997"),
		moments("datetime2(6)", "1583-01-01T00:00:00.000001", "9999-12-31T23:59:59.999999"),
		moments("datetimeoffset(7)", "9999-12-31T23:59:59.9999999+14:00", "2031-03-04T00:00:00-00:30"),
	}
	return []peerTypeTable{
		{"dbo.types", slices.Concat(rig.NumberCases(), rig.TextCases(), rig.BinaryCases(), times, []rig.TypeCase{rig.VariantCase()})},
		{"dbo.far_times", far},
	}
}

func (t peerTypeTable) create() string {
	columns := []string{"id int PRIMARY KEY"}
	for i, c := range t.cases {
		columns = append(columns, fmt.Sprintf("c%d %s NULL", i, c.SQLType))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(columns, ", "))
}

// insert adds a row of NULLs, and then rows with each type's nth sample.
func (t peerTypeTable) insert(firstID int) string {
	const rows = 7
	var script strings.Builder
	for n := range rows {
		fmt.Fprintf(&script, "INSERT %s VALUES (%d", t.name, firstID+n)
		for _, c := range t.cases {
			value := "NULL"
			if n > 0 && n <= len(c.Samples) && len(c.Samples[n-1].Want) < 10_000 {
				value = c.Samples[n-1].SQL
			}
			script.WriteString(", " + value)
		}
		script.WriteString(")\n")
	}
	return script.String()
}

// fill gives a row each type's first sample.
func (t peerTypeTable) fill(id int) string {
	var assignments []string
	for i, c := range t.cases {
		assignments = append(assignments, fmt.Sprintf("c%d = %s", i, c.Samples[0].SQL))
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE id = %d\n", t.name, strings.Join(assignments, ", "), id)
}
