package cdc

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

const jobTable = "cdc_jobs"

// listingJobs wraps a procedure that may change a database's jobs, so that msdb.dbo.cdc_jobs
// follows. Like the real one, that table comes with the server's first job.
func (s *Service) listingJobs(run func(*engine.Call) error) func(*engine.Call) error {
	return func(call *engine.Call) error {
		if err := run(call); err != nil {
			return err
		}
		return call.SystemDatabase("msdb").Update(call.Context, func(tx *store.Tx) error { return s.listJobs(tx, call) })
	}
}

func (s *Service) listJobs(tx *store.Tx, call *engine.Call) error {
	var added []store.Row
	s.withAgent(call.Database, func(a *agent) {
		for _, job := range slices.Sorted(maps.Keys(a.jobs)) {
			row := store.Row{integer(call.Database.ID), sqltype.NewString(job), jobID(call, job)}
			added = append(added, append(row, a.jobs[job].cells()...))
		}
	})
	if tx.Lookup("dbo", jobTable) == nil {
		if len(added) == 0 {
			return nil
		}
		if _, err := tx.CreateTable(newJobTable(tx)); err != nil {
			return err
		}
	}
	t := tx.Lookup("dbo", jobTable)
	var removed []store.Change
	for row := range rowsAbout(t, call.Database.ID) {
		removed = append(removed, store.Change{Before: row})
	}
	if err := tx.Apply(t.ID, removed, nil); err != nil {
		return err
	}
	return tx.Insert(t.ID, added)
}

func newJobTable(tx *store.Tx) store.Table {
	columns := []store.Column{
		column("database_id", intType()), column("job_type", nvarchar(20).Collate(tx.Database().Collation)),
		nullable("job_id", sqltype.Of(sqltype.UniqueIdentifier)),
	}
	for _, setting := range allSettings() {
		columns = append(columns, nullable(strings.TrimPrefix(setting.Name, "@"), setting.Type))
	}
	t := metadataTable(jobTable, []int{0, 1}, columns...)
	t.SchemaID = tx.Catalog.Schema("dbo").ID
	return t
}

func jobID(call *engine.Call, job string) sqltype.Value {
	id := sha256.Sum256([]byte(jobName(call, job)))
	return sqltype.NewBytes(id[:16])
}

// cells gives zero for the settings of the other type of job.
func (job settings) cells() (row store.Row) {
	for _, setting := range allSettings() {
		row = append(row, integer(job[setting.Name]))
	}
	return row
}
