package sqlserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// pool lends connections, the most recently used first, since that one has
// usually confirmed the current window already.
type pool struct {
	client  *mssqlclient.Client
	silence time.Duration
	slots   chan struct{}
	proofs  *proofs
	// family is the first that a connection showed. do works on no database of another.
	family atomic.Pointer[string]
	mu     sync.Mutex
	idle   []*conn
}

func newPool(client *mssqlclient.Client, silence time.Duration, size int, logger *slog.Logger) *pool {
	return &pool{client: client, silence: silence, slots: make(chan struct{}, size), proofs: newProofs(logger)}
}

// do runs work on one connection, and again if the server says that a second
// try may help. So work must not keep results from an earlier call.
func (p *pool) do(ctx context.Context, work func(*conn) error) error {
	const tries = 3
	return p.doTrying(ctx, tries, work)
}

func (p *pool) doTrying(ctx context.Context, tries int, work func(*conn) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for try := 1; ; try++ {
		err := p.once(ctx, work)
		if try == tries || !retriesAtOnce(err) {
			return orUnavailable(err)
		}
		if err := backoff.Sleep(ctx, time.Duration(try)*50*time.Millisecond); err != nil {
			return err
		}
	}
}

// doPatiently runs work on a connection of its own, outside the pool's limit,
// that waits for locks and answers for as long as the server is there.
func (p *pool) doPatiently(ctx context.Context, work func(*conn) error) error {
	c, err := p.connect(ctx, 0)
	if err == nil {
		defer c.close()
		defer context.AfterFunc(ctx, c.sockets.cut)()
		err = c.exec(`SET LOCK_TIMEOUT -1`)
		if err == nil {
			err = work(c)
		}
	}
	return cmp.Or(ctx.Err(), orUnavailable(err))
}

// doAtLength is do for a statement that sends nothing until it ends. If the silence limit
// cuts it, it runs again without one. A server that is really gone fails that login.
func (p *pool) doAtLength(ctx context.Context, work func(*conn) error) error {
	if err := p.do(ctx, work); !isBrokenLink(err) {
		return err
	}
	return p.doWithoutSilenceLimit(ctx, work)
}

// doWithoutSilenceLimit is doPatiently with the usual short wait for locks.
func (p *pool) doWithoutSilenceLimit(ctx context.Context, work func(*conn) error) error {
	return p.doPatiently(ctx, func(c *conn) error {
		if err := c.exec(sessionSQL); err != nil {
			return err
		}
		return work(c)
	})
}

func (p *pool) once(ctx context.Context, work func(*conn) error) error {
	c, err := p.take(ctx)
	if err == nil {
		stop := context.AfterFunc(ctx, c.sockets.cut)
		err = p.checkFamily(c)
		if err == nil {
			err = work(c)
		}
		uncut := stop()
		// After a failed statement there may be unread packets.
		_, failed := errors.AsType[*statementError](err)
		reusable := uncut && !failed && c.session.IsValid() && !c.wornOut()
		if reusable {
			p.put(c)
		} else {
			c.close()
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, source.ErrUnavailable) {
		p.dropIdle() // they are likely as dead, or on the same lagging replica
	}
	return err
}

// checkFamily fails if another database has taken the name. Its history would pass for that
// of a restored copy, which a snapshot then loads into the former one's topics.
func (p *pool) checkFamily(c *conn) error {
	status, err := c.recoveryStatus()
	if err != nil || status.family == "" {
		return err
	}
	p.family.CompareAndSwap(nil, &c.recovery.family)
	if status.family != *p.family.Load() {
		return errors.New("another database has taken the name of the one that was being read; the pipeline's next start says how to go on")
	}
	return nil
}

func (p *pool) take(ctx context.Context) (*conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	p.mu.Unlock()
	return p.connect(ctx, p.silence)
}

func (p *pool) connect(ctx context.Context, silence time.Duration) (*conn, error) {
	c, err := connect(ctx, p.client, silence)
	if err == nil {
		c.proofs = p.proofs
	}
	return c, err
}

// put also closes the connections that a burst of work has left over. They outlast the
// pause between two scans of the capture job.
func (p *pool) put(c *conn) {
	const keepFor = 15 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
	for c.idleSince.Sub(p.idle[0].idleSince) > keepFor {
		p.idle[0].close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *pool) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle = nil
}
