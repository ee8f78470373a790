package bench_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	sizeVariable = "CTCAST_TEST_BENCH_SIZE"
	// slowestLoadRatio is how much longer a load of ten times the rows may take.
	slowestLoadRatio = 12
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func BenchmarkDrain(b *testing.B) {
	rows := size(b) / 2
	for _, c := range []struct {
		name    string
		backlog backlog
	}{
		{"SmallTransactions", backlog{rows: rows, rowsPerTransaction: 50}},
		{"OneTransaction", backlog{rows: rows, rowsPerTransaction: rows}},
		{"LargeValues", backlog{rows: rows / 10, rowsPerTransaction: rows / 10, largeRows: rows / 1000}},
	} {
		b.Run(c.name, func(b *testing.B) {
			report(b, func(env *harness.Env) usage { return drain(b, env, c.backlog) })
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	var runs []usage
	for _, rows := range []int{size(b) / 10, size(b)} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			used := report(b, func(env *harness.Env) usage { return load(b, env, rows) })
			if runs = append(runs, used); runs[0].events*10 != used.events {
				return
			}
			ratio := used.elapsed.Seconds() / runs[0].elapsed.Seconds()
			b.ReportMetric(ratio, "time-ratio")
			b.ReportMetric(float64(used.peakBytes)/float64(runs[0].peakBytes), "memory-ratio")
			if ratio > slowestLoadRatio {
				b.Errorf("ten times the rows took %.1f times as long (%v against %v)", ratio, used.elapsed, runs[0].elapsed)
			}
		})
	}
}

// report measures in a new environment for each iteration, and returns the last result.
func report(b *testing.B, run func(*harness.Env) usage) (last usage) {
	const mostBytes = 150e6
	var options []harness.Option
	if os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "" {
		options = append(options, harness.RealKafka())
	}
	var total usage
	for range b.N {
		env := newEnv(b, options...)
		if env.Fake != nil {
			b.Log("against kfake, not Apache Kafka")
		}
		last = run(env)
		total.add(last)
	}
	b.ReportMetric(float64(total.elapsed)/float64(b.N), "ns/op")
	b.ReportMetric(float64(total.events)/total.elapsed.Seconds(), "events/s")
	b.ReportMetric(float64(total.cpu.Microseconds())/float64(total.events), "cpu-µs/event")
	b.ReportMetric(float64(total.peakBytes)/1e6, "peak-MB")
	if total.peakBytes >= mostBytes {
		b.Errorf("peak memory was %.0f MB, and must be under %.0f", float64(total.peakBytes)/1e6, mostBytes/1e6)
	}
	return last
}

func size(b *testing.B) int {
	const standard, step = 1_000_000, 10_000
	text := os.Getenv(sizeVariable)
	if text == "" {
		return standard
	}
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 || n%step != 0 {
		b.Fatalf("%s must be a positive multiple of %d", sizeVariable, step)
	}
	return n
}

func TestWorkloadsRunAndAreMeasured(t *testing.T) {
	for name, used := range map[string]usage{
		"drain": drain(t, newEnv(t), backlog{rows: 500, rowsPerTransaction: 50, largeRows: 5}),
		"load":  load(t, newEnv(t), 1000),
	} {
		if used.events != 1000 || used.elapsed <= 0 || used.peakBytes < 1e6 {
			t.Errorf("%s: %+v", name, used)
		}
	}
}
