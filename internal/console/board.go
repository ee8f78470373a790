package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/words"
)

const (
	surveyInterval = 2 * time.Second
	// firstWait is how long a request waits for the first survey, before its page says that there is none yet.
	firstWait = 3 * time.Second
	// staleAfter is the age at which a page says that its figures are old.
	staleAfter = 15 * time.Second
)

// board keeps the latest survey, so that no page has to wait for Kafka.
type board struct {
	latest atomic.Pointer[snapshot]
	// filled is closed after the first survey.
	filled chan struct{}
}

// snapshot is the outcome of one survey. It never changes.
type snapshot struct {
	taken     time.Time
	pipelines []status.Pipeline
	err       error
	histories map[string]history
}

func newBoard() *board { return &board{filled: make(chan struct{})} }

func (b *board) follow(ctx context.Context, survey func(context.Context) ([]status.Pipeline, error)) {
	for {
		pipelines, err := survey(ctx)
		b.record(time.Now(), pipelines, err)
		if backoff.Sleep(ctx, surveyInterval) != nil {
			return
		}
	}
}

func (b *board) record(now time.Time, pipelines []status.Pipeline, err error) {
	before := b.latest.Load()
	if before == nil {
		before = &snapshot{}
		defer close(b.filled)
	}
	next := &snapshot{taken: now, pipelines: pipelines, err: err, histories: make(map[string]history, len(pipelines))}
	for i := range pipelines {
		p := &pipelines[i]
		next.histories[p.Name] = before.histories[p.Name].with(now, p)
	}
	b.latest.Store(next)
}

func (b *board) snapshot(ctx context.Context) (*snapshot, error) {
	select {
	case <-b.filled:
		return b.latest.Load(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(firstWait):
		return nil, problem{
			Status: http.StatusServiceUnavailable, Passing: true, Title: "Waiting for Kafka",
			Detail: "The console is reading the pipelines' state. This page shows it as soon as Kafka has answered.",
		}
	}
}

// warning says why the snapshot may be wrong, or returns "".
func (s *snapshot) warning() string {
	if s.err != nil {
		return "Kafka cannot be read: " + s.err.Error()
	}
	if age := time.Since(s.taken); age > staleAfter {
		return fmt.Sprintf("Kafka is slow to answer, so these figures are %s old.", words.Seconds(new(age.Seconds())))
	}
	return ""
}

func (s *snapshot) pipeline(name string) (status.Pipeline, error) {
	i := slices.IndexFunc(s.pipelines, func(p status.Pipeline) bool { return p.Name == name })
	switch {
	case i >= 0:
		return s.pipelines[i], nil
	case s.err != nil:
		return status.Pipeline{}, problem{Status: http.StatusServiceUnavailable, Passing: true, Title: "Kafka cannot be read", Detail: s.err.Error()}
	}
	return status.Pipeline{}, problem{
		Status: http.StatusNotFound, Passing: true, Title: "No such pipeline",
		Detail: fmt.Sprintf("The console has no pipeline named %.200q. The overview lists those that it has.", name),
	}
}

// pipeline returns a pipeline as of the latest survey.
func (c *Console) pipeline(ctx context.Context, name string) (status.Pipeline, error) {
	latest, err := c.board.snapshot(ctx)
	if err != nil {
		return status.Pipeline{}, err
	}
	return latest.pipeline(name)
}
