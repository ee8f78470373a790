package cli

import (
	"log/slog"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/source/openedge"
)

func openOpenEdge(settings *config.Settings, logger *slog.Logger) (database, error) {
	if err := settings.RefuseSQLServerOptions(); err != nil {
		return nil, UsageError(err)
	}
	cfg, connection := settings.OpenEdge, settings.Source
	cfg.URL = connection.URL
	cfg.Password = connection.Password
	cfg.Timeout = connection.Timeout
	cfg.Connections = connection.Connections
	cfg.Logger = logger
	opened, err := openedge.New(cfg)
	if err != nil {
		return nil, UsageError(err)
	}
	return opened, nil
}
