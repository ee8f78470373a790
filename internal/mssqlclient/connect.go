package mssqlclient

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// ConnectError gives the cause and remedy of a failure to connect.
type ConnectError struct {
	error
	// Passing says that the failure may end by itself.
	Passing bool
}

func (e *ConnectError) Unwrap() error { return e.error }

func lasting(format string, args ...any) *ConnectError {
	return &ConnectError{fmt.Errorf(format, args...), false}
}

func passing(format string, args ...any) *ConnectError {
	return &ConnectError{fmt.Errorf(format, args...), true}
}

// Connect opens a session, with new credentials where they expire. Silence,
// unless zero, limits each of its reads and writes. Any error is a *ConnectError.
func (c *Client) Connect(ctx context.Context, dialer mssql.Dialer, silence time.Duration) (*mssql.Conn, error) {
	var first *ConnectError
	for _, server := range c.servers {
		a := &attempt{Client: c, server: server, dialer: dialer, silence: silence}
		session, err := a.run(ctx)
		switch {
		case err == nil:
			return session, nil
		case first != nil:
			return nil, &ConnectError{fmt.Errorf("%w; and as for its failover partner: %w", first, err), true}
		case !err.Passing:
			return nil, err
		}
		first = err
	}
	return nil, first
}

// attempt is one login, which the server may route to another. It is the
// driver's dialer, and keeps the causes that the driver reduces to text.
type attempt struct {
	*Client
	server  endpoint
	dialer  mssql.Dialer
	silence time.Duration

	// greeted says that a TLS handshake has passed, so that a further dial is a route.
	greeted atomic.Bool
	// failure is set by a check that the driver called.
	failure *ConnectError

	mu      sync.Mutex
	sockets []net.Conn
	// dialled is the latest TCP address, and reached whether any answered.
	dialled string
	reached bool
	// routed says that the server has sent us to another.
	routed bool
}

func (a *attempt) run(ctx context.Context) (*mssql.Conn, *ConnectError) {
	if err := a.checkKerberosFiles(); err != nil {
		return nil, err
	}
	const usualLimit = 20 * time.Second
	limit := cmp.Or(a.loginLimit, min(cmp.Or(a.silence, usualLimit), usualLimit))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v", limit))
	defer cancel()
	// The driver does not watch the context while it shakes hands.
	keep := context.AfterFunc(ctx, a.hangUp)

	config := a.base
	config.Host, config.Instance, config.Port = a.server.host, a.server.instance, uint64(a.server.port)
	// Despite its name, this is a deadline on every read and write.
	config.ConnTimeout = a.silence
	config.Encryption, config.TLSConfig = a.security.mode, a.tlsConfig()
	connector, err := a.connector(config)
	if err != nil {
		return nil, lasting("%w", err)
	}
	connector.Dialer, connector.SessionInitSQL = a, a.sessionSQL
	session, err := connector.Connect(ctx)
	if err == nil && a.security.mode == msdsn.EncryptionStrict {
		a.failure = correctTDSVersion(session.(*mssql.Conn))
	}
	if keep() && err == nil && a.failure == nil {
		return session.(*mssql.Conn), nil
	}
	a.hangUp()
	if a.failure != nil {
		return nil, a.failure
	}
	return nil, a.explain(cmp.Or(context.Cause(ctx), err))
}

func (a *attempt) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	routed := a.greeted.Load()
	socket, err := a.dialer.DialContext(ctx, network, address)
	a.mu.Lock()
	defer a.mu.Unlock()
	// A slow dial to another of the first server's addresses may end after the route.
	if network == "tcp" && (routed || !a.routed) {
		a.dialled, a.reached, a.routed = address, a.reached || err == nil, routed
	}
	if err != nil {
		return nil, err
	}
	a.sockets = append(a.sockets, socket)
	const browserLimit = 5 * time.Second
	switch {
	case network == "udp":
		return impatientConn{socket, browserLimit}, nil
	case a.security.mode == msdsn.EncryptionStrict && a.silence > 0:
		// Under TDS 8 the driver goes around its own deadlines.
		return impatientConn{socket, a.silence}, nil
	}
	return socket, nil
}

func (a *attempt) progress() (dialled string, reached, routed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.dialled, a.reached, a.routed
}

// where names the server that is being spoken to.
func (a *attempt) where() string {
	if dialled, _, routed := a.progress(); routed {
		return dialled + " (routed from " + a.server.String() + ")"
	}
	return a.server.String()
}

func (a *attempt) hangUp() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, socket := range a.sockets {
		_ = socket.Close() // it may be closed already
	}
}

// impatientConn limits each read and write.
type impatientConn struct {
	net.Conn
	limit time.Duration
}

func (c impatientConn) Read(b []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

func (c impatientConn) Write(b []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}
