package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/postgres"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/sqlite"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget/sqlserver"
)

// checkTargetExists refuses a file or folder that is missing, which opening might create.
func checkTargetExists(url string) error {
	scheme, path, _ := strings.Cut(url, ":")
	path = strings.TrimPrefix(strings.TrimPrefix(path, "file:"), "//")
	inBucket := strings.Contains(path, "://")
	local := strings.EqualFold(scheme, "sqlite") || strings.EqualFold(scheme, "delta") && !inBucket
	if !local {
		return nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return usagef("the target %q does not exist; give the one that `ctcast replay --to` fills", path)
	}
	return nil
}

// openTarget opens the store that a URL's scheme names.
func (a *app) openTarget(ctx context.Context, url string) (store target.Target, err error) {
	scheme, path, _ := strings.Cut(url, ":")
	path = strings.TrimPrefix(path, "//")
	// An unexpanded ~ would become a directory of that name, which is dangerous to remove.
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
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
		tightenHeap(1) // A batch waits in memory.
		store, err = delta.Open(ctx, url, a.logger(a.Stderr))
	default:
		return nil, usagef("a target starts with sqlserver://, postgres://, sqlite: or delta:, as in sqlite:shop.db, or is a SQL Server connection string")
	}
	if errors.Is(err, target.ErrURL) {
		err = UsageError(err)
	}
	return store, err
}
