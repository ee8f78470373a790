package bench_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

var (
	tenantsFlag      = flag.Int("tenants", 1000, "databases in the fleet")
	tenantTablesFlag = flag.Int("tenant-tables", 3, "captured tables in each of the fleet's databases")
	fleetIdleFlag    = flag.Duration("fleet-idle", time.Minute, "how long the idle fleet is measured; idle pipelines report once a minute")
)

// fleetOptions describe the workload `fleet`: one process, and a database for each tenant.
type fleetOptions struct {
	tenants, tables int
	// settle is the wait between the last snapshot and the measuring, which lasts for idle.
	settle, idle time.Duration
	// changes are made afterwards, each in another database.
	changes   int
	flags     []string
	profile   string
	realKafka bool
}

func BenchmarkFleet(b *testing.B) {
	o := optionsFromFlags(b)
	fleet := fleetOptions{
		tenants: *tenantsFlag, tables: *tenantTablesFlag, settle: 45 * time.Second, idle: *fleetIdleFlag,
		changes: min(20, *tenantsFlag), flags: o.ctcastFlags, realKafka: o.realKafka,
	}
	if o.profiles != "" {
		fleet.profile = filepath.Join(o.profiles, "fleet")
	}
	b.ReportMetric(0, "ns/op")
	for unit, figure := range measureFleet(b, fleet) {
		b.ReportMetric(figure, unit)
	}
}

func TestTheFleetWorkloadRuns(t *testing.T) {
	t.Parallel()
	figures := measureFleet(t, fleetOptions{tenants: 3, tables: 2, idle: time.Second, changes: 2})
	for _, unit := range []string{"idle-MB", "peak-MB", "most-connections", "statements/s", "longest-wake-ms"} {
		if figures[unit] <= 0 {
			t.Errorf("%s is %v", unit, figures[unit])
		}
	}
}

// fleetRun is one process with its tenants, and a reader of all their topics.
type fleetRun struct {
	testing.TB
	fleetOptions
	env     *harness.Env
	all     []*harness.Env
	process *harness.Process
}

func measureFleet(tb testing.TB, o fleetOptions) map[string]float64 {
	needProcFiles(tb)
	const stockCaptureJob = 5 * time.Second
	options := []harness.Option{harness.Simulator(sqlsim.Options{CaptureInterval: stockCaptureJob})}
	if o.realKafka {
		options = append(options, harness.RealKafka())
	}
	f := &fleetRun{TB: tb, fleetOptions: o, env: harness.New(tb, options...)}
	f.createTenants()
	began := time.Now()
	f.start()
	f.awaitSnapshots()
	figures := map[string]float64{"first-start-s": time.Since(began).Seconds()}
	time.Sleep(o.settle)
	f.measureIdle(figures)
	f.measureWaking(figures)
	figures["peak-MB"] = float64(peakMemory(tb, f.process.Pid())) / 1e6

	began = time.Now()
	f.env.MustRun("status", "--problems")
	figures["status-s"] = time.Since(began).Seconds()
	began = time.Now()
	log := f.process.Stop().Stderr
	figures["stop-s"] = time.Since(began).Seconds()
	figures["warnings"] = float64(strings.Count(log, "level=WARN") + strings.Count(log, "level=ERROR"))
	f.checkOnce()
	return figures
}

func (f *fleetRun) tableNames() []string { return contents{active: f.tables}.activeTables() }

func (f *fleetRun) createTenants() {
	for i := range f.tenants {
		name := fmt.Sprintf("%s_tenant_%d", f.env.Name, i)
		tenant := f.env.Tenant(name, name)
		for _, name := range f.tableNames() {
			tenant.Exec(strings.ReplaceAll(createSQL+";"+contents{}.insert(1, 1), table, name))
			tenant.EnableCDC(name)
		}
		tenant.Capture()
		tenant.DB.SetMaxIdleConns(0)
		f.all = append(f.all, tenant)
	}
}

func (f *fleetRun) start() {
	for _, setting := range []string{"name", "poll-interval", "refresh-interval", "status-interval"} {
		f.env.Set(setting, "")
	}
	// One small broker cannot hold six partitions for each table.
	file := fmt.Sprintf("partitions: 1\npipelines:\n- name: '{database}'\n  databases: [%s_tenant_*]\n", f.env.Name)
	f.env.Set("config", f.env.WriteFile("ctcast.yaml", file))
	program, args := "cmd/ctcast", append([]string{"run"}, f.flags...)
	if f.profile != "" {
		program, args = "integration/bench/profiled", slices.Insert(args, 0, f.profile)
	}
	f.process = f.env.StartProgram(harness.Build(f, program), args...)
}

// awaitSnapshots goes by the log, as reading thousands of topics would slow the start.
func (f *fleetRun) awaitSnapshots() {
	for done := 0; done < f.tenants*f.tables; {
		before := done
		f.env.Await("another snapshot", func() bool {
			done = strings.Count(f.process.Stderr(), "table is loaded")
			return done > before
		})
		time.Sleep(100 * time.Millisecond)
	}
}

func (f *fleetRun) measureIdle(figures map[string]float64) {
	pid := f.process.Pid()
	began, cpu, statements := time.Now(), cpuTime(f, pid), f.env.Sim.Stats().Statements
	var connections []int
	for ; time.Since(began) < f.idle; time.Sleep(time.Second) {
		connections = append(connections, countSockets(f, pid))
		figures["idle-MB"] = max(figures["idle-MB"], float64(residentMemory(f, pid))/1e6)
	}
	elapsed := time.Since(began).Seconds()
	figures["idle-cores"] = (cpuTime(f, pid) - cpu).Seconds() / elapsed
	figures["statements/s"] = float64(f.env.Sim.Stats().Statements-statements) / elapsed
	slices.Sort(connections)
	figures["median-connections"], figures["most-connections"] = float64(connections[len(connections)/2]), float64(slices.Max(connections))
}

// measureWaking times changes from their capture, which ctcast cannot hurry, to a reader of committed records.
func (f *fleetRun) measureWaking(figures map[string]float64) {
	var waits []time.Duration
	random := rand.New(rand.NewPCG(1, 1))
	for _, tenant := range f.all[:f.changes] {
		reader, err := kgo.NewClient(kgo.SeedBrokers(f.env.Brokers), kgo.ConsumeTopics(tenant.Topic(table)), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		must(f, err)
		f.awaitRecord(reader) // the snapshot's
		// Each change would otherwise follow the last one's poll, and so have the same phase.
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
		tenant.Exec(contents{}.insert(2, 2))
		began := time.Now()
		tenant.Capture()
		f.awaitRecord(reader)
		waits = append(waits, time.Since(began))
		reader.Close()
	}
	slices.Sort(waits)
	figures["median-wake-ms"], figures["longest-wake-ms"] = milliseconds(waits[len(waits)/2]), milliseconds(slices.Max(waits))
}

func (f *fleetRun) awaitRecord(reader *kgo.Client) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	must(f, reader.PollRecords(ctx, 1).Err())
}

// checkOnce wants each table's one row, and each change, exactly once.
func (f *fleetRun) checkOnce() {
	want := map[string]int{}
	for i, tenant := range f.all {
		for _, name := range f.tableNames() {
			want[tenant.Topic(name)] = 1
		}
		if i < f.changes {
			want[tenant.Topic(table)]++
		}
	}
	for topic, records := range want {
		if got := len(f.env.Records(topic)); got != records {
			f.Fatalf("topic %s has %d records, want %d", topic, got, records)
		}
	}
}

func countSockets(tb testing.TB, pid int) (sockets int) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	must(tb, err)
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") { // it may have been closed since
			sockets++
		}
	}
	return sockets
}
