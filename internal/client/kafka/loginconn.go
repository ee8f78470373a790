package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// loginConn reads a broker's answers to a login before the Kafka client does. The client
// would treat every refusal as permanent, even one for too many connections, and would
// drop the broker's list of enabled mechanisms.
//
// This relies on the client writing each request in one piece, and logging in only while
// it awaits no other answer.
type loginConn struct {
	net.Conn
	login  *login
	broker string
	// due is set while a step of the login awaits its answer. It is an empty response of the
	// right type, to decode that answer into.
	due    atomic.Pointer[kmsg.Response]
	unread bytes.Reader
}

// A frame starts with its size. A request goes on with its key and version,
// and an answer with its request's id.
const (
	sizeBytes, idBytes = 4, 4
	keyAt, versionAt   = 4, 6
	maxLoginAnswer     = 1 << 20
)

func (c *loginConn) Write(request []byte) (int, error) {
	if len(request) < versionAt+2 || int(binary.BigEndian.Uint32(request)) != len(request)-sizeBytes {
		return c.Conn.Write(request)
	}
	switch key := kmsg.Key(binary.BigEndian.Uint16(request[keyAt:])); key {
	case kmsg.ApiVersions: // it precedes the login
	case kmsg.SASLHandshake, kmsg.SASLAuthenticate:
		answer := key.Response()
		answer.SetVersion(int16(binary.BigEndian.Uint16(request[versionAt:])))
		c.due.Store(&answer)
	default:
		c.login.accepted.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *loginConn) Read(b []byte) (int, error) {
	if answer := c.due.Swap(nil); answer != nil {
		frame, err := c.readAnswer(*answer)
		if err == nil {
			err = c.judge(*answer)
		}
		if err != nil {
			return 0, err
		}
		c.unread.Reset(frame)
	}
	if c.unread.Len() > 0 {
		return c.unread.Read(b)
	}
	return c.Conn.Read(b)
}

func (c *loginConn) readAnswer(answer kmsg.Response) (frame []byte, err error) {
	frame = make([]byte, sizeBytes)
	if _, err := io.ReadFull(c.Conn, frame); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(frame)
	if size < idBytes || size > maxLoginAnswer {
		return nil, fmt.Errorf("%s answered a login with %d bytes, so it does not speak Kafka's protocol; check --brokers", c.broker, size)
	}
	frame = append(frame, make([]byte, size)...)
	if _, err := io.ReadFull(c.Conn, frame[sizeBytes:]); err != nil {
		return nil, err
	}
	body := kbin.Reader{Src: frame[sizeBytes+idBytes:]}
	if answer.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	return frame, answer.ReadFrom(body.Src)
}

func (c *loginConn) judge(answer kmsg.Response) error {
	switch answer := answer.(type) {
	case *kmsg.SASLHandshakeResponse:
		if err := kerr.ErrorForCode(answer.ErrorCode); errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState) {
			return c.login.notEnabled(c.broker, answer.SupportedMechanisms)
		}
	case *kmsg.SASLAuthenticateResponse:
		if answer.ErrorCode == kerr.SaslAuthenticationFailed.Code {
			return c.login.refused(c.broker, *cmp.Or(answer.ErrorMessage, new("")))
		}
	}
	return nil
}
