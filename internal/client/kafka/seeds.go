package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// connectToAny returns a client of the first seed broker that answers. That client
// learns the live brokers from it. A client that was given all seeds would instead wait
// ten seconds whenever it tried one whose machine has gone silent.
func connectToAny(ctx context.Context, opts []kgo.Opt, seeds []string, dialer dialFunc) (*kgo.Client, error) {
	// Each seed gets this long before the next one is tried beside it.
	const headStart = 250 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		client *kgo.Client
		err    error
	}
	outcomes := make(chan outcome)
	var winner *kgo.Client
	var firstErr error
	for pending := 0; pending > 0 || winner == nil && len(seeds) > 0; {
		var next <-chan time.Time
		if winner == nil && len(seeds) > 0 {
			only := append(slices.Clip(opts), kgo.SeedBrokers(seeds[0]))
			seeds = seeds[1:]
			pending++
			next = time.After(headStart)
			go func() {
				client, err := connectOne(ctx, only, dialer)
				outcomes <- outcome{client, err}
			}()
		}
		select {
		case <-next:
		case o := <-outcomes:
			pending--
			switch {
			case o.err != nil:
				firstErr = cmp.Or(firstErr, o.err)
			case winner == nil:
				winner = o.client
				cancel()
			default:
				o.client.Close()
			}
		}
	}
	if winner == nil {
		return nil, firstErr
	}
	return winner, nil
}

func connectOne(ctx context.Context, opts []kgo.Opt, dialer dialFunc) (*kgo.Client, error) {
	failover := newFailover(dialer)
	// The dialer has any TLS settings already, and the client refuses to be given both.
	client, err := kgo.NewClient(append(opts, kgo.Dialer(failover.dial), kgo.DialTLSConfig(nil))...)
	if err != nil {
		return nil, err
	}
	if err := ping(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	if len(client.DiscoveredBrokers()) > 1 {
		go failover.watch(client)
	}
	return client, nil
}

// SeedsOf returns the seed brokers that a client was made with.
func SeedsOf(client *kgo.Client) []string {
	seeds, _ := client.OptValue(kgo.SeedBrokers).([]string)
	return seeds
}
