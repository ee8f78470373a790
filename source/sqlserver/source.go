// Package sqlserver reads SQL Server's change data capture tables.
//
// It reads them directly, in the order of their clustered index, because the
// generated functions hide __$command_id, without which neither the order nor
// a resume position is safe. A direct read does not notice cleanup, so every
// read is followed, on the same connection, by a check of the table's low end.
package sqlserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowspace"
)

// Config says how to reach one database.
type Config struct {
	// URL is sqlserver://user@host:1433?database=shop, or an ADO.NET, JDBC or
	// ODBC connection string. The connection is encrypted and verified unless it
	// says otherwise. The fields down to Keytab, if set, replace its options.
	URL string
	// Database is for one of a server's many databases, which are all read. Its
	// connections take less memory, and use small packets unless the URL says otherwise.
	Database string
	// Password is that of the user, or a service principal's secret.
	Password string
	// Encrypt is required, strict (TDS 8), unverified, optional or off.
	Encrypt string
	// CA is a file of certificates to trust in place of the system's.
	CA string
	// ServerName is the name to expect in the server's certificate.
	ServerName string
	// Auth is sql, windows, ntlm, kerberos, service-principal, managed-identity,
	// workload-identity, azure-default or token-file.
	Auth string
	// ClientCert is the file of a service principal's certificate and key.
	ClientCert string
	// TokenFile holds an access token, and is read for each connection.
	TokenFile string
	// Keytab is the file of the user's Kerberos keys.
	Keytab string
	// TimeZone is the zone of the server's clock. Nil asks the server.
	TimeZone *time.Location
	// Timeout is how long the server may be silent during a statement. The
	// default is one minute.
	Timeout time.Duration
	// Connections caps the pool, at 8 by default. Loading a table that has no
	// key takes one more.
	Connections int
	// Decoder is DirectDecoder by default.
	Decoder Decoder
	Logger  *slog.Logger
}

// Source reads one database. It is safe for concurrent use.
type Source struct {
	pool    *pool
	clock   *clock
	decoder Decoder
	spare   rowspace.Spare
	catalog atomic.Pointer[catalog]
	refused refusals
	// lastProbes are those of the last poll, and busy says that it found commits.
	lastProbes atomic.Pointer[probes]
	busy       atomic.Bool
}

// New checks the settings. It does not connect.
func New(cfg Config) (*Source, error) {
	if cfg.Timeout < 0 || cfg.Connections < 0 {
		return nil, errors.New("--source-timeout and --source-connections cannot be negative")
	}
	client, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(cfg.Logger, slog.Default())
	s := &Source{
		decoder: cfg.Decoder,
		pool:    newPool(client, cmp.Or(cfg.Timeout, time.Minute), cmp.Or(cfg.Connections, 8), logger),
		clock:   &clock{zone: cfg.TimeZone, logger: logger},
	}
	s.catalog.Store(&catalog{})
	return s, nil
}

// Close closes the idle connections. Call it after all reads have returned.
func (s *Source) Close() error {
	s.pool.dropIdle()
	return nil
}

const describeSQL = `SELECT name, is_cdc_enabled, collation_name FROM sys.databases WHERE name = DB_NAME()`

// Describe identifies the database, and fails if CDC is not enabled for it.
func (s *Source) Describe(ctx context.Context) (source.Database, error) {
	database, enabled, err := s.identify(ctx)
	if err == nil && !enabled {
		return source.Database{}, fmt.Errorf("change data capture is not enabled for database %q (a restore without KEEP_CDC also turns it off); "+
			"`ctcast setup-sql` prints the script, or a sysadmin can run: USE %s; EXEC sys.sp_cdc_enable_db; then sys.sp_cdc_enable_table for each table. "+
			"Tables that were published before then need `ctcast snapshot`", database.Name, mssqlclient.QuoteName(database.Name))
	}
	return database, err
}

func (s *Source) identify(ctx context.Context) (_ source.Database, cdcEnabled bool, _ error) {
	var row record
	var status recovery
	err := s.pool.do(ctx, func(c *conn) (err error) {
		row, err = c.queryRow(describeSQL)
		if err == nil {
			status, err = c.recoveryStatus()
		}
		return err
	})
	switch {
	case err != nil:
		return source.Database{}, false, err
	case row == nil:
		return source.Database{}, false, errors.New("the login cannot see its database in sys.databases; grant it CONNECT on the database")
	}
	return source.Database{
		Connector:   "sqlserver",
		Name:        row.text(0),
		Lineage:     status.family,
		CommitBytes: lsnBytes,
		RowBytes:    rowBytes,
		Filters:     true,

		IgnoresAccents: strings.Contains(row.text(2), "_AI"),
		Advice: source.Advice{
			Start: "check that SQL Server Agent and the capture job are running",
			Fence: "on an idle database this can take five minutes, unless the login may see the capture job's scans (VIEW DATABASE STATE); " +
				"in an availability group, check that no secondary is behind, and write to a captured table or grant that right (on a secondary, VIEW SERVER STATE)",
			Retention: retentionRemedy,
		},
	}, row.bool(1), nil
}
