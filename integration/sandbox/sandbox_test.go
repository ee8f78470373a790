package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctcast/ctcast/deploy"
	"github.com/ctcast/ctcast/internal/cli"
)

// output is a stream that a test reads while a program writes it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// running is a program that was started.
type running struct {
	stdout, stderr output
	stop           context.CancelFunc
	done           chan struct{}
	code           int
}

func start(t *testing.T, program cli.Program, process cli.Process) *running {
	ctx, stop := context.WithCancel(t.Context())
	r := &running{stop: stop, done: make(chan struct{})}
	process.Stdout, process.Stderr = &r.stdout, &r.stderr
	go func() {
		defer close(r.done)
		r.code = program(ctx, process)
	}()
	t.Cleanup(func() { <-r.done })
	return r
}

func args(words ...string) cli.Process { return cli.Process{Args: words} }

// await returns the groups of a pattern once the program has printed it.
func (r *running) await(t *testing.T, pattern string) []string {
	t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.After(time.Minute)
	for over := false; ; {
		printed := r.stderr.String() + r.stdout.String()
		if match := wanted.FindStringSubmatch(printed); match != nil {
			return match
		}
		if over {
			t.Fatalf("no %s in:\n%s", pattern, printed)
		}
		select {
		case <-r.done:
			over = true
		case <-deadline:
			over = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *running) exits(t *testing.T, want int) *running {
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(time.Minute):
		t.Fatalf("still running:\n%s", &r.stderr)
	}
	if r.code != want {
		t.Fatalf("exit %d, want %d:\n%s", r.code, want, &r.stderr)
	}
	return r
}

// isolate keeps a test away from a sandbox that the user is running.
func isolate(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
}

func serve(t *testing.T) (*running, addresses) {
	t.Helper()
	isolate(t)
	server := start(t, Run, args("serve"))
	var at addresses
	if err := json.Unmarshal([]byte(server.await(t, `^\{.*\}\n`)[0]), &at); err != nil {
		t.Fatal(err)
	}
	return server, at
}

// awaitPage waits until a page of the console contains a text.
func awaitPage(t *testing.T, address, text string) {
	t.Helper()
	cookies, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	var page []byte
	for deadline := time.Now().Add(time.Minute); !strings.Contains(string(page), text); time.Sleep(10 * time.Millisecond) {
		response, err := (&http.Client{Jar: cookies}).Get(address)
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("no %s in the console: %v\n%s", text, err, page)
		}
		page, err = io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheShopsChangesArrive(t *testing.T) {
	isolate(t)
	// Settings that are meant for a real pipeline must not reach the sandbox's.
	demo := start(t, Run, cli.Process{Environ: []string{"CTCAST_TABLES=other", "CTCAST_SOURCE_PASSWORD=other"}})
	for _, event := range []string{`(?m)^.*dbo\.customers.*Café`, `insert.*dbo\.orders`, `update.*dbo\.products`, `delete.*dbo\.orders`} {
		demo.await(t, event)
	}
	demo.await(t, `Kafka +127\.0\.0\.1:\d+`)
	start(t, Run, args("sql", "UPDATE dbo.products SET name = N'Mocha' WHERE id = 3")).exits(t, 0)
	demo.await(t, `update.*Mocha`)
	awaitPage(t, demo.await(t, `Console +(\S+)`)[1], "pipeline?name=ctcast")
	demo.stop()
	if log := demo.exits(t, 0).stderr.String(); strings.Contains(log, " level=") || strings.Contains(log, "stopped") {
		t.Errorf("the sandbox complained:\n%s", log)
	}
}

func TestSQLPrintsResultsAndStopsAtAnError(t *testing.T) {
	server, _ := serve(t)
	path := filepath.Join(t.TempDir(), "script.sql")
	script := "\ufeffCREATE TABLE t (id int PRIMARY KEY, price decimal(5,2), day date, data varbinary(2))\r\nGO\r\n" +
		"INSERT INTO t VALUES (1, 1.5, '20260301', 0x0A), (2, NULL, NULL, NULL)\r\nPRINT 'filled'\r\ngo\r\n" +
		"SET NOCOUNT ON\r\nSELECT * FROM t ORDER BY id\r\nGO\r\nSELECT * FROM absent\r\nGO\r\nPRINT 'too far'"
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	sent := start(t, Run, args("sql", "--file", path)).exits(t, 1)
	want := "(rows: 2)\nfilled\nid  price  day         data\n1   1.50   2026-03-01  0x0A\n2   NULL   NULL        NULL\n"
	if got := sent.stdout.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	sent.await(t, `script\.sql, line 9: error 208: .*absent`)

	server.stop()
	server.exits(t, 0)
	start(t, Run, args("sql", "SELECT 1")).exits(t, 1).await(t, "no sandbox is running")
}

func TestTheShopScriptCanBeRepeated(t *testing.T) {
	serve(t)
	script := deploy.Shop + deploy.Shop + "SELECT COUNT(*) AS n FROM dbo.customers"
	start(t, Run, cli.Process{Args: []string{"sql"}, Stdin: strings.NewReader(script)}).exits(t, 0).await(t, `n\n3\n$`)
}

func TestOwnServersTakeThePlaceOfTheEmbeddedOnes(t *testing.T) {
	_, at := serve(t)
	start(t, Run, args("sql", deploy.Shop)).exits(t, 0)
	reader := regexp.MustCompile(`//.*@`).ReplaceAllString(at.Source, "//"+deploy.ReaderLogin+":"+deploy.ReaderPassword+"@")
	demo := start(t, Run, args("--source", reader, "--brokers", at.Brokers, "--tables", "dbo.products"))
	demo.await(t, "Green tea")
	pipeline := demo.await(t, `Pipeline +(sandbox-\w+)`)[1]
	demo.stop()
	if printed := demo.exits(t, 0).stderr.String(); strings.Contains(printed, deploy.ReaderPassword) {
		t.Errorf("the password was printed:\n%s", printed)
	}
	start(t, cli.Run, args("offsets", "show", "--brokers", at.Brokers, "--name", pipeline)).exits(t, 0).await(t, `LOAD\ndbo\.products .*\n$`)
}

func TestAnUnusableSourceEndsTheSandboxWithOneMessage(t *testing.T) {
	_, at := serve(t)
	demo := start(t, Run, args("--source", at.Source))
	<-demo.done
	if printed := demo.stderr.String(); demo.code == 0 || strings.Count(printed, "sp_cdc_enable_db") != 1 {
		t.Errorf("exit %d:\n%s", demo.code, printed)
	}
}
