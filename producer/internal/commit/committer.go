// Package commit writes batches to Kafka, each in one transaction with the state that
// it leads to. The planner fills them through a [Queue], while a [Committer] commits
// the one before on a goroutine of its own.
package commit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// shutdownGrace is how long a commit may go on after the pipeline is told to stop.
const shutdownGrace = 5 * time.Second

// Committer turns batches into Kafka transactions, one after another. After its
// first failure it neither aborts nor retries: an abort's result says nothing
// of a commit in doubt, and lets the client renew an epoch that it has lost.
type Committer struct {
	opts        Options
	client      *kgo.Client
	closeClient func()
	limits      *topicLimits
	watch       *Watch
	late        *lateCommits
	// needsNewEpoch says that a late request to commit could end the next transaction.
	needsNewEpoch bool

	batches chan *Batch
	// fast says that the last transaction of a backlog left time to spare. Until
	// then each batch goes alone, since two might outlast the timeout at every try.
	fast bool
	// lastTook is how long the last transaction took, without its wait for the one before.
	lastTook time.Duration
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// Start fences off the pipeline's earlier process. The committer calls failed if a
// transaction fails. When shutdown ends, the transaction under way has a few seconds to finish.
func Start(shutdown context.Context, opts Options, failed func(error)) (*Committer, error) {
	limits, late := &topicLimits{known: map[string]topicLimit{}}, &lateCommits{}
	client, err := connect(shutdown, opts, limits, late)
	if err != nil {
		return nil, fault.FromKafka(err)
	}
	if opts.Spare == nil {
		const oneFilledAndTwoSent = 3
		opts.Spare = make(Spare, oneFilledAndTwoSent)
	}
	c := &Committer{
		opts: opts, client: client, closeClient: sync.OnceFunc(client.Close), limits: limits, watch: &Watch{topics: map[string]*watchedTopic{}},
		late: late, batches: make(chan *Batch), done: make(chan struct{}),
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(shutdown))
	unwatch := context.AfterFunc(shutdown, func() { time.AfterFunc(shutdownGrace, cancel) })
	go func() {
		defer close(c.done)
		defer cancel()
		defer unwatch()
		c.err = c.run(ctx)
		if c.err != nil {
			failed(c.err)
		}
	}()
	return c, nil
}

// Client returns the committer's client, for requests other than writes.
func (c *Committer) Client() *kgo.Client { return c.client }

// Watch returns what checks the offsets that Kafka gives to the committer's records.
func (c *Committer) Watch() *Watch { return c.watch }

// SubmitReport commits a record that is no part of the planned state. Any goroutine may call it.
func (c *Committer) SubmitReport(ctx context.Context, report *kgo.Record) error {
	b := c.newBatch()
	b.state = append(b.state, report)
	return c.submit(ctx, b)
}

// Finish waits for the transaction under way, and returns the first failure. Nothing may be submitted after it.
func (c *Committer) Finish() error {
	close(c.batches)
	<-c.done
	return c.err
}

// CommitLastReport is SubmitReport for after a Finish that succeeded. It waits for the commit.
func (c *Committer) CommitLastReport(ctx context.Context, report *kgo.Record) error {
	_, err := c.commit(ctx, &Batch{state: []*kgo.Record{report}})
	return err
}

// Close closes the client.
func (c *Committer) Close() { c.closeClient() }

// Spare keeps empty batches, for their memory.
type Spare chan *Batch

func (c *Committer) newBatch() *Batch {
	select {
	case b := <-c.opts.Spare:
		return b
	default:
		return &Batch{}
	}
}

func (c *Committer) recycle(b *Batch) {
	b.Reset()
	select {
	case c.opts.Spare <- b:
	default:
	}
}

// submit waits until the batch can join the open transaction or begin the next.
func (c *Committer) submit(ctx context.Context, b *Batch) error {
	select {
	case c.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Committer) run(ctx context.Context) error {
	for b := range c.batches {
		backlog := b.backlog
		t, err := c.commit(ctx, b)
		if err != nil {
			return err
		}
		c.lastTook = time.Since(t.Began)
		if backlog {
			c.fast = c.lastWasFast()
		}
		c.opts.Committed(&t.Summary)
		for _, call := range t.afterCommit {
			call()
		}
	}
	return nil
}

// lastWasFast is for the committer's own goroutine.
func (c *Committer) lastWasFast() bool { return c.lastTook < c.opts.Timeout/fastShare }

// commit sends a batch, and those that join it, as one transaction.
func (c *Committer) commit(ctx context.Context, b *Batch) (*transaction, error) {
	t := &transaction{Summary: Summary{Began: time.Now(), Records: map[string]int64{}}}
	err := c.transact(ctx, t, b)
	if err != nil && time.Since(t.Began) > c.opts.Timeout/2 {
		err = &slowCommit{bytes: t.Bytes, cause: err}
	}
	return t, err
}

func (c *Committer) transact(ctx context.Context, t *transaction, b *Batch) (err error) {
	if c.needsNewEpoch {
		return fault.ErrNewClient
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	// Only closing the client releases a request that a broker leaves unanswered.
	defer context.AfterFunc(ctx, c.closeClient)()

	if err := c.client.BeginTransaction(); err != nil {
		return fault.FromKafka(fmt.Errorf("beginning a transaction: %w", err))
	}
	var older *flight
	for b != nil {
		newer := c.send(ctx, t, b)
		b = c.awaitJoiner(ctx, t, older, newer)
		older = newer
	}
	if err := c.client.Flush(ctx); err != nil {
		return c.commitFailed(err)
	}
	// Neither Flush nor the commit reports a failed record: the position would be committed without it.
	if err := t.results.check(t.sent, offsets.Topic(c.opts.Pipeline)); err != nil {
		return err
	}
	if err := c.watch.check(ctx, c.client, t.results.spans, t.results.producerID); err != nil {
		return fault.FromKafka(err)
	}
	c.recycle(older.batch)
	if err := awaitListed(ctx, c.client, t.results.spans); err != nil {
		return c.commitFailed(err)
	}
	c.needsNewEpoch, err = c.late.endTransaction(ctx, c.client)
	if err != nil {
		return c.commitFailed(err)
	}
	return nil
}

func (c *Committer) commitFailed(cause error) error {
	return fault.FromKafka(fmt.Errorf("committing a transaction, for which --transaction-timeout allows %v: %w", c.opts.Timeout, cause))
}

// flight is a batch that the client has been given.
type flight struct {
	batch *Batch
	// answered is closed when the client has let go of every record.
	answered chan struct{}
}

func (c *Committer) send(ctx context.Context, t *transaction, b *Batch) *flight {
	t.add(b)
	f := &flight{batch: b, answered: make(chan struct{})}
	var unanswered atomic.Int64
	unanswered.Store(int64(len(b.records) + len(b.state)))
	promise := func(record *kgo.Record, err error) {
		t.results.add(record, err)
		if unanswered.Add(-1) == 0 {
			close(f.answered)
		}
	}
	for _, record := range b.records {
		c.client.Produce(ctx, record, promise)
	}
	for _, record := range b.state {
		c.client.Produce(ctx, record, promise)
	}
	return f
}

// awaitJoiner returns the next batch of a backlog if it is ready before Kafka has
// answered the newer one, and otherwise nil. A slow or distant cluster so gets two
// batches at a time and fewer commits, and no commit ever waits for the source.
func (c *Committer) awaitJoiner(ctx context.Context, t *transaction, older, newer *flight) *Batch {
	flushing, stop := context.WithCancel(ctx)
	var flush sync.WaitGroup
	defer flush.Wait()
	defer stop()
	// This only ends the client's lingering. The flush before the commit is checked.
	flush.Go(func() { _ = c.client.Flush(flushing) })

	if older != nil {
		select {
		case <-older.answered:
			c.recycle(older.batch)
		case <-ctx.Done():
			return nil
		}
	}
	if !newer.batch.backlog || !c.hasRoom(t) {
		return nil
	}
	select {
	case next := <-c.batches:
		return next
	default:
	}
	select {
	case next := <-c.batches:
		return next
	case <-newer.answered:
	case <-ctx.Done():
	}
	return nil
}

// hasRoom leaves most of the timeout to a transaction's last batches and its commit.
func (c *Committer) hasRoom(t *transaction) bool {
	const timeoutShare = 20
	young := t.batches < c.opts.BatchesPerCommit && time.Since(t.Began) < c.opts.Timeout/timeoutShare
	return c.fast && young && !t.results.failed()
}
