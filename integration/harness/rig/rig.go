// Package rig has the set-ups and assertions that the end-to-end tests share.
// A rig is a harness.Env with shorthands for one kind of test:
//
//   - Rig creates small tables, runs commands and compares topics with tables.
//     The rigs below, except Connector, embed it.
//   - Topics damages, restores and copies the pipeline's topics.
//   - Replay adds a target, and reads it with no help from ctcast.
//   - Watch reads status and metrics, on a server whose clock it can move.
//   - Crash kills ctcast at chosen Kafka requests while a workload runs.
//   - Group runs several pipelines in several processes.
//   - Secured has a broker with TLS, SASL and ACLs.
//   - Connector writes what a Debezium connector would have left in Kafka.
//
// Tables are named with their schema, as in "dbo.users", unless a method says
// otherwise. Like the harness, the package imports nothing from the product.
package rig

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// Rig is one test's pipeline.
type Rig struct {
	*harness.Env
	T testing.TB
}

// On returns a rig for an Env, and changes none of its settings.
func On(t testing.TB, env *harness.Env) *Rig { return &Rig{Env: env, T: t} }

// New returns a pipeline that takes a snapshot of each table and then streams
// its changes, into topics of two partitions. It makes the test parallel.
func New(t *testing.T, options ...harness.Option) *Rig {
	t.Helper()
	t.Parallel()
	r := On(t, harness.New(t, options...))
	r.Set("partitions", "2")
	r.Set("wait", "2m")
	return r
}

// NewSimulated is New for tests that intercept ctcast's SQL statements, which
// only the simulator allows.
func NewSimulated(t *testing.T) *Rig {
	t.Helper()
	return New(t, harness.Simulator(sqlsim.Options{}))
}

// NewStreaming returns a pipeline that streams changes and takes no snapshot.
// It makes the test parallel.
func NewStreaming(t *testing.T, options ...harness.Option) *Rig {
	t.Helper()
	t.Parallel()
	r := On(t, harness.New(t, options...))
	r.Set("snapshot", "never")
	return r
}

// NewStreamingWithQuirks is NewStreaming on the simulator, with some of its quirks.
func NewStreamingWithQuirks(t *testing.T, quirks sqlsim.Quirks) *Rig {
	t.Helper()
	return NewStreaming(t, harness.Simulator(sqlsim.Options{Quirks: quirks}))
}

// Must ends the test if there is an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}
