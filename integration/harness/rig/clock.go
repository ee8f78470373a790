package rig

import (
	"sync/atomic"
	"time"
)

// Clock is a server's clock that a test sets forward or back.
type Clock struct{ ahead atomic.Int64 }

func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *Clock) Set(to time.Time) { c.ahead.Store(int64(time.Until(to))) }
