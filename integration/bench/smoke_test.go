package bench_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEveryWorkloadRunsAtATinySize(t *testing.T) {
	o := options{size: 1000, manyTables: 5, debeziumShare: 1, repeats: 1, largeRepeats: 1, steady: 2 * tick, idle: time.Millisecond, burst: tick}
	result := new(report)
	compare(t, o, result)
	for _, w := range workloads(o) {
		for _, contender := range w.contenders {
			// The raw reader is for the simulator alone.
			if strings.HasPrefix(contender, atLeastOnce) || contender == rawReader && result.Source != "simulated" {
				continue
			}
			if x := result.row(w.name, contender); x.Events != w.events || x.Figures[rate].Median <= 0 {
				t.Errorf("%s, %s: measured %+v, want %d events", w.name, contender, x, w.events)
			}
		}
	}
	if _, err := json.Marshal(result); err != nil || !strings.Contains(result.tables(), "the floor is the only baseline") {
		t.Errorf("got %v and\n%s", err, result.tables())
	}
}

func TestLedgerNoticesLostRepeatedAndForeignEvents(t *testing.T) {
	const right = "1c1 1u2 2c1 2u2 2d2 2--"
	for steps, want := range map[string]string{
		right:                     "",
		"1c1 2c1 2u2 2d2 2--":     "incomplete",
		"1c1 1c1":                 `row 1 has c1 where "u2" was left`,
		"2c1 2d2":                 `row 2 has d2 where "u2d2--" was left`,
		"1c1 1u1":                 `row 1 has u1 where "u2" was left`,
		"3c1":                     "row 3 was never written",
		right + " 1u2":            "there are more than 6 records",
		"1c1 1u2 2c1 2u2 2d2 1--": `row 1 has -- where "" was left`,
	} {
		if got := enterAll(newLedger(contents{kind: mixed, events: 4}, 1, decodeJSON), steps); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

func enterAll(l *ledger, steps string) (finding string) {
	for s := range strings.FieldsSeq(steps) {
		record := &kgo.Record{Key: fmt.Appendf(nil, `{"id":%c}`, s[0])}
		if s[1] != '-' {
			record.Value = fmt.Appendf(nil, `{"before":{"quantity":9},"after":{"quantity":%c},"op":"%c"}`, s[2], s[1])
		}
		if _, err := l.enter(record); err != nil {
			return err.Error()
		}
	}
	if !l.complete() {
		return "incomplete"
	}
	return ""
}

func TestTargetsUseMediansAndDebeziumsBestRun(t *testing.T) {
	var r report
	for contender, rates := range map[string][]float64{ctcastJSON: {900, 50, 40}, atLeastOnce: {15}, exactlyOnce: {10}, smallHeap: {20}} {
		for _, value := range rates {
			r.row(backlog, contender).add(outcome{figures: map[string]float64{rate: value}})
		}
	}
	targets := r.judge()
	if got := strings.Join(targets[0].cells()[2:], " "); got != "2.5 ≥ 7 NO" {
		t.Errorf("the rate: got %q", got)
	}
	if targets[1].Holds != nil {
		t.Errorf("%s has a verdict without figures", targets[1].Name)
	}
}
