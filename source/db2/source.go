// Package db2 reads the change-data (CD) tables of Db2's SQL Replication through
// IBM's ODBC driver, in the place of IBM's Apply program.
//
// Changes are read in the order of the log, up to the synchpoint that the
// Capture program has committed, and never by time: a commit's rows appear only
// when Capture reaches it. Every read is followed by a check that nothing was
// pruned from under it.
package db2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Config says how to reach one database.
type Config struct {
	// URL is db2://user@host:50000/database, or db2://user@/?dsn=NAME. Options
	// are keywords of IBM's driver; driver= gives its name, by default DB2.
	URL string
	// Password, if set, replaces the one in URL.
	Password string
	// ControlSchema holds Capture's control tables; by default ASN. As in SQL, it
	// is taken in upper case unless it is in double quotes.
	ControlSchema string
	// Subscriber is the name under which Purge reports its progress.
	Subscriber string
	// Exempt has names or globs of the tables whose masks and row permissions hide
	// nothing from the login. Any other table that has such rules is held.
	Exempt []string
	// TimeZone is that of Capture's times. Nil follows the server's offset.
	TimeZone *time.Location
	// Timeout is how long the server may be silent during a statement. The
	// default is one minute.
	Timeout time.Duration
	// Connections caps the pool, at 8 by default.
	Connections int
}

// presentRows is embedded under this name, so that Source gets its methods without an exported field.
type presentRows = sqlreader.Rows

// Source reads one database. It is safe for concurrent use.
type Source struct {
	presentRows
	db *sqlreader.DB

	user, controlSchema, subscriber string
	exempt                          []string
	zone                            *time.Location

	platform atomic.Pointer[platform]
	listing  atomic.Pointer[listing]
	observer observer
}

// New checks the settings. It neither connects nor loads the driver.
func New(cfg Config) (*Source, error) {
	if cfg.Timeout < 0 || cfg.Connections < 0 {
		return nil, errors.New("--source-timeout and --source-connections cannot be negative")
	}
	settings, err := odbc.ParseURL(cfg.URL, cfg.Password, odbc.Vendor{
		Example: "db2://user@host:50000/database", Driver: "DB2",
		Host: "HOSTNAME", Port: "PORT", Database: "DATABASE", DefaultPort: "50000",
		Defaults: []odbc.Attribute{{Key: "PROTOCOL", Value: "TCPIP"}},
		Quoting:  odbc.Verbatim, OwnDataSources: true,
		Install: "install the IBM Data Server Driver for ODBC and CLI, and register its lib/libdb2.so in odbcinst.ini as [DB2]",
	})
	if err != nil {
		return nil, err
	}
	settings.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	pool, err := odbc.Open(settings)
	if err != nil {
		return nil, err
	}
	s := &Source{
		db:            sqlreader.New(pool, sqlreader.Dialect{Name: "Db2", Explain: explain}, sqlreader.Options{Timeout: cfg.Timeout, Connections: cfg.Connections}),
		controlSchema: identifier(cmp.Or(cfg.ControlSchema, "ASN")), subscriber: cmp.Or(cfg.Subscriber, "ctcast"),
		exempt: cfg.Exempt, zone: cfg.TimeZone,
	}
	if address, err := url.Parse(strings.TrimSpace(cfg.URL)); err == nil {
		s.user = address.User.Username()
	}
	s.presentRows = sqlreader.NewRows(s.db, s.locate)
	return s, nil
}

// Close closes the connections.
func (s *Source) Close() error { return s.db.Close() }

// identifier reads a name as Db2 would.
func identifier(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.ToUpper(name)
}

// control returns the quoted name of a control table, given what follows IBMSNAP_.
func (s *Source) control(table string) string { return s.db.Qualify(s.controlSchema, "IBMSNAP_"+table) }

// Describe identifies the database, and fails if it has no control tables.
func (s *Source) Describe(ctx context.Context) (source.Database, error) {
	described, err := s.identify(ctx)
	if err == nil {
		_, err = s.progress(ctx)
	}
	return described, err
}

func (s *Source) identify(ctx context.Context) (source.Database, error) {
	record, err := s.db.QueryRow(ctx, `SELECT CURRENT SERVER FROM SYSIBM.SYSDUMMY1`, nil)
	if record == nil {
		return source.Database{}, cmp.Or(err, errNoDummy)
	}
	return source.Database{
		Connector: "db2", Name: record[0].Text(), CommitBytes: sequenceBytes, RowBytes: sequenceBytes,
		Advice: source.Advice{
			Start:     "check that the Capture program runs, and has had the CAPSTART signal from `ctcast setup-sql`",
			Fence:     "that takes about one COMMIT_INTERVAL, if the Capture program runs",
			Retention: retentionRemedy,
		},
	}, nil
}

var errNoDummy = errors.New("SYSIBM.SYSDUMMY1 has no row; check that --source leads to Db2")

// explain tells apart, by their SQLCODE, the errors whose SQLSTATE misleads.
func explain(err error) error {
	var failed *odbc.Error
	if !errors.As(err, &failed) {
		return nil
	}
	switch failed.Native {
	case -30082, -1403, -1060:
		return fmt.Errorf("the login to Db2 was refused: %w; check the user and the password", err)
	case -1531:
		return fmt.Errorf("IBM's driver does not know the data source: %w; define it in db2cli.ini or db2dsdriver.cfg in the driver's cfg folder, "+
			"as the driver does not read odbc.ini", err)
	case -30061, -1013:
		return fmt.Errorf("the database was not found: %w; check its name in --source, which on z/OS is the location", err)
	case -1598, -8002:
		return fmt.Errorf("the driver is not licensed for this server: %w; z/OS needs a Db2 Connect licence", err)
	case -551, -552:
		return source.Errorf(source.ErrUnreadable, "Db2: %w", err)
	case -4743:
		return fmt.Errorf("the driver's packages are bound for an older Db2: %w; bind them with APPLCOMPAT V12R1M500 or higher, "+
			"or name a collection of such packages with ?CurrentPackageSet=", err)
	case -668:
		return sqlreader.Refusal(fmt.Errorf("the table is pending a REORG, a LOAD or SET INTEGRITY, which must be run: %w", err))
	case -1224, -1032, -30108:
		return source.Errorf(source.ErrUnavailable, "Db2 cannot be reached: %w", err)
	}
	return nil
}

// forControl explains the failure of a statement on the control tables, which
// concerns the whole database.
func (s *Source) forControl(err error) error {
	var cause *odbc.Error
	switch {
	case !errors.As(err, &cause):
		return err
	case errors.Is(err, source.ErrCatalogChanged):
		return fmt.Errorf("schema %q lacks the control tables of SQL Replication: %w; name their schema with --db2-control-schema "+
			"(Debezium's is ASNCDC), or create them with asnclp", s.controlSchema, cause)
	case errors.Is(err, source.ErrUnreadable):
		return fmt.Errorf("the login may not read Capture's control tables or the catalog: %w; `ctcast setup-sql` prints the grants if an administrator runs it", cause)
	}
	return err
}
