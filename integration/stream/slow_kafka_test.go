package stream_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// narrowLink stands for a slow link to Kafka, without depending on the machine's
// speed: a transaction that is over its limit gets no answer.
type narrowLink struct {
	limit, sent, largest atomic.Int64
}

func (l *narrowLink) swallows(request kmsg.Request) bool {
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		for _, topic := range request.Topics {
			for _, partition := range topic.Partitions {
				l.sent.Add(int64(len(partition.Records)))
			}
		}
		return l.sent.Load() > l.limit.Load()
	case *kmsg.EndTxnRequest:
		l.largest.Store(max(l.largest.Load(), l.sent.Swap(0)))
	case *kmsg.InitProducerIDRequest:
		l.sent.Store(0)
	}
	return false
}

func TestSlowKafkaGetsSmallerBatchesThatGrowAgain(t *testing.T) {
	// The values do not compress.
	const fill = "INSERT dbo.blobs SELECT value, NEWID(), NEWID() FROM GENERATE_SERIES(@p1, @p1 + 7999)"
	const limit = 200 << 10
	for name, loaded := range map[string]bool{"a backlog": false, "a load": true} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, harness.FakeKafka())
			r.Exec("CREATE TABLE dbo.blobs (id int PRIMARY KEY, a uniqueidentifier, b uniqueidentifier)")
			if loaded {
				r.Exec(fill, 1)
			}
			r.EnableCDC("dbo.blobs")
			if !loaded {
				r.CatchUp()
				r.Exec(fill, 1)
			}
			var link narrowLink
			link.limit.Store(limit)
			r.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				r.Fake.KeepControl()
				return nil, nil, link.swallows(request)
			})
			running := r.Stream("--transaction-timeout", "3s")
			r.AwaitCaughtUp()
			r.WantText(running.Stderr(), "batches are smaller")

			link.limit.Store(1 << 30)
			first := 1
			r.Await("a commit above the old limit", func() bool {
				first += 8000
				r.Exec(fill, first)
				r.AwaitCaughtUp()
				return link.largest.Load() > limit
			})
			if events := len(r.Records(r.Topic("dbo.blobs"))); events != first+7999 {
				t.Fatalf("the topic has %d events of %d", events, first+7999)
			}
		})
	}
}
