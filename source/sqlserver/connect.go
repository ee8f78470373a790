package sqlserver

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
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

func newClient(cfg Config) (*mssqlclient.Client, error) {
	return mssqlclient.New(clientSettings(cfg))
}

func clientSettings(cfg Config) mssqlclient.Settings {
	return mssqlclient.Settings{
		Text: cfg.URL, Name: "--source", PasswordFlag: "--source-password", FlagPrefix: "--source",
		Database: cfg.Database, Small: cfg.Database != "", Password: cfg.Password, Encrypt: cfg.Encrypt, CA: cfg.CA, ServerName: cfg.ServerName,
		Auth: cfg.Auth, ClientCert: cfg.ClientCert, TokenFile: cfg.TokenFile, Keytab: cfg.Keytab,
	}
}

// connect opens a session. Silence, unless zero, is how long the server may take to answer.
func connect(ctx context.Context, client *mssqlclient.Client, silence time.Duration) (*conn, error) {
	const keepAlive = 30 * time.Second
	c := &conn{sockets: &sockets{dialer: net.Dialer{KeepAlive: keepAlive}}}
	var err error
	c.session, err = client.Connect(ctx, c.sockets, silence)
	if failure, ok := errors.AsType[*mssqlclient.ConnectError](err); ok && failure.Temporary {
		return nil, source.Errorf(source.ErrUnavailable, "%w", err)
	}
	if err != nil {
		return nil, err
	}
	const setUpLimit = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, setUpLimit)
	defer cancel()
	defer context.AfterFunc(ctx, c.sockets.cut)()
	err = c.exec(sessionSQL)
	if err == nil {
		err = c.chooseHint()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) close() {
	c.sockets.cut()
	_ = c.session.Close() // only frees buffers, as the socket is closed
}
