package cli

import (
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/source/qlik"
	"github.com/ctcast/ctcast/source/qlik/files"
)

func openQlik(settings *config.Settings) (database, error) {
	if settings.ReadsQlikFiles() {
		return openQlikFiles(settings)
	}
	switch settings.Source.Scheme() {
	case "postgres", "postgresql", "odbc":
		if err := settings.RefuseSQLServerOptions(); err != nil {
			return nil, UsageError(err)
		}
	}
	cfg := settings.Qlik
	cfg.Connection, cfg.Keys = settings.SQLServerConnection(), map[string][]string{}
	for pattern, table := range settings.Pipeline.TableSettings {
		cfg.Keys[pattern] = table.Key
	}
	opened, err := qlik.New(cfg)
	if err != nil {
		return nil, UsageError(err)
	}
	return opened, nil
}

func openQlikFiles(settings *config.Settings) (database, error) {
	if err := settings.RefuseSQLServerOptions(); err != nil {
		return nil, UsageError(err)
	}
	opened, err := files.New(settings.QlikFiles())
	if err != nil {
		return nil, UsageError(err)
	}
	return opened, nil
}
