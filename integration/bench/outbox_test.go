package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// BenchmarkOutbox compares the CPU time for a backlog of inserts that are sent as messages to
// ten routes with that for the same inserts as events. It reports the medians of -repeats runs.
func BenchmarkOutbox(b *testing.B) {
	var options []harness.Option
	if os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "" {
		options = append(options, harness.RealKafka())
	}
	env := newEnv(b, options...)
	rig.On(b, env).Create(rig.OutboxTable, rig.OutboxColumns)
	for first := 1; first <= *sizeFlag; first += changesPerTransaction {
		env.Exec(fmt.Sprintf(`INSERT dbo.outbox SELECT value, CONCAT('route', value %% 10), CONCAT('order-', value %% 5000),
			CONCAT(N'{"id":', value, N',"reference":"', NEWID(), N'","status":"placed","total":', value %% 10000, N'.25,"address":"Königstraße 1, Stuttgart"}')
			FROM GENERATE_SERIES(%d, %d)`, first, first+changesPerTransaction-1))
	}
	env.Capture()
	for _, format := range []string{"avro", "debezium-json"} {
		var events, messages []float64
		for range *repeatsFlag {
			events = append(events, cpuPerInsert(b, env, format, "{partitions: 3}"))
			messages = append(messages, cpuPerInsert(b, env, format, "{partitions: 3, outbox: {topic: '{prefix}.{route}'}}"))
		}
		slices.Sort(events)
		slices.Sort(messages)
		event, message := events[len(events)/2], messages[len(messages)/2]
		b.ReportMetric(event, format+"-µs/event")
		b.ReportMetric(message, format+"-µs/message")
		b.ReportMetric(100*(message/event-1), format+"-%more")
	}
}

// cpuPerInsert runs a new pipeline over the backlog, and returns microseconds.
func cpuPerInsert(b *testing.B, env *harness.Env, format, settings string) float64 {
	env.Name = fmt.Sprint("outbox", time.Now().UnixNano())
	env.Set("name", env.Name)
	rig.On(b, env).Configure(rig.OutboxTable, settings)
	running := env.Start("run", "--tables", rig.OutboxTable, "--format", format, "--snapshot", "never", "--from", "earliest")
	env.AwaitTable(rig.OutboxTable, "a start", func(record harness.JSON) bool { return !record.Has("unstarted") })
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
	if records != *sizeFlag {
		b.Fatalf("%d inserts became %d records", *sizeFlag, records)
	}
	return float64(cpu.Microseconds()) / float64(records)
}
