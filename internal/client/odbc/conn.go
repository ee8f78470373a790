package odbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"
)

// conn is a connection with its one statement handle.
type conn struct {
	api       *api
	connector *connector

	env, handle uintptr
	// stmt is also read in order to cancel a call.
	stmt      atomic.Uintptr
	connected bool
	// pinned holds the memory whose addresses the statement keeps.
	pinned runtime.Pinner
	// buffer takes the values of a fetch.
	buffer []byte
	// spare is the memory of the last result's batches.
	spare batch
	// calls is nil until the first call.
	calls chan func()

	broken    atomic.Bool
	abandoned bool
	reading   bool
}

// run does work that calls the driver. A call into C cannot be interrupted, and
// on a dead link a driver cannot cancel it either. So it is made by another
// goroutine, which is left behind with the connection if the wait ends first.
func (c *conn) run(ctx context.Context, work func() error) error {
	if c.abandoned {
		return &Error{State: stateNoLink, Message: "the connection was given up", Broken: true}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var expired <-chan time.Time
	if c.connector.Timeout > 0 {
		expired = time.After(c.connector.Timeout)
	}
	done := make(chan error, 1)
	if c.calls == nil {
		c.calls = make(chan func())
		go callOnOneThread(c.calls)
	}
	c.calls <- func() { done <- work() }
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		c.abandon(done)
		return ctx.Err()
	case <-expired:
		c.abandon(done)
		return &Error{State: stateTimeout, Message: fmt.Sprintf("the database did not answer within %s", c.connector.Timeout), Broken: true}
	}
}

// callOnOneThread bounds a driver's memory: malloc keeps an arena for each thread,
// which stays about as large as the largest result that the thread has fetched.
func callOnOneThread(calls <-chan func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for call := range calls {
		call()
	}
}

// abandon cancels the running call, if any, and frees the connection once that
// has returned. The channel is closed then.
func (c *conn) abandon(running <-chan error) <-chan struct{} {
	freed := make(chan struct{})
	if c.abandoned {
		close(freed)
		return freed
	}
	c.abandoned = true
	if c.calls != nil {
		close(c.calls)
	}
	go func() {
		defer close(freed)
		// A cancellation that overtakes its statement is lost, so it is repeated.
		for pause := 100 * time.Millisecond; running != nil; pause = min(2*pause, time.Minute) {
			if stmt := c.stmt.Load(); stmt != 0 {
				c.api.cancel.call(stmt)
			}
			select {
			case <-running: //nolint:errcheck // nobody waits for the call's outcome
				running = nil
			case <-time.After(pause):
			}
		}
		c.free()
	}()
	return freed
}

func (c *conn) allocate(kind, parentKind, parent uintptr) (handle uintptr, err error) {
	err = c.check(c.api.allocHandle.call(kind, parent, uintptr(unsafe.Pointer(&handle))), parentKind, parent)
	return handle, err
}

// connect gives each connection an environment, so that none shares a lock
// with one that hangs.
func (c *conn) connect(connection string) (err error) {
	c.env, err = c.allocate(handleEnv, handleEnv, 0)
	if err != nil {
		return err
	}
	if err := c.check(c.api.setEnvAttr.call(c.env, attrVersion, version3, 0), handleEnv, c.env); err != nil {
		return err
	}
	c.handle, err = c.allocate(handleConn, handleEnv, c.env)
	if err != nil {
		return err
	}
	if timeout := c.connector.Timeout; timeout > 0 {
		// This only frees the thread of an attempt that run has given up.
		c.api.setConnectAttr.call(c.handle, attrLoginTimeout, uintptr(min(timeout.Seconds()+2, math.MaxInt16)), 0)
	}
	const noPrompt = 0
	text := widen(connection)
	if err := c.checkConn(c.api.driverConnect.call(c.handle, 0, uintptr(unsafe.Pointer(&text[0])), units(text), 0, 0, 0, noPrompt)); err != nil {
		return err
	}
	c.connected = true
	// A driver or data source may default to dirty reads, or to manual commits.
	if err := c.setMode(readCommitted, true); err != nil {
		return err
	}
	stmt, err := c.allocate(handleStmt, handleConn, c.handle)
	c.stmt.Store(stmt)
	return err
}

func (c *conn) setMode(isolation uintptr, autocommit bool) error {
	if err := c.checkConn(c.api.setConnectAttr.call(c.handle, attrIsolation, isolation, 0)); err != nil {
		return err
	}
	var on uintptr
	if autocommit {
		on = 1
	}
	return c.checkConn(c.api.setConnectAttr.call(c.handle, attrAutocommit, on, 0))
}

func (c *conn) free() {
	if stmt := c.stmt.Load(); stmt != 0 {
		c.api.freeHandle.call(handleStmt, stmt)
	}
	if c.connected {
		c.api.endTran.call(handleConn, c.handle, rollback)
		c.api.disconnect.call(c.handle)
	}
	if c.handle != 0 {
		c.api.freeHandle.call(handleConn, c.handle)
	}
	if c.env != 0 {
		c.api.freeHandle.call(handleEnv, c.env)
	}
	c.pinned.Unpin()
}

// Close waits only briefly, as disconnecting over a dead link never ends.
func (c *conn) Close() error {
	select {
	case <-c.abandon(nil):
	case <-time.After(time.Second):
	}
	return nil
}

func (c *conn) IsValid() bool { return !c.abandoned && !c.broken.Load() }

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	var isolation uintptr
	switch level := sql.IsolationLevel(options.Isolation); level {
	case sql.LevelDefault, sql.LevelReadCommitted:
		isolation = readCommitted
	case sql.LevelRepeatableRead:
		isolation = repeatableRead
	case sql.LevelSerializable:
		isolation = serializable
	default:
		return nil, fmt.Errorf("isolation level %s is not offered through ODBC", level)
	}
	if err := c.run(ctx, func() error { return c.setMode(isolation, false) }); err != nil {
		c.broken.Store(true)
		return nil, err
	}
	return transaction{c}, nil
}

type transaction struct{ conn *conn }

func (t transaction) Commit() error   { return t.end(commit) }
func (t transaction) Rollback() error { return t.end(rollback) }

func (t transaction) end(how uintptr) error {
	c := t.conn
	return c.run(context.Background(), func() error {
		err := c.checkConn(c.api.endTran.call(handleConn, c.handle, how))
		if err != nil || c.setMode(readCommitted, true) != nil {
			c.broken.Store(true)
		}
		return err
	})
}
