// Package openedge reads the change tables of Progress OpenEdge's Change Data
// Capture, through the SQL broker and Progress's ODBC driver.
//
// Each table numbers its changes when they are written, not when they commit. So
// a number that is missing may still appear, and nothing after it is read until
// every transaction that could own it has ended.
//
// An update records only the fields that it changes and the identifying ones. The
// others are filled in from the row's other changes and from the table.
package openedge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Config says how to reach one database. Only URL is required.
type Config struct {
	// URL is openedge://user@host:port/database, or openedge://user@?dsn=name.
	// Its options go to the ODBC driver, which ?driver= names.
	URL string
	// Password replaces that of the URL.
	Password string
	// Timeout is how long the server may be silent; by default a minute.
	Timeout time.Duration
	// Connections caps the pool, at 8 by default.
	Connections int
	// FixedKeys are names or globs of the tables whose keys never change. Only
	// those may have a policy of level 2.
	FixedKeys []string
	// HoleDelay, unless zero, is how long a missing number is waited for, in place
	// of asking _Trans. A longer transaction then causes a gap.
	HoleDelay time.Duration
	Logger    *slog.Logger
}

// presentRows is embedded under this name, so that Source gets its methods without an exported field.
type presentRows = sqlreader.Rows

// Source is one OpenEdge database. It implements source.Sequences, and is safe
// for concurrent use.
type Source struct {
	presentRows
	db  *sqlreader.DB
	cfg Config

	mu sync.Mutex
	// listed and frontiers are by capture id.
	listed    map[string]*definition
	frontiers map[string]*frontier

	watchers *watchers
}

// New checks the settings. It does not connect.
func New(cfg Config) (*Source, error) {
	cfg.Timeout, cfg.Connections = cmp.Or(cfg.Timeout, time.Minute), cmp.Or(cfg.Connections, 8)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	connection, err := connectionOf(cfg)
	if err != nil {
		return nil, err
	}
	pool, err := odbc.Open(connection)
	if err != nil {
		return nil, err
	}
	s := &Source{cfg: cfg, frontiers: map[string]*frontier{}, watchers: newWatchers(max(1, cfg.Connections/2))}
	s.db = sqlreader.New(pool, dialect, sqlreader.Options{Timeout: cfg.Timeout, Connections: cfg.Connections})
	s.presentRows = sqlreader.NewRows(s.db, func(capture *source.Capture) (sqlreader.Table, error) {
		d, err := s.definitionOf(capture)
		if err != nil {
			return sqlreader.Table{}, err
		}
		verify := func(ctx context.Context, _ source.Mark) error { return s.checkUnmasked(ctx, d.table) }
		return sqlreader.Table{Name: d.table.quoted(), Verify: verify}, nil
	})
	return s, nil
}

// Close closes the connections.
func (s *Source) Close() error {
	s.watchers.stop()
	return s.db.Close()
}

// Describe names the database, and checks that text passes the driver unaltered.
func (s *Source) Describe(ctx context.Context) (source.Database, error) {
	database := source.Database{Connector: "openedge", CommitBytes: sequenceBytes}
	name, err := s.db.QueryRow(ctx, `SELECT DB_NAME() FROM SYSPROGRESS.SYSCALCTABLE`, nil)
	if err != nil {
		return database, err
	}
	if name == nil {
		return database, errors.New("OpenEdge did not tell the database's name; check that --source is an OpenEdge SQL broker")
	}
	database.Name = name[0].Text()
	if err := s.checkEncoding(ctx); err != nil {
		return database, err
	}
	guid, err := s.db.QueryRow(ctx, `SELECT "_Db-guid" FROM `+databaseTable+` WHERE "_Db-local" = 1`, nil)
	if guid != nil {
		database.Lineage = guid[0].Text()
	}
	if sqlreader.Temporary(err) {
		return database, err
	}
	return database, nil
}

// CheckRowsVisible never fails. OpenEdge hides only other tenants' rows, and a
// multi-tenant table is not read at all.
func (*Source) CheckRowsVisible(context.Context, *source.Capture) error { return nil }
