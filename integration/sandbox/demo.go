package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/deploy"
	"github.com/ctcast/ctcast/internal/cli"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
)

const (
	roundInterval = time.Second
	pollInterval  = 100 * time.Millisecond
)

// errProductEnded stops the rest of the demonstration.
var errProductEnded = errors.New("ctcast ended")

// demo is one run of the pipeline, the reader and the workload.
type demo struct {
	*app
	at       addresses
	pipeline string
}

func (a *app) demonstrate(ctx context.Context) error {
	return a.withServers(ctx, deploy.Shop, func(at addresses) error {
		d := demo{app: a, at: at, pipeline: "ctcast"}
		if a.brokers != "" {
			// A lasting Kafka may hold a real pipeline, or an earlier sandbox's.
			d.pipeline = "sandbox-" + strings.ToLower(rand.Text()[:6])
		}
		return d.run(ctx)
	})
}

func (d demo) run(ctx context.Context) error {
	publish, err := d.publishArgs()
	if err != nil {
		return err
	}
	var runExit, uiExit, tailExit int
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		runExit = cli.Run(running, d.ctcastProcess(publish...))
		return errProductEnded
	})
	if d.awaitPipeline(running) {
		address, printed := io.Pipe()
		group.Go(func() error {
			console := d.ctcastProcess("ui", "--log-level", "warn")
			console.Stdout = printed
			uiExit = cli.Run(running, console)
			printed.CloseWithError(errProductEnded)
			return errProductEnded
		})
		group.Go(func() error {
			if err := d.introduce(address); err != nil {
				return err
			}
			tailExit = cli.Run(running, d.ctcastProcess("tail", "--from", "earliest", "--log-level", "warn"))
			return errProductEnded
		})
		if d.source == "" {
			group.Go(func() error { return d.trade(running) })
		}
	}
	err = group.Wait()
	d.productExit = max(runExit, uiExit, tailExit)
	if errors.Is(err, errProductEnded) {
		return nil
	}
	return err
}

func (d demo) publishArgs() ([]string, error) {
	args := []string{"run"}
	for _, tables := range d.tables {
		args = append(args, "--tables", tables)
	}
	if d.source != "" {
		return append(args, "--source", d.source), nil
	}
	reader, err := url.Parse(d.at.Source)
	if err != nil {
		return nil, err
	}
	reader.User = url.UserPassword(deploy.ReaderLogin, deploy.ReaderPassword)
	return append(args, "--source", reader.String(), "--log-level", "warn"), nil
}

// ctcastProcess is for one of the product's commands. The user's settings are meant for
// real pipelines, so only those for their own source reach it.
func (d demo) ctcastProcess(args ...string) cli.Process {
	process := d.Process
	process.Args = slices.Concat(args, []string{"--name", d.pipeline, "--brokers", d.at.Brokers, "--registry", d.at.Registry})
	process.Environ = nil
	if d.source != "" {
		process.Environ = d.variables("CTCAST_SOURCE_")
	}
	return process
}

// awaitPipeline waits until a table has started. If none ever does, the
// pipeline says why.
func (d demo) awaitPipeline(ctx context.Context) bool {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(strings.ReplaceAll(d.at.Brokers, " ", ""), ",")...))
	if err != nil {
		return false
	}
	defer client.Close()
	for pause(ctx, pollInterval) {
		state, err := statelog.Read(ctx, client, d.pipeline)
		if err == nil && slices.ContainsFunc(state.Tables, func(t offsets.Table) bool { return !t.Unstarted }) {
			return true
		}
	}
	return false
}

// introduce takes the output of `ctcast ui`, which is one line with the console's address.
func (d demo) introduce(uiOutput io.Reader) error {
	console, err := bufio.NewReader(uiOutput).ReadString('\n')
	if err != nil {
		return err
	}
	at := d.shown(d.at)
	var text strings.Builder
	fmt.Fprintf(&text, "SQL Server  %s\nKafka       %s\nRegistry    %s\nPipeline    %s\nConsole     %s\n",
		at.Source, at.Brokers, at.Registry, d.pipeline, console)
	text.WriteString("Your own consumer can connect; give it isolation.level=read_committed.\n")
	if d.source == "" {
		fmt.Fprintf(&text, "Change something from another terminal:\n  %s sql \"UPDATE dbo.products SET price = 15 WHERE id = 1\"\n", thisProgram())
	}
	_, err = io.WriteString(d.Stderr, text.String()+"Ctrl-C stops the sandbox.\n\n")
	return err
}

// thisProgram returns how a shell starts this program, which `go run` has built into a folder of its own.
func thisProgram() string {
	path := os.Args[0]
	if strings.Contains(path, " ") {
		return `"` + path + `"`
	}
	return path
}

// trade runs the workload. The user may alter the shop under it, which ends
// the workload but not the sandbox.
func (d demo) trade(ctx context.Context) error {
	for pause(ctx, roundInterval) {
		if err := runQuietly(ctx, d.at.Source, script{"workload.sql", deploy.Workload}); err != nil && ctx.Err() == nil {
			_, err = fmt.Fprintf(d.Stderr, "The shop's workload has stopped; restart the sandbox to get it back: %s\n", words.Printable(err.Error()))
			return err
		}
	}
	return nil
}

// pause reports whether it lasted its whole time.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
