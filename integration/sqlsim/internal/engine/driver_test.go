package engine_test

import "testing"

const people = `CREATE TABLE people (id int IDENTITY PRIMARY KEY, name nvarchar(20) NOT NULL DEFAULT N'x', code char(2), CONSTRAINT uq UNIQUE (code))
	INSERT people (name, code) VALUES ('Ada', 'a'), ('Bo', 'b')`

func TestAPreparedStatementRunsUntilItIsReleased(t *testing.T) {
	c := start(t, people)
	c.expect(`DECLARE @h int
		EXEC sp_prepexec @h OUTPUT, N'@id int', N'SELECT name FROM people WHERE id = @id', 1
		EXEC sp_execute @h, 2
		SELECT @h`, "Ada Bo 1")
	c.open("sa", "shop").refuse("EXEC sp_execute 1, 2", 8179)
	c.expect("EXEC sp_execute 1, 2; EXEC sp_unprepare 1", "Bo")
	c.refuse("EXEC sp_execute 1, 2", 8179)
}

func TestAnImplicitTransactionBeginsAtTheFirstUseOfATable(t *testing.T) {
	c := start(t, people, "SET IMPLICIT_TRANSACTIONS ON")
	c.expect("SELECT @@TRANCOUNT; SELECT COUNT(*) FROM people; SELECT @@TRANCOUNT; COMMIT", "0 2 1")
	c.expect("DELETE people; ROLLBACK; SELECT COUNT(*) FROM people; COMMIT", "2")
	c.expect("BEGIN TRANSACTION; SELECT @@TRANCOUNT", "2")
}

func TestATableLockLastsUntilTheRollbackToItsSavepoint(t *testing.T) {
	c := start(t, people, "BEGIN TRANSACTION; SAVE TRANSACTION s; SELECT TOP (0) * FROM people WITH (TABLOCKX)")
	other := c.open("sa", "shop")
	other.refuse("SET LOCK_TIMEOUT 0; DELETE people", 1222)
	c.exec("ROLLBACK TRANSACTION s")
	other.expect("DELETE people; SELECT @@ROWCOUNT", "2")
}

func TestATableVariableOutlivesARollbackButNotItsBatch(t *testing.T) {
	c := start(t, people)
	c.expect(`DECLARE @t TABLE (id bigint, name varchar(9))
		BEGIN TRANSACTION
		INSERT @t EXEC ('SELECT id, name FROM people; SELECT 3, NULL')
		ROLLBACK
		SELECT * FROM @t ORDER BY id`, "1,Ada 2,Bo 3,NULL")
	c.refuse("SELECT * FROM @t", 1087)
	c.refuse("DECLARE @t TABLE (id int); INSERT @t EXEC ('SELECT 1, 2')", 213)
}

func TestACommonTableSeesThoseBeforeIt(t *testing.T) {
	c := start(t, people)
	c.expect("WITH a AS (SELECT id FROM people), b (n) AS (SELECT id * 10 FROM a) SELECT x.id, n FROM a x JOIN b ON n = x.id * 10 ORDER BY n", "1,10 2,20")
	c.refuse("WITH a AS (SELECT * FROM b), b AS (SELECT 1 n) SELECT * FROM a", 208)
	c.refuse("PRINT 1 WITH a AS (SELECT 1 n) SELECT * FROM a", 319)
}

func TestCatalogProceduresDescribeATable(t *testing.T) {
	c := start(t, people)
	c.expect("EXEC sp_tables 'peo%', NULL, 'shop', '''TABLE'''", "shop,dbo,people,TABLE,NULL")
	c.expect("EXEC sp_tables @table_type = '''VIEW'''", "")
	c.expect("EXEC sp_columns_100 people, @column_name = 'id'",
		"shop,dbo,people,id,4,int identity,10,4,0,NULL,0,NULL,NULL,4,NULL,4,1,NO,0,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL")
	c.exec("CREATE TABLE pairs (a int, b int, CONSTRAINT pk PRIMARY KEY (b, a DESC), CONSTRAINT aa UNIQUE (a))")
	c.expect("EXEC sp_pkeys pairs", "shop,dbo,pairs,b,1,pk shop,dbo,pairs,a,2,pk")
	c.expect("EXEC sp_statistics_100 pairs", "shop,dbo,pairs,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL "+
		"shop,dbo,pairs,0,pairs,pk,1,1,b,A,NULL,NULL,NULL shop,dbo,pairs,0,pairs,pk,1,2,a,D,NULL,NULL,NULL "+
		"shop,dbo,pairs,0,pairs,aa,3,1,a,A,NULL,NULL,NULL")
	c.refuse("EXEC sp_pkeys pairs, dbo, master", 15250)
}

func TestDefaultsAreSpeltAsTheCatalogKeepsThem(t *testing.T) {
	c := start(t, `CREATE TABLE t (a int DEFAULT (((5))), b int DEFAULT -5, c bigint DEFAULT 3147483648, d float DEFAULT 1234.5e0,
		e varchar(9) DEFAULT 'it''s', f binary(2) DEFAULT 0x01ff, g datetime DEFAULT CURRENT_TIMESTAMP, h int DEFAULT CAST(1 + 2 AS int))`,
		"CREATE LOGIN reader WITH PASSWORD = '"+password+"'", "CREATE USER reader FOR LOGIN reader", "GRANT SELECT ON t TO reader")
	c.expect("SELECT definition FROM sys.default_constraints ORDER BY parent_column_id",
		"((5)) ((-5)) ((3147483648.)) ((1.2345000000000000e+003)) ('it''s') (0x01FF) (getdate()) (CONVERT([int],(1)+(2)))")
	const first = "SELECT OBJECT_DEFINITION(default_object_id) FROM sys.columns WHERE name = 'a'"
	c.expect(first, "((5))")
	c.open("reader", "shop").expect(first, "NULL")
}

func TestAlternativesThatAllBoundAColumnSeek(t *testing.T) {
	c := start(t, "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b)) INSERT t SELECT value / 2, value % 2 FROM GENERATE_SERIES(0, 199)")
	c.expectVisiting("SELECT * FROM t WHERE (a = 50 AND b > 0 OR a > 50) AND a <= 51 ORDER BY a, b", "50,1 51,0 51,1", 4)
	c.expectVisiting("SELECT * FROM t WHERE a > 98 OR a = 97 AND b = 0 OR a > NULL ORDER BY a, b", "97,0 99,0 99,1", 6)
	c.expectVisiting("SELECT COUNT(*) FROM t WHERE a > 98 OR b = 1", "101", 200)
}
