package acceptance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/internal/cli"
)

// The commands run in this process, under a label that their goroutines inherit.
// So what they leave is found while the servers, whose end might free it, still run.
func TestCommandsLeaveNoGoroutineAfterFaults(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]opener{
		"SQLServer": func(_ testing.TB, env *harness.Env) fixture { return sqlServer{env} },
		"Db2":       db2Layout{}.open,
		"OpenEdge":  openOpenEdge,
		"Qlik":      openReplicate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &embeddedRig{rig: newRig(t, open, harness.FakeKafka())}
			r.runThroughFaults()
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(r.goroutines(), "\n\n"))
				}
			}()
			r.Await("the commands' goroutines to end", func() bool {
				// The registry's connections wait in the process's pool, which closes them later.
				http.DefaultClient.CloseIdleConnections()
				return len(r.goroutines()) == 0
			})
		})
	}
}

func (r *embeddedRig) runThroughFaults() {
	database := r.proxySource()
	r.Set("status-interval", "1s")
	r.people("people")
	r.exec(`INSERT INTO {people} VALUES (0, 'loaded')`)
	first := r.start("run", "--listen", "127.0.0.1:0")
	r.awaitRows(1)
	replica := "sqlite:" + filepath.Join(r.t.TempDir(), "replica.db")
	replay := r.start("replay", "--to", replica, "--target-schema", "main")
	r.publishRow()
	first.scrape()
	if len(r.goroutines()) == 0 {
		r.t.Fatal("the goroutines of running commands are not found")
	}

	database.RefuseNext(2)
	database.Cut()
	r.publishRow()

	failed := r.failNextCommit()
	r.publishRow()
	r.Await("a commit to fail", failed.Load)
	r.publishRow()

	second := r.start("run", "--group", r.Name)
	first.wantExit(1)
	third := r.start("run", "--group", r.Name, "--listen", "127.0.0.1:0")
	r.publishRow()
	third.scrape()
	second.stop()
	r.publishRow()

	r.start("audit").wantExit(0)
	replay.stop()
	r.start("replay", "--until-end", "--to", replica, "--target-schema", "main").wantExit(0)
	r.start("audit", "--against", replica, "--target-schema", "main").wantExit(0)

	database.BlackHole()
	r.Await("a statement to be lost", func() bool { return database.LostBytes() > 0 })
	third.cancel()
	// An ODBC call that is under way cannot be abandoned before its connection ends.
	database.Heal()
	third.wantExit(0)
}

// embeddedRig runs ctcast's commands inside the test's process.
type embeddedRig struct {
	*rig
	rows int
}

var portOption = regexp.MustCompile(`&Port=\d+`)

func (r *embeddedRig) proxySource() *harness.Proxy {
	for _, variable := range r.Environ() {
		if address, found := strings.CutPrefix(variable, "CTCAST_SOURCE="); found {
			r.SourceURL = address
		}
	}
	proxy := r.ProxySource()
	through, err := url.Parse(proxy.URL)
	r.must(err)
	// The stand-in for OpenEdge's driver has the port again, as an option.
	r.Set("source", portOption.ReplaceAllString(proxy.URL, "&Port="+through.Port()))
	return proxy
}

func (r *embeddedRig) publishRow() {
	r.t.Helper()
	r.exec(fmt.Sprintf(`INSERT INTO {people} VALUES (%d, 'streamed')`, r.rows))
	r.awaitRows(r.rows + 1)
}

func (r *embeddedRig) awaitRows(rows int) {
	r.t.Helper()
	r.rows = rows
	r.Await(fmt.Sprint(rows, " rows"), func() bool {
		r.system.Capture()
		return r.record("people").Has("topic_id") && len(harness.Rebuild(r.log("people"))) == rows
	})
}

func (r *embeddedRig) failNextCommit() (failed *atomic.Bool) {
	failed = new(atomic.Bool)
	r.Fake.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.EndTxnResponse)
		response.ErrorCode = kerr.InvalidTxnState.Code
		failed.Store(true)
		return response, nil, true
	})
	return failed
}

// goroutines returns the stacks of those that stem from the rig's commands.
func (r *embeddedRig) goroutines() []string {
	var profile strings.Builder
	r.must(pprof.Lookup("goroutine").WriteTo(&profile, 1))
	return slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool { return !strings.Contains(stack, r.Name) })
}

type command struct {
	r      *embeddedRig
	name   string
	output *os.File
	cancel context.CancelFunc
	ended  chan struct{}
	code   int
}

func (r *embeddedRig) start(args ...string) *command {
	output, err := os.Create(filepath.Join(r.t.TempDir(), "output"))
	r.must(err)
	ctx, cancel := context.WithCancel(r.t.Context())
	c := &command{r: r, name: strings.Join(args, " "), output: output, cancel: cancel, ended: make(chan struct{})}
	process := cli.Process{Args: args, Environ: r.Environ(), Stdout: output, Stderr: output}
	go pprof.Do(ctx, pprof.Labels("pipeline", r.Name), func(ctx context.Context) {
		defer close(c.ended)
		c.code = cli.Run(ctx, process)
	})
	r.t.Cleanup(func() {
		<-c.ended
		if r.t.Failed() {
			r.t.Logf("%s (exit %d)\n%s", c.name, c.code, c.said())
		}
		r.must(output.Close())
	})
	return c
}

func (c *command) said() string {
	text, err := os.ReadFile(c.output.Name())
	c.r.must(err)
	return string(text)
}

func (c *command) wantExit(code int) {
	c.r.t.Helper()
	c.r.Await(c.name+" to end", func() bool {
		select {
		case <-c.ended:
			return true
		default:
			c.r.system.Capture()
			return false
		}
	})
	if c.code != code {
		c.r.t.Fatalf("%s exited with %d, want %d", c.name, c.code, code)
	}
}

func (c *command) stop() {
	c.r.t.Helper()
	c.cancel()
	c.wantExit(0)
}

var listening = regexp.MustCompile(`/readyz.*(127\.0\.0\.1:\d+)`)

// scrape leaves its connection open, for the server to close.
func (c *command) scrape() {
	c.r.t.Helper()
	c.r.Await(c.name+" to listen", func() bool { return listening.MatchString(c.said()) })
	response, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + listening.FindStringSubmatch(c.said())[1] + "/metrics")
	c.r.must(err)
	metrics, err := io.ReadAll(response.Body)
	c.r.must(err)
	c.r.must(response.Body.Close())
	if !strings.Contains(string(metrics), "ctcast_") {
		c.r.t.Errorf("/metrics gave %s", metrics)
	}
}
