package tds

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// Prelogin options.
const (
	optionVersion    = 0
	optionEncryption = 1
	optionFederation = 6
	optionEnd        = 0xff

	optionHeaderSize = 5
)

// Values of the encryption option.
const (
	encryptLoginOnly = 0
	encryptAll       = 1
	encryptNothing   = 2
)

// productVersion is that of SQL Server 2022: major, minor and build.
const productVersion = "\x10\x00\x03\xe8"

// negotiate answers the prelogin message. It returns the stream that carries
// the login and the one that carries everything after it.
func (s *Server) negotiate(conn net.Conn) (login, rest net.Conn, err error) {
	conn, strict, err := s.startStrict(conn)
	if err != nil {
		return nil, nil, err
	}
	m, err := readLoginMessage(conn)
	if err != nil {
		return nil, nil, err
	}
	encryption, ok := preloginOption(m.body, optionEncryption)
	switch {
	case m.kind != packetPrelogin || !ok:
		return nil, nil, errMalformed
	case strict || s.TLS == nil:
		encryption = encryptNothing
	case encryption != encryptLoginOnly && encryption != encryptNothing:
		encryption = encryptAll
	}
	_, federated := preloginOption(m.body, optionFederation)
	out := packetWriter{w: conn, kind: packetReply, size: defaultPacketSize}
	if _, err := out.send(preloginReply(encryption, federated && s.Token != nil), true); err != nil {
		return nil, nil, err
	}
	if encryption == encryptNothing {
		return conn, conn, nil
	}
	tunnel := &handshakeConn{Conn: conn}
	secure := tls.Server(tunnel, s.TLS)
	if err := secure.Handshake(); err != nil {
		return nil, nil, err
	}
	tunnel.finished = true
	if encryption == encryptLoginOnly {
		return secure, conn, nil
	}
	return secure, secure, nil
}

// startStrict shakes hands with a client that begins with TLS, as TDS 8 does.
func (s *Server) startStrict(conn net.Conn) (stream net.Conn, strict bool, err error) {
	const tlsHandshake, protocolName = 0x16, "tds/8.0"
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, false, err
	}
	stream, strict = peekedConn{conn, io.MultiReader(bytes.NewReader(first), conn)}, first[0] == tlsHandshake
	switch {
	case strict && s.TLS == nil, !strict && s.OnlyStrict:
		return nil, false, errors.New("the client and the server disagree on strict encryption")
	case !strict:
		return stream, false, nil
	}
	config := s.TLS.Clone()
	config.MaxVersion, config.NextProtos = tls.VersionTLS13, []string{protocolName}
	secure := tls.Server(stream, config)
	return secure, true, secure.Handshake()
}

// peekedConn gives back what has been read of it.
type peekedConn struct {
	net.Conn
	in io.Reader
}

func (c peekedConn) Read(b []byte) (int, error) { return c.in.Read(b) }

// preloginOption returns the first byte of an option's value.
func preloginOption(body []byte, option byte) (value byte, ok bool) {
	for table := body; len(table) >= optionHeaderSize && table[0] != optionEnd; table = table[optionHeaderSize:] {
		if offset := int(binary.BigEndian.Uint16(table[1:])); table[0] == option && offset < len(body) {
			return body[offset], true
		}
	}
	return 0, false
}

func preloginReply(encryption byte, federated bool) []byte {
	// Version, encryption, instance accepted, no thread id, no MARS.
	options := [][]byte{optionVersion: []byte(productVersion + "\x00\x00"), optionEncryption: {encryption}, {0}, {}, {0}}
	if federated {
		options = append(options, nil, []byte{1}) // no trace id
	}
	var table, values []byte
	for option, value := range options {
		offset := len(options)*optionHeaderSize + 1 + len(values)
		table = binary.BigEndian.AppendUint16(append(table, byte(option)), uint16(offset))
		table = binary.BigEndian.AppendUint16(table, uint16(len(value)))
		values = append(values, value...)
	}
	return append(append(table, optionEnd), values...)
}

// handshakeConn carries the TLS handshake inside prelogin packets, and steps
// aside once that is finished.
type handshakeConn struct {
	net.Conn
	finished bool
	unread   []byte
}

func (c *handshakeConn) Read(b []byte) (int, error) {
	if c.finished {
		return c.Conn.Read(b)
	}
	for len(c.unread) == 0 {
		m, err := readLoginMessage(c.Conn)
		if err != nil {
			return 0, err
		}
		c.unread = m.body
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *handshakeConn) Write(b []byte) (int, error) {
	if c.finished {
		return c.Conn.Write(b)
	}
	out := packetWriter{w: c.Conn, kind: packetPrelogin, size: defaultPacketSize}
	if _, err := out.send(b, true); err != nil {
		return 0, err
	}
	return len(b), nil
}
