package engine_test

import "testing"

func TestAlteredTableKeepsItsRowsAndIndexes(t *testing.T) {
	c := start(t, "CREATE TABLE t (gone int, id int PRIMARY KEY, n int); INSERT t VALUES (0, 1, 10), (0, 2, 9)")
	c.exec("ALTER TABLE t ADD a int DEFAULT 1, b int NOT NULL DEFAULT 2, c AS id + 1",
		"ALTER TABLE t DROP COLUMN gone", "ALTER TABLE t ALTER COLUMN n varchar(5)",
		"EXEC sp_rename 'dbo.t.n', 'label', 'COLUMN'", "EXEC sp_rename 't', 'u'")
	c.expect("SELECT * FROM u ORDER BY label", "1,10,NULL,2,2 2,9,NULL,2,3")
	c.expectVisiting("SELECT label FROM u WHERE id = 2", "9", 1)
	c.expect("SELECT column_id FROM sys.columns WHERE object_id = OBJECT_ID('u') ORDER BY 1", "2 3 4 5 6")
	c.expect("SELECT name FROM sys.tables WHERE modify_date > create_date", "u")
	c.refuse("SELECT * FROM t", 208)
}

func TestInvalidDefinitionsAreRefused(t *testing.T) {
	c := start(t, shop)
	for text, number := range map[string]int{
		"CREATE TABLE Orders (n int)":                               2714,
		"CREATE TABLE nowhere.t (n int)":                            2760,
		"CREATE TABLE t (n int, N int)":                             2705,
		"CREATE TABLE t (n whatever)":                               2715,
		"CREATE TABLE t (n int NULL PRIMARY KEY)":                   8111,
		"CREATE TABLE t (s varchar(max) PRIMARY KEY)":               1919,
		"CREATE TABLE t (n bigint REFERENCES customers)":            1778,
		"ALTER TABLE orders ADD n int NOT NULL":                     4901,
		"ALTER TABLE orders DROP COLUMN total":                      5074,
		"ALTER TABLE orders ALTER COLUMN id bigint":                 5074,
		"ALTER TABLE customers ALTER COLUMN name varchar(2)":        2628,
		"ALTER TABLE customers ALTER COLUMN city nchar(9) NOT NULL": 515,
		"CREATE UNIQUE INDEX u ON customers (city)":                 1505,
		"CREATE CLUSTERED INDEX c ON customers (city)":              1902,
		"DROP TABLE t": 3701,
	} {
		c.refuse(text, number)
	}
	c.expect("DROP TABLE IF EXISTS t; SELECT COUNT(*) FROM sys.tables", "2")
}

func TestFilteredAndDisabledIndexes(t *testing.T) {
	c := start(t, "CREATE TABLE t (n int); CREATE UNIQUE INDEX u ON t (n) WHERE n IS NOT NULL; INSERT t VALUES (NULL), (NULL), (1)")
	c.refuse("INSERT t VALUES (1)", 2601)
	c.exec("ALTER INDEX u ON t DISABLE", "INSERT t VALUES (1)")
	c.expect("SELECT index_id, has_filter, is_disabled FROM sys.indexes ORDER BY 1", "0,0,0 2,1,1")
	c.refuse("ALTER INDEX u ON t REBUILD", 1505)
}

func TestCatalogDescribesATable(t *testing.T) {
	c := start(t, "CREATE SCHEMA [a b]", "CREATE TYPE phone FROM nvarchar(12) NOT NULL",
		`CREATE TABLE [a b].[x]]y] (id decimal(9,2), p phone, h hierarchyid, CONSTRAINT pk PRIMARY KEY NONCLUSTERED (p DESC, id));
		INSERT [a b].[x]]y] VALUES (1, N'1', '/2/5/')`)
	c.expect("SELECT OBJECT_SCHEMA_NAME(object_id), OBJECT_NAME(object_id) FROM sys.objects WHERE type = 'U'", "a b,x]y")
	c.expect(`SELECT y.name, c.system_type_id, c.max_length, c.precision, c.scale, c.is_nullable FROM sys.columns c
		JOIN sys.types y ON y.user_type_id = c.user_type_id WHERE object_id = OBJECT_ID('[a b].[x]]y]') ORDER BY column_id`,
		"decimal,106,5,9,2,0 phone,231,24,0,0,0 hierarchyid,240,892,0,0,1")
	c.expect(`SELECT i.name, i.type, k.column_id, k.is_descending_key FROM sys.indexes i
		JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id ORDER BY k.key_ordinal`, "pk,2,2,1 pk,2,1,0")
	c.expect("SELECT SUM(rows) FROM sys.partitions WHERE index_id IN (0, 1)", "1")
}

func TestCaseSensitiveDatabaseTellsNamesApart(t *testing.T) {
	c := start(t, "CREATE DATABASE cs COLLATE Latin1_General_CS_AS", "USE cs", "CREATE TABLE t (a int, A int); CREATE TABLE T (n int); INSERT t VALUES (1, 2)")
	c.expect("SELECT A FROM t WHERE 'a' <> 'A'", "2")
	c.refuse("SELECT N FROM T", 207)
}

func TestRestoreBringsBackRowsOnANewFork(t *testing.T) {
	const fork = "SELECT recovery_fork_guid FROM sys.database_recovery_status WHERE database_id = DB_ID('shop')"
	c := start(t, shop, "BACKUP DATABASE shop TO DISK = 'shop.bak'", "INSERT orders (customer) VALUES (1), (2)")
	admin, before := c.open("sa", "master"), c.query(fork)
	admin.refuse("DROP DATABASE shop", 3702)
	admin.refuse("RESTORE DATABASE shop FROM DISK = 'shop.bak'", 3159)
	admin.exec("RESTORE DATABASE shop FROM DISK = 'shop.bak' WITH REPLACE")
	c.refuse("SELECT 1", 596)
	admin.expect("INSERT shop.dbo.orders (customer) VALUES (1); SELECT MAX(id), COUNT(*) FROM shop.dbo.orders", "5,5")
	if admin.query(fork) == before {
		t.Error("the recovery fork did not change")
	}
}

func TestDatabaseOptions(t *testing.T) {
	c := start(t, shop, "ALTER DATABASE shop SET READ_ONLY")
	c.refuse("DELETE orders", 3906)
	c.expect("SELECT DATABASEPROPERTYEX(DB_NAME(), 'Updateability')", "READ_ONLY")
	admin := c.open("sa", "master")
	admin.exec("ALTER DATABASE shop SET SINGLE_USER WITH ROLLBACK IMMEDIATE")
	if _, err := c.engine.Open("sa", password, "shop"); err == nil {
		t.Error("a second user entered the database")
	}
	admin.expect("DROP DATABASE shop; SELECT DB_ID('shop')", "NULL")
}
