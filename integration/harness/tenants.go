package harness

// Tenant returns an Env for a new database on the same server, with the same Kafka and
// registry. Its Name is that of the pipeline that is to publish the database.
func (e *Env) Tenant(database, pipeline string) *Env {
	e.t.Helper()
	e.Exec("CREATE DATABASE " + QuoteName(database))
	tenant := *e
	tenant.Name, tenant.Database, tenant.SourceURL = pipeline, database, e.urlOf(database).String()
	tenant.DB = e.Connect(database)
	if e.Sim == nil {
		master := e.Connect("master")
		e.t.Cleanup(func() { tenant.dropDatabase(master) })
	}
	return &tenant
}
