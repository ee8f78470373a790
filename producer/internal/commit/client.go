package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// Options say how a pipeline commits.
type Options struct {
	Pipeline string
	Kafka    []kgo.Opt
	// Timeout is how long a transaction may stay open.
	Timeout          time.Duration
	BatchesPerCommit int
	// Committed is told of each transaction, on the committer's goroutine.
	Committed func(*Summary)
	// Spare is nil unless it is shared with other pipelines.
	Spare Spare
}

// TransactionalID returns the id by which Kafka lets only the newest process commit for a pipeline.
func TransactionalID(pipeline string) string { return "ctcast." + pipeline }

// connect takes the pipeline's transactional id, so that Kafka fences off whoever had it.
func connect(ctx context.Context, opts Options, limits *topicLimits, late *lateCommits) (*kgo.Client, error) {
	id := TransactionalID(opts.Pipeline)
	client, err := kafka.Connect(ctx, opts.Kafka,
		kgo.TransactionalID(id),
		kgo.TransactionTimeout(opts.Timeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(limits.of),
		kgo.WithHooks(late),
	)
	if err != nil {
		return nil, err
	}
	const timeout = time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	producerID, _, err := client.ProducerID(ctx)
	if err == nil && producerID < 0 {
		err = kerr.UnsupportedVersion // the client would go on without transactions
	}
	if err == nil {
		return client, nil
	}
	client.Close()
	if refusal := kafka.RefusalOfTransactions(err); refusal != nil {
		return nil, refusal
	}
	if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return nil, fmt.Errorf("cannot start transactions: %w; the Kafka login needs the ACL Write on transactional id %s", err, id)
	}
	return nil, fmt.Errorf("cannot start transactions as %s: %w; "+
		"--transaction-timeout must be within the brokers' transaction.max.timeout.ms, and a cluster of fewer than three brokers "+
		"needs a lower transaction.state.log.replication.factor and transaction.state.log.min.isr", id, err)
}

// ReadState returns the pipeline's state with every commit so far, or statelog.ErrNoState.
func (c *Committer) ReadState(ctx context.Context) (*offsets.State, error) {
	reader := statelog.NewReader(c.client, c.opts.Pipeline)
	// An open transaction may have to expire, and brokers look for those every ten seconds.
	reader.Patience = c.opts.Timeout + 15*time.Second
	return reader.ReadFenced(ctx)
}

// SetLimit tells the client the largest message that a topic takes. The client asks
// only once for each name, so this fails with fault.ErrNewClient if it has changed.
func (c *Committer) SetLimit(topic, topicID string, bytes int) error {
	return c.limits.set(topic, topicLimit{topicID: topicID, bytes: bytes})
}

// topicLimits is shared with the client's goroutines.
type topicLimits struct {
	mu    sync.Mutex
	known map[string]topicLimit
}

type topicLimit struct {
	topicID string
	bytes   int
}

func (l *topicLimits) of(topic string) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if topic == "" {
		return kafka.LeastRequestBytes // the client asks this only to compare it with its limit on a request
	}
	return int32(cmp.Or(l.known[topic].bytes, kafka.DefaultMessageBytes))
}

func (l *topicLimits) set(topic string, limit topicLimit) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, ok := l.known[topic]; ok && known != limit {
		return fault.ErrNewClient
	}
	l.known[topic] = limit
	return nil
}
