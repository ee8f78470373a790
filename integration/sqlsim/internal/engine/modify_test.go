package engine_test

import "testing"

func TestInsertFillsGeneratedColumns(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int IDENTITY(10, 5) PRIMARY KEY, n int DEFAULT 7, twice AS n * 2, v rowversion, code char(3))")
	c.expect("INSERT t DEFAULT VALUES; INSERT t (n, code) VALUES (1, 'x'), (DEFAULT, NULL); SELECT @@ROWCOUNT, SCOPE_IDENTITY()", "2,20")
	c.expect("SELECT id, twice, code + '|' FROM t ORDER BY v", "10,14,NULL 15,2,x  | 20,14,NULL")
	c.expect("UPDATE t SET n += 1 WHERE id = 10; SELECT TOP (1) id, twice FROM t ORDER BY v DESC", "10,16")
	c.refuse("INSERT t (id) VALUES (100)", 544)
	c.expect("SET IDENTITY_INSERT t ON; INSERT t (id) VALUES (100); SET IDENTITY_INSERT t OFF; INSERT t (n) VALUES (0); SELECT MAX(id) FROM t", "105")
	c.expect("TRUNCATE TABLE t; INSERT t (n) VALUES (0); SELECT id FROM t", "10")
}

func TestAFailedStatementChangesNothing(t *testing.T) {
	c := start(t, shop, "ALTER TABLE orders ADD CHECK (total > 0)", "CREATE UNIQUE INDEX by_name ON customers (name)")
	const everything = "SELECT * FROM customers ORDER BY id; SELECT * FROM orders ORDER BY id"
	before := c.query(everything)
	for text, number := range map[string]int{
		"INSERT customers VALUES (8, 'x', NULL), (1, 'y', NULL)": 2627,
		"INSERT customers VALUES (8, 'ANN ', NULL)":              2601,
		"UPDATE customers SET name = 'same'":                     2601,
		"INSERT customers (id) VALUES (8)":                       515,
		"INSERT customers VALUES (8, REPLICATE('x', 21), NULL)":  2628,
		"INSERT customers VALUES (8)":                            213,
		"INSERT orders (customer) VALUES (1), (9)":               547,
		"DELETE customers":                                       547,
		"UPDATE customers SET id = id + 10":                      547,
		"UPDATE orders SET total = total - 2":                    547,
		"UPDATE orders SET total = 1 / (id - 3) + 5":             8134,
		"UPDATE orders SET id = 1":                               8102,
		"TRUNCATE TABLE customers":                               4712,
		"DROP TABLE customers":                                   3726,
	} {
		c.refuse(text, number)
		c.expect(everything, before)
	}
}

func TestUpdateSeesOnlyOldValues(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE); INSERT t VALUES (1, 2), (2, 3), (3, 4)")
	c.expect("UPDATE t SET id = n, n = id; SELECT * FROM t ORDER BY id", "2,1 3,2 4,3")
	c.expect("INSERT t SELECT id + 3, n + 3 FROM t; SELECT COUNT(*) FROM t", "6")
}

func TestUpdateAndDeleteWithTopAndJoins(t *testing.T) {
	c := start(t, shop)
	c.expect("UPDATE c SET city = N'Rome' FROM customers c JOIN orders o ON o.customer = c.id; SELECT @@ROWCOUNT", "2")
	c.expect("DELETE TOP (1) orders WHERE customer IN (SELECT id FROM customers WHERE city = N'Rome'); SELECT COUNT(*) FROM orders", "3")
	c.expect("DELETE c FROM orders o JOIN customers c ON c.id = o.id - 1 WHERE o.id = 4; SELECT id FROM customers ORDER BY id", "1 2")
}

func TestHeapKeepsEqualRowsApart(t *testing.T) {
	c := start(t, "CREATE TABLE t (n int); CREATE INDEX by_n ON t (n); INSERT t VALUES (1), (1), (1)")
	c.expect("UPDATE TOP (1) t SET n = 2; DELETE TOP (1) t WHERE n = 1; SELECT n FROM t ORDER BY n", "1 2")
}

func TestForeignKeysCascade(t *testing.T) {
	c := start(t, `CREATE TABLE p (id int PRIMARY KEY);
		CREATE TABLE a (p int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE); CREATE TABLE b (p int REFERENCES p ON DELETE SET NULL);
		INSERT p VALUES (1), (2); INSERT a VALUES (1), (2); INSERT b VALUES (1)`)
	c.expect("DELETE p WHERE id = 1; UPDATE p SET id = 5; SELECT p FROM a; SELECT p FROM b", "5 NULL")
}
