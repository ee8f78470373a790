// Package sqlsim simulates a SQL Server with change data capture, for tests
// and demonstrations. Ordinary clients reach it over TDS; it parses and
// evaluates their T-SQL over tables in memory, and answers what it does not
// know with an error.
package sqlsim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/cdc"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tds"
)

// Server is a running simulator.
type Server struct {
	engine   *engine.Engine
	listener net.Listener
	password string
	hook     atomic.Pointer[func(Statement) error]

	stop    context.CancelFunc
	running sync.WaitGroup
	// acceptErr is why the server stopped accepting before it was closed.
	acceptErr error
}

// Stats counts the work done for clients since the server started.
type Stats struct {
	Statements int64
	// RowsVisited tells a seek from a scan.
	RowsVisited int64
}

// Start starts a server with the login sa. It offers TLS with a self-signed certificate.
func Start(options Options) (*Server, error) {
	options = options.withDefaults()
	e, err := engine.New(options.engineConfig())
	if err != nil {
		return nil, fmt.Errorf("start the SQL Server simulator: %w", err)
	}
	security, err := tds.SelfSignedTLS()
	if err != nil {
		return nil, fmt.Errorf("start the SQL Server simulator: %w", err)
	}
	listener, err := net.Listen("tcp", options.Addr)
	if err != nil {
		return nil, fmt.Errorf("start the SQL Server simulator: %w", err)
	}
	capture := cdc.New(options.captureConfig())
	e.Extend(capture.Extension())

	ctx, stop := context.WithCancel(context.Background())
	s := &Server{engine: e, listener: listener, password: options.Password, stop: stop}
	s.running.Go(func() { capture.Run(ctx, e.Databases) })
	s.running.Go(func() { s.accept(ctx, &tds.Server{TLS: security, Open: s.open}) })
	return s, nil
}

func (s *Server) accept(ctx context.Context, protocol *tds.Server) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				s.acceptErr = err
			}
			return
		}
		// Why a connection ended is its client's business.
		s.running.Go(func() { _ = protocol.Serve(ctx, conn) })
	}
}

// Addr returns the host and port that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// URL returns a go-mssqldb connection string for sa, without encryption. An
// empty database means master.
func (s *Server) URL(database string) string {
	query := url.Values{"encrypt": {"disable"}}
	if database != "" {
		query.Set("database", database)
	}
	u := url.URL{Scheme: "sqlserver", User: url.UserPassword("sa", s.password), Host: s.Addr(), RawQuery: query.Encode()}
	return u.String()
}

// Stats returns the current counts.
func (s *Server) Stats() Stats {
	statements, rows := s.engine.Stats()
	return Stats{Statements: statements, RowsVisited: rows}
}

// Close drops all connections and waits until everything has stopped, any
// running Intercept hook included. It may be called more than once.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	s.running.Wait()
	return errors.Join(err, s.acceptErr)
}
