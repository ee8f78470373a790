package mssqlclient

import (
	"cmp"
	"context"
	"errors"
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
	// Temporary says that another try may succeed.
	Temporary bool
}

func (e *ConnectError) Unwrap() error { return e.error }

func permanent(format string, args ...any) *ConnectError {
	return &ConnectError{fmt.Errorf(format, args...), false}
}

func temporary(format string, args ...any) *ConnectError {
	return &ConnectError{fmt.Errorf(format, args...), true}
}

// Connect opens a session, and fetches new credentials if they are of a kind that
// expires. Silence, unless zero, is the time limit of each read and write. Any error is
// a *ConnectError, and is temporary once a login has worked: a server that is starting or
// being patched refuses logins in many ways.
func (c *Client) Connect(ctx context.Context, dialer mssql.Dialer, silence time.Duration) (*mssql.Conn, error) {
	session, err := c.connectToAny(ctx, dialer, silence)
	if err != nil {
		return nil, &ConnectError{err.error, err.Temporary || c.worked.Load()}
	}
	c.worked.Store(true)
	if c.small {
		shrinkBuffers(session)
	}
	return session, nil
}

func (c *Client) connectToAny(ctx context.Context, dialer mssql.Dialer, silence time.Duration) (*mssql.Conn, *ConnectError) {
	var first *ConnectError
	for _, server := range c.servers {
		session, err := c.logIn(ctx, server, dialer, silence)
		switch {
		case err == nil:
			return session, nil
		case first != nil:
			return nil, &ConnectError{fmt.Errorf("%w; and as for its failover partner: %w", first, err), true}
		case !err.Temporary:
			return nil, err
		}
		first = err
	}
	return nil, first
}

// logIn offers SHA-1 only after a handshake without it has failed.
func (c *Client) logIn(ctx context.Context, server endpoint, dialer mssql.Dialer, silence time.Duration) (*mssql.Conn, *ConnectError) {
	try := func(offersSHA1 bool) (*mssql.Conn, *ConnectError) {
		a := &attempt{client: c, server: server, dialer: dialer, silence: silence, offersSHA1: offersSHA1}
		return a.run(ctx)
	}
	if c.needsSHA1.Load() {
		return try(true)
	}
	session, err := try(false)
	if err == nil || !errors.Is(err, errHandshake) || !c.mayOfferSHA1() {
		return session, err
	}
	session, err = try(true)
	c.needsSHA1.Store(err == nil)
	return session, err
}

// attempt is one login to one server, which may route it to another. It acts as the
// driver's dialer, so that it can keep the causes of failures that the driver reduces to
// text.
type attempt struct {
	client  *Client
	server  endpoint
	dialer  mssql.Dialer
	silence time.Duration
	// offersSHA1 leaves the encryption to a sha1Conn.
	offersSHA1 bool

	// handshaken is true once a TLS handshake has passed. Any later dial means that the
	// server has routed the login elsewhere.
	handshaken atomic.Bool
	// failure is set by a check that the driver called.
	failure *ConnectError

	mu      sync.Mutex
	sockets []net.Conn
	// dialled is the latest TCP address, and reached is true if any has answered.
	dialled string
	reached bool
	// routed says that the server has sent us to another.
	routed bool
}

func (a *attempt) run(ctx context.Context) (*mssql.Conn, *ConnectError) {
	if err := a.client.checkKerberosFiles(); err != nil {
		return nil, err
	}
	const usualLimit = 20 * time.Second
	limit := cmp.Or(a.client.loginLimit, min(cmp.Or(a.silence, usualLimit), usualLimit))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v", limit))
	defer cancel()
	// The driver ignores the context during its handshake.
	keep := context.AfterFunc(ctx, a.hangUp)

	config := a.client.base
	config.Host, config.Instance = a.server.host, a.server.instance
	config.Port = uint64(a.server.port)
	// Despite its name, this is a deadline on every read and write.
	config.ConnTimeout = a.silence
	config.Encryption, config.TLSConfig = a.client.security.mode, a.tlsConfig()
	if a.offersSHA1 {
		config.Encryption = msdsn.EncryptionDisabled
	}
	connector, err := a.connector(config)
	if err != nil {
		return nil, permanent("%w", err)
	}
	connector.Dialer, connector.SessionInitSQL = a, a.client.sessionSQL
	session, err := connector.Connect(ctx)
	if err == nil && a.client.security.mode == msdsn.EncryptionStrict {
		a.failure = correctTDSVersion(session.(*mssql.Conn))
	}
	inTime := keep()
	if inTime && err == nil && a.failure == nil {
		return session.(*mssql.Conn), nil
	}
	a.hangUp()
	if a.failure != nil {
		return nil, a.failure
	}
	return nil, a.explain(cmp.Or(context.Cause(ctx), err))
}

func (a *attempt) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	routed := a.handshaken.Load()
	socket, err := a.dialer.DialContext(ctx, network, address)
	a.mu.Lock()
	defer a.mu.Unlock()
	// A slow dial to another of the first server's addresses may end after the route.
	if network == "tcp" && (routed || !a.routed) {
		a.dialled, a.routed = address, routed
		a.reached = a.reached || err == nil
	}
	if err != nil {
		return nil, err
	}
	a.sockets = append(a.sockets, socket)
	const browserLimit = 5 * time.Second
	switch {
	case network == "udp":
		return deadlineConn{socket, browserLimit}, nil
	case a.client.security.mode == msdsn.EncryptionStrict && a.silence > 0:
		// Under TDS 8 the driver does not apply its own deadlines.
		return deadlineConn{socket, a.silence}, nil
	case a.offersSHA1:
		return newSHA1Conn(socket, a), nil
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

// deadlineConn puts a time limit on each read and write.
type deadlineConn struct {
	net.Conn
	limit time.Duration
}

func (c deadlineConn) Read(b []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

func (c deadlineConn) Write(b []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}
