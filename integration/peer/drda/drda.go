// Package drda speaks enough of Db2's protocol, DRDA, to take a login from IBM's
// driver and refuse it. A test so learns what the driver makes of a connection string.
package drda

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
)

// The code points of commands, replies and their parameters.
const (
	exchangeAttributes = 0x1041 // EXCSAT
	attributesReply    = 0x1443 // EXCSATRD
	managerLevels      = 0x1404 // MGRLVLLS
	accessSecurity     = 0x106d // ACCSEC
	securityReply      = 0x14ac // ACCSECRD
	securityMechanism  = 0x11a2 // SECMEC
	securityCheck      = 0x106e // SECCHK
	checkReply         = 0x1219 // SECCHKRM
	severity           = 0x1149 // SVRCOD
	checkCode          = 0x11a4 // SECCHKCD
	userID             = 0x11a0 // USRID
	password           = 0x11a1 // PASSWORD
	databaseName       = 0x2110 // RDBNAM
)

// A frame begins with its length, a magic byte, flags and a correlation id. The
// object in it, like each of that one's parameters, begins with a length and a code point.
const (
	frameHeader  = 6
	objectHeader = 4

	magic       = 0xd0
	flagReply   = 0x02
	flagChained = 0x40
)

// Login is what a client has sent.
type Login struct{ Database, User, Password string }

// Server refuses every login, and remembers it.
type Server struct {
	listener net.Listener
	running  sync.WaitGroup

	mu     sync.Mutex
	logins []Login
}

// Serve takes over a listener.
func Serve(listener net.Listener) *Server {
	s := &Server{listener: listener}
	s.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() {
				_ = s.converse(client) // it ends when the client hangs up
				_ = client.Close()
			})
		}
	})
	return s
}

// Close waits for the clients to hang up.
func (s *Server) Close() error {
	defer s.running.Wait()
	return s.listener.Close()
}

// TakeLogins returns those since the last call.
func (s *Server) TakeLogins() []Login {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.logins
	s.logins = nil
	return taken
}

type frame struct {
	chained     bool
	correlation uint16
	object      []byte
}

// converse answers each chain of requests with a chain of replies.
func (s *Server) converse(client net.Conn) error {
	requests := bufio.NewReader(client)
	var replies []frame
	for {
		request, err := readFrame(requests)
		if err != nil {
			return err
		}
		if reply := s.answer(request.object); reply != nil {
			replies = append(replies, frame{correlation: request.correlation, object: reply})
		}
		if request.chained {
			continue
		}
		var chain []byte
		for i, reply := range replies {
			reply.chained = i < len(replies)-1
			chain = appendReply(chain, reply)
		}
		if _, err := client.Write(chain); err != nil {
			return err
		}
		replies = nil
	}
}

// answer returns nil for the commands that follow a refused login.
func (s *Server) answer(command []byte) []byte {
	const userAndPassword, severityError, wrongPassword = 3, 8, 0x0f
	given := parameters(command[objectHeader:])
	switch binary.BigEndian.Uint16(command[2:]) {
	case exchangeAttributes:
		// The client's own levels include the one that makes it send UTF-8.
		return object(attributesReply, object(managerLevels, given[managerLevels]))
	case accessSecurity:
		return object(securityReply, object(securityMechanism, []byte{0, userAndPassword}))
	case securityCheck:
		s.mu.Lock()
		defer s.mu.Unlock()
		database := strings.TrimRight(string(given[databaseName]), " ")
		s.logins = append(s.logins, Login{Database: database, User: string(given[userID]), Password: string(given[password])})
		return object(checkReply, object(severity, []byte{0, severityError}), object(checkCode, []byte{wrongPassword}))
	}
	return nil
}

func readFrame(r io.Reader) (frame, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	length := int(binary.BigEndian.Uint16(header[:])) - frameHeader
	if header[2] != magic || length < objectHeader {
		return frame{}, errors.New("not a DRDA frame")
	}
	read := frame{chained: header[3]&flagChained != 0, correlation: binary.BigEndian.Uint16(header[4:]), object: make([]byte, length)}
	_, err := io.ReadFull(r, read.object)
	return read, err
}

func appendReply(dst []byte, reply frame) []byte {
	flags := byte(flagReply)
	if reply.chained {
		flags |= flagChained
	}
	dst = binary.BigEndian.AppendUint16(dst, uint16(frameHeader+len(reply.object)))
	dst = binary.BigEndian.AppendUint16(append(dst, magic, flags), reply.correlation)
	return append(dst, reply.object...)
}

func object(codePoint uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	header := binary.BigEndian.AppendUint16(nil, uint16(objectHeader+len(body)))
	return append(binary.BigEndian.AppendUint16(header, codePoint), body...)
}

// parameters stops at one whose length cannot be right.
func parameters(body []byte) map[uint16][]byte {
	found := map[uint16][]byte{}
	for len(body) >= objectHeader {
		length := int(binary.BigEndian.Uint16(body))
		if length < objectHeader || length > len(body) {
			break
		}
		found[binary.BigEndian.Uint16(body[2:])] = body[objectHeader:length]
		body = body[length:]
	}
	return found
}
