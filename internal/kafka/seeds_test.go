package kafka

import (
	"net"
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
