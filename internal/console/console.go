// Package console serves web pages that show pipelines, their tables and their rows. It
// only reads, and only from Kafka and the schema registry.
package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/consumer/tail"
	"github.com/ctcast/ctcast/internal/running/status"
)

// Config says what a console shows.
type Config struct {
	// Survey returns how the pipelines are doing. With an error, it may still return those that it knows of.
	Survey func(context.Context) ([]status.Pipeline, error)
	Kafka  []kgo.Opt
	// Registry returns the one that has a pipeline's schemas.
	Registry func(pipeline string) (tail.Registry, error)
	// Flags tell a command which brokers to use, as in --config ctcast.yaml.
	Flags  []string
	Logger *slog.Logger
}

// Console shows row values, so it answers only on a loopback address, and only to those who have its token.
type Console struct {
	cfg     Config
	board   *board
	reading *reading
	guard   *guard
	mux     *http.ServeMux
}

// New returns a console with a new token.
func New(cfg Config) *Console {
	c := &Console{cfg: cfg, board: newBoard(), reading: newReading(cfg), guard: newGuard(), mux: http.NewServeMux()}
	c.addRoutes()
	return c
}

// URL returns the address that lets a browser in. It contains the token.
func (c *Console) URL(listener net.Listener) string {
	return fmt.Sprintf("http://%s/?%s=%s", listener.Addr(), tokenParameter, c.guard.token)
}

// Serve follows the pipelines and answers requests, until ctx ends. It closes the listener.
func (c *Console) Serve(ctx context.Context, listener net.Listener) error {
	defer c.reading.close()
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() { c.board.follow(ctx, c.cfg.Survey) })
	server := &http.Server{
		Handler:           withPolicy(c.guard.protect(c.mux)),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(c.cfg.Logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // its only error is that of a listener which is no longer needed
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
