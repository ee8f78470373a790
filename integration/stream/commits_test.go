package stream_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const commitBatchRows, commitBacklog = 10, 600

// newBacklogRig leaves many small batches of dbo.orders to be published.
func newBacklogRig(t *testing.T, rows int, options ...harness.Option) *rig.Rig {
	t.Helper()
	r := rig.NewStreaming(t, options...)
	r.CreateIDTables("dbo.orders")
	r.Set("batch-rows", strconv.Itoa(commitBatchRows))
	r.Set("partitions", "1")
	r.CatchUp()
	r.InsertIDs("dbo.orders", 1, rows)
	return r
}

// slowKafka returns brokers that take writes more slowly than batches are planned.
func slowKafka(r *rig.Rig, delay time.Duration) string {
	proxy := r.ProxyKafka()
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key == kmsg.Produce {
			time.Sleep(delay)
		}
		return harness.Deliver
	})
	return proxy.URL
}

func largestTransaction(r *rig.Rig) int {
	sizes := map[int]int{}
	for _, event := range r.Events("dbo.orders") {
		sizes[event.MarkersBefore]++
	}
	return slices.Max(slices.Collect(maps.Values(sizes)))
}

func TestStreamSharesACommitAmongTheBatchesOfABacklog(t *testing.T) {
	t.Parallel()
	for _, most := range []int{1, 3} {
		t.Run(fmt.Sprint("at most ", most), func(t *testing.T) {
			r := newBacklogRig(t, commitBacklog)
			r.CatchUp("--brokers", slowKafka(r, 10*time.Millisecond), "--batches-per-commit", strconv.Itoa(most))

			r.WantIDs("dbo.orders", 1, commitBacklog)
			if largest := largestTransaction(r); largest != most*commitBatchRows {
				t.Errorf("the largest transaction has %d events, want %d", largest, most*commitBatchRows)
			}
		})
	}
}

func TestStreamCommitsASharedTransactionWhenToldToStop(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	r := newBacklogRig(t, commitBacklog)
	r.Capture()
	running := r.Start("run", "--brokers", slowKafka(r, 10*time.Millisecond), "--batches-per-commit", "1000", "--transaction-timeout", "10m")
	topic := r.Topic("dbo.orders")
	// The first batch is committed alone.
	r.Await("a third batch", func() bool { return len(r.UncommittedRecords(topic)) > 2*commitBatchRows })
	running.Stop()
	if r.TransactionOpen() {
		t.Fatal("a transaction was left open, which blocks consumers")
	}
	if written, committed := len(r.UncommittedRecords(topic)), len(r.Records(topic)); written != committed {
		t.Errorf("%d events were written, and %d committed", written, committed)
	}
	r.CatchUp()
	r.WantIDs("dbo.orders", 1, commitBacklog)
}

// If one batch fits in the transaction timeout and two do not, a shared commit would never succeed.
func TestStreamSharesNoCommitWhereOneBatchTakesMuchOfTheTimeout(t *testing.T) {
	const rows, timeout = 3 * commitBatchRows, 3 * time.Second
	r := newBacklogRig(t, rows)
	r.CatchUp("--brokers", slowKafka(r, timeout/4), "--transaction-timeout", timeout.String())

	r.WantIDs("dbo.orders", 1, rows)
	if largest := largestTransaction(r); largest != commitBatchRows {
		t.Errorf("the largest transaction has %d events, want %d", largest, commitBatchRows)
	}
}

func TestStreamShowsNothingOfASharedTransactionThatLostABatch(t *testing.T) {
	r := newBacklogRig(t, commitBacklog, harness.FakeKafka())
	topic := r.Topic("dbo.orders")
	var requests atomic.Int32
	refused := refuseProduce(r, topic, func() bool { return requests.Add(1) == 5 })
	r.CatchUp("--brokers", slowKafka(r, 10*time.Millisecond), "--batches-per-commit", "1000", "--transaction-timeout", "10m")

	r.WantIDs("dbo.orders", 1, commitBacklog)
	if !refused.Load() {
		t.Error("no batch was refused")
	}
}

func TestStreamKnowsATopicWhoseFirstRecordsWereAborted(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"load": {"--snapshot", "initial"}, "changes": {"--snapshot", "never", "--from", "earliest"}} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewStreaming(t)
			r.CreateIDTables("dbo.orders")
			r.InsertIDs("dbo.orders", 1, 5)
			written := func(harness.Offsets) bool { return len(r.UncommittedRecords(r.Topic("dbo.orders"))) > 0 }
			running, release := r.RunUntilCommit(written, flags...)
			running.Kill()
			release(harness.LoseRequest)

			r.CatchUp(flags...)
			if events := r.Events("dbo.orders"); len(events) != 5 {
				t.Errorf("got %v, want each row once", events)
			}
		})
	}
}
