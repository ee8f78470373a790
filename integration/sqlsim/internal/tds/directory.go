package tds

import (
	"io"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

const (
	packetToken = 0x08
	packetSSPI  = 0x11

	tokenFeatureAck = 0xae
	tokenSSPI       = 0xed
	tokenFederation = 0xee

	featureFederation = 0x02
	featureEnd        = 0xff

	// How a federated client comes by its token.
	libraryHasToken   = 1
	libraryAsksServer = 2
)

// federationOf returns the data of a login's federated authentication feature, or nil.
func federationOf(body []byte) ([]byte, error) {
	if body[loginFlags3At]&flagExtension == 0 {
		return nil, nil
	}
	place, pointer, features := decoder{rest: body[loginExtensionAt:]}, decoder{rest: body}, decoder{rest: body}
	pointer.bytes(place.number(2))
	features.bytes(pointer.number(4))
	for pointer.err == nil && features.err == nil {
		id := features.number(1)
		if id == featureEnd {
			return nil, nil
		}
		if data := features.bytes(features.number(4)); id == featureFederation && len(data) > 0 {
			return data, nil
		}
	}
	return nil, errMalformed
}

// identify finishes a login without a password. Its user is then the one that
// the directory vouches for, or none.
func (s *Server) identify(r *loginRequest, in io.Reader, w *Response) (err error) {
	switch {
	case r.federation != nil && s.Token != nil:
		var token string
		if token, err = s.readToken(r.federation, in, w); err == nil {
			r.User, r.Vouched = s.Token(token), true
		}
	case r.sspi != nil && s.Negotiate != nil:
		r.User, err = s.negotiateUser(r.sspi, in, w)
		r.Vouched = true
	}
	return err
}

func (s *Server) readToken(feature []byte, in io.Reader, w *Response) (string, error) {
	d := decoder{rest: feature[1:]}
	switch feature[0] >> 1 {
	case libraryHasToken:
	case libraryAsksServer:
		w.appendFederationInfo(s.TokenService, s.Resource)
		answer, err := w.ask(in, packetToken)
		if err != nil {
			return "", err
		}
		d = decoder{rest: answer}
		d.number(4) // the length of the rest
	default:
		return "", errMalformed
	}
	token := d.text(d.number(4) / 2)
	return token, d.err
}

// appendFederationInfo writes its texts as options 1 and 2: a table, and then the data.
func (w *Response) appendFederationInfo(texts ...string) {
	const countSize, entrySize = 4, 9
	table, data := appendUint32(nil, len(texts)), ""
	for i, text := range texts {
		raw := sqltype.EncodeUTF16(text)
		table = appendUint32(appendUint32(append(table, byte(i+1)), len(raw)), countSize+entrySize*len(texts)+len(data))
		data += raw
	}
	w.buffer = append(append(appendUint32(append(w.buffer, tokenFederation), len(table)+len(data)), table...), data...)
}

func (s *Server) negotiateUser(message []byte, in io.Reader, w *Response) (user string, err error) {
	for err == nil {
		var challenge []byte
		if challenge, user = s.Negotiate(message); challenge == nil {
			return user, nil
		}
		w.appendToken(tokenSSPI, challenge)
		message, err = w.ask(in, packetSSPI)
	}
	return "", err
}

// ask sends what has been written, and reads the client's answer.
func (w *Response) ask(in io.Reader, kind byte) ([]byte, error) {
	if err := w.flush(true); err != nil {
		return nil, err
	}
	m, err := readLoginMessage(in)
	if err == nil && m.kind != kind {
		err = errMalformed
	}
	return m.body, err
}
