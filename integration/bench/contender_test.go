package bench_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"syscall"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// ctcast is one way to start the product.
type ctcast struct {
	// format is ctcastJSON or ctcastAvro.
	format string
	flags  []string
	// profile, unless empty, starts the paths of profiles.
	profile string
	// tape, unless nil, records what is sent to the source.
	tape *tape
}

func (c ctcast) start(ctx context.Context, r *run) (entrant, error) {
	env := r.source.env
	args := slices.Concat([]string{"run", "--name", r.name, "--tables", table + "*"}, c.route(r), workloadFlags(r.workload))
	decode := newAvroDecoder(ctx, env.Registry)
	if c.format == ctcastJSON {
		decode = decodeJSON
		args = append(args, "--format", "debezium-json", "--json-key-schemas", "off", "--json-value-schemas", "off")
	}
	program := "cmd/ctcast"
	if c.profile != "" {
		program, args = "integration/bench/profiled", slices.Insert(args, 0, c.profile)
	}
	return enter(env.StartProgram(harness.Build(r, program), append(args, c.flags...)...), decode), nil
}

func workloadFlags(w workload) (flags []string) {
	if w.kind != existing {
		flags = append(flags, "--snapshot", "never", "--from", "earliest")
	}
	if w.pollInterval > 0 {
		flags = append(flags, "--poll-interval", w.pollInterval.String())
	}
	return append(flags, "--partitions", w.partitions())
}

// route returns the flags that lead through the run's meter and relays.
func (c ctcast) route(r *run) []string {
	flags := []string{"--source", r.sourceURL(c.tape).String()}
	if r.workload.roundTrip > 0 {
		flags = append(flags, "--brokers", r.distantBroker())
	}
	return flags
}

// sourceURL leads through the run's meter, and through a relay where the run needs one.
func (r *run) sourceURL(tape *tape) *url.URL {
	env := r.source.env
	address, err := url.Parse(env.SourceURL)
	must(r, err)
	if address.Port() == "" {
		address.Host += ":1433"
	}
	if env.Sim != nil {
		address.Host, err = env.Sim.Listen(sqlsim.Endpoint{Meter: r.meter})
		must(r, err)
	}
	if r.workload.roundTrip > 0 || tape != nil {
		address.Host = startRelay(r, relay{target: address.Host, delay: r.workload.roundTrip / 2, tape: tape})
	}
	return address
}

func (r *run) distantBroker() string {
	return startRelay(r, relay{target: r.source.env.Brokers, delay: r.workload.roundTrip / 2, kafka: true})
}

func startFloor(ctx context.Context, r *run) (entrant, error) {
	const partitions = 6
	env, topic := r.source.env, r.topics()[0]
	if _, err := env.Admin.CreateTopic(ctx, partitions, -1, nil, topic); err != nil {
		return entrant{}, err
	}
	const columns = "id, customer, reference, quantity, price, weight, paid, status, address, placed, due, note"
	query := "SELECT __$operation, __$start_lsn, __$seqval, __$command_id, __$update_mask, " + columns + " FROM cdc.dbo_orders_CT"
	if r.source.kind == existing {
		query = "SELECT 0, " + columns + " FROM " + table
	}
	program := harness.Build(r, "integration/bench/floor")
	return enter(env.StartProgram(program, "-query", query, "-topic", topic, "-records", r.source.rehearsal.records), nil), nil
}

func enter(p *harness.Process, decode decoder) entrant {
	failure := func() error {
		result := p.Wait()
		return fmt.Errorf("%s exited with %d: %s", p, result.Code, result.Stderr)
	}
	return entrant{
		pid: p.Pid(), firstID: 1, decode: decode,
		alive: func() error {
			if p.Running() {
				return nil
			}
			return failure()
		},
		stop: func() error {
			if !p.Running() {
				return nil // alive has said why
			}
			if p.Signal(syscall.SIGTERM); p.Wait().Code != 0 {
				return failure()
			}
			return nil
		},
	}
}
