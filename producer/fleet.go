package producer

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/crowd"
)

// Fleet is what the pipelines of one process share, if they publish to one cluster with
// one login: a client that watches their topics, and memory for batches. It lets only a few
// of them load tables or read a backlog at once, and slows down the idle ones if there are many.
type Fleet struct {
	neighbours func(pipeline string) []string
	running    atomic.Int64
	spare      commit.Spare
	loads      *crowd.Permits
	backlogs   *crowd.Permits
	ends       *kafka.EndWatch

	// connecting holds a token while client and seeds are read or set. Unlike a mutex, a wait for it can be given up.
	connecting chan struct{}
	client     *kgo.Client
	seeds      []string
	watching   sync.WaitGroup
}

// NewFleet returns a fleet for Config.Fleet. It connects when its first pipeline does.
// If pipelines come and go, neighbours returns what their Config.Neighbours should be by now. It may be nil.
func NewFleet(neighbours func(pipeline string) []string) *Fleet {
	const loadsAtOnce, backlogsAtOnce, spareBatches = 8, 8, 8
	return &Fleet{
		spare: make(commit.Spare, spareBatches), ends: kafka.NewEndWatch(),
		loads: crowd.NewPermits(loadsAtOnce), backlogs: crowd.NewPermits(max(backlogsAtOnce, runtime.GOMAXPROCS(0))),
		neighbours: neighbours, connecting: make(chan struct{}, 1),
	}
}

// Close may be called once every Run has returned.
func (f *Fleet) Close() {
	if f.client != nil {
		f.client.Close()
	}
	f.watching.Wait()
}

// connect returns the shared client. It is only for requests that a broker answers at once.
func (f *Fleet) connect(ctx context.Context, opts []kgo.Opt, sessions *kgo.Client) (*kgo.Client, error) {
	select {
	case f.connecting <- struct{}{}:
		defer func() { <-f.connecting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if f.client != nil {
		return f.client, f.reseed(kafka.SeedsOf(sessions))
	}
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	f.client, f.seeds = client, kafka.SeedsOf(client)
	f.watching.Go(func() { f.ends.Run(client.Context(), client) })
	return client, nil
}

// reseed takes the seed that has just answered a new session, as the shared client's own may be gone for good.
func (f *Fleet) reseed(seeds []string) error {
	if slices.Equal(seeds, f.seeds) {
		return nil
	}
	f.seeds = seeds
	return f.client.UpdateSeedBrokers(seeds...)
}

// neighbours returns Config.Neighbours, and those that the fleet has just now.
func (c *Config) neighbours() []string {
	if c.Fleet == nil || c.Fleet.neighbours == nil {
		return c.Neighbours
	}
	return slices.Concat(c.Neighbours, c.Fleet.neighbours(c.Name))
}

// idleSlowdown returns how many times longer the pipeline's intervals get while it is idle.
func (c *Config) idleSlowdown() int {
	const pipelinesPerStep, most = 20, 15
	switch {
	case c.UntilCaughtUp:
		return 1
	case c.IdleSlowdown > 0 || c.Fleet == nil:
		return max(1, c.IdleSlowdown)
	}
	return min(max(1, int(c.Fleet.running.Load())/pipelinesPerStep), most)
}

// clientOptions returns Config.Kafka, and for a fleet's pipeline what keeps its own clients small. They hang
// up once it has slowed down, as it then commits only a report a minute. They send no telemetry to the brokers.
func (c *Config) clientOptions() []kgo.Opt {
	const justOverStatusInterval = 11 * time.Second
	if c.Fleet == nil {
		return c.Kafka
	}
	// franz-go's own pauses are much the same, but keep a random generator of 5 kB in each client.
	pauses := kgo.RetryBackoffFn(func(failures int) time.Duration { return backoff.Pause(300*time.Millisecond, 5*time.Second, failures) })
	return slices.Concat([]kgo.Opt{pauses}, c.Kafka, []kgo.Opt{kgo.ConnIdleTimeout(justOverStatusInterval), kgo.DisableClientMetrics()})
}
