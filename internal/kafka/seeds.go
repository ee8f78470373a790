package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// greetAny returns a client of the first seed that answers, from which it has
// learnt the live brokers. Given all seeds, a client would wait ten seconds
// whenever it turned to one whose machine has gone silent.
func greetAny(ctx context.Context, opts []kgo.Opt, seeds []string) (*kgo.Client, error) {
	const headStart = 250 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type greeting struct {
		client *kgo.Client
		err    error
	}
	greetings := make(chan greeting)
	var winner *kgo.Client
	var firstErr error
	for pending := 0; pending > 0 || winner == nil && len(seeds) > 0; {
		var next <-chan time.Time
		if winner == nil && len(seeds) > 0 {
			only := append(slices.Clip(opts), kgo.SeedBrokers(seeds[0]))
			seeds, pending, next = seeds[1:], pending+1, time.After(headStart)
			go func() {
				client, err := greeted(ctx, only)
				greetings <- greeting{client, err}
			}()
		}
		select {
		case <-next:
		case g := <-greetings:
			switch pending--; {
			case g.err != nil:
				firstErr = cmp.Or(firstErr, g.err)
			case winner == nil:
				winner = g.client
				cancel()
			default:
				g.client.Close()
			}
		}
	}
	if winner == nil {
		return nil, firstErr
	}
	return winner, nil
}

func greeted(ctx context.Context, opts []kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	if err := greet(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
