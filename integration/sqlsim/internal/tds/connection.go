package tds

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// Serve speaks to one client until it leaves, its session is killed or ctx
// ends. It closes conn and returns the reason.
func (s *Server) Serve(ctx context.Context, conn net.Conn) error {
	ctx, hangUp := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer hangUp()
	helpers.Go(func() {
		<-ctx.Done()
		// Closing is what frees a blocked read or write; its error tells nothing.
		_ = conn.Close()
	})

	c, err := s.logIn(conn)
	if err != nil {
		return err
	}
	defer c.session.Close()
	requests := make(chan request)
	helpers.Go(func() {
		defer hangUp()
		readRequests(ctx, c.in, requests)
	})
	helpers.Go(func() {
		select {
		case <-c.session.Killed():
			hangUp()
		case <-ctx.Done():
		}
	})
	return c.answerAll(ctx, requests)
}

// connection is a client that has logged in.
type connection struct {
	in       io.Reader
	response *Response
	session  Session
}

func (s *Server) logIn(conn net.Conn) (*connection, error) {
	loginStream, stream, err := s.negotiate(conn)
	if err != nil {
		return nil, err
	}
	m, err := readLoginMessage(loginStream)
	if err != nil {
		return nil, err
	}
	login, err := parseLogin(m)
	if err != nil {
		return nil, err
	}
	w := &Response{out: packetWriter{w: stream, kind: packetReply, size: defaultPacketSize}}
	if err := s.identify(&login, stream, w); err != nil {
		return nil, err
	}
	session, err := s.open(login, w)
	if err != nil {
		w.endStatement(doneError, 0)
		return nil, errors.Join(err, w.finish())
	}
	var route netip.AddrPort
	if login.ReadOnly {
		route = s.RouteReadOnly
	}
	if err := w.acknowledgeLogin(login, session, route); err != nil || route.IsValid() {
		session.Close()
		return nil, cmp.Or(err, errRouted)
	}
	return &connection{bufio.NewReader(stream), w, session}, nil
}

// request is a message with a context that the next attention signal ends.
type request struct {
	message
	ctx    context.Context
	cancel context.CancelFunc
}

// readRequests keeps reading while a request runs, to see its cancellation.
func readRequests(ctx context.Context, in io.Reader, requests chan<- request) {
	var last request
	for {
		m, err := readMessage(in, maxPacketSize, maxRequestSize)
		if err != nil {
			return
		}
		if m.kind == packetAttention && last.cancel != nil {
			last.cancel()
		}
		last.message = m
		last.ctx, last.cancel = context.WithCancel(ctx)
		select {
		case requests <- last:
		case <-ctx.Done():
			return
		}
	}
}

func (c *connection) answerAll(ctx context.Context, requests <-chan request) error {
	for {
		select {
		case r := <-requests:
			if err := c.answer(ctx, r); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answer returns an error only if the connection cannot go on.
func (c *connection) answer(ctx context.Context, r request) error {
	defer r.cancel()
	w := c.response
	if r.status&statusReset != 0 {
		c.session.Reset()
		w.acknowledgeReset()
	}
	err := c.run(r)
	switch {
	case ctx.Err() != nil:
		// An interrupted result must not look complete.
		return ctx.Err()
	case err != nil && r.ctx.Err() != nil:
		w.endStatement(doneError, 0)
	case err != nil:
		w.appendFailure(asSQLError(err))
	}
	return w.finish()
}

func (c *connection) run(r request) error {
	w := c.response
	switch {
	case r.kind == packetAttention:
		w.endStatement(doneAttention, 0)
		return nil
	case r.status&statusIgnore != 0:
		w.endStatement(doneError, 0)
		return nil
	case r.kind == packetBatch:
		text, err := parseBatch(r.body)
		if err != nil {
			return err
		}
		return c.session.Batch(r.ctx, text, w)
	case r.kind == packetBulkLoad:
		return c.session.Load(r.ctx, parseBulk(r.body, c.session.Collation()), w)
	case r.kind == packetRPC:
		return c.runCalls(r)
	case r.kind == packetTransaction:
		return c.runTransaction(r)
	}
	return sqltype.Unsupported("TDS messages of type %d", r.kind)
}

func (c *connection) runCalls(r request) error {
	calls, err := parseCalls(r.body, c.session.Collation())
	if err != nil {
		return err
	}
	for _, call := range calls {
		c.response.beginProcedure()
		if err := c.session.Call(r.ctx, call.procedure, call.params, c.response); err != nil {
			return err
		}
		c.response.endProcedure(call.params)
	}
	return nil
}

func (c *connection) runTransaction(r request) error {
	steps, err := parseTransaction(r.body)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := c.session.Transact(r.ctx, step, c.response); err != nil {
			return err
		}
	}
	return nil
}

func asSQLError(err error) *sqltype.Error {
	if sqlErr, ok := errors.AsType[*sqltype.Error](err); ok {
		return sqlErr
	}
	if errors.Is(err, errMalformed) {
		return sqltype.Errorf(4002, "The incoming tabular data stream (TDS) protocol stream is incorrect.")
	}
	return sqltype.Errorf(50000, "%s", err)
}
