// Package mssqlclient holds what every connection to SQL Server shares: how its
// connection string is read, its secure defaults, the ways to log in, and what
// the server's errors mean.
package mssqlclient

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"
)

// Settings say how to reach a database.
type Settings struct {
	// Text is the connection string, and Name what errors call it.
	Text, Name string
	// Password, if set, replaces the string's. PasswordFlag is what errors call it.
	Password, PasswordFlag string
	// Each of these, if set, replaces the string's option.
	Database, Encrypt, CA, ServerName, Auth, ClientCert, TokenFile, Keytab string
	// DefaultDatabase is for a string that names none.
	DefaultDatabase string
	// FlagPrefix, such as --source, starts the names of the flags behind them.
	// Without one, errors name the string's options instead.
	FlagPrefix string
	// Small makes sessions take less memory, and by default use small packets.
	Small bool
	// SessionSQL runs in each new or reset session.
	SessionSQL string
}

// Client connects to one database. It is safe for concurrent use.
type Client struct {
	naming
	// servers has the server, and then any failover partner.
	servers    []endpoint
	base       msdsn.Config
	loginLimit time.Duration
	security   security
	login      login
	sessionSQL string
	small      bool
	// worked is true once a login has worked, and needsSHA1 if it did only by offering SHA-1.
	worked, needsSHA1 atomic.Bool
}

// naming tells errors what to call a setting.
type naming struct{ name, passwordFlag, flagPrefix string }

var flagSuffixes = map[string]string{
	optEncrypt: "-encrypt", optCA: "-ca", optServerName: "-server-name",
	optAuth: "-auth", optClientCert: "-client-cert", optTokenFile: "-token-file", optKeytab: "-keytab",
}

// set returns how a user gives an option a value, for use in an error: as a flag if
// there is one, or else in the connection string.
func (n naming) set(option, value string) string {
	if suffix := flagSuffixes[option]; suffix != "" && n.flagPrefix != "" {
		return n.flagPrefix + suffix + " " + value
	}
	return option + "=" + value + " in " + n.name
}

// New checks the settings and the files that they name. It does not connect.
// No error repeats the connection string, as that may hold a password.
func New(s Settings) (*Client, error) {
	c := &Client{naming: naming{s.Name, s.PasswordFlag, s.FlagPrefix}, sessionSQL: s.SessionSQL, small: s.Small}
	o, err := parse(s.Text)
	if errors.Is(err, errURL) {
		err = fmt.Errorf("%w; write it as %s, and give a password with special characters as %s", err, urlForm, s.PasswordFlag)
	}
	if err == nil {
		s.override(o)
		err = cmp.Or(c.readServers(o), c.readSession(o), c.readSecurity(o))
	}
	if err == nil {
		err = c.readLogin(o)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", s.Name, err)
	}
	c.base.PacketSize = min(c.base.PacketSize, c.packetLimit())
	return c, nil
}

func (s Settings) override(o options) {
	if s.Encrypt != "" {
		delete(o, optTrust)
		// In a connection string, Encrypt=Optional still verifies unless TrustServerCertificate
		// is set. The flag's "optional" means both.
		if isAmong(s.Encrypt, encryptOptional) {
			o[optTrust] = "true"
		}
	}
	if s.CA != "" {
		delete(o, optPinned)
	}
	if s.Auth != "" {
		delete(o, optIntegrated)
		delete(o, optScheme)
	}
	o[optDatabase] = cmp.Or(s.Database, o[optDatabase], s.DefaultDatabase)
	for name, value := range (options{
		optPassword: s.Password, optEncrypt: s.Encrypt, optCA: s.CA, optServerName: s.ServerName,
		optAuth: s.Auth, optClientCert: s.ClientCert, optTokenFile: s.TokenFile, optKeytab: s.Keytab,
	}) {
		if value != "" {
			o[name] = value
		}
	}
}

func (c *Client) readServers(o options) error {
	server, err := o.endpoint(optServer, optPort, optInstance)
	c.servers = []endpoint{server}
	if err != nil || o[optPartner] == "" {
		return err
	}
	partner, err := o.endpoint(optPartner, optPartnerPort, "")
	c.servers = append(c.servers, partner)
	return err
}

func (c *Client) readSession(o options) error {
	if o[optDatabase] == "" {
		return errors.New("names no database; add one, as in " + urlForm + " or Database=shop")
	}
	// This supplies the driver's defaults; the host is set for each connection.
	base, baseErr := msdsn.Parse("sqlserver://127.0.0.1?protocol=tcp")
	readOnly, intentErr := choose(o, optIntent, map[string]bool{"ReadOnly": true, "ReadWrite": false}, "ReadOnly", "ReadWrite")
	inParallel, subnetErr := o.toggle(optMultiSubnet)
	seconds, timeoutErr := o.number(optLoginTimeout, 0, 65535)
	packetSize, sizeErr := o.number(optPacketSize, 512, largestPacket+1)

	base.Database, base.ReadOnlyIntent = o[optDatabase], readOnly
	base.MultiSubnetFailover = inParallel || o[optMultiSubnet] == ""
	base.PacketSize = cmp.Or(packetSize, largestPacket)
	if c.small {
		base.PacketSize = cmp.Or(packetSize, serversDefaultPacket)
	}
	base.AppName, base.Workstation = cmp.Or(o[optApplication], "ctcast"), cmp.Or(o[optWorkstation], base.Workstation)
	base.DisableRetry = true
	base.DialTimeout = -1 // loginLimit covers the dial too
	c.base, c.loginLimit = base, time.Duration(seconds)*time.Second
	return cmp.Or(baseErr, intentErr, subnetErr, timeoutErr, sizeErr)
}

const (
	largestPacket          = 32767
	largestEncryptedPacket = 16383
	largestLoginPacket     = 4096
	serversDefaultPacket   = 4096
)

// packetLimit returns the largest packet size to ask for. The driver sends the login
// itself in packets of that size, before the server has agreed to it. A login with a
// token or a ticket can be longer than the server then accepts in one packet, so it gets
// a low limit.
func (c *Client) packetLimit() uint16 {
	switch {
	case c.login.method != authSQL && c.login.method != authNTLM:
		return largestLoginPacket
	case c.security.mode != msdsn.EncryptionDisabled:
		return largestEncryptedPacket
	}
	return largestPacket
}

// maxFileBytes limits the file of a key or a ticket.
const maxFileBytes = 1 << 20
