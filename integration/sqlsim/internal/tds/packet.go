package tds

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Packet types.
const (
	packetBatch       = 0x01
	packetRPC         = 0x03
	packetReply       = 0x04
	packetAttention   = 0x06
	packetBulkLoad    = 0x07
	packetTransaction = 0x0e
	packetLogin       = 0x10
	packetPrelogin    = 0x12
)

// Packet status bits.
const (
	statusLast   = 0x01
	statusIgnore = 0x02
	statusReset  = 0x08
)

const (
	headerSize        = 8
	minPacketSize     = 512
	defaultPacketSize = 4096
	maxPacketSize     = 32767

	maxLoginSize   = 128 << 10
	maxRequestSize = 256 << 20
)

var errMalformed = errors.New("the client does not follow the TDS protocol")

// message is a client's packets put together.
type message struct {
	kind byte
	// status has the bits of all the packets.
	status byte
	body   []byte
}

// readLoginMessage takes only packets of the default size, whatever size the login asks for.
func readLoginMessage(r io.Reader) (message, error) {
	return readMessage(r, defaultPacketSize, maxLoginSize)
}

func readMessage(r io.Reader, packetSize, limit int) (message, error) {
	var m message
	var header [headerSize]byte
	for m.status&statusLast == 0 {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return message{}, err
		}
		start, size := len(m.body), int(binary.BigEndian.Uint16(header[2:]))-headerSize
		if size < 0 || headerSize+size > packetSize || start+size > limit || start > 0 && header[0] != m.kind {
			return message{}, errMalformed
		}
		m.kind, m.status = header[0], m.status|header[1]
		m.body = slices.Grow(m.body, size)[:start+size]
		if _, err := io.ReadFull(r, m.body[start:]); err != nil {
			return message{}, err
		}
	}
	return m, nil
}

// packetWriter cuts messages into packets.
type packetWriter struct {
	w       io.Writer
	kind    byte
	size    int
	session uint16
	// sent counts the packets of the current message.
	sent   byte
	framed []byte
}

// send writes the full packets in body and returns the rest. With last set it
// writes everything and ends the message.
func (p *packetWriter) send(body []byte, last bool) (rest []byte, err error) {
	p.framed = p.framed[:0]
	for room := p.size - headerSize; len(body) > room; body = body[room:] {
		p.frame(body[:room], 0)
	}
	if last {
		p.frame(body, statusLast)
		body, p.sent = nil, 0
	}
	_, err = p.w.Write(p.framed)
	return body, err
}

func (p *packetWriter) frame(body []byte, status byte) {
	p.sent++
	p.framed = binary.BigEndian.AppendUint16(append(p.framed, p.kind, status), uint16(headerSize+len(body)))
	p.framed = append(binary.BigEndian.AppendUint16(p.framed, p.session), p.sent, 0)
	p.framed = append(p.framed, body...)
}
