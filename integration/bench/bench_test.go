package bench_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

var (
	workloadsFlag  = flag.String("workloads", "", "the workloads to run, with commas; all by default")
	contendersFlag = flag.String("contenders", "", "the contenders to run, with commas; all by default")
	sizeFlag       = flag.Int("size", 250_000, "events in the backlog, which scales every workload")
	shareFlag      = flag.Float64("debezium-share", 0.4, "the part of a backlog or load that Debezium reads")
	repeatsFlag    = flag.Int("repeats", 3, "runs of each contender in each workload")
	largeFlag      = flag.Int("large-repeats", 1, "the same, for the long ones: ten times the size, steady and bursts")
	steadyFlag     = flag.Duration("steady", 4*time.Second, "how long changes are written in a run for latency")
	ctcastFlag     = flag.String("ctcast-flags", "", "further flags of ctcast run, with spaces")
	iterationFlag  = flag.Int("debezium-iteration", 20_000, "Debezium's max.iteration.transactions on a backlog of small transactions")
	profilesFlag   = flag.String("profiles", "", "a directory for profiles of ctcast, taken in extra runs")
	reportFlag     = flag.String("report", "", "a file for the JSON, which otherwise follows the table")
)

// options say what one comparison runs. Empty lists choose everything.
type options struct {
	workloads, contenders []string
	size, manyTables      int
	debeziumShare         float64
	debeziumIteration     int
	repeats, largeRepeats int
	steady, idle, burst   time.Duration
	ctcastFlags           []string
	profiles              string
	realKafka             bool
}

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func BenchmarkSideBySide(b *testing.B) {
	o, result := optionsFromFlags(b), new(report)
	defer publish(b, result) // a late failure keeps the earlier figures
	compare(b, o, result)
}

func publish(b *testing.B, result *report) {
	fmt.Print("\n", result.tables(), "\n")
	text, err := json.MarshalIndent(result, "", "  ")
	must(b, err)
	if *reportFlag == "" {
		fmt.Printf("%s\n", text)
		return
	}
	must(b, os.WriteFile(*reportFlag, append(text, '\n'), 0o600))
}

func optionsFromFlags(tb testing.TB) options {
	const smallest = 1000
	o := options{
		size: *sizeFlag, manyTables: 1000, debeziumShare: *shareFlag, repeats: *repeatsFlag, largeRepeats: *largeFlag,
		steady: *steadyFlag, idle: 5 * time.Second, burst: 5 * time.Second, ctcastFlags: strings.Fields(*ctcastFlag),
		debeziumIteration: *iterationFlag, realKafka: os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "",
	}
	if o.size < smallest || o.size%smallest != 0 {
		tb.Fatalf("-size must be a positive multiple of %d", smallest)
	}
	if o.repeats < 1 || o.largeRepeats < 1 || o.steady < tick || o.debeziumShare <= 0 || o.debeziumShare > 1 {
		tb.Fatalf("-repeats and -large-repeats must be at least 1, -steady at least %v, and -debezium-share above 0 and at most 1", tick)
	}
	var names []string
	for _, w := range workloads(o) {
		names = append(names, w.name)
	}
	o.workloads = choose(tb, "-workloads", *workloadsFlag, names)
	o.contenders = choose(tb, "-contenders", *contendersFlag, everyone())
	if *profilesFlag != "" {
		var err error
		o.profiles, err = filepath.Abs(*profilesFlag)
		must(tb, err)
		must(tb, os.MkdirAll(o.profiles, 0o750))
	}
	return o
}

func choose(tb testing.TB, option, list string, known []string) []string {
	chosen := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			tb.Fatalf("%s: there is no %q; choose from %s", option, name, strings.Join(known, ", "))
		}
	}
	return chosen
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
