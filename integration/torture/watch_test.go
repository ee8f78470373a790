package torture_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// watch follows a pipeline's offsets topic, to which every transaction writes.
// Unlike the harness's reads, asking it never waits for Kafka.
type watch struct {
	mu sync.Mutex
	// open has the records of the transaction that has yet to end.
	open          []*kgo.Record
	pipeline      harness.JSON
	tables        map[string]harness.JSON
	filterChanges []filterChange
	// advances are when the commits that moved the watermark were begun.
	advances []time.Time
	// advanced is when the last of them was seen to be committed.
	advanced time.Time
	// transactions last from their write to this topic until their marker in it.
	transactions []period
	// epochs has the producer epoch of each committed transaction.
	epochs                     map[epoch]bool
	commits, aborts, takeovers int
	err                        error
}

type period struct{ from, to time.Time }

type epoch struct {
	producer int64
	number   int16
}

func startWatch(t *testing.T, env *harness.Env) *watch {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(env.Brokers, ",")...), kgo.ConsumeTopics(env.OffsetsTopic()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(500*time.Millisecond), kgo.RequestTimeoutOverhead(timeout),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))
	if err != nil {
		t.Fatal(err)
	}
	w := &watch{tables: map[string]harness.JSON{}, epochs: map[epoch]bool{}}
	var following sync.WaitGroup
	following.Go(func() { w.follow(t.Context(), client) })
	t.Cleanup(func() {
		following.Wait()
		client.Close()
		if t.Failed() {
			t.Logf("%s: %v; the watermark last moved at %v\n%v\n%v", env.Name, w, w.advanced, w.pipeline, w.tables)
		}
	})
	return w
}

// follow ignores errors, as the client tries again and a silent watch fails the test.
func (w *watch) follow(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(w.add)
	}
}

func (w *watch) add(record *kgo.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !record.Attrs.IsControl() {
		if record.Attrs.IsTransactional() {
			w.open = append(w.open, record)
		}
		return
	}
	if len(w.open) == 0 {
		return
	}
	w.transactions = append(w.transactions, period{w.open[0].Timestamp, record.Timestamp})
	const commitMarker = 1
	if binary.BigEndian.Uint16(record.Key[2:]) == commitMarker {
		w.commit()
	} else {
		w.aborts++
	}
	w.open = nil
}

func (w *watch) commit() {
	w.commits++
	before := w.pipeline
	for _, record := range w.open {
		var object harness.JSON
		switch err := json.Unmarshal(record.Value, &object); {
		case err != nil:
			w.err = fmt.Errorf("the offsets record %s: %w", record.Key, err)
		case string(record.Key) == "pipeline":
			w.pipeline = object
		case strings.HasPrefix(string(record.Key), "table/"):
			w.tables[object.Text("name")] = object
			w.noteFilter(object)
		}
	}
	own := epoch{w.open[0].ProducerID, w.open[0].ProducerEpoch}
	if w.epochs[own] {
		w.err = fmt.Errorf("two transactions have the producer and epoch %v, so a tear between them could not be seen", own)
	}
	w.epochs[own] = true
	if before.Text("watermark") != w.pipeline.Text("watermark") {
		w.advances, w.advanced = append(w.advances, w.open[0].Timestamp), time.Now()
	}
	if before != nil && before.Text("owner") != w.pipeline.Text("owner") {
		w.takeovers++
	}
}

// commitOf leaves out the part of a position that is inside a commit.
func commitOf(position string) string {
	commit, _, _ := strings.Cut(position, "/")
	return commit
}

func (w *watch) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pipeline.Has("refused") {
		return fmt.Errorf("a request was refused: %s", w.pipeline.Text("refused.reason"))
	}
	return w.err
}

func (w *watch) table(name string) harness.JSON {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tables[name]
}

// published returns the commit up to which, or into which, a table has been published.
func (w *watch) published(name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tables[name].Has("position") {
		return commitOf(w.tables[name].Text("position"))
	}
	return commitOf(w.pipeline.Text("watermark"))
}

// workingSince wants two advances since then, as one may have been read ahead,
// and the last committed within a second.
func (w *watch) workingSince(then time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(w.advances)
	return n >= 2 && w.advances[n-2].After(then) && time.Since(w.advanced) < time.Second
}

func (w *watch) inTransaction() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.open) > 0
}

func (w *watch) wasInTransaction(at time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	at = at.Truncate(time.Millisecond) // as Kafka's times are
	return slices.ContainsFunc(w.transactions, func(p period) bool { return p.from.Before(at) && p.to.After(at) })
}

// flows reports whether a table follows the watermark.
func (w *watch) flows(name string) bool {
	record := w.table(name)
	return !record.Has("hold") && !record.Has("position")
}

// isCatchingUp reports whether a table is being read apart from the others.
func (w *watch) isCatchingUp() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, record := range w.tables {
		if record.Has("position") && !record.Has("hold") && !record.Has("paused") {
			return true
		}
	}
	return false
}

func (w *watch) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var longest time.Duration
	for i := 1; i < len(w.advances); i++ {
		longest = max(longest, w.advances[i].Sub(w.advances[i-1]))
	}
	return fmt.Sprintf("%d commits, %d aborts, %d takeovers, longest pause %v", w.commits, w.aborts, w.takeovers, longest)
}

func (w *watch) nextRequest() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pipeline.Int("next_request")
}
