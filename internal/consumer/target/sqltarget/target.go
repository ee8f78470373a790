package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
)

const batchInterval = 500 * time.Millisecond

// database is the target.Target of any dialect.
type database struct {
	pool    *sql.DB
	dialect Dialect
	// hasMetadata is set once the progress table and the load log are known to exist.
	hasMetadata bool
}

// Open checks that the database answers, and returns it as a target, which owns
// the pool. If it fails, the pool is closed.
func Open(ctx context.Context, pool *sql.DB, dialect Dialect) (target.Target, error) {
	if err := pool.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to the target: %w", dialect.Explain(err)), pool.Close())
	}
	return &database{pool: pool, dialect: dialect}, nil
}

func (d *database) Traits() target.Traits {
	return target.Traits{Atomic: true, Interval: batchInterval}
}

func (d *database) Close() error { return d.pool.Close() }

// explain says what was being done when the driver failed. It returns nil for nil.
func (d *database) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, d.dialect.Explain(err))
}

// Query runs a statement, and calls each for every row of its result.
func Query(ctx context.Context, db Querier, each func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err has reported what went wrong
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// shapeError returns a target.ErrShape.
func shapeError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", target.ErrShape, fmt.Sprintf(format, args...))
}
