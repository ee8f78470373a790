package bench_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/internal/state/statelog"
	stored "github.com/ctcast/ctcast/offsets"
)

var reportsFlag = flag.Int("console-reports", 100, "reports that each pipeline has written since its tables' records, which a cold read must pass")

// consoleOptions describe a fleet's state, and that of one more pipeline with many tables.
type consoleOptions struct {
	pipelines, tables, manyTables, reports int
	// duration is how long the pages are asked for.
	duration  time.Duration
	realKafka bool
}

func BenchmarkConsole(b *testing.B) {
	o := consoleOptions{
		pipelines: *tenantsFlag, tables: *tenantTablesFlag, manyTables: 3000, reports: *reportsFlag,
		duration: 20 * time.Second, realKafka: optionsFromFlags(b).realKafka,
	}
	b.ReportMetric(0, "ns/op")
	for unit, figure := range measureConsole(b, o) {
		b.ReportMetric(figure, unit)
	}
}

func TestTheConsoleWorkloadRuns(t *testing.T) {
	t.Parallel()
	for unit, figure := range measureConsole(t, consoleOptions{pipelines: 3, tables: 2, manyTables: 5, reports: 2, duration: time.Millisecond}) {
		if figure <= 0 {
			t.Errorf("%s is %v", unit, figure)
		}
	}
}

// storedFleet writes pipelines' state straight into Kafka, as copies of a real pipeline's.
type storedFleet struct {
	testing.TB
	env   *harness.Env
	model *stored.State
	// tables has the number of each pipeline's tables.
	tables map[string]int
}

func measureConsole(tb testing.TB, o consoleOptions) map[string]float64 {
	needProcFiles(tb)
	f := newStoredFleet(tb, o)
	large := f.env.Name + "_large"
	names := []string{large}
	f.tables[large] = o.manyTables
	for i := range o.pipelines {
		names = append(names, fmt.Sprintf("%s_tenant_%d", f.env.Name, i))
		f.tables[names[i+1]] = o.tables
	}
	f.create(names, o.reports)

	// The large pipeline and a tenth of the others keep changing.
	ctx, stop := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer stop()
	reporting.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			f.report(names[:1+o.pipelines/10])
		}
	})

	f.env.Set("name", "")
	f.env.Set("source", "")
	harness.Build(tb, "cmd/ctcast")
	began := time.Now()
	console := rig.StartConsole(tb, f.env)
	pages := []struct{ name, url, text string }{
		{"overview", "?q=" + f.env.Name + "_", fmt.Sprintf("<b>%s</b> idle", humanize.Comma(int64(len(names))))},
		{"tables", "pipeline?sort=-name&name=" + large, fmt.Sprintf("<b>%s</b> streaming", humanize.Comma(int64(o.manyTables)))},
	}
	console.AwaitPage(pages[0].url, pages[0].text)
	figures := map[string]float64{"cold-s": time.Since(began).Seconds()}
	for began = time.Now(); time.Since(began) < o.duration; time.Sleep(100 * time.Millisecond) {
		for _, page := range pages {
			asked := time.Now()
			body := console.Page(page.url)
			unit := page.name + "-longest-ms"
			figures[unit] = max(figures[unit], 1000*time.Since(asked).Seconds())
			if !strings.Contains(body, page.text) {
				tb.Fatalf("the page lacks %s:\n%s", page.text, body)
			}
		}
	}
	figures["peak-MB"] = float64(peakMemory(tb, console.Pid())) / 1e6
	console.Stop()

	file := f.env.WriteFile("ctcast.yaml", "pipelines: [{name: "+strings.Join(names[1:], "}, {name: ")+"}]")
	began = time.Now()
	f.env.MustRun("status", "--config", file)
	figures["status-s"] = time.Since(began).Seconds()
	return figures
}

func newStoredFleet(tb testing.TB, o consoleOptions) *storedFleet {
	var options []harness.Option
	if o.realKafka {
		options = append(options, harness.RealKafka())
	}
	env := harness.New(tb, options...)
	env.Exec(createSQL + ";" + contents{}.insert(1, 100))
	env.EnableCDC(table)
	env.CatchUp()
	model, err := statelog.Read(tb.Context(), env.Kafka, env.Name)
	must(tb, err)
	return &storedFleet{TB: tb, env: env, model: model, tables: map[string]int{}}
}

func (f *storedFleet) create(names []string, reports int) {
	const atOnce = 50
	for some := range slices.Chunk(names, atOnce) {
		var topics []string
		for _, name := range some {
			topics = append(topics, stored.Topic(name), stored.RequestsTopic(name))
		}
		created, err := f.env.Admin.CreateTopics(f.Context(), 1, 1, nil, topics...)
		must(f, cmp.Or(err, created.Error()))
		f.env.Await("the new topics' leaders", func() bool {
			ends, err := f.env.Admin.ListEndOffsets(f.Context(), topics...)
			return err == nil && ends.Error() == nil && len(ends) == len(topics)
		})
	}
	var records []*kgo.Record
	for _, name := range names {
		for i := range f.tables[name] {
			t := f.model.Tables[0]
			t.Name, t.Topic = fmt.Sprint("dbo.table_", i), fmt.Sprint(name, ".shop.dbo.table_", i)
			t.Ends, t.Doubt = f.model.EndsOf(&f.model.Tables[0]), ""
			record, err := statelog.TableRecord(name, t)
			must(f, err)
			records = append(records, record)
		}
	}
	must(f, f.env.Kafka.ProduceSync(f.Context(), records...).FirstErr())
	for range reports {
		f.report(names)
	}
}

// report writes each pipeline's own record and its report. Any goroutine may call it.
func (f *storedFleet) report(names []string) {
	now := time.Now()
	health := &stored.Health{
		Time: now, Expires: now.Add(time.Hour), Capture: "running",
		Others: stored.Backlog{LagSeconds: new(0.5), CleanupSeconds: new(250_000.0)},
	}
	var records []*kgo.Record
	for _, name := range names {
		pipeline := f.model.Pipeline
		pipeline.Tables = f.tables[name]
		own, ownErr := statelog.PipelineRecord(name, pipeline)
		report, reportErr := statelog.ReportRecord(name, stored.Report{Time: now, Expires: health.Expires, Condition: stored.Idle, Health: health})
		if err := cmp.Or(ownErr, reportErr); err != nil {
			f.Error(err)
			return
		}
		records = append(records, own, report)
	}
	if err := f.env.Kafka.ProduceSync(f.Context(), records...).FirstErr(); err != nil {
		f.Error(err)
	}
}
