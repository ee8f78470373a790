package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// mostSearches is how many rows and transactions are looked for at once, which bounds the memory.
const mostSearches = 2

// reading is what the pages of tables, rows and transactions share.
type reading struct {
	cfg      Config
	searches chan struct{}

	mutex sync.Mutex
	// client is nil until Kafka has first answered.
	client   *kgo.Client
	decoders map[string]*codec.Decoder
}

func newReading(cfg Config) *reading {
	return &reading{cfg: cfg, searches: make(chan struct{}, mostSearches), decoders: map[string]*codec.Decoder{}}
}

func (r *reading) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.client != nil {
		r.client.Close()
	}
}

func (r *reading) open(ctx context.Context, pipeline string, state *offsets.State) (_ *lookup.Pipeline, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.client == nil {
		r.client, err = kafka.Connect(ctx, r.cfg.Kafka)
		if err != nil {
			return nil, err
		}
	}
	if r.decoders[pipeline] == nil {
		registry, err := r.cfg.Registry(pipeline)
		if err != nil {
			return nil, err
		}
		r.decoders[pipeline] = codec.NewDecoder(registry)
	}
	return &lookup.Pipeline{Name: pipeline, Client: r.client, Decoder: r.decoders[pipeline], State: state}, nil
}

// readable returns a pipeline that has a State. It spares a page the wait for a Kafka that is known to be down.
func (c *Console) readable(ctx context.Context, name string) (status.Pipeline, error) {
	p, err := c.pipeline(ctx, name)
	if err == nil && p.State == nil {
		err = unreadable(p)
	}
	return p, err
}

// search builds a page of the pipeline that a request names. It reads the state anew, as
// the board's may not yet have the event that a link came from.
func (c *Console) search(build func(context.Context, *lookup.Pipeline, url.Values) (page, error)) builder {
	return func(r *http.Request) (page, error) {
		ctx, query := r.Context(), r.URL.Query()
		known, err := c.readable(ctx, query.Get("pipeline"))
		if err != nil {
			return page{}, err
		}
		select {
		case c.reading.searches <- struct{}{}:
			defer func() { <-c.reading.searches }()
		case <-ctx.Done():
			return page{}, ctx.Err()
		}
		p, err := c.reading.open(ctx, known.Name, nil)
		if err != nil {
			return page{}, err
		}
		p.State, err = statelog.Read(ctx, p.Client, p.Name)
		if err != nil {
			return page{}, err
		}
		built, err := build(ctx, p, query)
		if errors.Is(err, lookup.ErrQuestion) {
			return page{}, problem{Status: http.StatusBadRequest, Title: "This cannot be looked up", Detail: sentence(err.Error())}
		}
		return built, err
	}
}

// tableIndex finds the table that tableURL has named.
func tableIndex(state *offsets.State, query url.Values) (int, error) {
	name, id := query.Get("table"), query.Get("id")
	named := func(t offsets.Table) bool { return t.Name == name && (id == "" || t.ID() == id) }
	i := slices.IndexFunc(state.Tables, func(t offsets.Table) bool { return named(t) && !t.Deselected })
	if i < 0 {
		i = slices.IndexFunc(state.Tables, named)
	}
	if i < 0 {
		return 0, problem{
			Status: http.StatusNotFound, Title: "No such table",
			Detail: fmt.Sprintf("The pipeline has no table named %.200q. Its page lists those that it has.", name),
		}
	}
	return i, nil
}
