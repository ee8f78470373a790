package bench_test

import (
	"math"
	"slices"
	"strings"
)

// target is a verdict. Measured and Holds are nil if the run lacks a figure for it.
type target struct {
	Name     string   `json:"name"`
	Workload string   `json:"workload"`
	Measured *float64 `json:"measured"`
	Limit    string   `json:"limit"`
	Holds    *bool    `json:"holds"`
}

type limit struct {
	text  string
	holds func(float64) bool
}

func least(bound float64) limit {
	return limit{"≥ " + number(bound), func(v float64) bool { return v >= bound }}
}

func most(bound float64) limit {
	return limit{"≤ " + number(bound), func(v float64) bool { return v <= bound }}
}

func under(bound float64) limit {
	return limit{"< " + number(bound), func(v float64) bool { return v < bound }}
}

func (t target) cells() []string {
	if t.Holds == nil {
		return []string{t.Name, t.Workload, "", t.Limit, "not measured"}
	}
	verdict := "NO"
	if *t.Holds {
		verdict = "yes"
	}
	return []string{t.Name, t.Workload, number(*t.Measured), t.Limit, verdict}
}

// judge lists the targets of the workloads that ran.
func (r *report) judge() (targets []target) {
	// Memory and idle statements count as the same within these ratios.
	const sameMemory, sameStatements = 1.2, 1.5
	add := func(name, workload string, measured float64, l limit) {
		t := target{Name: name, Workload: workload, Limit: l.text}
		if !isMissing(measured) {
			t.Measured, t.Holds = &measured, new(l.holds(measured))
		}
		if workload == "all" || slices.ContainsFunc(r.Rows, func(x *row) bool { return x.Workload == workload }) {
			targets = append(targets, t)
		}
	}
	beat := func(w string, times, share float64) {
		add("JSON: rate, to Debezium's best", w, r.toDebezium(w, rate, slices.Max), least(times))
		add("JSON: CPU per event, to Debezium's least", w, r.toDebezium(w, cpuPerEvent, slices.Min), most(share))
	}
	for _, w := range []string{backlog, load, oltpFew, oltpMany} {
		beat(w, 7, 0.1)
	}
	beat(wide, 3, 0.2)
	add("CPU per event, to one table", oltpMany, r.between(oltpMany, oltpOne, ctcastJSON, cpuPerEvent), most(1.5))
	add("Events for each round trip", oltpMany, r.median(oltpMany, ctcastJSON, perRoundTrip), least(500))
	add("Memory, to a tenth of the size", oltpMany10, r.between(oltpMany10, oltpMany, ctcastJSON, peakMB), most(sameMemory))
	for _, w := range []string{steadySlow, burstsSlow} {
		add("Round trips a second", w, r.median(w, ctcastJSON, roundTripRate), under(40))
		add("kB sent a second", w, r.median(w, ctcastJSON, sentRate), under(50))
	}
	for _, w := range []string{latency, steadyFast, burstsFast} {
		add("CPU per event, to Debezium's least", w, r.toDebezium(w, cpuPerEvent, slices.Min), most(0.2))
	}
	for _, w := range []string{backlog, wide, load} {
		add("Avro: CPU per event, to the floor's", w, r.median(w, ctcastAvro, cpuPerEvent)/r.median(w, floor, cpuPerEvent), most(1.4))
		fastest := r.best(w, rate, slices.Max, ctcastJSON, ctcastAvro)
		add("The simulator's rate, to ctcast's", w, r.median(w, rawReader, rate)/fastest, least(3))
	}
	add("JSON: memory, to Debezium's with its smallest heap", backlog,
		r.median(backlog, ctcastJSON, peakMB)/r.median(backlog, smallestHeap, peakMB), most(0.2))
	add("Highest memory of any run, MB", "all", r.highestMemory(), under(128))
	add("p99, to Debezium's least, at the defaults", latency, r.toDebezium(latency, p99, slices.Min), most(0.5))
	add("p99, to Debezium's least, at an equal poll interval", latencyEqual, r.toDebezium(latencyEqual, p99, slices.Min), most(1))
	for _, w := range []string{latency, latencyEqual, steadyFast, burstsFast} {
		add("Changes written a second, for the slowest", w, r.best(w, written, slices.Min, everyone()...), least(4750))
	}
	for _, pair := range [][2]string{{load10, load}, {backlog10, backlog}, {transaction10, transaction}} {
		add("Time, to a tenth of the size", pair[0], r.between(pair[0], pair[1], ctcastAvro, seconds), most(11))
		add("Memory, to a tenth of the size", pair[0], r.between(pair[0], pair[1], ctcastAvro, peakMB), most(sameMemory))
	}
	add("Rate, to three tables", thousandTables, r.between(thousandTables, threeTables, ctcastAvro, rate), least(0.8))
	add("Statements per idle poll, to three tables", thousandTables,
		r.between(thousandTables, threeTables, ctcastAvro, idleStatements), most(sameStatements))
	add("JSON: rate, to no delay", distant, r.between(distant, backlog, ctcastJSON, rate), least(0.5))
	add("Avro: rate, to no delay", distant, r.between(distant, backlog, ctcastAvro, rate), least(0.5))
	return targets
}

func (r *report) between(workload, base, contender, name string) float64 {
	return r.median(workload, contender, name) / r.median(base, contender, name)
}

// toDebezium compares with whichever of Debezium's modes and heaps did best.
func (r *report) toDebezium(workload, name string, pick func([]float64) float64) float64 {
	return r.median(workload, ctcastJSON, name) / r.best(workload, name, pick, atLeastOnce, exactlyOnce, smallHeap, smallestHeap)
}

func (r *report) best(workload, name string, pick func([]float64) float64, contenders ...string) float64 {
	var values []float64
	for _, contender := range contenders {
		values = append(values, r.median(workload, contender, name))
	}
	return pickMeasured(values, pick)
}

func (r *report) highestMemory() float64 {
	var peaks []float64
	for _, x := range r.Rows {
		if strings.HasPrefix(x.Contender, "ctcast") {
			peaks = append(peaks, x.Figures[peakMB].Values...)
		}
	}
	return pickMeasured(peaks, slices.Max)
}

func pickMeasured(values []float64, pick func([]float64) float64) float64 {
	if values = slices.DeleteFunc(values, isMissing); len(values) == 0 {
		return math.NaN()
	}
	return pick(values)
}
