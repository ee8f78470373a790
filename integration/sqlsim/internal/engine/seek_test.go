package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSeeksVisitOnlyTheRowsTheyNeed(t *testing.T) {
	c := start(t, `CREATE TABLE t (a int NOT NULL, b int NOT NULL, s varchar(9), n int, PRIMARY KEY (a, b DESC));
		CREATE INDEX by_s ON t (s); CREATE INDEX by_n ON t (n);
		INSERT t SELECT value / 10, value % 10, CONCAT('k', value), NULLIF(value, 7) FROM GENERATE_SERIES(0, 999)`)
	c.expectVisiting("SELECT n FROM t WHERE a = 5 AND b = CAST(3 AS bigint)", "53", 1)
	c.expectVisiting("SELECT TOP (2) n FROM t WHERE a = 5 AND b < 4 ORDER BY a, b DESC", "53 52", 2)
	c.expectVisiting("SELECT TOP (2) n FROM t WHERE a <= 5 ORDER BY a DESC, b", "50 51", 2)
	c.expectVisiting("SELECT TOP (1) n FROM t WHERE a > 97 ORDER BY a, b", "980", 20)
	c.expectVisiting("SELECT a FROM t WHERE a IN (9, 2, 9) AND b = 0 ORDER BY a", "2 9", 2)
	c.expectVisiting("SELECT b FROM t WHERE n IS NULL", "7", 1)
	c.expectVisiting("SELECT MIN(a), MAX(a) FROM t", "0,99", 2)
	c.expectVisiting("SELECT MAX(b) FROM t WHERE a = 3", "9", 1)
	c.expectVisiting("SELECT 1 WHERE EXISTS (SELECT 1 FROM t WHERE a > 3)", "1", 1)
	c.expectVisiting("SELECT n FROM t WHERE a = NULL", "", 0)
	c.expectVisiting("SELECT n FROM t WHERE s = CAST(CAST(N'K42' AS nvarchar(9)) COLLATE SQL_Latin1_General_CP1_CI_AS AS varchar(9))", "42", 1)
	c.expectVisiting("SELECT n FROM t WHERE s = N'K42'", "42", 1000)
}

func TestJoinWithoutAnIndexReadsEachTableOnce(t *testing.T) {
	c := start(t, "CREATE TABLE t (n int); INSERT t SELECT value FROM GENERATE_SERIES(1, 100)")
	c.expectVisiting("SELECT COUNT(*) FROM t a JOIN t b ON b.n = a.n + 1", "99", 200)
}

func TestSeeksAgreeWithScans(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	value := func() string { return pick("NULL", "0", "1", "2", "3", "4", "2.5") }
	test := func(column string) string {
		return column + pick(" = "+value(), " < "+value(), " <= "+value(), " > "+value(), " >= "+value(), " IS NULL", " IS NOT NULL",
			" IN ("+pick("0", "3")+", "+pick("1", "3")+")", " BETWEEN "+value()+" AND "+value())
	}
	for range 8 {
		c := start(t, `CREATE TABLE heap (a int, b int); CREATE TABLE keyed (a int, b int);
			INSERT heap SELECT NULLIF(value / 6, 5), NULLIF(value % 6, 5) FROM GENERATE_SERIES(0, 35); INSERT keyed SELECT * FROM heap`,
			fmt.Sprintf("CREATE %s INDEX ix ON keyed (a %s, b %s)", pick("UNIQUE CLUSTERED", ""), pick("ASC", "DESC"), pick("ASC", "DESC")))
		for range 150 {
			text := fmt.Sprintf("SELECT %s a, b FROM heap WHERE %s AND %s ORDER BY a %s, b %s",
				pick("", "TOP (3)"), test("a"), test(pick("a", "b", "b")), pick("ASC", "DESC"), pick("ASC", "DESC"))
			c.expect(strings.Replace(text, "heap", "keyed", 1), c.query(text))
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	const rows = 100_000
	c := start(b, `CREATE TABLE t (id int PRIMARY KEY, a int, b bigint, c varchar(30), d nvarchar(30), e decimal(12,2), f datetime2,
		g bit, h float, i uniqueidentifier, j date, k varchar(100))`)
	for b.Loop() {
		c.exec("TRUNCATE TABLE t", fmt.Sprintf(`INSERT t SELECT value, value %% 100, value * 7, CONCAT('name ', value), N'text', value / 100.0,
			DATEADD(second, value, '2024-01-01'), value %% 2, value, NEWID(), '2024-01-01', REPLICATE('x', value %% 50) FROM GENERATE_SERIES(1, %d)`, rows))
	}
	b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkCatalogJoin(b *testing.B) {
	c := start(b)
	for i := range 1000 {
		c.exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, a int, b int, c int, d int, e int, f int, g int, h int, i int, j int, k varchar(9))", i))
	}
	for b.Loop() {
		c.expect(`SELECT COUNT(TYPE_NAME(c.user_type_id)) FROM sys.tables t JOIN sys.schemas s ON s.schema_id = t.schema_id
			JOIN sys.columns c ON c.object_id = t.object_id JOIN sys.types y ON y.user_type_id = c.user_type_id
			LEFT JOIN sys.index_columns k ON k.object_id = c.object_id AND k.column_id = c.column_id`, "12000")
	}
}
