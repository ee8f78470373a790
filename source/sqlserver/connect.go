package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// A reader gives way to the application: it waits briefly for locks and is the
// one to lose a deadlock.
const sessionSQL = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCK_TIMEOUT 1000; SET DEADLOCK_PRIORITY LOW; SET TEXTSIZE 2147483647`

// sockets dials for the driver and can cut what it dialled. That ends a
// statement at once, where the driver would wait ten seconds on a dead link.
type sockets struct {
	dialer net.Dialer
	mu     sync.Mutex
	open   []net.Conn
}

func (s *sockets) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := s.dialer.DialContext(ctx, network, address)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = append(s.open, socket)
	}
	return socket, err
}

func (s *sockets) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.open {
		_ = socket.Close() // it may be closed already
	}
}

func connect(ctx context.Context, settings msdsn.Config) (*conn, error) {
	c := &conn{sockets: &sockets{dialer: net.Dialer{KeepAlive: settings.KeepAlive}}}
	const longest = 20 * time.Second
	patience := min(cmp.Or(settings.ConnTimeout, longest), longest)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer in %v", patience))
	defer cancel()
	defer context.AfterFunc(ctx, c.sockets.cut)()

	connector := mssql.NewConnectorConfig(settings)
	connector.Dialer = c.sockets
	session, err := connector.Connect(ctx)
	if err == nil {
		c.session = session.(*mssql.Conn)
		err = c.exec(sessionSQL)
	}
	if err != nil {
		c.close()
		return nil, explainConnect(cmp.Or(context.Cause(ctx), err), settings)
	}
	return c, nil
}

func (c *conn) close() {
	c.sockets.cut()
	if c.session != nil {
		_ = c.session.Close() // only frees buffers, as the socket is closed
	}
}
