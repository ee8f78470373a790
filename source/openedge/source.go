// Package openedge reads the change tables of Progress OpenEdge's Change Data
// Capture, through the SQL broker and Progress's ODBC driver.
//
// Each table numbers its changes when they are written, not when they commit. So
// a number that is missing may still appear, and nothing after it is read until
// every transaction that could own it has ended.
package openedge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ctcast/ctcast/internal/odbc"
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
	// of asking _Trans. The changes of a longer transaction are then lost.
	HoleDelay time.Duration
	Logger    *slog.Logger
}

// presentRows lends its methods to Source without being an exported field of it.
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

var vendor = odbc.Vendor{
	Example: "openedge://user@host:port/database",
	Driver:  "Progress OpenEdge Wire Protocol",
	Host:    "HostName", Port: "PortNumber", Database: "Database",
	Defaults: []odbc.Attribute{{Key: "EnableTimestampWithTimezone", Value: "1"}},
	Install:  "install Progress's 64-bit ODBC driver, which comes with OpenEdge SQL Client Access",
}

// New checks the settings. It does not connect.
func New(cfg Config) (*Source, error) {
	cfg.Timeout, cfg.Connections = cmp.Or(cfg.Timeout, time.Minute), cmp.Or(cfg.Connections, 8)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	connection, err := odbc.ParseURL(cfg.URL, cfg.Password, vendor)
	if err != nil {
		return nil, err
	}
	if !has(connection, "DSN") && (!has(connection, vendor.Host) || !has(connection, vendor.Port)) {
		return nil, fmt.Errorf("the source's URL needs the host and port of the SQL broker, which has no default port, or ?dsn=; it should look like %s", vendor.Example)
	}
	connection.Timeout = cfg.Timeout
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
		return sqlreader.Table{Name: d.table.quoted()}, nil
	})
	return s, nil
}

func has(connection odbc.Config, keyword string) bool {
	return slices.ContainsFunc(connection.Attributes, func(a odbc.Attribute) bool { return strings.EqualFold(a.Key, keyword) })
}

// Close closes the connections.
func (s *Source) Close() error {
	s.watchers.stop()
	return s.db.Close()
}

// Describe names the database.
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
	guid, err := s.db.QueryRow(ctx, `SELECT "_Db-guid" FROM `+databaseTable+` WHERE "_Db-local" = 1`, nil)
	if guid != nil {
		database.Lineage = guid[0].Text()
	}
	if sqlreader.Passing(err) {
		return database, err
	}
	return database, nil
}

// CheckRowsVisible never fails, as OpenEdge has no filters on rows.
func (*Source) CheckRowsVisible(context.Context, *source.Capture) error { return nil }

// ReadChunk returns the first rows of a range. Most keys in OpenEdge allow the
// unknown value, which no range contains, so the last chunk looks for that.
func (s *Source) ReadChunk(ctx context.Context, query source.RowQuery) (source.Chunk, error) {
	chunk, err := s.presentRows.ReadChunk(ctx, query)
	if err != nil || !chunk.Done || query.Range.Until != "" {
		return chunk, err
	}
	d, err := s.definitionOf(query.Capture)
	if err != nil {
		return source.Chunk{}, err
	}
	for _, name := range query.Key {
		if d.table.field(name).mandatory {
			continue
		}
		statement := fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NULL FETCH FIRST 1 ROWS ONLY", d.table.quoted(), sqlreader.Quote(name))
		found, err := s.db.QueryRow(ctx, statement, nil)
		if err != nil {
			return source.Chunk{}, sqlreader.ForTable(err, d.table.quoted())
		}
		if found != nil {
			return source.Chunk{}, source.Errorf(source.ErrUnreadable, "key field %q holds the unknown value, which several rows may share; "+
				"give those rows a value, or choose another `key` under table-settings", name)
		}
	}
	return chunk, nil
}
