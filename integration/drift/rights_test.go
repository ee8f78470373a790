package drift_test

import "sync"

func maskTable(e *event) {
	e.mask(e.table.String())
	e.requestSnapshot()
}

func maskChangeTable(e *event) { e.mask("cdc." + e.table.instance + "_CT") }

func (e *event) mask(table string) {
	e.begin()
	e.execf("ALTER TABLE %s ALTER COLUMN note ADD MASKED WITH (FUNCTION = 'default()')", table)
	e.changeColdRows()
	e.tidy = func() {
		e.execf("ALTER TABLE %s ALTER COLUMN note DROP MASKED", table)
		e.refresh()
		e.execf("REVOKE UNMASK FROM %s", login)
	}
}

// hideRows asks for a load too, whose sweep would delete the rows that it cannot see.
func hideRows(e *event) {
	e.begin()
	e.execf(`CREATE FUNCTION dbo.visible(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE USER_NAME() <> '%s' OR @id <> 4
		GO
		CREATE SECURITY POLICY dbo.hiding ADD FILTER PREDICATE dbo.visible(id) ON %s`, login, e.table)
	e.undo = sync.OnceFunc(func() { e.Exec("DROP SECURITY POLICY dbo.hiding; DROP FUNCTION dbo.visible") })
	e.tidy = e.undo
	e.requestSnapshot()
}

func revokeSelect(e *event) {
	e.begin()
	e.execf("REVOKE SELECT ON %s FROM %s", e.table, login)
	e.undo = func() { e.execf("GRANT SELECT ON %s TO %s", e.table, login) }
	e.tidy = e.undo
}

func denyChanges(e *event) {
	e.begin()
	e.execf("DENY SELECT ON cdc.%s_CT TO %s", e.table.instance, login)
	e.undo = func() { e.execf("REVOKE SELECT ON cdc.%s_CT FROM %s", e.table.instance, login) }
}

func (e *event) requestSnapshot() { e.MustRun("snapshot", e.table.String(), "--wait", "0") }
