// Package console_test goes through the console in headless Chromium, on the sandbox's servers.
package console_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/deploy"
	"github.com/ctcast/ctcast/integration/sandbox"
	"github.com/ctcast/ctcast/internal/cli"
)

// TestMain keeps the tests away from a sandbox that the user is running, and from their browser's files.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "ctcast-console-")
	for _, name := range []string{"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "HOME", "LocalAppData"} {
		if err == nil {
			err = os.Setenv(name, home)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	_ = os.RemoveAll(home) // it is in the temporary directory
}

// shop is the sandbox's servers with its sample database.
type shop struct {
	t                         *testing.T
	Source, Brokers, Registry string
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{t: t}
	addresses, _ := s.start(sandbox.Run, "serve")
	if err := json.Unmarshal([]byte(addresses()), s); err != nil {
		t.Fatal(err)
	}
	s.sql(deploy.Shop)
	return s
}

// start runs a program until stop is called or the test ends. firstLine waits for that of its output.
func (s *shop) start(program cli.Program, args ...string) (firstLine func() string, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	output, stdout := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		code := program(ctx, cli.Process{Args: args, Stdout: stdout, Stderr: s.t.Output()})
		stdout.CloseWithError(fmt.Errorf("%s exited with %d", args[0], code))
	}()
	stop = func() {
		cancel()
		_ = output.Close() // so that unread output blocks nothing; this never fails
		<-done
	}
	s.t.Cleanup(stop)
	return func() string {
		line, err := bufio.NewReader(output).ReadString('\n')
		if err != nil {
			s.t.Fatal(err)
		}
		return strings.TrimSpace(line)
	}, stop
}

// run starts the pipeline, which is named ctcast unless the flags say otherwise.
func (s *shop) run(flags ...string) (stop func()) {
	_, stop = s.start(cli.Run, slices.Concat([]string{"run", "--source", s.Source, "--brokers", s.Brokers, "--registry", s.Registry,
		"--refresh-interval", "300ms", "--status-interval", "1s", "--log-level", "warn"}, flags)...)
	return stop
}

// console starts `ctcast ui`, and returns the address that it prints.
func (s *shop) console() string {
	address, _ := s.start(cli.Run, "ui", "--brokers", s.Brokers, "--registry", s.Registry)
	return address()
}

// sql runs batches of T-SQL as the database's owner.
func (s *shop) sql(batches ...string) {
	s.t.Helper()
	s.mustRun(sandbox.Run, append([]string{"sql", "--source", s.Source}, batches...)...)
}

// enableCDC takes the name of a table in the schema dbo.
func (s *shop) enableCDC(table, instance string) {
	s.t.Helper()
	s.sql(fmt.Sprintf("EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'%s', @capture_instance = N'%s', @role_name = NULL",
		strings.ReplaceAll(table, "'", "''"), instance))
}

func (s *shop) mustRun(program cli.Program, args ...string) {
	s.t.Helper()
	if code := program(s.t.Context(), cli.Process{Args: args, Stdout: io.Discard, Stderr: s.t.Output()}); code != 0 {
		s.t.Fatalf("%s exited with %d", args[0], code)
	}
}
