package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// comparison runs workloads and collects their figures.
type comparison struct {
	testing.TB
	options
	report *report
	// standard is the backlog's source. It lasts, as workers warm up on it.
	standard *source
	// latest is any other source. It lasts until a workload needs other contents.
	latest  *source
	workers map[string]debezium
}

func compare(tb testing.TB, o options, into *report) {
	began := time.Now()
	defer func() { into.Targets, into.Seconds = into.judge(), time.Since(began).Seconds() }()
	c := &comparison{TB: tb, options: o, report: into, workers: map[string]debezium{}}
	c.report.Machine, c.report.Kafka = describeMachine(), "kfake, not Apache Kafka"
	if o.realKafka {
		c.report.Kafka = "Apache Kafka, one local broker"
	}
	if !c.haveDebezium() {
		c.report.Notes = append(c.report.Notes, "Debezium is not installed, so the floor is the only baseline.")
	}
	for _, w := range workloads(o) {
		if len(o.workloads) == 0 || slices.Contains(o.workloads, w.name) {
			c.runWorkload(w)
		}
	}
}

func describeMachine() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // the model is left out where it is unknown
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ := strings.Cut(rest, "\n")
	return fmt.Sprintf("%d cores, %s, %s", runtime.NumCPU(), model, runtime.Version())
}

// progress prints at once, since a benchmark's log appears only at its end.
func (c *comparison) progress(format string, args ...any) {
	if _, benchmark := c.TB.(*testing.B); benchmark {
		fmt.Println(time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
	}
}

func (c *comparison) haveDebezium() bool {
	return c.realKafka && os.Getenv("CTCAST_TEST_CONNECT_CLASSPATH") != ""
}

func (c *comparison) leavesOut(contender string) bool {
	return len(c.contenders) > 0 && !slices.Contains(c.contenders, contender) ||
		strings.HasPrefix(contender, atLeastOnce) && !c.haveDebezium()
}

// open returns a source with these contents. A steady workload's is always new, as its runs write to it.
func (c *comparison) open(wanted contents) *source {
	kept := &c.latest
	if wanted == workloads(c.options)[0].contents {
		kept = &c.standard
	}
	if s := *kept; s != nil && s.contents == wanted && !wanted.steady() {
		return s
	} else if s != nil {
		s.close()
		s.env, s.rehearsal = nil, nil // frees the simulator's rows
	}
	*kept = newSource(c.TB, c.options, wanted)
	c.report.Source = "a real SQL Server"
	if (*kept).env.Sim != nil {
		c.report.Source = "simulated"
	}
	return *kept
}

func (c *comparison) runWorkload(w workload) {
	contenders := slices.DeleteFunc(slices.Clone(w.contenders), c.leavesOut)
	if len(contenders) == 0 {
		return
	}
	var s *source
	if !w.steady() {
		c.progress("%s: filling the source with %d events", w.name, w.events)
		s = c.open(w.contents)
	}
	// Contenders take turns, so that a slow minute of the machine hits them all.
	for repeat := range w.repeats {
		for _, contender := range contenders {
			if contender != smallestHeap && (contender != rawReader || s.env.Sim != nil) {
				result, err := c.runOnce(w, s, contender, repeat)
				c.record(w, contender, result, err)
			}
		}
	}
	if slices.Contains(contenders, smallestHeap) {
		c.addSmallestHeap(w, s)
	}
	for _, contender := range contenders {
		if c.profiles != "" && (contender == ctcastJSON || contender == ctcastAvro) {
			harness.Build(c, "integration/bench/profiled")
			profiled := ctcast{format: contender, flags: c.ctcastFlags, profile: filepath.Join(c.profiles, w.name+"."+contender)}
			_, err := c.measure(w, s, profiled.start, 0)
			must(c, err)
		}
	}
}

func (c *comparison) runOnce(w workload, s *source, contender string, repeat int) (result outcome, err error) {
	if (contender == floor || contender == rawReader) && s.rehearsal == nil {
		if s.rehearsal, err = rehearse(w, s, c.ctcastFlags); err != nil {
			return outcome{}, err
		}
	}
	switch contender {
	case rawReader:
		return readRaw(s)
	case floor:
		harness.Build(c, "integration/bench/floor")
		return c.measure(w, s, startFloor, 0)
	case atLeastOnce, exactlyOnce, smallHeap:
		d, err := c.worker(contender)
		if err != nil {
			return outcome{}, err
		}
		return c.measure(w, s, d.start, 0)
	}
	var idle time.Duration
	if w.kind == mixed && w.active > 1 && repeat == 0 {
		idle = c.idle
	}
	return c.measure(w, s, ctcast{format: contender, flags: c.ctcastFlags}.start, idle)
}

func (c *comparison) measure(w workload, s *source, start starter, idle time.Duration) (outcome, error) {
	if w.steady() {
		s = c.open(w.contents)
	}
	r := newRun(w, s)
	r.idle = idle
	return r.measure(c.Context(), start)
}

func (c *comparison) worker(mode string) (debezium, error) {
	if d, started := c.workers[mode]; started {
		return d, nil
	}
	c.progress("%s: starting and warming up a worker", mode)
	w := workloads(c.options)[0]
	home := c.open(w.contents)
	heapMiB := ampleHeapMiB
	if mode == smallHeap {
		heapMiB = smallHeapMiB
	}
	d := newDebezium(home, mode, heapMiB)
	c.workers[mode] = d
	return d, d.warmUp(c.Context(), w, home)
}

func (c *comparison) record(w workload, contender string, result outcome, err error) {
	if err != nil {
		c.report.row(w.name, contender).Failed++
		c.Errorf("%s, %s: %v", w.name, contender, err)
		c.progress("%s, %s: failed: %.2000s", w.name, contender, err)
		return
	}
	c.report.row(w.name, contender).add(result)
	c.progress("%s, %s: %.0f events a second", w.name, contender, result.figures[rate])
}

func (c *comparison) addSmallestHeap(w workload, s *source) {
	mode, fullRate := atLeastOnce, c.report.median(w.name, atLeastOnce, rate)
	if other := c.report.median(w.name, exactlyOnce, rate); other > fullRate || isMissing(fullRate) {
		mode, fullRate = exactlyOnce, other
	}
	if isMissing(fullRate) {
		c.report.Notes = append(c.report.Notes, smallestHeap+" needs the rate of "+atLeastOnce+" or "+exactlyOnce+".")
		return
	}
	found := c.findSmallestHeap(w, s, mode, fullRate)
	if found.Runs == 0 {
		c.report.Notes = append(c.report.Notes, "None of the smaller heaps kept 90% of Debezium's rate.")
		return
	}
	*c.report.row(w.name, smallestHeap) = found
}
