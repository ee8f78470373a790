package tds

import (
	"crypto/tls"
	"encoding/binary"
	"net"
)

// Prelogin options.
const (
	optionVersion    = 0
	optionEncryption = 1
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
	m, err := readMessage(conn, maxLoginSize)
	if err != nil {
		return nil, nil, err
	}
	encryption, ok := requestedEncryption(m.body)
	if m.kind != packetPrelogin || !ok {
		return nil, nil, errMalformed
	}
	out := packetWriter{w: conn, kind: packetReply, size: defaultPacketSize}
	if _, err := out.send(preloginReply(encryption), true); err != nil {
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

func requestedEncryption(body []byte) (encryption byte, ok bool) {
	for table := body; len(table) >= optionHeaderSize && table[0] != optionEnd; table = table[optionHeaderSize:] {
		offset := int(binary.BigEndian.Uint16(table[1:]))
		if table[0] != optionEncryption || offset >= len(body) {
			continue
		}
		if wish := body[offset]; wish == encryptLoginOnly || wish == encryptNothing {
			return wish, true
		}
		return encryptAll, true
	}
	return 0, false
}

func preloginReply(encryption byte) []byte {
	// Version, encryption, instance accepted, no thread id, no MARS.
	options := [][]byte{optionVersion: []byte(productVersion + "\x00\x00"), optionEncryption: {encryption}, {0}, {}, {0}}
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
		m, err := readMessage(c.Conn, maxLoginSize)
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
