package bench_test

import (
	"fmt"
	"slices"
	"testing"
)

// everyRow tests text and a number, and holds for all versions of all rows.
const everyRow = "status IN ('placed', 'shipped') AND quantity > 0"

// BenchmarkFilter compares ctcast's CPU time per event without and with a filter.
func BenchmarkFilter(b *testing.B) {
	o := optionsFromFlags(b)
	for _, w := range workloads(o) {
		if w.name != backlog && w.name != load {
			continue
		}
		s := newSource(b, o, w.contents)
		file := s.env.WriteFile("filter.yaml", fmt.Sprintf("table-settings:\n  %s: {where: %q}\n", table, everyRow))
		var plain, filtered []float64
		// The two take turns, so that a slow minute of the machine hits both.
		for range w.repeats {
			plain = append(plain, cpuPerEventOf(w, s))
			filtered = append(filtered, cpuPerEventOf(w, s, "--config", file))
		}
		s.close()
		b.ReportMetric(medianOf(plain), w.name+"-µs/event")
		b.ReportMetric(100*(medianOf(filtered)/medianOf(plain)-1), w.name+"-%more")
	}
}

func cpuPerEventOf(w workload, s *source, flags ...string) float64 {
	result, err := newRun(w, s).measure(s.Context(), ctcast{format: ctcastAvro, flags: flags}.start)
	must(s, err)
	return result.figures[cpuPerEvent]
}

func medianOf(figures []float64) float64 {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}
