package producer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
)

// shutdownGrace is how long a commit may go on after the pipeline is told to stop.
const shutdownGrace = 5 * time.Second

// committer turns batches into Kafka transactions, one after another. After its
// first failure it neither aborts nor retries: an abort's result says nothing
// of a commit in doubt, and lets the client renew an epoch that it has lost.
type committer struct {
	client      *kgo.Client
	closeClient func()
	timeout     time.Duration
	monitor     *Monitor
	batches     chan *batch
	spare       chan *batch
	done        chan struct{}
	// err is set before done is closed.
	err error
}

// startCommitter calls failed if a transaction fails. When shutdown ends, the
// transaction in hand has shutdownGrace to finish.
func startCommitter(shutdown context.Context, client *kgo.Client, closeClient func(), timeout time.Duration, monitor *Monitor, failed func(error)) *committer {
	c := &committer{
		client: client, closeClient: closeClient, timeout: timeout, monitor: monitor,
		batches: make(chan *batch), spare: make(chan *batch, 1), done: make(chan struct{}),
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

// submit waits while the batch before is being committed.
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
	for b := range c.batches {
		began := time.Now()
		if err := c.commit(ctx, b); err != nil {
			return err
		}
		c.monitor.committed(b, time.Since(began))
		for _, tell := range b.news {
			tell()
		}
		b.reset()
		select {
		case c.spare <- b:
		default:
		}
	}
	return nil
}

func (c *committer) commit(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	// Only closing the client releases a request that a broker leaves unanswered.
	defer context.AfterFunc(ctx, c.closeClient)()

	if err := c.client.BeginTransaction(); err != nil {
		return fromKafka(fmt.Errorf("beginning a transaction: %w", err))
	}
	var results produceResults
	promise := results.add
	for i := range b.records {
		c.client.Produce(ctx, &b.records[i], promise)
	}
	for _, record := range b.state {
		c.client.Produce(ctx, record, promise)
	}
	err := c.client.Flush(ctx)
	// Neither Flush nor the commit reports a failed record: the position would
	// be committed without it.
	if failed := results.check(len(b.records)+len(b.state), b.state[0].Topic); err == nil && failed != nil {
		return failed
	}
	if err == nil {
		err = c.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return fromKafka(fmt.Errorf("committing a transaction, for which --transaction-timeout allows %v: %w", c.timeout, err))
	}
	return nil
}

// produceResults collects the answers to one transaction's records.
type produceResults struct {
	mu           sync.Mutex
	acknowledged int
	err          error
	topic        string
}

func (r *produceResults) add(record *kgo.Record, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.acknowledged++
	case r.err == nil || kafka.RefusedByTopic(err) && !kafka.RefusedByTopic(r.err):
		r.err, r.topic = err, record.Topic
	}
}

func (r *produceResults) check(sent int, offsetsTopic string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.acknowledged == sent {
		return nil
	}
	if r.err == nil {
		return fromKafka(fmt.Errorf("only %d of %d records were acknowledged", r.acknowledged, sent))
	}
	failed := &kafkaError{cause: fmt.Errorf("writing to topic %s failed: %w", r.topic, kafka.NeedsOnTopic(r.err, "Write", r.topic))}
	if r.topic != offsetsTopic && kafka.RefusedByTopic(r.err) {
		failed.topic = r.topic
	}
	return failed
}
