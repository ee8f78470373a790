package rig

import (
	"sync/atomic"
	"time"
)

// Clock is a server's clock that a test sets forward or back.
type Clock struct{ ahead atomic.Int64 }

// Now returns the clock's time. Pass it as sqlsim.Options.Now.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Set moves the clock to a time, from which it runs on.
func (c *Clock) Set(to time.Time) { c.ahead.Store(int64(time.Until(to))) }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }
