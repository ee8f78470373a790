package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const outboxRoutes = 10

// BenchmarkOutbox compares the CPU time for a backlog of inserts that are sent as messages to
// ten routes with that for the same inserts as events. It reports the medians of -repeats runs.
// Each run has a pipeline of its own, which made its topics before the backlog began.
func BenchmarkOutbox(b *testing.B) {
	var options []harness.Option
	if os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "" {
		options = append(options, harness.RealKafka())
	}
	env := newEnv(b, options...)
	rig.On(b, env).Create(rig.OutboxTable, rig.OutboxColumns)
	insertMessages(env, 1, outboxRoutes)
	formats := []string{"avro", "debezium-json"}
	var runs []outboxRun
	for _, format := range formats {
		for range *repeatsFlag {
			for _, kind := range []string{"event", "message"} {
				run := outboxRun{name: fmt.Sprintf("%s-%d", env.Name, len(runs)), format: format, kind: kind}
				runs = append(runs, run)
			}
		}
	}
	for _, run := range runs {
		run.choose(b, env)
		env.CatchUp("--snapshot", "never", "--from", "earliest")
	}
	for first := 1; first <= *sizeFlag; first += changesPerTransaction {
		insertMessages(env, outboxRoutes+first, min(changesPerTransaction, *sizeFlag-first+1))
	}
	env.Capture()

	costs := map[string][]float64{}
	for _, run := range runs {
		costs[run.format+run.kind] = append(costs[run.format+run.kind], run.cpuPerInsert(b, env))
	}
	for _, format := range formats {
		median := func(kind string) float64 { return slices.Sorted(slices.Values(costs[format+kind]))[*repeatsFlag/2] }
		b.ReportMetric(median("event"), format+"-µs/event")
		b.ReportMetric(median("message"), format+"-µs/message")
		b.ReportMetric(100*(median("message")/median("event")-1), format+"-%more")
	}
}

func insertMessages(env *harness.Env, first, count int) {
	env.Exec(fmt.Sprintf(`INSERT dbo.outbox SELECT value, CONCAT('route', value %% %d), CONCAT('order-', value %% 5000),
		CONCAT(N'{"id":', value, N',"reference":"', NEWID(), N'","status":"placed","total":', value %% 10000, N'.25,"address":"Königstraße 1, Stuttgart"}')
		FROM GENERATE_SERIES(%d, %d)`, outboxRoutes, first, first+count-1))
}

// outboxRun is a pipeline that makes each insert an "event" or a "message".
type outboxRun struct{ name, format, kind string }

// choose makes it the pipeline of later processes.
func (r outboxRun) choose(b *testing.B, env *harness.Env) {
	env.Name = r.name
	env.Set("name", r.name)
	env.Set("format", r.format)
	env.Set("tables", rig.OutboxTable)
	settings := "{partitions: 3}"
	if r.kind == "message" {
		settings = "{partitions: 3, outbox: {topic: '{prefix}.{route}'}}"
	}
	rig.On(b, env).Configure(rig.OutboxTable, settings)
}

// cpuPerInsert publishes the backlog, and returns microseconds.
func (r outboxRun) cpuPerInsert(b *testing.B, env *harness.Env) float64 {
	r.choose(b, env)
	program, args := "cmd/ctcast", []string{"run"}
	if *profilesFlag != "" {
		program, args = "integration/bench/profiled", []string{filepath.Join(*profilesFlag, r.format+"-"+r.kind+"-"+r.name), "run"}
	}
	running := env.StartProgram(harness.Build(b, program), args...)
	env.AwaitCaughtUp()
	cpu := cpuTime(b, running.Pid())
	running.Stop()

	topics, err := env.Admin.ListTopics(b.Context())
	must(b, err)
	records := 0
	for _, topic := range topics.Names() {
		if strings.HasPrefix(topic, env.Name+".route") || topic == env.Topic(rig.OutboxTable) {
			records += len(env.Records(topic))
		}
	}
	if want := outboxRoutes + *sizeFlag; records != want {
		b.Fatalf("%d inserts became %d records", want, records)
	}
	return float64(cpu.Microseconds()) / float64(*sizeFlag)
}
