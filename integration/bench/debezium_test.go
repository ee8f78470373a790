package bench_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/peer/connect"
)

const ampleHeapMiB, smallHeapMiB = 1024, 384

// debezium is a worker, in which each run has a connector of its own.
type debezium struct {
	*connect.Worker
	heapMiB int
}

// newDebezium starts a worker, which lasts until it is killed or the source is closed.
func newDebezium(home *source, mode string, heapMiB int) debezium {
	return debezium{heapMiB: heapMiB, Worker: home.env.StartConnect(connect.Options{
		Heap: fmt.Sprint(heapMiB, "m"), ExactlyOnce: mode == exactlyOnce, FullSpeed: true,
		Settings: map[string]string{"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"},
	})}
}

// warmUp lets Java compile the connector, on at least twice a backlog's events. After
// fewer, its rate still climbs from run to run.
func (d debezium) warmUp(ctx context.Context, w workload, s *source) error {
	for events := 0; events < 2*s.events; {
		result, err := newRun(w, s).measure(ctx, d.start)
		if err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
		events += result.events
	}
	return nil
}

func (d debezium) start(ctx context.Context, r *run) (entrant, error) {
	config := r.source.env.Debezium(r.name)
	maps.Copy(config, connectorSettings(r.workload))
	address := r.sourceURL(nil)
	config["database.hostname"], config["database.port"] = address.Hostname(), address.Port()
	if r.workload.roundTrip > 0 {
		config["producer.override.bootstrap.servers"] = r.distantBroker()
	}
	if r.source.kind == existing {
		selected := r.source.env.Database + "." + table
		config["snapshot.select.statement.overrides"] = selected
		for _, name := range []string{selected, table} { // releases differ in which they look up
			config["snapshot.select.statement.overrides."+name] = fmt.Sprintf("SELECT * FROM %s WHERE id >= %d", table, r.source.markedID)
		}
	} else {
		// In this mode a new connector reads the tables' definitions, and streams from its offset.
		config["snapshot.mode"] = "recovery"
		if err := d.storeOffset(ctx, r); err != nil {
			return entrant{}, err
		}
	}
	// Add returns some time after the task has started, and the clock must run by then.
	adding, cancel := context.WithCancel(ctx)
	added := make(chan struct{})
	var addErr error
	go func() {
		defer close(added)
		addErr = d.Add(adding, r.name, config)
	}()
	r.Cleanup(cancel)
	return entrant{
		pid: d.PID(), warm: true, firstID: r.source.markedID, decode: decodeJSON,
		alive: func() error {
			select {
			case <-added:
				return errors.Join(addErr, d.Check(ctx, r.name), d.outOfMemory())
			default:
				return d.outOfMemory()
			}
		},
		stop: func() error {
			if err := d.outOfMemory(); err != nil {
				return err
			}
			stopping, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return d.Stop(stopping, r.name)
		},
	}, nil
}

func (d debezium) outOfMemory() error {
	if strings.Contains(d.Log(), "OutOfMemoryError") {
		return fmt.Errorf("a heap of %d MiB is too small", d.heapMiB)
	}
	return nil
}

func (d debezium) storeOffset(ctx context.Context, r *run) error {
	lsn := r.source.markedLSN
	lsn = lsn[:8] + ":" + lsn[8:16] + ":" + lsn[16:]
	return r.source.env.Kafka.ProduceSync(ctx, &kgo.Record{
		Topic: d.OffsetsTopic(),
		Key:   fmt.Appendf(nil, `[%q,{"server":%[1]q,"database":%q}]`, r.name, r.source.env.Database),
		Value: fmt.Appendf(nil, `{"event_serial_no":1,"commit_lsn":%q,"change_lsn":%[1]q}`, lsn),
	}).FirstErr()
}

// connectorSettings leaves the pace at its defaults for latency, and otherwise tunes it for rate.
func connectorSettings(w workload) map[string]string {
	settings := map[string]string{
		"table.include.list":                 table + `\d*`,
		"topic.creation.default.partitions":  w.partitions(),
		"include.schema.changes":             "false",
		"producer.override.compression.type": "snappy",
	}
	if w.pollInterval > 0 {
		settings["poll.interval.ms"] = strconv.FormatInt(w.pollInterval.Milliseconds(), 10)
	}
	if !w.steady() {
		maps.Copy(settings, map[string]string{
			"max.batch.size":               "8192",
			"max.queue.size":               "16384",
			"max.iteration.transactions":   strconv.Itoa(cmp.Or(w.iteration, 5000)),
			"poll.interval.ms":             "5",
			"snapshot.fetch.size":          "10000",
			"driver.packetSize":            "32767",
			"producer.override.batch.size": "524288",
			"producer.override.linger.ms":  "20",
		})
	}
	return settings
}

// findSmallestHeap returns the runs of the smallest heap that keeps nine tenths
// of a rate, or none. Each heap that it tries needs a new worker.
func (c *comparison) findSmallestHeap(w workload, s *source, mode string, fullRate float64) (found row) {
	heaps := []int{64, 96, 128, 192, 256, 384, 512}
	for len(heaps) > 0 {
		middle := len(heaps) / 2
		tried, err := c.tryHeap(w, s, mode, heaps[middle], fullRate)
		if err != nil {
			c.progress("%s: %.200s", tried.Note, err)
			heaps = heaps[middle+1:]
			continue
		}
		c.progress("%s: enough", tried.Note)
		found, heaps = tried, heaps[:middle]
	}
	return found
}

// tryHeap gives a heap two chances, so that noise does not count against it.
func (c *comparison) tryHeap(w workload, s *source, mode string, heapMiB int, fullRate float64) (row, error) {
	const chances, leastShare, slack = 2, 0.9, 5
	tried := row{Workload: w.name, Contender: smallestHeap, Note: fmt.Sprintf("%s with a heap of %d MiB", mode, heapMiB)}
	d := newDebezium(s, mode, heapMiB)
	defer func() { must(c, d.Kill()) }()
	ctx, cancel := context.WithTimeout(c.Context(), time.Minute+time.Duration(slack*float64(s.events)/fullRate)*time.Second)
	defer cancel()
	if err := d.warmUp(ctx, w, s); err != nil {
		return tried, err
	}
	var best float64
	for range chances {
		result, err := newRun(w, s).measure(ctx, d.start)
		if err != nil {
			return tried, err
		}
		if best = max(best, result.figures[rate]); best >= leastShare*fullRate {
			tried.add(result)
			return tried, nil
		}
	}
	return tried, fmt.Errorf("%.0f events a second, against %.0f", best, fullRate)
}
