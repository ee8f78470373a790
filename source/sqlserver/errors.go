package sqlserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/source"
)

// statementError is a failure of the server or the link. Errors are told apart
// by number, as their text depends on the login's language.
type statementError struct {
	// number is zero if the server did not answer.
	number int32
	text   string
	kind   error
}

func (e *statementError) Error() string { return e.text }
func (e *statementError) Unwrap() error { return e.kind }

const (
	errUnknownFunction = 195
	errLockTimeout     = 1222
	errCannotOpen      = 4060
	errUsingDefault    = 4063
	errBadTimeZone     = 9820
	errLoginFailed     = 18456
)

func explain(err error) error {
	if err == nil {
		return nil
	}
	var server mssql.Error
	if !errors.As(err, &server) {
		return &statementError{
			kind: source.ErrUnavailable,
			text: fmt.Sprintf("the connection to SQL Server broke or was silent for longer than --source-timeout: %v", err),
		}
	}
	text := fmt.Sprintf("SQL Server error %d", server.Number)
	if !quotesValues(server.Number) {
		text += ": " + strings.TrimSuffix(server.Message, ".")
	}
	return &statementError{number: server.Number, text: text, kind: kindOf(server)}
}

// kindOf returns nil for a permanent error.
func kindOf(err mssql.Error) error {
	const fatalSeverity = 20
	switch err.Number {
	case 601, 701, 1205, errLockTimeout, 3961, 8645:
		return source.ErrBusy
	case 207, 208, 313:
		return source.ErrCatalogChanged
	case 229, 230, 297, 300, 22904, 22981:
		return source.ErrUnreadable
	case 64, 233, 596, 922, 924, 927, 942, 952, 976, 983, errCannotOpen, errUsingDefault, 4221, 6005, 10053, 10054, 10928, 10929,
		40020, 40143, 40166, 40197, 40501, 40540, 40613, 42108, 42109, 49918, 49919, 49920:
		return source.ErrUnavailable
	}
	if err.Class >= fatalSeverity {
		return source.ErrUnavailable
	}
	return nil
}

// quotesValues reports whether an error's message can contain data.
func quotesValues(number int32) bool {
	switch number {
	case 220, 232, 244, 245, 248, 1505, 2601, 2627, 2628, 6522:
		return true
	}
	return false
}

func numberOf(err error) int32 {
	var failed *statementError
	if errors.As(err, &failed) {
		return failed.number
	}
	return 0
}

// retriesAtOnce leaves out lock timeouts, which have had their wait.
func retriesAtOnce(err error) bool {
	number := numberOf(err)
	return errors.Is(err, source.ErrBusy) && number != 0 && number != errLockTimeout
}

// forTable confines a permanent error of the server to the table being read.
func forTable(err error, object string) error {
	var failed *statementError
	switch {
	case !errors.As(err, &failed):
		return err
	case errors.Is(err, source.ErrUnreadable):
		return fmt.Errorf("%w; run GRANT SELECT ON %s TO the login's user", err, object)
	case failed.kind == nil:
		return source.Errorf(source.ErrUnreadable, "reading %s failed: %w", object, err)
	}
	return err
}

func explainConnect(err error, settings msdsn.Config) error {
	address := settings.Host
	if settings.Port != 0 {
		address = net.JoinHostPort(address, strconv.FormatUint(settings.Port, 10))
	}
	var server mssql.Error
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.As(err, &server):
		return explainLogin(server, settings)
	case strings.Contains(err.Error(), "negative serial number"):
		return fmt.Errorf("the certificate of SQL Server at %s has a negative serial number, as self-signed ones of older versions can; "+
			"give the server a new certificate, or set GODEBUG=x509negativeserial=1 for ctcast", address)
	case errors.As(err, &certificate) || strings.Contains(err.Error(), "x509:"):
		return fmt.Errorf("the certificate of SQL Server at %s cannot be verified (%w); add certificate=CA-FILE to --source, "+
			"with hostNameInCertificate if the name differs, or TrustServerCertificate=true to encrypt without verifying", address, err)
	case strings.Contains(err.Error(), "does not support encryption"):
		return fmt.Errorf("SQL Server at %s does not offer encryption; give it a certificate, or add encrypt=disable to --source", address)
	}
	return source.Errorf(source.ErrUnavailable,
		"cannot reach SQL Server at %s (%w); check the host and port in --source, and that the server accepts TCP connections", address, err)
}

func explainLogin(server mssql.Error, settings msdsn.Config) error {
	// A database that cannot be opened is reported just before the failed login.
	for _, cause := range append(server.All, server) {
		if cause.Number == errCannotOpen || cause.Number == errUsingDefault {
			return source.Errorf(source.ErrUnavailable,
				"cannot open database %q (SQL Server error %d); check its name in --source, that it is online, and that login %q has a user in it",
				settings.Database, cause.Number, settings.User)
		}
		if errors.Is(kindOf(cause), source.ErrUnavailable) {
			return explain(cause)
		}
	}
	if server.Number == errLoginFailed {
		return fmt.Errorf("login %q was refused (SQL Server error %d); check the user in --source, and --source-password",
			settings.User, server.Number)
	}
	return fmt.Errorf("cannot log in as %q: %w", settings.User, explain(server))
}
