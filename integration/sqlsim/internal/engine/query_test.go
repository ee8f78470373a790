package engine_test

import "testing"

const shop = `
CREATE TABLE customers (id int PRIMARY KEY, name varchar(20) NOT NULL, city nvarchar(20));
CREATE TABLE orders (id int IDENTITY PRIMARY KEY, customer int REFERENCES customers, total decimal(8,2) NOT NULL DEFAULT 1);
INSERT customers VALUES (1, 'Ann', N'Oslo'), (2, 'bob', NULL), (3, 'Cy', N'OSLO');
INSERT orders (customer, total) VALUES (1, 10.5), (1, 4), (2, 7.25), (NULL, 1)`

func TestQueriesGiveTheRowsOfSQLServer(t *testing.T) {
	c := start(t, shop)
	for _, q := range [][2]string{
		{"SELECT name FROM customers ORDER BY name DESC", "Cy bob Ann"},
		{"SELECT id FROM customers WHERE name = 'BOB  '", "2"},
		{"SELECT id FROM customers WHERE name COLLATE Latin1_General_BIN2 = 'BOB'", ""},
		{"SELECT id FROM customers WHERE NOT city = N'Rome' ORDER BY 1", "1 3"},
		{"SELECT -id AS id FROM customers ORDER BY id", "-3 -2 -1"},
		{"SELECT name FROM customers ORDER BY city, id DESC", "bob Cy Ann"},
		{"SELECT id FROM orders ORDER BY total OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY", "2 3"},
		{"SELECT COUNT(*), COUNT(city), COUNT(DISTINCT city), MIN(name), MAX(name) FROM customers", "3,2,1,Ann,Cy"},
		{"SELECT COUNT_BIG(*), SUM(total), MAX(id) FROM orders WHERE id > 9", "0,NULL,NULL"},
		{"SELECT customer, SUM(total) FROM orders GROUP BY customer HAVING SUM(total) > 2 ORDER BY SUM(total)", "2,7.25 1,14.50"},
		{"SELECT id % 2, AVG(id) FROM orders GROUP BY id % 2 ORDER BY 1", "0,3 1,2"},
		{"SELECT DISTINCT customer FROM orders ORDER BY customer", "NULL 1 2"},
		{"SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer = c.id AND o.total > 5 ORDER BY c.id", "1,1 2,3 3,NULL"},
		{"SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.id IS NULL", "3"},
		{"SELECT COUNT(*) FROM customers, orders", "12"},
		{"SELECT (SELECT COUNT(*) FROM orders WHERE customer = c.id) FROM customers c ORDER BY id", "2 1 0"},
		{"SELECT o.id FROM customers c OUTER APPLY (SELECT TOP (1) id FROM orders WHERE customer = c.id ORDER BY total) o ORDER BY c.id", "2 3 NULL"},
		{"SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders)", ""},
		{"SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders WHERE id < 4)", "3"},
		{"SELECT 1 WHERE EXISTS (SELECT * FROM orders WHERE id = 9) UNION ALL SELECT 2 WHERE EXISTS (SELECT * FROM orders)", "2"},
		{"SELECT 2 AS n UNION SELECT 1.5 UNION SELECT 2 ORDER BY n", "1.5 2.0"},
		{"SELECT id, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY total) FROM orders ORDER BY id", "1,2 2,1 3,1 4,1"},
		{"SELECT MAX(n) FROM (SELECT TOP (2) id AS n FROM orders ORDER BY id) AS x", "2"},
		{"SELECT id FROM customers WHERE name LIKE '[ab]%' AND id BETWEEN 2 AND 3", "2"},
		{"SELECT CASE id WHEN 1 THEN 'one' ELSE name END, IIF(city IS NULL, 0, 1) FROM customers ORDER BY id", "one,1 bob,0 Cy,1"},
		{"SELECT ISNULL(CAST(NULL AS char(2)), 'long'), COALESCE(NULL, 'long'), NULLIF(1, 1), TRY_CAST('x' AS int)", "lo,long,NULL,NULL"},
		{"SELECT CASE WHEN 1 = 0 THEN 1 / 0 ELSE ~5 END", "-6"},
		{"SELECT COUNT(DISTINCT g), SUM(value) FROM (SELECT NEWID() AS g, value FROM GENERATE_SERIES(9, 1, -2)) AS s", "5,25"},
		{"SELECT b FROM (VALUES (1, 'x'), (2, 'yy')) AS v (a, b) WHERE a = 2", "yy"},
		{"SET TEXTSIZE 4; SELECT CAST(N'abcd' AS nvarchar(max)), N'abcd'; SET TEXTSIZE -1", "ab,abcd"},
	} {
		c.expect(q[0], q[1])
	}
}

func TestRowsComeInAnotherOrderWithoutOrderBy(t *testing.T) {
	start(t, shop).expect("SELECT id FROM customers", "3 2 1")
}

func TestInvalidQueriesAreRefused(t *testing.T) {
	c := start(t, shop, "CREATE TABLE other (s varchar(9) COLLATE Latin1_General_BIN2, body text)")
	for text, number := range map[string]int{
		"SELECT * FROM missing":                                   208,
		"SELECT missing FROM orders":                              207,
		"SELECT id FROM orders, customers":                        209,
		"SELECT orders.id FROM orders o":                          4104,
		"SELECT name, COUNT(*) FROM customers":                    8120,
		"SELECT id FROM orders WHERE COUNT(*) > 1":                147,
		"SELECT (SELECT id FROM orders)":                          512,
		"SELECT * FROM (SELECT id FROM orders ORDER BY id) x":     1033,
		"SELECT * FROM (SELECT 1) x":                              8155,
		"SELECT id FROM orders ORDER BY id, id":                   169,
		"SELECT 1 UNION ALL SELECT 1, 2":                          205,
		"SELECT 1 FROM other, customers WHERE s = name":           468,
		"SELECT MAX(CAST(1 AS bit))":                              8117,
		"SELECT s FROM other ORDER BY body":                       306,
		"SELECT id FROM orders WITH (FORCESEEK) WHERE total = 1":  8622,
		"SELECT NO_SUCH_FUNCTION()":                               195,
		"SELECT @missing":                                         137,
		"SELECT TOP (-1) id FROM orders":                          127,
		"EXEC sp_executesql 'SELECT 1'":                           214,
		"EXEC sp_executesql N'SELECT @p', N'@p int'":              8178,
		"SET TRANSACTION ISOLATION LEVEL BOGUS; SELECT 1 FROM t ": 102,
	} {
		c.refuse(text, number)
	}
}

func TestControlFlow(t *testing.T) {
	c := start(t, shop)
	c.expect(`DECLARE @i int = 0, @sum int = 0;
		WHILE 1 = 1 BEGIN SET @i += 1; IF @i = 2 CONTINUE; IF @i > 4 BREAK; SET @sum += @i END; SELECT @sum`, "8")
	c.expect("DECLARE @n int = 0; SELECT @n = @n + id FROM orders; SELECT @n, @@ROWCOUNT", "10,4")
	c.expect("BEGIN TRY THROW 50001, 'no', 1 END TRY BEGIN CATCH SELECT ERROR_NUMBER(), ERROR_MESSAGE() END CATCH", "50001,no")
	c.expect("DECLARE @n int; EXEC sp_executesql N'SET @o = @p * 2', N'@p int, @o int OUTPUT', 4, @o = @n OUTPUT; SELECT @n", "8")
	c.expect("EXEC ('USE master; SET LOCK_TIMEOUT 5'); SELECT DB_NAME(), @@LOCK_TIMEOUT", "shop,-1")
}

func TestWhatAnErrorEnds(t *testing.T) {
	c := start(t, shop)
	for _, q := range [][2]string{
		{"SELECT 1; INSERT customers VALUES (1, 'x', NULL); SELECT 2", "1 2"},
		{"SELECT 1; SELECT * FROM missing; SELECT 2", "1"},
		{"SELECT 1; ALTER TABLE orders ADD note int; UPDATE orders SET note = 1", ""},
	} {
		if r := c.run(q[0]); len(r.errors) != 1 || r.String() != q[1] {
			t.Errorf("%s: got %q %v, want %q and one error", q[0], r, r.errors, q[1])
		}
	}
}
