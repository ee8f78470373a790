package mssqlclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// Errors are told apart by number, as their text depends on the login's language.
const (
	errCannotOpen   = 4060
	errUsingDefault = 4063
	errLoginFailed  = 18456
)

// Busy reports whether a statement lost out to other work, and may be run again.
func Busy(err mssql.Error) bool {
	switch err.Number {
	case 601, 701, 1205, 1222, 3961, 8645:
		return true
	}
	return false
}

// Unavailable reports whether the server or database is away for a while.
func Unavailable(err mssql.Error) bool {
	const fatalSeverity = 20
	switch err.Number {
	case 64, 233, 596, 904, 921, 922, 924, 927, 942, 952, 976, 983, 3948, 3949, errCannotOpen, errUsingDefault, 4221, 6005,
		10053, 10054, 10928, 10929, 17142, 17187, 18401, 18461,
		40020, 40143, 40166, 40197, 40501, 40540, 40613, 42108, 42109, 49918, 49919, 49920:
		return true
	}
	return err.Class >= fatalSeverity
}

// Describe returns an error's number, and its message unless that can contain data.
func Describe(err mssql.Error) string {
	text := fmt.Sprintf("SQL Server error %d", err.Number)
	switch err.Number {
	case 220, 232, 244, 245, 248, 1505, 2601, 2627, 2628, 6522, 13609:
		return text
	}
	return text + ": " + strings.TrimSuffix(err.Message, ".")
}

// ExplainConnect gives the cause and remedy of a failure to connect, and reports
// whether it may pass by itself.
func (f Flags) ExplainConnect(err error, settings msdsn.Config) (passing bool, explained error) {
	address := settings.Host
	if settings.Port != 0 {
		address = net.JoinHostPort(address, strconv.FormatUint(settings.Port, 10))
	}
	var server mssql.Error
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.As(err, &server):
		return f.explainLogin(server, settings)
	case strings.Contains(err.Error(), "negative serial number"):
		return false, fmt.Errorf("the certificate of SQL Server at %s has a negative serial number, as self-signed ones of older versions can; "+
			"give the server a new certificate, or set GODEBUG=x509negativeserial=1 for ctcast", address)
	case errors.As(err, &certificate) || strings.Contains(err.Error(), "x509:"):
		return false, fmt.Errorf("the certificate of SQL Server at %s cannot be verified (%w); add certificate=CA-FILE to %s, "+
			"with hostNameInCertificate if the name differs, or TrustServerCertificate=true to encrypt without verifying", address, err, f.URL)
	case strings.Contains(err.Error(), "does not support encryption"):
		return false, fmt.Errorf("SQL Server at %s does not offer encryption; give it a certificate, or add encrypt=disable to %s", address, f.URL)
	}
	return true, fmt.Errorf(
		"cannot reach SQL Server at %s (%w); check the host and port in %s, and that the server accepts TCP connections", address, err, f.URL)
}

func (f Flags) explainLogin(server mssql.Error, settings msdsn.Config) (passing bool, explained error) {
	// A database that cannot be opened is reported just before the failed login.
	for _, cause := range append(server.All, server) {
		if cause.Number == errCannotOpen || cause.Number == errUsingDefault {
			return true, fmt.Errorf(
				"cannot open database %q (SQL Server error %d); check its name in %s, that it is online, and that login %q has a user in it",
				settings.Database, cause.Number, f.URL, settings.User)
		}
		if Unavailable(cause) {
			return true, errors.New(Describe(cause))
		}
	}
	if server.Number == errLoginFailed {
		return false, fmt.Errorf("login %q was refused (SQL Server error %d); check the user in %s, and %s",
			settings.User, server.Number, f.URL, cmp.Or(f.Password, "the password"))
	}
	return Busy(server), fmt.Errorf("cannot log in as %q: %s", settings.User, Describe(server))
}
