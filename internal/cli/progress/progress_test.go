package progress

import (
	"bytes"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creack/pty"

	"github.com/ctcast/ctcast/producer"
)

type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func timelessLogger(out io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func TestAResumedLoadIsLoggedWhileItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out buffer
		d := Start(&out, "load progress", timelessLogger)
		d.Report(producer.LoadProgress{Table: "dbo.a", Rows: 5000, Estimate: 10_000})
		d.Report(producer.LoadProgress{Table: "dbo.quick", Rows: 1})
		time.Sleep(5 * time.Second)
		d.Report(producer.LoadProgress{Table: "dbo.a", Rows: 5500, Estimate: 10_000})
		d.Report(producer.LoadProgress{Table: "dbo.quick", Rows: 2, Done: true})
		time.Sleep(3 * logInterval)
		d.Report(producer.LoadProgress{Table: "dbo.a", Rows: 12_000, Estimate: 10_000})
		time.Sleep(logInterval)
		d.Stop()
		want := `msg="load progress" table=dbo.a rows=5500 estimate=10000 percent=55 rows_per_second=100 left=45s
msg="load progress" table=dbo.a rows=12000
`
		if got := out.String(); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}

var eraseLines = regexp.MustCompile(`^\x1b\[(\d+)A\x1b\[J`)

// visible returns the lines that a terminal shows after some output.
func visible(output string) []string {
	var lines []string
	for line := range strings.Lines(output) {
		for match := eraseLines.FindStringSubmatch(line); match != nil; match = eraseLines.FindStringSubmatch(line) {
			up, _ := strconv.Atoi(match[1])
			lines, line = lines[:max(len(lines)-up, 0)], line[len(match[0]):]
		}
		if line != "" {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	return lines
}

func awaitScreen(t *testing.T, out *buffer, patterns ...string) {
	t.Helper()
	matches := func(line, pattern string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(line) }
	for deadline := time.Now().Add(time.Minute); !slices.EqualFunc(visible(out.String()), patterns, matches); {
		if time.Now().After(deadline) {
			t.Fatalf("the screen is %q, want %q", visible(out.String()), patterns)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func openTerminal(t *testing.T) (io.Writer, *buffer) {
	t.Helper()
	t.Setenv("TERM", "xterm")
	master, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no pseudo-terminal here: %v", err)
	}
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 100}); err != nil {
		t.Fatal(err)
	}
	out := new(buffer)
	// The copy ends with an error when the terminal closes.
	go func() { _, _ = io.Copy(out, master) }()
	t.Cleanup(func() {
		for _, end := range []io.Closer{terminal, master} {
			if err := end.Close(); err != nil {
				t.Error(err)
			}
		}
	})
	return terminal, out
}

func TestLogLinesStayAboveTheBarsOnATerminal(t *testing.T) {
	terminal, out := openTerminal(t)
	d := Start(terminal, "load progress", timelessLogger)
	d.Logger().Info("first")
	d.Report(producer.LoadProgress{Table: "dbo.a\x1b[2J", Rows: 1000, Estimate: 10_000})
	const bar = `dbo\.a\\x1b\[2J \[=+>-+\] `
	awaitScreen(t, out, "msg=first", bar+"10%  1,000 rows *")

	d.Logger().Info("second")
	d.Report(producer.LoadProgress{Table: "dbo.a\x1b[2J", Rows: 5000, Estimate: 10_000})
	awaitScreen(t, out, "msg=first", "msg=second", bar+`50%  5,000 rows, \w+ left *`)

	d.Report(producer.LoadProgress{Table: "dbo.a\x1b[2J", Rows: 10_000, Done: true})
	awaitScreen(t, out, "msg=first", "msg=second")

	d.Report(producer.LoadProgress{Table: "dbo.b", Rows: 1})
	awaitScreen(t, out, "msg=first", "msg=second", `dbo\.b .* 1 row *`)
	d.Logger().Info("third")
	d.Stop()
	d.Logger().Info("fourth")
	awaitScreen(t, out, "msg=first", "msg=second", "msg=third", "msg=fourth")
}

func TestPipelinesMayLoadTablesOfOneName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out buffer
		d := Start(&out, "load progress", timelessLogger)
		for i, pipeline := range []string{"crm", "done", "moved", "shop"} {
			d.Reporter(pipeline)(producer.LoadProgress{Table: "dbo.a", Rows: int64(i + 1)})
		}
		d.Reporter("done")(producer.LoadProgress{Table: "dbo.a", Done: true})
		d.Forget("moved")
		time.Sleep(logInterval + time.Second)
		d.Stop()
		want := `msg="load progress" pipeline=crm table=dbo.a rows=1
msg="load progress" pipeline=shop table=dbo.a rows=4
`
		if got := out.String(); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}
