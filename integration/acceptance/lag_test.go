package acceptance

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

func lagIsKnownEarly(r *rig) {
	r.system.Create("people", []column{{"id", integer}, {"name", text}})
	const rows = 40
	for id := range rows {
		r.exec(fmt.Sprintf(`INSERT INTO {people} VALUES (%d, 'Ada')`, id))
	}
	r.system.Enable("people")
	hasLag := func(check harness.JSON) bool { return check.Has("others.lag_seconds") }
	// An idle Replicate task looks like a stopped one, so there only a backlog has a lag.
	knownIfPossible := func(check harness.JSON) bool {
		return hasLag(check) || strings.Contains(check.Text("reason"), "Replicate")
	}
	r.wantEarlyCheck(knownIfPossible, "--snapshot-rate", "1", "--chunk-rows", "1")
	r.publish(0)

	r.MustRun("pause", r.system.Name("people"), "--wait", "0")
	r.exec(fmt.Sprintf(`INSERT INTO {people} VALUES (%d, 'Bo')`, rows))
	r.wantEarlyCheck(func(check harness.JSON) bool { return hasLag(check) && check.Text("others.lag_seconds") != "0" })
	r.MustRun("resume", r.system.Name("people"), "--wait", "0")
	r.publish(0)
}

// wantEarlyCheck starts a pipeline, and wants it to report a fitting health check from before its first regular one.
func (r *rig) wantEarlyCheck(fits func(check harness.JSON) bool, flags ...string) {
	r.t.Helper()
	const interval = 30 * time.Second
	r.system.Capture()
	began := time.Now()
	running := r.Start(append([]string{"run", "--status-interval", interval.String()}, flags...)...)
	defer running.Stop()
	running.AwaitOutput("pipeline started")
	var checked time.Time
	r.Await("the lag in the pipeline's report", func() bool {
		for _, record := range r.Records(r.OffsetsTopic()) {
			var report struct{ Checkup harness.JSON }
			if string(record.Key) == "report" && json.Unmarshal(record.Value, &report) == nil && fits(report.Checkup) {
				checked, _ = time.Parse(time.RFC3339Nano, report.Checkup.Text("time"))
			}
		}
		return checked.After(began)
	})
	if after := checked.Sub(began); after >= interval {
		r.t.Errorf("the lag was first measured %v after the start", after)
	}
}
