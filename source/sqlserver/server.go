package sqlserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
)

// Server lists the databases of a server.
type Server struct {
	pool *pool
	// sawAll says that the login has had the right to see every database.
	sawAll bool
}

// ListedDatabase is one of a server's user databases.
type ListedDatabase struct {
	Name string
	// Obstacle says why it cannot be published just now, or is empty.
	Obstacle string
}

// NewServer checks the settings. It will connect to the database that they name, or else to master.
func NewServer(cfg Config) (*Server, error) {
	settings := clientSettings(cfg)
	settings.DefaultDatabase = "master"
	client, err := mssqlclient.New(settings)
	if err != nil {
		return nil, err
	}
	return &Server{pool: newPool(client, cmp.Or(cfg.Timeout, time.Minute), 1, cmp.Or(cfg.Logger, slog.Default()))}, nil
}

// Close closes the connection. Call it after Databases has returned.
func (s *Server) Close() { s.pool.dropIdle() }

// A database snapshot has the change tables of its source, but never a new change. In Azure SQL
// Database, edition 5, master is a database apart, so its word on CDC is not relied on.
const databasesSQL = `SELECT name, state_desc, is_cdc_enabled, CAST(SERVERPROPERTY('EngineEdition') AS int) FROM sys.databases
WHERE name NOT IN (N'master', N'tempdb', N'model', N'msdb') AND source_database_id IS NULL ORDER BY name`

// Databases returns the user databases that the login can see. It fails while the login has lost the
// right to see them all, since they would seem to have been dropped. Only one goroutine may call it.
func (s *Server) Databases(ctx context.Context) ([]ListedDatabase, error) {
	databases, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	var seesAll bool
	err = s.pool.do(ctx, func(c *conn) error {
		row, err := c.queryRow(`SELECT COALESCE(HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW ANY DATABASE'), 0)`)
		seesAll = row != nil && row.int(0) == 1
		return err
	})
	if err != nil {
		return nil, err
	}
	if s.sawAll && !seesAll {
		return nil, errors.New("the login has lost VIEW ANY DATABASE; grant it again")
	}
	s.sawAll = seesAll
	return databases, nil
}

func (s *Server) list(ctx context.Context) (databases []ListedDatabase, err error) {
	const azureSQLDatabase = 5
	err = s.pool.do(ctx, func(c *conn) error {
		databases = nil
		return c.query(databasesSQL, nil, func(row record) error {
			listed := ListedDatabase{Name: row.text(0)}
			switch state := row.text(1); {
			case state != "ONLINE":
				listed.Obstacle = fmt.Sprintf("database %q is %s", listed.Name, strings.ToLower(strings.ReplaceAll(state, "_", " ")))
			case !row.bool(2) && row.int(3) != azureSQLDatabase:
				listed.Obstacle = fmt.Sprintf("change data capture is not enabled for database %q", listed.Name)
			}
			databases = append(databases, listed)
			return nil
		})
	})
	return databases, err
}
