package cli

import (
	"log/slog"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// database is what the commands need of any kind of source.
type database interface {
	source.Source
	source.Purger
	Close() error
}

// openSource checks the source's settings. It does not connect.
func openSource(settings *config.Settings, logger *slog.Logger) (database, error) {
	if settings.SourceKind == config.QlikKind {
		return openQlik(settings)
	}
	switch settings.Source.Scheme() {
	case "db2":
		return openDb2(settings)
	case "openedge":
		return openOpenEdge(settings, logger)
	}
	connection := settings.SQLServerConnection()
	connection.Logger = logger
	opened, err := sqlserver.New(connection)
	if err != nil {
		return nil, UsageError(err)
	}
	return opened, nil
}
