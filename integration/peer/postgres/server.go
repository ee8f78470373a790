// Package postgres runs a real PostgreSQL server on loopback, from the programs
// that are installed on the machine.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const administrator = "ctcast"

// ErrNotInstalled means that the machine lacks the server's programs.
var ErrNotInstalled = errors.New("initdb is neither on the PATH nor in /usr/lib/postgresql")

// Server is a running cluster that does not outlast a crash of the machine.
type Server struct {
	addr, dir, password string
	cmd                 *exec.Cmd
	exited              chan struct{}
}

// Programs returns the directory of initdb and postgres, or ErrNotInstalled.
func Programs() (string, error) {
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		// Debian keeps them off the PATH. The pattern is well formed.
		installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
		if len(installed) == 0 {
			return "", ErrNotInstalled
		}
		initdb = installed[len(installed)-1]
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

// Start creates a cluster in a temporary directory, and waits until it accepts
// connections.
func Start(ctx context.Context) (*Server, error) {
	programs, err := Programs()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "ctcast-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, password: rand.Text(), exited: make(chan struct{})}
	if err := s.launch(programs); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = s.cmd.Wait() // the server ends only by failing or being stopped
		close(s.exited)
		cancel()
	}()
	if err := s.awaitReady(ctx); err != nil {
		log, _ := os.ReadFile(s.logPath())
		return nil, errors.Join(fmt.Errorf("%w; its log:\n%s", err, log), s.Close())
	}
	return s, nil
}

// Addr returns an administrator's URL of the database "postgres".
func (s *Server) Addr() string { return s.url("postgres") }

// Close stops the server at once and removes its data.
func (s *Server) Close() error {
	// SIGQUIT also ends the server's children. Windows has only Kill.
	if s.cmd.Process.Signal(syscall.SIGQUIT) != nil {
		if err := s.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
	}
	<-s.exited
	return os.RemoveAll(s.dir)
}

// CreateDatabase makes an empty database on the server whose Addr is given, and
// returns its URL. Options are those of CREATE DATABASE.
func CreateDatabase(ctx context.Context, addr string, options ...string) (string, error) {
	conn, err := pgx.Connect(ctx, addr)
	if err != nil {
		return "", err
	}
	name := "test_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE template0 "+strings.Join(options, " "))
	return strings.Replace(addr, "/postgres?", "/"+name+"?", 1), errors.Join(err, conn.Close(ctx))
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", administrator, s.password, s.addr, database)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "server.log") }

func (s *Server) launch(programs string) error {
	addrs, err := child.FreeAddrs(1)
	if err != nil {
		return err
	}
	s.addr = addrs[0]
	host, port, err := net.SplitHostPort(s.addr)
	if err != nil {
		return err
	}
	data, passwordFile := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	initdb := child.Command(filepath.Join(programs, "initdb"), "--pgdata", data, "--username", administrator,
		"--pwfile", passwordFile, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	s.cmd = child.Command(filepath.Join(programs, "postgres"), "-D", data, "-h", host, "-p", port,
		"-c", "unix_socket_directories=", "-c", "fsync=off", "-c", "max_connections=200")
	initdb.Dir, s.cmd.Dir = s.dir, s.dir
	if err := leaveRoot([]string{s.dir, passwordFile}, initdb, s.cmd); err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	log, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	s.cmd.Stdout, s.cmd.Stderr = log, log
	return errors.Join(s.cmd.Start(), log.Close())
}

func (s *Server) awaitReady(ctx context.Context) error {
	for {
		conn, err := pgx.Connect(ctx, s.Addr())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("PostgreSQL at %s did not become ready: %w", s.addr, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
