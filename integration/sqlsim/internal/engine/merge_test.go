package engine_test

import "testing"

func startMerging(t *testing.T) *client {
	t.Helper()
	return start(t, `CREATE TABLE stock (id int PRIMARY KEY, n int, twice AS n * 2); INSERT stock VALUES (1, 10), (2, 20), (3, 30)`)
}

func TestMergeTakesTheFirstClauseThatApplies(t *testing.T) {
	c := startMerging(t)
	c.expect(`MERGE INTO stock WITH (HOLDLOCK) AS t USING (VALUES (1, 0), (2, 5), (4, 7), (5, 0)) AS s (id, n) ON t.id = s.id
		WHEN MATCHED AND s.n = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET n = t.n + s.n
		WHEN NOT MATCHED AND n > 0 THEN INSERT (id, n) VALUES (id, n)
		WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = -n;
		SELECT @@ROWCOUNT`, "4")
	c.expect(`SELECT * FROM stock ORDER BY id`, "2,25,50 3,-30,-60 4,7,14")
}

func TestMergeRefusesWhatSQLServerRefuses(t *testing.T) {
	c := startMerging(t)
	const twice = `MERGE stock USING (VALUES (1), (1), (9), (9)) AS s (k) ON id = k `
	for clauses, number := range map[string]int{
		`WHEN MATCHED THEN UPDATE SET n = 0;`:                                    8672,
		`WHEN NOT MATCHED THEN INSERT (id) VALUES (k);`:                          2627,
		`WHEN MATCHED THEN DELETE`:                                               10713,
		`WHEN NOT MATCHED THEN DELETE;`:                                          10711,
		`WHEN MATCHED AND k = 1 THEN DELETE WHEN MATCHED THEN DELETE;`:           10714,
		`WHEN MATCHED THEN DELETE WHEN MATCHED AND k = 1 THEN UPDATE SET n = 1;`: 5324,
		`WHEN NOT MATCHED THEN INSERT (id) VALUES (stock.id);`:                   4104,
		`WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = s.k;`:                    4104,
		`WHEN MATCHED THEN UPDATE SET twice = 1;`:                                271,
	} {
		c.refuse(twice+clauses, number)
	}
	c.expect(`SELECT id, n FROM stock ORDER BY id`, "1,10 2,20 3,30")
}

func TestTemporaryTableBelongsToItsSessionAndScope(t *testing.T) {
	c := start(t, `CREATE TABLE #t (n int); INSERT #t VALUES (1)`)
	c.open("sa", "shop").refuse(`SELECT n FROM #t`, 208)
	c.expect(`SELECT IIF(OBJECT_ID('#t') IS NULL, 0, 1), IIF(OBJECT_ID('tempdb..#t') IS NULL, 0, 1)`, "0,1")
	c.expect(`EXEC ('CREATE TABLE #inner (n int); INSERT #inner SELECT n FROM #t; SELECT n FROM #inner')`, "1")
	c.refuse(`SELECT n FROM #inner`, 208)
	c.exec(`BEGIN TRAN; INSERT #t VALUES (2); CREATE TABLE #undone (n int); ROLLBACK`)
	c.expect(`SELECT n FROM #t`, "1")
	c.refuse(`SELECT n FROM #undone`, 208)
	c.session.Reset()
	c.refuse(`SELECT n FROM #t`, 208)
}

func TestTemporaryTableHasTheServersCollation(t *testing.T) {
	c := start(t, `CREATE DATABASE tokyo COLLATE Japanese_CI_AS`, `USE tokyo`, `CREATE TABLE names (s varchar(9))`,
		`CREATE TABLE #t (s varchar(9), own varchar(9) COLLATE DATABASE_DEFAULT); INSERT #t VALUES (N'日本', N'日本')`)
	c.expect(`SELECT s, own FROM #t`, "??,日本")
	c.refuse(`SELECT 1 FROM names JOIN #t ON names.s = #t.s`, 468)
}

func TestJSONHoldsObjectsAndArraysAndConvertsOnlyToText(t *testing.T) {
	c := start(t, `CREATE TABLE docs (d json); INSERT docs VALUES (N'{ "a": [1, "日本"] }')`)
	c.expect(`SELECT CAST(d AS nvarchar(max)) FROM docs`, `{"a":[1,"日本"]}`)
	c.refuse(`INSERT docs VALUES ('1')`, 13609)
	c.refuse(`INSERT docs VALUES ('{')`, 13609)
	c.refuse(`SELECT CAST(d AS varbinary(max)) FROM docs`, 529)
	c.refuse(`SELECT d FROM docs ORDER BY d`, 13636)
}
