package commit

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

func TestACommitWaitsUntilTheClientListsEveryPartition(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "users"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	written := []kafka.Span{{Topic: "orders"}, {Topic: "users"}}
	for _, span := range written {
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := awaitListed(brief, client, written)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("before the client knows %s, the wait gives %v", span.Topic, err)
		}
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: span.Topic}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	if err := awaitListed(t.Context(), client, written); err != nil {
		t.Error(err)
	}
}
