// Package odbc is a database/sql driver for ODBC that needs no cgo. It loads the
// driver manager when the first connection is made.
//
// Nothing is rounded or shifted on the way: integers arrive as int64, floats as
// float64, bits as bool, and all else as bytes, which for text, decimals and
// times are UTF-8. Connections read committed data only.
package odbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"
)

// Config says how to reach one database.
type Config struct {
	// Attributes make up the connection string.
	Attributes []Attribute
	Quoting    Quoting
	// DataSourceDriver, unless empty, is asked for a data source that the driver
	// manager does not know.
	DataSourceDriver string
	// Timeout is how long one call of the driver may take; zero is for ever.
	Timeout time.Duration
	// Install tells the user how to get the driver, should it be missing.
	Install string
}

// Open checks the settings. It neither connects nor loads anything.
func Open(cfg Config) (*sql.DB, error) {
	text, err := connectionString(cfg.Attributes, cfg.Quoting)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(&connector{Config: cfg, text: text}), nil
}

type connector struct {
	Config
	text string
	// overflowed says that a value was once wider than its column was declared.
	overflowed atomic.Bool
}

func (c *connector) Driver() driver.Driver { return c }

func (c *connector) Open(string) (driver.Conn, error) {
	return nil, errors.New("an ODBC database is opened with odbc.Open")
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	api, err := loadManager()
	if err != nil {
		return nil, err
	}
	opened, err := c.connect(ctx, api, c.text)
	var failed *Error
	unknownDataSource := errors.As(err, &failed) && failed.State == stateNoDataSource
	if unknownDataSource && c.DataSourceDriver != "" {
		opened, err = c.connect(ctx, api, "DRIVER="+inBraces(c.DataSourceDriver)+";"+c.text)
	}
	if err != nil {
		return nil, c.explainConnect(err)
	}
	return opened, nil
}

func (c *connector) connect(ctx context.Context, api *api, text string) (*conn, error) {
	opened := &conn{api: api, connector: c}
	if err := opened.run(ctx, func() error { return opened.connect(text) }); err != nil {
		opened.abandon(nil)
		return nil, err
	}
	return opened, nil
}
