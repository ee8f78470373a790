package sqlsim

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tds"
)

// Endpoint is a further way into a server's databases, with its own encryption,
// logins and role. The zero value is like the server's first one.
type Endpoint struct {
	// Certificate is the server's; the default is a self-signed one.
	Certificate *tls.Certificate
	// SHA1 gives it the self-signed certificate of SQL Server 2016, and makes it hang
	// up on clients that do not offer SHA-1.
	SHA1 bool
	// NoTLS offers no encryption, and OnlyStrict takes nothing but TDS 8.
	NoTLS, OnlyStrict bool
	// Directory vouches for clients that bring no password.
	Directory Directory
	// Secondary makes it a readable secondary, which takes only connections with
	// read-only intent. It has no lag until Server.StallSecondary.
	Secondary bool
	// RouteReadOnly is where clients with read-only intent are sent.
	RouteReadOnly netip.AddrPort
	// Meter, unless nil, counts what the endpoint's clients ask for.
	Meter *Meter
}

// Directory stands for Entra ID or a Windows domain. Its functions return the
// name of an existing login, or "" to refuse.
type Directory struct {
	// Token checks an access token, which clients are told to get from TokenService for Resource.
	Token                  func(token string) (login string)
	TokenService, Resource string
	// Negotiate takes a Kerberos or NTLM message, and may answer with a challenge.
	Negotiate func(message []byte) (challenge []byte, login string)
	// Only refuses SQL logins.
	Only bool
}

// Listen opens an endpoint on a free loopback port until the server is closed,
// and returns its host and port.
func (s *Server) Listen(e Endpoint) (string, error) {
	listener, err := s.listen("127.0.0.1:0", e)
	if err != nil {
		return "", fmt.Errorf("open an endpoint of the SQL Server simulator: %w", err)
	}
	return listener.Addr().String(), nil
}

func (s *Server) listen(address string, e Endpoint) (net.Listener, error) {
	protocol := &tds.Server{
		OnlyStrict: e.OnlyStrict, RouteReadOnly: e.RouteReadOnly,
		Token: e.Directory.Token, TokenService: e.Directory.TokenService, Resource: e.Directory.Resource, Negotiate: e.Directory.Negotiate,
		Open: func(login tds.Login) (tds.Session, error) { return s.open(e, login) },
	}
	newTLS := tds.SelfSignedTLS
	if e.SHA1 {
		newTLS = tds.SHA1TLS
	}
	var err error
	if !e.NoTLS {
		protocol.TLS, err = newTLS()
		if err != nil {
			return nil, err
		}
		if e.Certificate != nil {
			protocol.TLS.Certificates = []tls.Certificate{*e.Certificate}
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	if e.Meter != nil {
		listener = meteredListener{listener, e.Meter}
	}
	s.running.Go(func() { s.accept(listener, protocol) })
	return listener, nil
}

func (s *Server) open(e Endpoint, login tds.Login) (tds.Session, error) {
	if e.Directory.Only && !login.Vouched {
		return nil, sqltype.Errorf(18456, "Login failed for user '%s'. Reason: Azure Active Directory only authentication is enabled.", login.User).WithClass(14)
	}
	open := s.engine.OpenVouched
	if !login.Vouched {
		open = func(name, database string) (*engine.Session, error) {
			return s.engine.Open(name, login.Password, database)
		}
	}
	opened, err := open(login.User, login.Database)
	if err != nil {
		return nil, err
	}
	if e.Secondary && !login.ReadOnly {
		opened.Close()
		return nil, sqltype.Errorf(978, "The target database ('%s') is in an availability group and is currently accessible for connections "+
			"when the application intent is set to read only.", login.Database).WithClass(14)
	}
	if e.Secondary {
		opened.OnSecondary(&s.refusedWrites)
	}
	if e.Meter != nil {
		opened.CountIn(&e.Meter.work)
	}
	return session{opened, s, e.Meter}, nil
}
