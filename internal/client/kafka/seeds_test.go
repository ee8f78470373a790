package kafka

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSilentSeedsArePassedOver(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	// It accepts nothing, so connections stay in its backlog without an answer.
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	// Waiting for the first two in turn would outlast the greeting's timeout.
	mute := silent.Addr().String()
	client, err := Connect(t.Context(), []kgo.Opt{kgo.SeedBrokers(mute, mute, cluster.ListenAddrs()[0], mute)})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if seeds := client.SeedBrokers(); len(seeds) != 1 {
		t.Errorf("the client may still turn to %d seeds", len(seeds))
	}
}

// hangingUp reads a request and hangs up, as a balancer with a dead broker behind it does.
type hangingUp struct {
	net.Listener
	times *atomic.Int32
}

func (l hangingUp) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.times.Add(-1) < 0 {
			return conn, err
		}
		_, _ = conn.Read(make([]byte, 4096)) // unread bytes would make it a reset
		_ = conn.Close()
	}
}

func TestABrokerThatHangsUpAfterTheGreetingIsTriedAgain(t *testing.T) {
	var times atomic.Int32
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		return hangingUp{listener, &times}, err
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := Connect(t.Context(), []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	times.Store(2)
	if _, err := Spans(t.Context(), client, "t"); err != nil || times.Load() >= 0 {
		t.Errorf("got %v with %d hang-ups to go", err, times.Load()+1)
	}
}
