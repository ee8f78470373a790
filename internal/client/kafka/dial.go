package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/client/credential"
)

// dialer makes connections whose errors explain a failure of TLS or of the login. Either
// field may be nil.
type dialer struct {
	tls   *tls.Config
	login *login
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	broker := "the Kafka broker at " + address
	if d.tls != nil {
		host, _, _ := net.SplitHostPort(address) // the dial has shown the address to be valid
		encrypted := newTLSConn(conn, d.tls, host, broker)
		if err := encrypted.handshake(ctx); err != nil {
			_ = conn.Close() // nothing was sent that could be lost
			return nil, err
		}
		conn = encrypted
	}
	if d.login != nil {
		conn = &loginConn{Conn: conn, login: d.login, broker: broker}
	}
	return conn, nil
}

// tlsConn explains TLS failures until the first byte of an answer arrives. Under TLS
// 1.3, a server checks the client's certificate only after the client has finished its
// handshake.
type tlsConn struct {
	*tls.Conn
	broker string
	// lacksCertificate is true if the broker asked for a client certificate and got none.
	lacksCertificate bool
	answered         atomic.Bool
}

func newTLSConn(conn net.Conn, config *tls.Config, host, broker string) *tlsConn {
	c := &tlsConn{broker: broker}
	config = config.Clone()
	config.ServerName = cmp.Or(config.ServerName, host)
	if config.GetClientCertificate == nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			c.lacksCertificate = true
			return &tls.Certificate{}, nil
		}
	}
	c.Conn = tls.Client(conn, config)
	return c
}

func (c *tlsConn) handshake(ctx context.Context) error {
	err := c.HandshakeContext(ctx)
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if explained := c.explain(err); explained != nil {
		return explained
	}
	if _, other := errors.AsType[tls.RecordHeaderError](err); other {
		return credential.Permanent("%s does not speak TLS on that port; %s", c.broker, plaintextRemedy)
	}
	unfinished := credential.Permanent("%s did not finish the TLS handshake (%s); unless it is overloaded, that port is plaintext: %s",
		c.broker, err, plaintextRemedy).Because(err)
	return credential.TemporaryIf(ctx.Err() != nil, unfinished)
}

const plaintextRemedy = "give its TLS port in --brokers, or set --kafka-tls=false"

func (c *tlsConn) explain(err error) *credential.Error {
	if explained := credential.ExplainTLS(err, c.broker, flagPrefix); explained != nil {
		return explained
	}
	if c.lacksCertificate && hungUp(err) {
		return credential.Permanent("%s wants a client certificate, and hung up; give one as --kafka-cert and --kafka-key", c.broker).Because(err)
	}
	return nil
}

func (c *tlsConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.answered.Store(true)
	}
	return n, c.explainEarly(err)
}

func (c *tlsConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	return n, c.explainEarly(err)
}

func (c *tlsConn) explainEarly(err error) error {
	if err != nil && !c.answered.Load() {
		if explained := c.explain(err); explained != nil {
			return explained
		}
	}
	return err
}

// hungUp reports whether the other side closed a connection that it had accepted.
func hungUp(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return (op.Op == "read" || op.Op == "write") && !op.Timeout() && !errors.Is(err, net.ErrClosed)
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
