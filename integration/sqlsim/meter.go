package sqlsim

import (
	"net"
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
)

// Meter counts the load that the clients of one Endpoint put on the server.
type Meter struct {
	roundTrips, bytes atomic.Int64
	work              engine.Work
	plans             *planCache
}

// NewMeter returns a meter that has counted nothing.
func NewMeter() *Meter { return &Meter{plans: newPlanCache()} }

// Load is a reading of a Meter. Its last three counts are like those of Stats.
type Load struct {
	// RoundTrips counts the times that the server began to answer.
	RoundTrips int64
	// BytesSent are those from the clients to the server.
	BytesSent                      int64
	Statements, Plans, RowsVisited int64
}

// Load returns the current counts.
func (m *Meter) Load() Load {
	return Load{
		RoundTrips: m.roundTrips.Load(), BytesSent: m.bytes.Load(),
		Statements: m.work.Statements.Load(), Plans: m.plans.size(), RowsVisited: m.work.RowsVisited.Load(),
	}
}

type meteredListener struct {
	net.Listener
	meter *Meter
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &meteredConn{Conn: conn, meter: l.meter}, nil
}

type meteredConn struct {
	net.Conn
	meter *Meter
	// asked says that the client has sent something since the server last did.
	asked atomic.Bool
}

func (c *meteredConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.meter.bytes.Add(int64(n))
	c.asked.Store(true)
	return n, err
}

func (c *meteredConn) Write(data []byte) (int, error) {
	if c.asked.Swap(false) {
		c.meter.roundTrips.Add(1)
	}
	return c.Conn.Write(data)
}
