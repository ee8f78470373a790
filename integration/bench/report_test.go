package bench_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

type report struct {
	Machine string   `json:"machine"`
	Source  string   `json:"source"`
	Kafka   string   `json:"kafka"`
	Seconds float64  `json:"seconds"`
	Notes   []string `json:"notes,omitempty"`
	Rows    []*row   `json:"results"`
	Targets []target `json:"targets"`
}

// row is one contender in one workload. Failed runs add nothing to its figures.
type row struct {
	Workload  string            `json:"workload"`
	Contender string            `json:"contender"`
	Note      string            `json:"note,omitempty"`
	Events    int               `json:"events"`
	Runs      int               `json:"runs"`
	Failed    int               `json:"failed,omitempty"`
	Figures   map[string]figure `json:"figures"`
}

type figure struct {
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Values []float64 `json:"values"`
}

func (r *row) add(o outcome) {
	if r.Runs == 0 {
		r.Events, r.Figures = o.events, map[string]figure{}
	}
	r.Runs++
	for name, value := range o.figures {
		values := append(r.Figures[name].Values, value)
		sorted, n := slices.Sorted(slices.Values(values)), len(values)
		r.Figures[name] = figure{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[0], sorted[n-1], values}
	}
}

func (r *report) find(workload, contender string) int {
	return slices.IndexFunc(r.Rows, func(x *row) bool { return x.Workload == workload && x.Contender == contender })
}

// row adds the row if it is new.
func (r *report) row(workload, contender string) *row {
	if r.find(workload, contender) < 0 {
		r.Rows = append(r.Rows, &row{Workload: workload, Contender: contender})
	}
	return r.Rows[r.find(workload, contender)]
}

// median returns NaN for a figure that was not measured, which then spreads to any ratio.
func (r *report) median(workload, contender, name string) float64 {
	if i := r.find(workload, contender); i >= 0 {
		if f, measured := r.Rows[i].Figures[name]; measured {
			return f.Median
		}
	}
	return math.NaN()
}

func isMissing(value float64) bool { return math.IsNaN(value) || math.IsInf(value, 0) }

// tables returns the report as Markdown.
func (r *report) tables() string {
	text := fmt.Sprintf("Machine: %s. Source: %s. Kafka: %s. The run took %.0f s.\n", r.Machine, r.Source, r.Kafka, r.Seconds) +
		"Figures are medians; ± is half the range of the runs.\n"
	for _, note := range r.Notes {
		text += note + "\n"
	}
	for _, x := range r.Rows {
		if x.Note != "" {
			text += x.Contender + " is " + x.Note + ".\n"
		}
	}
	targets := [][]string{{"Target", "Workload", "Measured", "Limit", "Holds"}}
	for _, t := range r.Targets {
		targets = append(targets, t.cells())
	}
	return text + "\n" + markdown(r.results()) + "\n" + markdown(targets)
}

func (r *report) results() [][]string {
	columns := []struct{ title, figure string }{
		{"Events/s", rate}, {"CPU µs/event", cpuPerEvent}, {"Peak MB", peakMB}, {"p50 ms", p50}, {"p99 ms", p99},
		{"First event ms", firstEvent}, {"Events/round trip", perRoundTrip}, {"Round trips/s", roundTripRate},
		{"Statements/1,000 events", statements}, {"Texts", texts}, {"Bytes sent/event", sentPerEvent}, {"kB sent/s", sentRate},
		{"Rows visited/event", rowsVisited},
		{"Statements/idle poll", idleStatements}, {"Simulator cores", simulatorCores},
	}
	lines := [][]string{{"Workload", "Contender", "Events", "Runs"}}
	for _, column := range columns {
		lines[0] = append(lines[0], column.title)
	}
	for _, x := range r.Rows {
		cells := []string{x.Workload, x.Contender, strconv.Itoa(x.Events), strconv.Itoa(x.Runs)}
		if x.Failed > 0 {
			cells[3] += fmt.Sprintf(" (%d FAILED)", x.Failed)
		}
		for _, column := range columns {
			cells = append(cells, x.Figures[column.figure].String())
		}
		lines = append(lines, cells)
	}
	return lines
}

func (f figure) String() string {
	switch {
	case len(f.Values) == 0:
		return ""
	case f.Min == f.Max || f.Median == 0:
		return number(f.Median)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(f.Median), 50*(f.Max-f.Min)/f.Median)
}

func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%.3g", value)
}

func markdown(lines [][]string) string {
	rule := make([]string, len(lines[0]))
	for _, cells := range lines {
		for i, cell := range cells {
			rule[i] = strings.Repeat("-", max(len(rule[i]), len([]rune(cell))))
		}
	}
	var text strings.Builder
	for _, cells := range slices.Insert(lines, 1, rule) {
		for i, cell := range cells {
			fmt.Fprintf(&text, "| %-*s ", len(rule[i]), cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}
