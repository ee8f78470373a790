package rig

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// LooksUpKeysOf matches a sweep's reads of a table. Unlike a load's, they have no ORDER
// BY.
func LooksUpKeysOf(table string) func(sqlsim.Statement) bool {
	return func(s sqlsim.Statement) bool { return ReadsRowsOf(table)(s) && !strings.Contains(s.Text, "ORDER BY") }
}

// FailStatements makes statements that contain a text fail with an error number, until
// Sim.Intercept is called again. await waits until n have failed.
func (r *Rig) FailStatements(text string, number int) (await func(n int64)) {
	var failed atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if !strings.Contains(s.Text, text) {
			return nil
		}
		failed.Add(1)
		return &sqlsim.Error{Number: number, Message: "Refused."}
	})
	return func(n int64) {
		r.T.Helper()
		r.Await("failures of "+text, func() bool { return failed.Load() >= n })
	}
}

// ReadsRowsOf matches ctcast's reads of a table. It tells them from the test's own by
// the brackets around the name.
func ReadsRowsOf(table string) func(sqlsim.Statement) bool {
	from := "FROM [" + strings.Replace(table, ".", "].[", 1) + "]"
	return func(s sqlsim.Statement) bool { return strings.Contains(s.Text, from) }
}

// PauseAtStatement makes the nth statement that matches wait, and all later ones. It
// returns a function that waits for that, and one that lets them all go on.
func (r *Rig) PauseAtStatement(n int64, matches func(sqlsim.Statement) bool) (await, resume func()) {
	var seen atomic.Int64
	resumed := make(chan struct{})
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if matches(s) && seen.Add(1) >= n {
			select {
			case <-resumed:
			case <-r.T.Context().Done():
			}
		}
		return nil
	})
	await = func() {
		r.T.Helper()
		r.Await("the statement at which to pause", func() bool { return seen.Load() >= n })
	}
	return await, sync.OnceFunc(func() { close(resumed) })
}

// KillAtStatement starts a run, and kills it at the nth statement that matches.
func (r *Rig) KillAtStatement(n int64, matches func(sqlsim.Statement) bool) {
	r.T.Helper()
	r.Capture()
	await, resume := r.PauseAtStatement(n, matches)
	// Batches that shared a commit could all be lost, and leave nothing to resume from.
	running := r.Start("run", "--batches-per-commit", "1")
	await()
	running.Kill()
	resume()
}

// ReadsChangePage recognises the statements that fetch a capture instance's rows.
func ReadsChangePage(statement sqlsim.Statement, instance string) bool {
	return strings.Contains(statement.Text, instance+"_CT") && strings.Contains(statement.Text, "__$update_mask")
}
