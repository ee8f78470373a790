package bench_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"
)

// relay passes connections on from a loopback port, and holds all data back for
// a while. It keeps reading meanwhile, so it does not limit bandwidth.
type relay struct {
	target string
	delay  time.Duration
	// kafka makes replies name the relay in place of the broker.
	kafka bool
	tape  *tape
	addr  string
}

// startRelay returns the relay's host and port.
func startRelay(tb testing.TB, r relay) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	r.addr = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(ctx, client) })
		}
	})
	tb.Cleanup(func() {
		cancel()
		must(tb, listener.Close())
		running.Wait()
	})
	return r.addr
}

func (r relay) serve(ctx context.Context, client net.Conn) {
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = client.Close() // which is how the client learns of it
		return
	}
	cut := func() {
		_ = client.Close() // fails only if it is cut already
		_ = server.Close()
	}
	defer context.AfterFunc(ctx, cut)()
	var requests, replies io.Reader = client, server
	if r.tape != nil {
		requests, replies = r.tape.record(client, server)
	}
	nextReply := chunks(replies)
	if r.kafka {
		nextReply = renamedFrames(replies, advertised(r.target), advertised(r.addr))
	}
	var replying sync.WaitGroup
	replying.Go(func() { r.pass(nextReply, client, cut) })
	r.pass(chunks(requests), server, cut)
	replying.Wait()
}

func (r relay) pass(next func() ([]byte, error), to io.Writer, cut func()) {
	const mostParcels = 1 << 14
	type parcel struct {
		data []byte
		due  time.Time
	}
	underway := make(chan parcel, mostParcels)
	go func() {
		defer close(underway)
		for data, err := next(); err == nil; data, err = next() {
			underway <- parcel{data, time.Now().Add(r.delay)}
		}
	}()
	for p := range underway {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			cut()
		}
	}
	cut()
}

func chunks(from io.Reader) func() ([]byte, error) {
	buffer := make([]byte, 256<<10)
	return func() ([]byte, error) {
		n, err := from.Read(buffer)
		return bytes.Clone(buffer[:n]), err
	}
}

// renamedFrames returns whole replies of Kafka, so that no address is split.
func renamedFrames(from io.Reader, broker, self []byte) func() ([]byte, error) {
	return func() ([]byte, error) {
		var frame bytes.Buffer
		if _, err := io.CopyN(&frame, from, 4); err != nil {
			return nil, err
		}
		_, err := io.CopyN(&frame, from, int64(binary.BigEndian.Uint32(frame.Bytes())))
		return bytes.ReplaceAll(frame.Bytes(), broker, self), err
	}
}

// advertised returns a loopback address as Kafka's replies spell it.
func advertised(addr string) []byte {
	parsed := netip.MustParseAddrPort(addr)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}
