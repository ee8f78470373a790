package engine_test

import "testing"

func TestPermissionsDecideWhatALoginReadsAndSees(t *testing.T) {
	admin := start(t, shop, "CREATE LOGIN reader WITH PASSWORD = '"+password+"'")
	admin.open("reader", "master").refuse("USE shop", 916)
	admin.exec("CREATE USER reader FOR LOGIN reader; CREATE ROLE readers; ALTER ROLE readers ADD MEMBER reader")
	c := admin.open("reader", "shop")
	const visible = "SELECT name FROM sys.tables ORDER BY name"
	c.expect(visible, "")
	c.refuse("SELECT COUNT(*) FROM orders", 229)

	admin.exec("GRANT SELECT ON SCHEMA::dbo TO readers; DENY SELECT ON orders TO reader")
	c.expect(visible, "customers")
	c.expect("SELECT IS_MEMBER('readers'), IS_MEMBER('db_owner'), IS_MEMBER('none'), OBJECT_ID('orders')", "1,0,NULL,NULL")
	c.expect("SELECT HAS_PERMS_BY_NAME('dbo.customers', 'OBJECT', 'SELECT'), HAS_PERMS_BY_NAME('orders', 'OBJECT', 'SELECT')", "1,0")
	c.refuse("DELETE customers", 229)
	c.refuse("CREATE TABLE t (n int)", 262)
	c.refuse("GRANT SELECT ON orders TO reader", 15247)

	admin.exec("REVOKE SELECT ON orders FROM reader; DENY SELECT ON orders (total) TO reader; GRANT VIEW DATABASE STATE TO reader")
	c.expect("SELECT MAX(id), HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'VIEW DATABASE PERFORMANCE STATE') FROM orders", "4,1")
	c.refuse("SELECT * FROM orders", 230)
}

func TestWrongPasswordIsRefused(t *testing.T) {
	if _, err := start(t).engine.Open("sa", "guess", ""); err == nil {
		t.Error("the login succeeded")
	}
}
