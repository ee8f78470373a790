// Package tds is the server side of the Tabular Data Stream protocol, 7.3 to
// 8.0. It knows nothing of T-SQL: it hands requests to a Session and encodes
// what the session answers.
package tds

import (
	"context"
	"crypto/tls"
	"net/netip"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// Server holds what all connections share.
type Server struct {
	// TLS is used with clients that ask for encryption. Nil offers none.
	TLS *tls.Config
	// OnlyStrict hangs up on clients that do not begin with TLS.
	OnlyStrict bool
	// Token, if set, returns the user of an access token. Clients get one from
	// TokenService, for Resource.
	Token                  func(token string) (user string)
	TokenService, Resource string
	// Negotiate, if set, answers an SSPI message with a challenge, or else its user.
	Negotiate func(message []byte) (challenge []byte, user string)
	// RouteReadOnly, if set, is where clients with read-only intent are sent.
	RouteReadOnly netip.AddrPort
	// Open checks a login. It fails with error 4060 if only the database is wrong.
	Open func(Login) (Session, error)
}

// Login is what a client presents when it connects.
type Login struct {
	User, Password string
	// Database is empty when the client asks for its default.
	Database string
	// Vouched says that a directory has named User, so no password is needed.
	Vouched bool
	// ReadOnly is the client's intent.
	ReadOnly bool
}

// Session serves the requests of one connection, one at a time. A method's
// error is sent to the client after whatever the method wrote; its context
// ends when the client cancels the request or goes away.
type Session interface {
	// ID returns the session's number, @@SPID.
	ID() int
	// Database returns the name of the current database.
	Database() string
	// Collation returns the collation of the current database.
	Collation() *sqltype.Collation
	// Batch runs T-SQL text.
	Batch(ctx context.Context, text string, w *Response) error
	// Call runs a procedure, sp_executesql included.
	Call(ctx context.Context, procedure string, params []Param, w *Response) error
	// Load inserts the rows that an INSERT BULK statement has announced.
	Load(ctx context.Context, bulk Bulk, w *Response) error
	// Transact serves a transaction manager request.
	Transact(ctx context.Context, request Transaction, w *Response) error
	// Reset returns the session to its state after login.
	Reset()
	// Killed is closed when the server wants the connection dropped.
	Killed() <-chan struct{}
	// Close ends the session.
	Close()
}

// Param is an argument of a procedure call.
type Param struct {
	// Name starts with @, or is empty for a positional argument.
	Name  string
	Type  sqltype.Type
	Value sqltype.Value
	// Output asks for the final value, which Session.Call leaves in Value.
	Output bool
}

// Column describes a column of a result set.
type Column struct {
	Name     string
	Type     sqltype.Type
	Nullable bool
}

// TransactionOp is a step in the life of a transaction.
type TransactionOp uint8

// The steps, numbered as the protocol reports them.
const (
	Begin    TransactionOp = 8
	Commit   TransactionOp = 9
	Rollback TransactionOp = 10
)

// Transaction is a transaction manager request.
type Transaction struct {
	Op TransactionOp
	// Isolation is 0 to keep the level, or 1 (read uncommitted) to 5 (snapshot).
	Isolation int
}
