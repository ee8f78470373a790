package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/ctcast/ctcast/internal/mssqlclient"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/internal/target/delta"
	"github.com/ctcast/ctcast/internal/target/sqltarget/postgres"
	"github.com/ctcast/ctcast/internal/target/sqltarget/sqlite"
	"github.com/ctcast/ctcast/internal/target/sqltarget/sqlserver"
)

// openTarget opens the store that a URL's scheme names.
func (a *app) openTarget(ctx context.Context, url string) (store target.Target, err error) {
	scheme, path, _ := strings.Cut(url, ":")
	// It would become a directory called ~, which is dangerous to remove.
	if path = strings.TrimPrefix(path, "//"); path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		return nil, usagef("the shell leaves a ~ inside a target as it is; write the whole path, or $HOME in its place")
	}
	if mssqlclient.IsConnectionString(url) {
		scheme = "sqlserver"
	}
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		store, err = postgres.Open(ctx, url, a.settings.Replay.Password)
	case "sqlserver":
		store, err = sqlserver.Open(ctx, url, a.settings.Replay.Password)
	case "sqlite":
		store, err = sqlite.Open(ctx, url)
	case "delta":
		store, err = delta.Open(ctx, url, a.logger(a.Stderr))
	default:
		return nil, usagef("a target starts with sqlserver://, postgres://, sqlite: or delta:, as in sqlite:shop.db, or is a SQL Server connection string")
	}
	if errors.Is(err, target.ErrURL) {
		err = UsageError(err)
	}
	return store, err
}
