// Package endpoints serves a process's metrics, health checks and overview over HTTP. It
// only reads: nothing that it is sent reaches a pipeline.
package endpoints

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ctcast/ctcast/internal/console"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

// Config says where and how to serve.
type Config struct {
	// Address is host:port. If it is empty, nothing listens.
	Address string
	// StuckAfter is how long one step of a pipeline's loop may last.
	StuckAfter time.Duration
	Version    string
	Logger     *slog.Logger
}

// Server reports on the pipelines that have been added to it. With none, as on
// a process that stands by, it is live and ready. It is safe for concurrent use.
type Server struct {
	stuckAfter time.Duration
	http       *http.Server
	served     sync.WaitGroup

	mu        sync.Mutex
	pipelines map[string]*producer.Monitor
	// inGroup is nil unless this process shares its pipelines with others.
	inGroup atomic.Pointer[bool]
	// listing is nil unless the process's pipelines can change.
	listing atomic.Pointer[Listing]
}

// Listing says how well a process knows which pipelines it should have.
type Listing struct {
	// Waiting counts the databases that are not ready to be published.
	Waiting int
	// Faults counts what keeps the list from being up to date, such as a changed file with a mistake.
	Faults int
	// Incomplete says that a server has never said which databases it has.
	Incomplete bool
}

// Start serves until Close.
func Start(cfg Config) (*Server, error) {
	s := &Server{stuckAfter: cfg.StuckAfter, pipelines: map[string]*producer.Monitor{}}
	if cfg.Address == "" {
		return s, nil
	}
	listener, err := net.Listen("tcp", cfg.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics and health checks: %w; give --listen a free port on an address of this machine", err)
	}
	s.http = &http.Server{
		Handler: s.routes(cfg), ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	cfg.Logger.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	s.served.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Logger.Error("metrics and health checks are no longer served; restart to have them again", "error", err)
		}
	})
	return s, nil
}

// Close stops serving.
func (s *Server) Close() error {
	if s.http == nil {
		return nil
	}
	defer s.served.Wait()
	return s.http.Close()
}

// Add returns the monitor for a pipeline's producer.Config. The pipeline is
// reported on, as not running once its Run has returned, until remove is called.
func (s *Server) Add(name string) (monitor *producer.Monitor, remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	monitor = &producer.Monitor{}
	s.pipelines[name] = monitor
	return monitor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.pipelines[name] == monitor {
			delete(s.pipelines, name)
		}
	}
}

// SetInGroup records whether this process is a member of its --group. While it is not,
// it cannot take over from another, and so is not ready.
func (s *Server) SetInGroup(member bool) { s.inGroup.Store(&member) }

// SetListing replaces the last Listing.
func (s *Server) SetListing(listing Listing) { s.listing.Store(&listing) }

func (s *Server) current() map[string]*producer.Monitor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.pipelines)
}

func (s *Server) survey() (pipelines []status.Pipeline) {
	for name, monitor := range s.current() {
		state, err := monitor.State()
		if err != nil {
			state = &offsets.State{} // that shows as not running, and a scrape of the metrics gives the error
		}
		pipelines = append(pipelines, status.Describe(name, state, status.Summarize(state, nil, time.Now())))
	}
	return pipelines
}

func (s *Server) routes(cfg Config) http.Handler {
	const scrapesAtOnce = 4
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&collector{server: s, version: cfg.Version})
	// A GET pattern matches HEAD too, and other methods get 405.
	mux := http.NewServeMux()
	mux.Handle("GET /", console.Overview(s.survey))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce}))
	mux.Handle("GET /healthz", probe(func() []string { return s.faults(s.whyNotLive) }))
	mux.Handle("GET /readyz", probe(func() []string {
		faults := s.faults(s.whyNotReady)
		if member := s.inGroup.Load(); member != nil && !*member {
			faults = append(faults, "this process is not a member of its group")
		}
		if listing := s.listing.Load(); listing != nil && listing.Incomplete {
			faults = append(faults, "this process has yet to list a server's databases")
		}
		return faults
	}))
	return mux
}

// probe answers 503 with a line for each fault, or 200.
func probe(find func() []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if faults := find(); len(faults) > 0 {
			http.Error(w, strings.Join(faults, "\n"), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // a client that has gone needs no answer
	}
}

func (s *Server) faults(why func(*producer.Monitor) string) (faults []string) {
	for name, monitor := range s.current() {
		if fault := why(monitor); fault != "" {
			faults = append(faults, fmt.Sprintf("pipeline %q: %s", name, fault))
		}
	}
	slices.Sort(faults)
	return faults
}

// whyNotLive returns a fault that a restart may mend, or "".
func (s *Server) whyNotLive(monitor *producer.Monitor) string {
	if _, step := monitor.Pulse(); step > s.stuckAfter {
		return fmt.Sprintf("its loop has been stuck for %v", step.Round(time.Second))
	}
	return ""
}

// whyNotReady returns a fault that stops every table of the pipeline, or "".
func (s *Server) whyNotReady(monitor *producer.Monitor) string {
	unready := []offsets.Condition{offsets.NotRunning, offsets.Starting, offsets.KafkaRefusing, offsets.SourceUnreachable}
	if condition, _ := monitor.Pulse(); slices.Contains(unready, condition) {
		return string(condition)
	}
	return s.whyNotLive(monitor)
}
