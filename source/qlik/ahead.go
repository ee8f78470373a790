package qlik

import (
	"context"
	"sync"

	"github.com/ctcast/ctcast/source"
)

// readAhead reads a table's next page while the last one is checked and published.
// It does so only while one table has the backlog to itself, as several are read at
// once anyway, and so it holds one page at most.
type readAhead struct {
	mu sync.Mutex
	// last is the capture that was read last.
	last *source.Capture
	next *pendingPage
}

type pendingPage struct {
	read   *pageRead
	cancel context.CancelFunc
	// err is set before done is closed.
	done chan struct{}
	err  error
}

func (p *pendingPage) drop() {
	if p != nil {
		p.cancel()
		<-p.done
	}
}

// take returns the page that begins where an unread one does, or nil.
func (a *readAhead) take(wanted *pageRead) *pendingPage {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.next
	if p == nil || p.read.table.capture.ID != wanted.table.capture.ID {
		return nil
	}
	a.next = nil
	if p.read.capture == wanted.capture && p.read.after == wanted.after && p.read.until == wanted.until {
		return p
	}
	p.drop()
	return nil
}

// start begins a read, which outlasts the call for the page before.
func (a *readAhead) start(ctx context.Context, r *pageRead, read func(context.Context) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	alone := a.last == r.capture
	a.last = r.capture
	if !alone {
		return
	}
	a.next.drop()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &pendingPage{read: r, cancel: cancel, done: make(chan struct{})}
	a.next = p
	go func() {
		defer close(p.done)
		defer cancel()
		p.err = read(ctx)
	}()
}

func (a *readAhead) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next.drop()
	a.next = nil
}

// fetch fills an unread page with its rows, which are not yet verified.
func (s *Source) fetch(ctx context.Context, r *pageRead, limit source.Limit) (err error) {
	read := func(ctx context.Context, r *pageRead) error {
		// The last sequence of a full result may lack rows, so it takes more than a pair to get on.
		const fewestRows = 3
		r.Decoder = s.db.NewDecoder()
		return s.readPage(ctx, r, max(fewestRows, s.db.RowsWithin(r.table.capture.ID, limit)), limit.Bytes)
	}
	next := *r
	if p := s.ahead.take(r); p != nil {
		defer context.AfterFunc(ctx, p.cancel)()
		<-p.done
		*r, err = *p.read, p.err
	} else {
		err = read(ctx, r)
	}
	s.db.Observe(r.table.capture.ID, r.rows, r.bytes())
	if err == nil && r.rows > 0 && r.through < r.until {
		next.after, next.through = r.through, r.through
		s.ahead.start(ctx, &next, func(ctx context.Context) error { return read(ctx, &next) })
	}
	return err
}
