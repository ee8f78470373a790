package sqlserver

import (
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/internal/mssqlclient"
)

func sourceFlags() mssqlclient.Flags {
	return mssqlclient.Flags{URL: "--source", Password: "--source-password"}
}

func parseURL(raw, password string, timeout time.Duration) (msdsn.Config, error) {
	return sourceFlags().ParseURL(raw, password, timeout)
}
