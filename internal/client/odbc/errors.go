package odbc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"
)

// The SQLSTATEs that this package gives by itself.
const (
	// StateOverflow means that a value was wider than its column's declaration.
	// The statement will succeed when it is run again.
	StateOverflow = "01004"
	stateNoLink   = "08S01"
	stateTimeout  = "HYT01"
)

// stateNoDataSource is the driver manager's, for a name that it does not know.
const stateNoDataSource = "IM002"

// Error is a failure of the driver manager, the driver or the database.
type Error struct {
	// State is the SQLSTATE. It is empty if no driver manager could be loaded.
	State string
	// Native is the database's own code, such as Db2's SQLCODE.
	Native int
	// Message holds neither the password nor the text of a data error, which
	// may quote a row.
	Message string
	// Broken says that the connection was lost.
	Broken bool
}

func (e *Error) Error() string {
	if e.State == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (SQLSTATE %s, code %d)", e.Message, e.State, e.Native)
}

// SQLState returns State, under the name that other drivers give it.
func (e *Error) SQLState() string { return e.State }

// check turns a call's status into an error, from the handle's diagnostics.
func (c *conn) check(status int16, kind, handle uintptr) error {
	if succeeded(status) {
		return nil
	}
	failure := c.gravest(kind, handle)
	if failure == nil {
		failure = &Error{State: "HY000", Message: fmt.Sprintf("the ODBC driver returned %d and gave no reason", status)}
	}
	if c.connected && (strings.HasPrefix(failure.State, "08") || c.isDead()) {
		failure.Broken = true
		c.broken.Store(true)
	}
	return failure
}

func (c *conn) checkConn(status int16) error { return c.check(status, handleConn, c.handle) }
func (c *conn) checkStmt(status int16) error { return c.check(status, handleStmt, c.stmt.Load()) }

// failureAmongWarnings returns nil if the last call gave only warnings.
func (c *conn) failureAmongWarnings() error {
	const stateErrorInRow = "01S01"
	if found := c.gravest(handleStmt, c.stmt.Load()); found != nil && (!found.isWarning() || found.State == stateErrorInRow) {
		return found
	}
	return nil
}

func (e *Error) isWarning() bool { return strings.HasPrefix(e.State, "01") }

// gravest returns a handle's first error, or else its first warning, or nil.
func (c *conn) gravest(kind, handle uintptr) (first *Error) {
	for record := uintptr(1); record <= math.MaxInt16; record++ {
		next := c.diagnostic(kind, handle, record)
		if next == nil {
			break
		}
		if !next.isWarning() {
			return next
		}
		first = cmp.Or(first, next)
	}
	return first
}

func (c *conn) diagnostic(kind, handle, record uintptr) *Error {
	var state [6]uint16
	var message [2048]uint16
	var native int32
	var length int16
	if !succeeded(c.api.getDiagRec.call(kind, handle, record, uintptr(unsafe.Pointer(&state)), uintptr(unsafe.Pointer(&native)),
		uintptr(unsafe.Pointer(&message)), uintptr(len(message)), uintptr(unsafe.Pointer(&length)))) {
		return nil
	}
	found := &Error{State: terminated(state[:]), Native: int(native)}
	switch {
	case strings.HasPrefix(found.State, "22"):
		found.Message = "a value does not fit its type"
	case strings.HasPrefix(found.State, "23"):
		found.Message = "a constraint was violated"
	default:
		found.Message = strings.Join(strings.Fields(hideSecrets(terminated(message[:]), c.connector.Attributes)), " ")
	}
	return found
}

func (c *conn) isDead() bool {
	var dead indicator
	return succeeded(c.api.getConnectAttr.call(c.handle, attrConnectionDead, uintptr(unsafe.Pointer(&dead)), 0, 0)) && dead.length() == 1
}

func (c *connector) explainConnect(err error) error {
	var failed *Error
	if !errors.As(err, &failed) {
		return err
	}
	// unixODBC gives a mere warning for a library that it cannot open.
	switch failed.State {
	case stateNoDataSource, "IM003", "IM004", "IM014", "01000":
		what := fmt.Sprintf("driver %q", attribute(c.Attributes, "DRIVER"))
		if dsn := attribute(c.Attributes, "DSN"); dsn != "" {
			what = fmt.Sprintf("data source %q", dsn)
		}
		return &Error{State: "IM003", Native: failed.Native, Message: fmt.Sprintf(
			"the ODBC %s cannot be loaded: %s; %s, then give its name (`odbcinst -q -d` lists them) or its library's path as ?driver= in the URL",
			what, failed.Message, cmp.Or(c.Install, "install the database's 64-bit ODBC driver"))}
	}
	return err
}
