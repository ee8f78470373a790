package harness

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
)

// SQL Server's error numbers.
const (
	errDeadlock      = 1205
	errAgentStarting = 14258
	errJobBusy       = 22022
	errLogInUse      = 22903
)

// EnableCDC creates a capture instance for "schema.table", and enables CDC on
// the database first if need be, for values of any size. Parameters are further
// ones for sys.sp_cdc_enable_table, such as "@capture_instance = N'users_v2'".
func (e *Env) EnableCDC(table string, parameters ...string) {
	e.t.Helper()
	if !Value[bool](e, "SELECT is_cdc_enabled FROM sys.databases WHERE name = DB_NAME()") {
		e.execPatiently("EXEC sys.sp_cdc_enable_db")
		e.Exec("EXEC sys.sp_configure 'max text repl size', -1; RECONFIGURE")
		if e.Sim == nil {
			e.execPatiently("EXEC sys.sp_cdc_add_job @job_type = N'capture', @pollinginterval = 1")
		}
	}
	if !slices.ContainsFunc(parameters, func(p string) bool { return strings.Contains(p, "@role_name") }) {
		parameters = append([]string{"@role_name = NULL"}, parameters...)
	}
	e.execPatiently("EXEC sys.sp_cdc_enable_table " + tableParameters(table) + ", " + strings.Join(parameters, ", "))
}

// DisableCDC drops one capture instance of "schema.table", or "all".
func (e *Env) DisableCDC(table, instance string) {
	e.t.Helper()
	e.execPatiently("EXEC sys.sp_cdc_disable_table " + tableParameters(table) + ", @capture_instance = " + QuoteText(instance))
}

func tableParameters(table string) string {
	schema, name, _ := strings.Cut(table, ".")
	return fmt.Sprintf("@source_schema = %s, @source_name = %s", QuoteText(schema), QuoteText(name))
}

// StopCapture stops the capture job. Capture still works.
func (e *Env) StopCapture() {
	e.t.Helper()
	e.execPatiently("EXEC sys.sp_cdc_stop_job @job_type = N'capture'")
}

// StartCapture starts the capture job again.
func (e *Env) StartCapture() {
	e.t.Helper()
	e.execPatiently("EXEC sys.sp_cdc_start_job @job_type = N'capture'")
}

// Capture returns once every earlier commit is in the change tables, whether
// the capture job is running or not.
func (e *Env) Capture() {
	e.t.Helper()
	if e.scan() {
		return
	}
	e.StopCapture()
	e.Await("the capture job to let go of the log", e.scan)
	e.StartCapture()
}

// scan reads the log unless the capture job has it. A session keeps the log
// until it ends, so this one is not pooled.
func (e *Env) scan() bool {
	e.t.Helper()
	db, err := sql.Open("sqlserver", e.urlOf(e.Database).String())
	e.must(err, "connect to scan the log")
	_, err = db.ExecContext(e.t.Context(), "EXEC sys.sp_cdc_scan @maxtrans = 100000, @maxscans = 100")
	err = errors.Join(err, db.Close())
	if ErrorNumber(err) == errLogInUse {
		return false
	}
	e.must(err, "scan the log")
	return true
}

// Shown returns an LSN in hex as ctcast prints it.
func Shown(lsn string) string { return lsn[:8] + ":" + lsn[8:16] + ":" + lsn[16:] }

// MaxLSN returns the newest captured LSN in hex, as positions are stored.
func (e *Env) MaxLSN() string {
	e.t.Helper()
	return hex.EncodeToString(Value[[]byte](e, "SELECT sys.fn_cdc_get_max_lsn()"))
}

// CleanUp removes an instance's changes as the cleanup job would: all that were
// committed at an earlier time than the newest captured transaction.
func (e *Env) CleanUp(instance string) {
	e.t.Helper()
	e.execPatiently(fmt.Sprintf("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = %s, @low_water_mark = 0x%s, @threshold = 5000",
		QuoteText(instance), e.MaxLSN()))
}

// execPatiently repeats a statement while a real server's Agent, which works
// asynchronously, is not ready for it.
func (e *Env) execPatiently(statement string) {
	e.t.Helper()
	e.Await(statement, func() bool {
		err := e.TryExec(statement)
		if failure, ok := errors.AsType[mssql.Error](err); ok && e.Sim == nil {
			for _, cause := range failure.All {
				if slices.Contains([]int32{errDeadlock, errAgentStarting, errJobBusy}, cause.Number) {
					return false
				}
			}
		}
		e.must(err, statement)
		return true
	})
}
