package producer

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// shutdownGrace is how long a commit may go on after the pipeline is told to stop.
const shutdownGrace = 5 * time.Second

// committer turns batches into Kafka transactions, one after another. After its
// first failure it neither aborts nor retries: an abort's result says nothing
// of a commit in doubt, and lets the client renew an epoch that it has lost.
type committer struct {
	client           *kgo.Client
	closeClient      func()
	opts             []kgo.Opt
	watch            *offsetWatch
	timeout          time.Duration
	batchesPerCommit int
	monitor          *Monitor
	batches          chan *batch
	spare            chan *batch
	done             chan struct{}
	// brisk says that the last transaction of a backlog left time to spare. Until
	// then each batch goes alone: two might outlast the timeout at every try.
	brisk bool
	// err is set before done is closed.
	err error
}

// startCommitter calls failed if a transaction fails. When shutdown ends, the
// transaction in hand has shutdownGrace to finish.
func startCommitter(shutdown context.Context, client *kgo.Client, closeClient func(), cfg *Config, failed func(error)) *committer {
	c := &committer{
		client: client, closeClient: closeClient, timeout: cfg.TransactionTimeout, batchesPerCommit: cfg.BatchesPerCommit, monitor: cfg.Monitor,
		opts: cfg.Kafka, watch: &offsetWatch{topics: map[string]*watchedTopic{}},
		batches: make(chan *batch), spare: make(chan *batch, 2), done: make(chan struct{}),
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(shutdown))
	unwatch := context.AfterFunc(shutdown, func() { time.AfterFunc(shutdownGrace, cancel) })
	go func() {
		defer close(c.done)
		defer cancel()
		defer unwatch()
		if c.err = c.run(ctx); c.err != nil {
			failed(c.err)
		}
	}()
	return c
}

func (c *committer) newBatch() *batch {
	b := &batch{}
	select {
	case b = <-c.spare:
	default:
	}
	b.published = time.Now()
	return b
}

// submit waits until the batch can join the open transaction or begin the next.
func (c *committer) submit(ctx context.Context, b *batch) error {
	select {
	case c.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finish waits for the transaction in hand, and returns the first failure.
func (c *committer) finish() error {
	close(c.batches)
	<-c.done
	return c.err
}

func (c *committer) run(ctx context.Context) error {
	const briskShare = 4
	for b := range c.batches {
		backlog := b.backlog
		t, err := c.commit(ctx, b)
		if err != nil {
			return err
		}
		if backlog {
			c.brisk = time.Since(t.began) < c.timeout/briskShare
		}
		c.monitor.committed(t)
		for _, tell := range t.news {
			tell()
		}
	}
	return nil
}

// commit sends a batch, and those that join it, as one transaction.
func (c *committer) commit(ctx context.Context, b *batch) (*transaction, error) {
	t := newTransaction()
	err := c.transact(ctx, t, b)
	if err != nil && time.Since(t.began) > c.timeout/2 {
		err = &slowCommit{bytes: t.bytes, cause: err}
	}
	return t, err
}

func (c *committer) transact(ctx context.Context, t *transaction, b *batch) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	// Only closing the client releases a request that a broker leaves unanswered.
	defer context.AfterFunc(ctx, c.closeClient)()

	if err := c.client.BeginTransaction(); err != nil {
		return fromKafka(fmt.Errorf("beginning a transaction: %w", err))
	}
	var older *flight
	for b != nil {
		newer := c.send(ctx, t, b)
		b, older = c.awaitJoiner(ctx, t, older, newer), newer
	}
	err := c.client.Flush(ctx)
	// Neither Flush nor the commit reports a failed record: the position would
	// be committed without it.
	if failed := t.checkAcknowledged(); err == nil && failed != nil {
		return failed
	}
	if err == nil {
		if err := c.checkOffsets(ctx, t); err != nil {
			return fromKafka(err)
		}
		c.recycle(older.batch)
		err = c.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return fromKafka(fmt.Errorf("committing a transaction, for which --transaction-timeout allows %v: %w", c.timeout, err))
	}
	return nil
}

// flight is a batch that the client has been given.
type flight struct {
	batch *batch
	// answered is closed when the client has let go of every record.
	answered chan struct{}
}

func (c *committer) send(ctx context.Context, t *transaction, b *batch) *flight {
	t.add(b)
	f := &flight{batch: b, answered: make(chan struct{})}
	var unanswered atomic.Int64
	unanswered.Store(int64(len(b.records) + len(b.state)))
	promise := func(record *kgo.Record, err error) {
		if t.results.add(record, err); unanswered.Add(-1) == 0 {
			close(f.answered)
		}
	}
	for i := range b.records {
		c.client.Produce(ctx, &b.records[i], promise)
	}
	for _, record := range b.state {
		c.client.Produce(ctx, record, promise)
	}
	return f
}

// awaitJoiner returns the next batch of a backlog if it is ready before Kafka has
// answered the newer one, and otherwise nil. A slow or distant cluster so gets two
// batches at a time and fewer commits, and no commit ever waits for the source.
func (c *committer) awaitJoiner(ctx context.Context, t *transaction, older, newer *flight) *batch {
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
func (c *committer) hasRoom(t *transaction) bool {
	const timeoutShare = 20
	return c.brisk && t.batches < c.batchesPerCommit && time.Since(t.began) < c.timeout/timeoutShare && !t.results.failed()
}

func (c *committer) recycle(b *batch) {
	b.reset()
	select {
	case c.spare <- b:
	default:
	}
}
