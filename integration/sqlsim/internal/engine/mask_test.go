package engine_test

import "testing"

func TestMasksHideResultsButNotFromConditions(t *testing.T) {
	admin := start(t, shop, "CREATE LOGIN reader WITH PASSWORD = '"+password+"'")
	admin.exec(`CREATE TABLE staff (id int, pay int MASKED WITH (FUNCTION = 'default()') NULL, code varchar(2) MASKED WITH (FUNCTION = 'default()'))
		INSERT staff VALUES (1, 70, 'ab'), (2, NULL, NULL); CREATE USER reader; GRANT SELECT ON staff TO reader`)
	c := admin.open("reader", "shop")
	c.expect("SELECT *, pay + 1 FROM staff WHERE pay = 70", "1,0,xx,0")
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
