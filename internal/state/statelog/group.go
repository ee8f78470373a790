package statelog

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// Group reads the state of many pipelines again and again, with a few requests for them
// all. It fetches and decodes only what is new. One goroutine may use it at a time.
type Group struct {
	client   *kgo.Client
	patience time.Duration
	members  map[string]*member
}

type member struct {
	*Reader
	// failure is that of its last read. While it has one it is read alone, so as not to fail the others.
	failure error
}

// NewGroup takes the patience of a Reader.
func NewGroup(client *kgo.Client, patience time.Duration) *Group {
	return &Group{client: client, patience: patience}
}

// Read returns each pipeline's state as Reader.Read would. The states must not be changed.
func (g *Group) Read(ctx context.Context, pipelines []string) map[string]Result {
	var together, alone []*member
	before := g.members
	g.members = make(map[string]*member, len(pipelines))
	for _, pipeline := range pipelines {
		m := before[pipeline]
		if m == nil {
			m = &member{Reader: NewReader(g.client, pipeline)}
		}
		g.members[pipeline] = m
		if m.failure == nil || isUnreachable(m.failure) {
			together = append(together, m)
		} else {
			alone = append(alone, m)
		}
	}
	if err := g.read(ctx, together...); err != nil && !isUnreachable(err) && len(together) > 1 {
		alone = append(alone, together...) // that shows whose failure it was
	}
	const atOnce = 32
	var reads errgroup.Group
	reads.SetLimit(atOnce)
	for _, m := range alone {
		reads.Go(func() error { return g.read(ctx, m) })
	}
	_ = reads.Wait() // each member has its own failure

	results := make(map[string]Result, len(pipelines))
	for pipeline, m := range g.members {
		results[pipeline] = m.last
		if m.failure != nil {
			results[pipeline] = Result{Err: m.failure}
		}
	}
	return results
}

func (g *Group) read(ctx context.Context, members ...*member) error {
	readers := make([]*Reader, len(members))
	for i, m := range members {
		readers[i] = m.Reader
	}
	err := readPatiently(ctx, g.client, readers, kafka.StableSpans, g.patience)
	for _, m := range members {
		m.failure = err
	}
	return err
}

func isUnreachable(err error) bool { return errors.As(err, new(unreachable)) }
