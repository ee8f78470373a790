package tds

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"strconv"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

const (
	version73 = 0x730b0003
	version74 = 0x74000004
	version80 = 0x08000000

	// Where the login message keeps its fields.
	loginVersionAt    = 4
	loginPacketSizeAt = 8
	loginFlagsAt      = 24
	loginTypeFlagsAt  = 26
	loginFlags3At     = 27
	loginUserAt       = 40
	loginPasswordAt   = 44
	loginExtensionAt  = 56
	loginDatabaseAt   = 68
	loginSSPIAt       = 78
	loginFixedSize    = 94

	flagDatabaseRequired = 0x40
	flagReadOnly         = 0x20
	flagExtension        = 0x10

	changeRouting = 20

	errorCannotOpenDatabase = 4060
)

var errRouted = errors.New("the client was sent to another server")

type loginRequest struct {
	Login
	version          uint32
	packetSize       int
	databaseRequired bool
	// These start a login without a password.
	federation, sspi []byte
}

func parseLogin(m message) (loginRequest, error) {
	if m.kind != packetLogin || len(m.body) < loginFixedSize {
		return loginRequest{}, errMalformed
	}
	federation, err := federationOf(m.body)
	field := func(at, unitSize int) []byte {
		place, d := decoder{rest: m.body[at:]}, decoder{rest: m.body}
		offset, units := place.number(2), place.number(2)
		if units == 0 {
			return nil
		}
		d.bytes(offset)
		value := slices.Clone(d.bytes(unitSize * units))
		err = errors.Join(err, d.err)
		return value
	}
	r := loginRequest{
		Login: Login{
			User:     sqltype.DecodeUTF16(string(field(loginUserAt, 2))),
			Password: sqltype.DecodeUTF16(string(unscramble(field(loginPasswordAt, 2)))),
			Database: sqltype.DecodeUTF16(string(field(loginDatabaseAt, 2))),
			ReadOnly: m.body[loginTypeFlagsAt]&flagReadOnly != 0,
		},
		federation:       federation,
		sspi:             field(loginSSPIAt, 1),
		version:          min(binary.LittleEndian.Uint32(m.body[loginVersionAt:]), version74),
		packetSize:       int(min(binary.LittleEndian.Uint32(m.body[loginPacketSizeAt:]), maxPacketSize)),
		databaseRequired: m.body[loginFlagsAt]&flagDatabaseRequired != 0,
	}
	if r.packetSize < minPacketSize {
		r.packetSize = defaultPacketSize
	}
	return r, err
}

func unscramble(password []byte) []byte {
	for i, b := range password {
		b ^= 0xa5
		password[i] = b<<4 | b>>4
	}
	return password
}

// open checks a login and writes the errors that go with it. Unless the
// client insists on its database, a wrong one is error 4063 and the session
// opens in the default database.
func (s *Server) open(r loginRequest, w *Response) (Session, error) {
	if r.version < version73 && r.version != version80 {
		err := sqltype.Unsupported("TDS versions before 7.3")
		w.appendMessage(err)
		return nil, err
	}
	session, err := s.Open(r.Login)
	if err == nil {
		return session, nil
	}
	refusal := asSQLError(err)
	if refusal.Number == errorCannotOpenDatabase && !r.databaseRequired {
		if session, err := s.Open(Login{User: r.User, Password: r.Password, Vouched: r.Vouched, ReadOnly: r.ReadOnly}); err == nil {
			w.appendMessage(sqltype.Errorf(4063,
				`Cannot open database "%s" that was requested by the login. Using the user default database "%s" instead.`,
				r.Database, session.Database()).WithClass(11))
			return session, nil
		}
	}
	w.appendMessage(refusal)
	if refusal.Number == errorCannotOpenDatabase {
		w.appendMessage(sqltype.Errorf(18456, "Login failed for user '%s'.", r.User).WithClass(14))
	}
	return nil, err
}

func (w *Response) acknowledgeLogin(r loginRequest, session Session, route netip.AddrPort) error {
	w.DatabaseChanged("master", session.Database(), session.Collation())
	ack := binary.BigEndian.AppendUint32([]byte{1}, r.version)
	w.appendToken(tokenLoginAck, append(appendName(ack, "Microsoft SQL Server"), productVersion...))
	w.appendNameChange(changePacketSize, strconv.Itoa(defaultPacketSize), strconv.Itoa(r.packetSize))
	if r.federation != nil {
		w.buffer = append(appendUint32(append(w.buffer, tokenFeatureAck, featureFederation), 0), featureEnd)
	}
	if route.IsValid() {
		const tcp = 0
		place := appendText(appendUint16([]byte{tcp}, int(route.Port())), route.Addr().String())
		w.appendToken(tokenChange, appendUint16(append(appendUint16([]byte{changeRouting}, len(place)), place...), 0))
	}
	w.out.session = uint16(session.ID())
	err := w.finish()
	w.out.size = r.packetSize
	return err
}
