package integration_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

const commitBatchRows, commitBacklog = 10, 600

// newBacklogRig leaves many small batches of dbo.orders to be published.
func newBacklogRig(t *testing.T) streamRig {
	t.Helper()
	r := newStreamRig(t)
	r.createNumbered("dbo.orders")
	r.Set("batch-rows", strconv.Itoa(commitBatchRows))
	r.Set("partitions", "1")
	r.CatchUp()
	r.insertIDs("dbo.orders", 1, commitBacklog)
	return r
}

// slowKafka returns brokers that take writes more slowly than batches are planned.
func (r streamRig) slowKafka() string {
	proxy := r.ProxyKafka()
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key == kmsg.Produce {
			time.Sleep(10 * time.Millisecond)
		}
		return harness.Deliver
	})
	return proxy.URL
}

func TestStreamSharesACommitAmongTheBatchesOfABacklog(t *testing.T) {
	t.Parallel()
	for _, most := range []int{1, 3} {
		t.Run(fmt.Sprint("at most ", most), func(t *testing.T) {
			r := newBacklogRig(t)
			r.CatchUp("--brokers", r.slowKafka(), "--batches-per-commit", strconv.Itoa(most))

			r.wantIDs("dbo.orders", 1, commitBacklog)
			sizes := map[int]int{}
			for _, event := range r.Events("dbo.orders") {
				sizes[event.MarkersBefore]++
			}
			if largest := slices.Max(slices.Collect(maps.Values(sizes))); largest != most*commitBatchRows {
				t.Errorf("the largest transaction has %d events, want %d", largest, most*commitBatchRows)
			}
		})
	}
}

func TestStreamCommitsASharedTransactionWhenToldToStop(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	r := newBacklogRig(t)
	r.Capture()
	running := r.Start("run", "--brokers", r.slowKafka(), "--batches-per-commit", "1000", "--transaction-timeout", "10m")
	topic := r.Topic("dbo.orders")
	r.Await("a second batch", func() bool { return len(r.UncommittedRecords(topic)) > commitBatchRows })
	running.Stop()
	if r.TransactionOpen() {
		t.Fatal("a transaction was left open, which blocks consumers")
	}
	if written, committed := len(r.UncommittedRecords(topic)), len(r.Records(topic)); written != committed {
		t.Errorf("%d events were written, and %d committed", written, committed)
	}
	r.CatchUp()
	r.wantIDs("dbo.orders", 1, commitBacklog)
}
