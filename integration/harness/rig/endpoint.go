package rig

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

var servedAddress = regexp.MustCompile(`address\W+(127\.0\.0\.1:\d+)`)

// AwaitProbe waits until a copy answers a path with a status, and returns the body.
func AwaitProbe(t testing.TB, env *harness.Env, process *harness.Process, path string, status int) (body string) {
	t.Helper()
	env.Await(path+" to answer "+strconv.Itoa(status), func() bool {
		address := servedAddress.FindStringSubmatch(process.Stderr())
		if address == nil {
			return false
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address[1]+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		text, err := io.ReadAll(response.Body)
		body = string(text)
		return errors.Join(err, response.Body.Close()) == nil && response.StatusCode == status
	})
	return body
}

// Endpoint is the HTTP server of a running ctcast.
type Endpoint struct {
	*Rig
	URL string
}

// EndpointOf waits until a process, which needs --listen, serves HTTP.
func (r *Rig) EndpointOf(p *harness.Process) Endpoint {
	r.T.Helper()
	p.AwaitOutput("serving /metrics")
	return Endpoint{r, "http://" + servedAddress.FindStringSubmatch(p.Stderr())[1]}
}

// Fetch sends one request, and returns the answer.
func (e Endpoint) Fetch(method, path string) (code int, body string) {
	e.T.Helper()
	request, err := http.NewRequestWithContext(e.T.Context(), method, e.URL+path, nil)
	e.Must(err)
	response, err := http.DefaultClient.Do(request)
	e.Must(err)
	text, err := io.ReadAll(response.Body)
	e.Must(err)
	e.Must(response.Body.Close())
	return response.StatusCode, string(text)
}

// AwaitCode waits until a path answers with a status code, and returns the body.
func (e Endpoint) AwaitCode(path string, want int) (body string) {
	e.T.Helper()
	e.Await(path+" to answer "+strconv.Itoa(want), func() bool {
		var code int
		code, body = e.Fetch(http.MethodGet, path)
		return code == want
	})
	return body
}

// Metric returns the value of the first series that has a name and some text among its labels.
func (e Endpoint) Metric(name, label string) (value float64, found bool) {
	e.T.Helper()
	for line := range strings.Lines(e.AwaitCode("/metrics", http.StatusOK)) {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && strings.Contains(line, label) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			e.Must(err)
			return value, true
		}
	}
	return 0, false
}

// AwaitMetric waits until Metric finds a series with at least some value.
func (e Endpoint) AwaitMetric(name, label string, atLeast float64) {
	e.T.Helper()
	e.Await(name+" with "+label, func() bool {
		value, found := e.Metric(name, label)
		return found && value >= atLeast
	})
}

// AwaitCondition waits until the metrics show the pipeline in a condition, such as
// "idle".
func (e Endpoint) AwaitCondition(condition string) {
	e.T.Helper()
	e.AwaitMetric("ctcast_pipeline_condition", `condition="`+condition+`"`, 1)
}

// AwaitReports waits for n more commits, which for an idle pipeline are status reports.
func (e Endpoint) AwaitReports(n float64) {
	e.T.Helper()
	commits, _ := e.Metric("ctcast_commits_total", "")
	e.AwaitMetric("ctcast_commits_total", "", commits+n)
}
