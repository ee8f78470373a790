package cdc

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

func (s *Service) databaseProcedures() []engine.Procedure {
	return []engine.Procedure{
		{Name: "sp_cdc_enable_db", Run: s.switchDatabase(true, enableDatabase)},
		{Name: "sp_cdc_disable_db", Run: s.listingJobs(s.switchDatabase(false, disableDatabase))},
	}
}

func (s *Service) switchDatabase(on bool, change func(*store.Tx) error) func(*engine.Call) error {
	return func(call *engine.Call) error {
		if !call.IsSysadmin() {
			return sqltype.Errorf(22902, "Caller is not authorized to initiate the requested action. Sysadmin privileges are required.")
		}
		var already bool
		err := call.Write(func(tx *store.Tx) error {
			if already = tx.Catalog.CDCEnabled == on; already {
				return nil
			}
			return change(tx)
		})
		switch {
		case err != nil:
			return err
		case already && on:
			return call.Print(fmt.Sprintf("Database '%s' is already enabled for Change Data Capture.", call.Database.Name))
		case already:
			return call.Print(notEnabled(call.Database).Message)
		}
		s.forgetAgent(call.Database)
		return nil
	}
}

func notEnabled(db *store.Database) *sqltype.Error {
	return sqltype.Errorf(22901, "The database '%s' is not enabled for Change Data Capture. "+
		"Ensure that the correct database context is set and retry the operation.", db.Name)
}

// ownersOnly guards a procedure that needs db_owner and a database with CDC.
func ownersOnly(run func(*engine.Call) error) func(*engine.Call) error {
	return func(call *engine.Call) error {
		switch {
		case !isOwner(call.Caller):
			return sqltype.Errorf(22904, "Caller is not authorized to initiate the requested action. DBO privileges are required.")
		case !call.State.Catalog.CDCEnabled:
			return notEnabled(call.Database)
		}
		return run(call)
	}
}

func enableDatabase(tx *store.Tx) error {
	db := tx.Database()
	if slices.Contains([]string{"master", "tempdb", "model", "msdb"}, db.Name) {
		return sqltype.Errorf(22989, "Could not enable Change Data Capture for database '%s'. Change data capture is not supported on system databases.", db.Name)
	}
	if tx.Catalog.Schema(schemaName) != nil || tx.Catalog.Principal(schemaName) != nil {
		return sqltype.Errorf(22906, "The database '%s' cannot be enabled for Change Data Capture because a database user "+
			"named 'cdc' or a schema named 'cdc' already exists in the current database.", db.Name)
	}
	catalog, err := tx.EditCatalog()
	if err != nil {
		return err
	}
	catalog.CDCEnabled = true
	catalog.AddPrincipal(store.Principal{Name: schemaName, DefaultSchema: schemaName, MemberOf: []int32{store.FirstFixedRole}})
	schemaID := catalog.AddSchema(schemaName)
	for _, t := range metadataTables() {
		t.SchemaID = schemaID
		for i, c := range t.Columns {
			t.Columns[i].Type = c.Type.Collate(db.Collation)
		}
		if _, err := tx.CreateTable(t); err != nil {
			return err
		}
	}
	return nil
}

func disableDatabase(tx *store.Tx) error {
	for source := range registryOf(tx.State) {
		if err := setInstances(tx, source, nil); err != nil {
			return err
		}
	}
	for t := range tx.Tables() {
		if tx.Catalog.SchemaName(t.SchemaID) != schemaName {
			continue
		}
		if err := tx.DropTable(t.ID); err != nil {
			return err
		}
	}
	catalog, err := tx.EditCatalog()
	if err != nil {
		return err
	}
	catalog.CDCEnabled = false
	catalog.DropSchema(schemaName)
	catalog.DropPrincipal(schemaName)
	return nil
}

// restored leaves the jobs alone when CDC is kept: they go on after a restore in place, and a copy
// under another name has none until sp_cdc_add_job.
func (s *Service) restored(tx *store.Tx, keepCDC bool) error {
	if keepCDC || !tx.Catalog.CDCEnabled {
		return nil
	}
	s.forgetAgent(tx.Database())
	return disableDatabase(tx)
}
