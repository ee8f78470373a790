// Package sqlserver is the SQL Server dialect of sqltarget. Rows travel by bulk
// copy to a temporary table, and from there by one statement to their own.
package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// silenceLimit ends a connection that has gone dead. It must outlast an ALTER
// TABLE, and a wait for another replayer's batch.
const silenceLimit = 15 * time.Minute

// sessionSQL overrides the server's user options: a value that does not fit is
// an error, and one that leaves the transaction open.
const sessionSQL = `SET ANSI_WARNINGS, ANSI_PADDING, ANSI_NULL_DFLT_ON, ARITHABORT ON; SET XACT_ABORT, NOCOUNT OFF; SET TEXTSIZE 2147483647`

const databaseSQL = `SELECT d.name, CAST(COLLATIONPROPERTY(d.name, 'CodePage') AS int), CASE WHEN N'a' = N'A' THEN 1 ELSE 0 END,
	(SELECT COUNT(*) FROM sys.types WHERE name = N'json' AND is_user_defined = 0)
FROM (SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)) AS name) AS d`

// dialect holds what it needs to know of one database.
type dialect struct {
	collation            collation
	ignoresCase, hasJSON bool
}

var (
	_ sqltarget.KeyIndexer = (*dialect)(nil)
	_ sqltarget.Collator   = (*dialect)(nil)
	_ sqltarget.Capturer   = (*dialect)(nil)
)

// Open connects to the database that a connection string names. A password that
// is not empty replaces the URL's.
func Open(ctx context.Context, url, password string) (target.Target, error) {
	client, err := mssqlclient.New(mssqlclient.Settings{
		Text: url, Name: "the target URL", Password: password, PasswordFlag: "--target-password", SessionSQL: sessionSQL,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", target.ErrURL, err)
	}
	pool := sql.OpenDB(connector{client})
	d := &dialect{}
	err = pool.QueryRowContext(ctx, databaseSQL).Scan(&d.collation.name, &d.collation.codePage, &d.ignoresCase, &d.hasJSON)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connect to the target: %w", d.Explain(err)), pool.Close())
	}
	return sqltarget.Open(ctx, pool, d)
}

// connector explains a failure to connect, whenever the pool meets one.
type connector struct{ client *mssqlclient.Client }

func (connector) Driver() driver.Driver { return &mssql.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.client.Connect(ctx, &net.Dialer{}, silenceLimit)
	if err == nil {
		return conn, nil
	}
	if failed, ok := errors.AsType[*mssqlclient.ConnectError](err); ok && failed.Temporary {
		return nil, &failure{err.Error(), target.ErrUnavailable}
	}
	return nil, &failure{text: err.Error()}
}
