package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// eventsPerRow are an insert and some snapshots, which keeps the simulator small.
const eventsPerRow = 8

// BenchmarkRowHistory looks one key up in a topic of a million events, with tail and in the console.
func BenchmarkRowHistory(b *testing.B) {
	const events, mostSeconds, mostMB = 1_000_000, 5, 200
	var options []harness.Option
	if os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "" {
		options = append(options, harness.RealKafka())
	}
	for _, topic := range []struct{ format, partitions string }{{"avro", "6"}, {"avro", "1"}, {"debezium-json", "1"}} {
		b.Run(topic.format+"-"+topic.partitions, func(b *testing.B) {
			env := newEnv(b, options...)
			fillForLookups(env, events/eventsPerRow, "--format", topic.format, "--partitions", topic.partitions)
			worst := map[string]float64{}
			for b.Loop() {
				for unit, figure := range measureLookups(b, env) {
					worst[unit] = max(worst[unit], figure)
				}
			}
			b.Log(worst)
			for unit, figure := range worst {
				b.ReportMetric(figure, unit)
				if strings.HasSuffix(unit, "-s") && figure > mostSeconds || strings.HasSuffix(unit, "-MB") && figure >= mostMB {
					b.Errorf("%s is %.1f; want at most %d s, in under %d MB", unit, figure, mostSeconds, mostMB)
				}
			}
		})
	}
}

func TestLookupsAreMeasured(t *testing.T) {
	env := newEnv(t)
	fillForLookups(env, 200)
	for unit, figure := range measureLookups(t, env) {
		if figure <= 0 {
			t.Errorf("%s is %v", unit, figure)
		}
	}
}

func fillForLookups(env *harness.Env, rows int, flags ...string) {
	env.EnableCDC(table)
	env.CatchUp(flags...)
	for first := 1; first <= rows; first += changesPerTransaction {
		env.Exec(fmt.Sprintf(insertSQL, first, first+changesPerTransaction-1, rows, largeValueSize))
	}
	env.CatchUp(flags...)
	for range eventsPerRow - 1 {
		env.MustRun("snapshot", table, "--wait", "0")
		env.CatchUp(flags...)
	}
}

// measureLookups times whole processes, and a console's first page of a row.
func measureLookups(tb testing.TB, env *harness.Env) map[string]float64 {
	figures := map[string]float64{}
	tail := func(name string, wantLines int, args ...string) string {
		began, peak := time.Now(), int64(0)
		process := env.Start(append([]string{"tail", "--json"}, args...)...)
		// The peak cannot be read once the process has ended.
		for ; process.Running(); time.Sleep(2 * time.Millisecond) {
			var kibibytes int64
			status, _ := procFileAfter(process.Pid(), "status", "VmHWM:")
			_, _ = fmt.Sscan(status, &kibibytes)
			peak = max(peak, kibibytes<<10)
		}
		figures[name+"-s"], figures[name+"-MB"] = time.Since(began).Seconds(), float64(peak)/1e6
		printed := process.WantExit(0).Stdout
		if lines := strings.Count(printed, "\n"); lines != wantLines {
			tb.Fatalf("tail %s printed %d events, want %d", args, lines, wantLines)
		}
		return printed
	}
	inserted := regexp.MustCompile(`"commit_lsn":"([^"]+)"`).FindStringSubmatch(tail("key", eventsPerRow, table, "--key", "id=142"))
	tail("transaction", changesPerTransaction, "--transaction", inserted[1])

	console := env.Start("ui")
	env.Await("the console's address", func() bool { return strings.Contains(console.Stdout(), "\n") })
	address := strings.TrimSpace(console.Stdout())
	jar, err := cookiejar.New(nil)
	must(tb, err)
	get := func(address string) string {
		response, err := (&http.Client{Jar: jar}).Get(address)
		must(tb, err)
		body, err := io.ReadAll(response.Body)
		must(tb, err)
		must(tb, response.Body.Close())
		return string(body)
	}
	env.Await("the console's overview", func() bool { return strings.Contains(get(address), env.Name) })
	site, token, _ := strings.Cut(address, "?")
	began := time.Now()
	page := get(site + "row?" + token + "&" + url.Values{"pipeline": {env.Name}, "table": {table}, "key": {"142"}}.Encode())
	figures["page-s"], figures["page-MB"] = time.Since(began).Seconds(), float64(peakMemory(tb, console.Pid()))/1e6
	figures["page-cpu-ms"] = milliseconds(cpuTime(tb, console.Pid()))
	if shown := strings.Count(page, `class="card event`); shown != eventsPerRow {
		tb.Fatalf("the row's page has %d events, want %d", shown, eventsPerRow)
	}
	console.Stop()
	return figures
}
