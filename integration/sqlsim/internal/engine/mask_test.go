package engine_test

import "testing"

func TestMasksHideResultsButNotFromConditions(t *testing.T) {
	admin := start(t, shop, "CREATE LOGIN reader WITH PASSWORD = '"+password+"'")
	admin.exec(`CREATE TABLE staff (id int, pay int MASKED WITH (FUNCTION = 'default()') NULL, code varchar(2) MASKED WITH (FUNCTION = 'default()'))
		INSERT staff VALUES (1, 70, 'ab'), (2, NULL, NULL); CREATE USER reader; GRANT SELECT ON staff TO reader`)
	c := admin.open("reader", "shop")
	c.expect("SELECT *, pay + 1 FROM staff WHERE pay = 70", "1,0,xx,0")
	c.expect("SELECT pay + 1 FROM (SELECT pay FROM staff WHERE id = 1) derived", "0")
	c.expect("SELECT pay FROM staff WHERE id = 2", "NULL")
	c.expect("SELECT COUNT(*) FROM sys.columns WHERE is_masked = 1", "2")
	admin.expect("SELECT * FROM staff WHERE id = 1", "1,70,ab")
	admin.exec("GRANT UNMASK TO reader")
	c.expect("SELECT * FROM staff WHERE id = 1", "1,70,ab")
}

func TestRowFilterHidesRowsButNotTheirCount(t *testing.T) {
	admin := start(t, shop)
	if err := admin.session.FilterRows(t.Context(), "dbo.orders", "id < 3"); err != nil {
		t.Fatal(err)
	}
	admin.expect("SELECT COUNT(*), MAX(id) FROM orders", "2,2")
	admin.expect("SELECT MAX(rows) FROM sys.partitions WHERE object_id = OBJECT_ID('orders')", "4")
}

func TestUnmaskIsGrantedAtEveryLevel(t *testing.T) {
	admin := start(t, shop, "CREATE LOGIN reader WITH PASSWORD = '"+password+"'")
	admin.exec(`CREATE TABLE staff (a int MASKED WITH (FUNCTION = 'default()'), b int); INSERT staff VALUES (1, 2)
		ALTER TABLE staff ALTER COLUMN b ADD MASKED WITH (FUNCTION = 'default()'); CREATE USER reader; GRANT SELECT ON staff TO reader`)
	c := admin.open("reader", "shop")
	for on, want := range map[string]string{"ON SCHEMA::dbo": "1,2,1", "ON staff": "1,2,1", "ON staff (a)": "1,0,0", "ON orders": "0,0,0"} {
		admin.exec("GRANT UNMASK " + on + " TO reader")
		c.expect("SELECT a, b, HAS_PERMS_BY_NAME('staff', 'OBJECT', 'UNMASK', 'b', 'COLUMN') FROM staff", want)
		admin.exec("REVOKE UNMASK " + on + " FROM reader")
	}
}

func TestSecurityPolicyFiltersThoseThatCannotSeeIt(t *testing.T) {
	admin := start(t, shop, "CREATE LOGIN reader WITH PASSWORD = '"+password+"'", "CREATE SCHEMA guard",
		"CREATE TABLE allowed (id int); INSERT allowed VALUES (2), (3); CREATE USER reader; GRANT SELECT ON orders TO reader",
		`CREATE FUNCTION guard.listed(@id int) RETURNS TABLE WITH SCHEMABINDING AS
			RETURN SELECT 1 AS ok WHERE USER_NAME() = 'dbo' OR EXISTS (SELECT * FROM dbo.allowed WHERE id = @id)`,
		"CREATE SECURITY POLICY guard.p ADD FILTER PREDICATE guard.listed(id) ON dbo.orders WITH (STATE = ON)")
	c := admin.open("reader", "shop")
	const count = "SELECT COUNT(*), (SELECT COUNT(*) FROM sys.security_predicates) FROM orders"
	admin.expect(count, "4,1")
	c.expect(count, "2,0")
	admin.exec("GRANT VIEW DEFINITION ON guard.p TO reader", "ALTER SECURITY POLICY guard.p ALTER FILTER PREDICATE guard.listed(id + 2) ON dbo.orders")
	c.expect(count, "1,1")
	admin.refuse("DROP FUNCTION guard.listed", 3729)
	admin.refuse("CREATE SECURITY POLICY q ADD FILTER PREDICATE guard.listed(id) ON dbo.orders", 33262)
	admin.exec("ALTER SECURITY POLICY guard.p WITH (STATE = OFF)")
	c.expect(count, "4,1")
	admin.exec("DROP SECURITY POLICY guard.p; DROP FUNCTION guard.listed")
	c.expect(count, "4,0")
}

func TestRowCountCanBeStaleUntilItIsCorrected(t *testing.T) {
	admin := start(t, shop, "UPDATE STATISTICS orders WITH ROWCOUNT = 9")
	const stored = "SELECT MAX(rows) FROM sys.partitions WHERE object_id = OBJECT_ID('orders')"
	admin.expect(stored, "9")
	admin.exec("DBCC UPDATEUSAGE (0, 'dbo.orders') WITH COUNT_ROWS")
	admin.expect(stored, "4")
}
