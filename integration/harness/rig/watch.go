package rig

import (
	"encoding/json"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// Watch is a pipeline that reports often, on a server whose clock can be put forward.
type Watch struct {
	*Rig
	Clock *Clock
}

// NewWatch returns a pipeline that streams, serves HTTP and reports every 200 ms. It
// makes the test parallel.
func NewWatch(t *testing.T) Watch {
	t.Helper()
	clock := &Clock{}
	r := Watch{NewStreaming(t, harness.Simulator(sqlsim.Options{Now: clock.Now}), harness.FakeKafka()), clock}
	r.Set("status-interval", "200ms")
	r.Set("listen", "127.0.0.1:0")
	return r
}

// ReaderURL returns the URL of a login that can only select.
func (r Watch) ReaderURL() string {
	r.T.Helper()
	r.Exec("CREATE LOGIN reader WITH PASSWORD = 'Reader-pass-1'; CREATE USER reader FOR LOGIN reader; GRANT SELECT TO reader")
	return r.SourceURLAs("reader", "Reader-pass-1")
}

// Status is the outcome of `ctcast status --json`.
type Status struct {
	harness.JSON
	Code   int
	Tables map[string]harness.JSON
}

// StartWithoutSource starts a command that has only Kafka to go by.
func (r Watch) StartWithoutSource(args ...string) *harness.Process {
	r.T.Helper()
	r.Set("source", "")
	defer r.Set("source", r.SourceURL)
	return r.Start(args...)
}

// StatusFromKafka runs `ctcast status` without access to the source.
func (r Watch) StatusFromKafka() Status {
	r.T.Helper()
	return r.parseStatus(r.StartWithoutSource("status", "--json").Wait())
}

// Status runs `ctcast status`.
func (r Watch) Status(flags ...string) Status {
	r.T.Helper()
	return r.parseStatus(r.Run(append([]string{"status", "--json"}, flags...)...))
}

func (r Watch) parseStatus(result harness.Result) Status {
	r.T.Helper()
	shown := Status{Code: result.Code, Tables: map[string]harness.JSON{}}
	var listed struct{ Tables []harness.JSON }
	if json.Unmarshal([]byte(result.Stdout), &shown.JSON) != nil || json.Unmarshal([]byte(result.Stdout), &listed) != nil {
		r.T.Fatalf("status exited with %d: %s%s", result.Code, result.Stdout, result.Stderr)
	}
	for _, table := range listed.Tables {
		shown.Tables[table.Text("name")] = table
	}
	return shown
}

// AwaitStatus waits until StatusFromKafka shows a condition and passes the optional
// further test. It also checks the exit code.
func (r Watch) AwaitStatus(condition string, also ...func(Status) bool) (shown Status) {
	r.T.Helper()
	r.Await("status to say "+condition, func() bool {
		shown = r.StatusFromKafka()
		return shown.Text("condition") == condition && (len(also) == 0 || also[0](shown))
	})
	if healthy := condition == "idle" || condition == "flowing"; healthy && shown.Code != 0 || !healthy && shown.Code != 3 {
		r.T.Errorf("status exits with %d when it says %s", shown.Code, condition)
	}
	return shown
}
