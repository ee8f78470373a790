package config

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// sqlServerSettings replace the options of a SQL Server connection string.
func (s *Settings) sqlServerSettings() []setting {
	c := &s.SQLServer
	return []setting{
		{Source, "source-encrypt", oneOf(&c.Encrypt, mssqlclient.EncryptModes()), "how the connection to SQL Server is encrypted; only required and strict (TDS 8) verify the server (default: required)"},
		{Source, "source-ca", text(&c.CA, "file"), "certificates to trust for SQL Server, in PEM or DER: a private CA's, or the server's own (default: the system's)"},
		{Source, "source-server-name", text(&c.ServerName, "name"), "name to expect in SQL Server's certificate (default: the host)"},
		{Source, "source-auth", oneOf(&c.Auth, mssqlclient.AuthMethods()), "how to log in to SQL Server (default: sql)"},
		{Source, "source-client-cert", text(&c.ClientCert, "file"), "certificate and key with which an Entra ID service principal logs in to SQL Server"},
		{Source, "source-token-file", text(&c.TokenFile, "file"), "file with an Entra ID access token for SQL Server, which is read again for each connection"},
		{Source, "source-keytab", text(&c.Keytab, "file"), "Kerberos keytab of the database user"},
	}
}

// SQLServerConnection joins SQL Server's own options to those of any source.
func (s *Settings) SQLServerConnection() sqlserver.Config {
	c := s.SQLServer
	c.URL = s.Source.URL
	c.Password = s.Source.Password
	c.TimeZone = s.Source.TimeZone
	c.Timeout = s.Source.Timeout
	c.Connections = s.Source.Connections
	return c
}

// RefuseSQLServerOptions is for sources that would ignore them, and so seem to
// be more secure than they are.
func (s *Settings) RefuseSQLServerOptions() error {
	for _, option := range s.sqlServerSettings() {
		if option.value.String() != "" {
			return fmt.Errorf("--%s is only for SQL Server; give the driver's own keywords as options in the URL", option.key)
		}
	}
	return nil
}
