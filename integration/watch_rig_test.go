package integration_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// watchRig is a pipeline that reports often, on a server whose clock can be put forward.
type watchRig struct {
	streamRig
	ahead *atomic.Int64
}

func newWatchRig(t *testing.T) watchRig {
	t.Helper()
	ahead := &atomic.Int64{}
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	r := watchRig{newStreamRig(t, harness.Simulator(sqlsim.Options{Now: now}), harness.FakeKafka()), ahead}
	r.Set("status-interval", "200ms")
	r.Set("listen", "127.0.0.1:0")
	return r
}

func (r watchRig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

// leastRights returns the URL of a login that can only select.
func (r watchRig) leastRights() string {
	r.t.Helper()
	r.Exec("CREATE LOGIN reader WITH PASSWORD = 'Reader-pass-1'; CREATE USER reader FOR LOGIN reader; GRANT SELECT TO reader")
	return r.SourceURLAs("reader", "Reader-pass-1")
}

// shownStatus is the outcome of `ctcast status --json`.
type shownStatus struct {
	harness.JSON
	code   int
	tables map[string]harness.JSON
}

// startWithoutSource starts a command that has only Kafka to go by.
func (r watchRig) startWithoutSource(args ...string) *harness.Process {
	r.t.Helper()
	r.Set("source", "")
	defer r.Set("source", r.SourceURL)
	return r.Start(args...)
}

func (r watchRig) statusFromKafka() shownStatus {
	r.t.Helper()
	return r.parseStatus(r.startWithoutSource("status", "--json").Wait())
}

func (r watchRig) status(flags ...string) shownStatus {
	r.t.Helper()
	return r.parseStatus(r.Run(append([]string{"status", "--json"}, flags...)...))
}

func (r watchRig) parseStatus(result harness.Result) shownStatus {
	r.t.Helper()
	shown := shownStatus{code: result.Code, tables: map[string]harness.JSON{}}
	var listed struct{ Tables []harness.JSON }
	if json.Unmarshal([]byte(result.Stdout), &shown.JSON) != nil || json.Unmarshal([]byte(result.Stdout), &listed) != nil {
		r.t.Fatalf("status exited with %d: %s%s", result.Code, result.Stdout, result.Stderr)
	}
	for _, table := range listed.Tables {
		shown.tables[table.Text("name")] = table
	}
	return shown
}

// awaitStatus waits for Kafka alone to tell of a condition, and of whatever else is wanted.
func (r watchRig) awaitStatus(condition string, also ...func(shownStatus) bool) (shown shownStatus) {
	r.t.Helper()
	r.Await("status to say "+condition, func() bool {
		shown = r.statusFromKafka()
		return shown.Text("condition") == condition && (len(also) == 0 || also[0](shown))
	})
	if healthy := condition == "idle" || condition == "flowing"; healthy && shown.code != 0 || !healthy && shown.code != 3 {
		r.t.Errorf("status exits with %d when it says %s", shown.code, condition)
	}
	return shown
}

// endpoint is what a running ctcast serves.
type endpoint struct {
	streamRig
	url string
}

func (r streamRig) endpointOf(p *harness.Process) endpoint {
	r.t.Helper()
	p.AwaitOutput("serving /metrics")
	return endpoint{r, "http://" + regexp.MustCompile(`address\W+(127\.0\.0\.1:\d+)`).FindStringSubmatch(p.Stderr())[1]}
}

func (e endpoint) request(method, path string) (code int, body string) {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.url+path, nil)
	e.must(err)
	response, err := http.DefaultClient.Do(request)
	e.must(err)
	text, err := io.ReadAll(response.Body)
	e.must(err)
	e.must(response.Body.Close())
	return response.StatusCode, string(text)
}

func (e endpoint) awaitCode(path string, want int) (body string) {
	e.t.Helper()
	e.Await(path+" to answer "+strconv.Itoa(want), func() bool {
		var code int
		code, body = e.request(http.MethodGet, path)
		return code == want
	})
	return body
}

// metric returns the value of the first series that has a name and some text among its labels.
func (e endpoint) metric(name, label string) (value float64, found bool) {
	e.t.Helper()
	for line := range strings.Lines(e.awaitCode("/metrics", http.StatusOK)) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			e.must(err)
			return value, true
		}
	}
	return 0, false
}

func (e endpoint) awaitMetric(name, label string, atLeast float64) {
	e.t.Helper()
	e.Await(name+" with "+label, func() bool {
		value, found := e.metric(name, label)
		return found && value >= atLeast
	})
}

func (e endpoint) awaitCondition(condition string) {
	e.t.Helper()
	e.awaitMetric("ctcast_pipeline_condition", `condition="`+condition+`"`, 1)
}

// awaitReports waits until an idle pipeline has left some more reports.
func (e endpoint) awaitReports(n float64) {
	e.t.Helper()
	commits, _ := e.metric("ctcast_commits_total", "")
	e.awaitMetric("ctcast_commits_total", "", commits+n)
}
