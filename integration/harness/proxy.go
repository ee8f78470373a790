package harness

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes TCP connections from a loopback port to a server, until the
// test makes the network fail. Its methods are safe for concurrent use.
type Proxy struct {
	// URL is what to give ctcast in place of the server's own address.
	URL string

	listener net.Listener
	target   string
	relay    func(*link)
	running  sync.WaitGroup
	lost     atomic.Int64

	mu    sync.Mutex
	fault fault
	// refusals is how many more new connections are closed at once.
	refusals int
	links    map[*link]struct{}
}

type fault int

const (
	healthy fault = iota
	refusing
	losingAll
	losingReplies
)

// link is one connection through the proxy.
type link struct {
	client, server net.Conn
	// toServer and toClient lose what the present fault says.
	toServer, toClient io.Writer
}

func (l *link) cut() {
	_ = l.client.Close() // fails only if it is cut already
	_ = l.server.Close()
}

// NewProxy starts a proxy to a host and port. Its URL is its own host and port.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := listen(t, target)
	p.serve(t, relayBytes)
	return p
}

// ProxySource starts a proxy to the database, for use as --source.
func (e *Env) ProxySource() *Proxy {
	e.t.Helper()
	return e.proxyURL(e.SourceURL)
}

// ProxyRegistry starts a proxy to the registry, for use as --registry.
func (e *Env) ProxyRegistry() *Proxy {
	e.t.Helper()
	return e.proxyURL(e.RegistryURL)
}

func (e *Env) proxyURL(address string) *Proxy {
	e.t.Helper()
	u, err := url.Parse(address)
	e.must(err, "parse a server's URL")
	if u.Port() == "" {
		u.Host += ":1433" // only a real SQL Server's can be missing
	}
	p := NewProxy(e.t, u.Host)
	u.Host = p.URL
	p.URL = u.String()
	return p
}

// Cut closes the present connections. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutAll()
}

// Refuse closes the present connections, and new ones at once, until Heal.
func (p *Proxy) Refuse() { p.set(refusing) }

// RefuseNext closes the next few new connections at once.
func (p *Proxy) RefuseNext(few int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusals = few
}

// BlackHole keeps connections open but loses all data, until Heal.
func (p *Proxy) BlackHole() { p.set(losingAll) }

// DropReplies delivers requests but loses what the server sends, until Heal.
func (p *Proxy) DropReplies() { p.set(losingReplies) }

// Heal ends a fault, and closes the connections that may have lost data to it.
func (p *Proxy) Heal() { p.set(healthy) }

// LostBytes returns how much BlackHole and DropReplies have swallowed.
func (p *Proxy) LostBytes() int64 { return p.lost.Load() }

func (p *Proxy) set(next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault != healthy || next == refusing {
		p.cutAll()
	}
	p.fault = next
}

func (p *Proxy) cutAll() {
	for l := range p.links {
		l.cut()
	}
}

func listen(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	return &Proxy{URL: listener.Addr().String(), listener: listener, target: target, links: map[*link]struct{}{}}
}

func (p *Proxy) serve(t testing.TB, relay func(*link)) {
	p.relay = relay
	p.running.Go(func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.connect(client) })
		}
	})
	t.Cleanup(func() {
		if err := p.listener.Close(); err != nil {
			t.Errorf("close the proxy: %v", err)
		}
		p.Refuse()
		p.running.Wait()
	})
}

func (p *Proxy) connect(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close() // which is how the client learns of it
		return
	}
	l := &link{client: client, server: server,
		toServer: lossyWriter{p, server, false}, toClient: lossyWriter{p, client, true}}
	defer l.cut()
	if p.admit(l) {
		p.relay(l)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusals > 0 {
		p.refusals--
		return false
	}
	if p.fault != refusing {
		p.links[l] = struct{}{}
	}
	return p.fault != refusing
}

// relayBytes copies both ways until either side leaves, which is no error.
func relayBytes(l *link) {
	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(l.toClient, l.server)
		l.cut()
	})
	_, _ = io.Copy(l.toServer, l.client)
	l.cut()
	replies.Wait()
}

type lossyWriter struct {
	proxy   *Proxy
	to      io.Writer
	replies bool
}

func (w lossyWriter) Write(b []byte) (int, error) {
	w.proxy.mu.Lock()
	now := w.proxy.fault
	w.proxy.mu.Unlock()
	if now == losingAll || now == losingReplies && w.replies {
		w.proxy.lost.Add(int64(len(b)))
		return len(b), nil
	}
	return w.to.Write(b)
}
