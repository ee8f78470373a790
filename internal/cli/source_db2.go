package cli

import (
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/source/db2"
)

func openDb2(settings *config.Settings) (database, error) {
	if err := settings.RefuseSQLServerOptions(); err != nil {
		return nil, UsageError(err)
	}
	s := settings.Source
	opened, err := db2.New(db2.Config{
		URL: s.URL, Password: s.Password, TimeZone: s.TimeZone, Timeout: s.Timeout, Connections: s.Connections,
		ControlSchema: settings.Db2ControlSchema, Exempt: settings.Db2Exempt, Subscriber: settings.Pipeline.Name,
	})
	if err != nil {
		return nil, UsageError(err)
	}
	return opened, nil
}
