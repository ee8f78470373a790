package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Offsets is the newest record under each key of the offsets topic.
type Offsets struct {
	// Pipeline is nil before the first run.
	Pipeline JSON
	// Tables is keyed by schema.table.
	Tables map[string]JSON
}

// JSON is an object. Its methods take a path with dots, such as "hold.reason".
type JSON map[string]any

func (j JSON) at(path string) any {
	field, rest, nested := strings.Cut(path, ".")
	if !nested {
		return j[field]
	}
	inner, _ := j[field].(map[string]any)
	return JSON(inner).at(rest)
}

// Has reports whether there is a value other than null.
func (j JSON) Has(path string) bool { return j.at(path) != nil }

// Text returns a value as fmt prints it, or "" if there is none.
func (j JSON) Text(path string) string {
	if !j.Has(path) {
		return ""
	}
	return fmt.Sprint(j.at(path))
}

// Int returns a number, or 0 if there is none.
func (j JSON) Int(path string) int64 {
	number, _ := j.at(path).(float64)
	return int64(number)
}

// OffsetsTopic returns the name of the pipeline's offsets topic.
func (e *Env) OffsetsTopic() string { return e.Name + ".offsets" }

// AwaitTable waits until the record of "schema.table" satisfies done, and returns it.
func (e *Env) AwaitTable(table, what string, done func(JSON) bool) JSON {
	e.t.Helper()
	var record JSON
	e.Await(table+": "+what, func() bool {
		record = e.Offsets().Tables[table]
		return record != nil && done(record)
	})
	return record
}

// AwaitHold waits until a table is held, and returns the reason.
func (e *Env) AwaitHold(table string) string {
	e.t.Helper()
	return e.AwaitTable(table, "a hold", func(record JSON) bool { return record.Has("hold") }).Text("hold.reason")
}

// AwaitCaughtUp waits until a running ctcast has taken up every request,
// finished every load and verification, and published every commit made so far, for all tables
// that are not held.
func (e *Env) AwaitCaughtUp() {
	e.t.Helper()
	e.Capture()
	target := e.MaxLSN()
	// A position inside a commit has a slash, and sorts before the commit's end.
	reached := func(position string) bool {
		commit, _, inside := strings.Cut(position, "/")
		return position != "start" && (commit > target || commit == target && !inside)
	}
	requests := e.Records(e.Name + ".requests")
	e.Await("ctcast to catch up with LSN "+target, func() bool {
		state := e.Offsets()
		for _, table := range state.Tables {
			behind := table.Has("position") && !reached(table.Text("position"))
			verifying := table.Has("doubt") || table.Has("pass") && !table.Has("pass.exact")
			stopped := table.Has("hold") || table.Has("deselected") || table.Has("paused")
			if (behind || verifying || table.Has("load") || table.Has("unstarted")) && !stopped {
				return false
			}
		}
		return reached(state.Pipeline.Text("watermark")) &&
			(len(requests) == 0 || state.Pipeline.Int("next_request") > requests[len(requests)-1].Offset)
	})
}

// Offsets reads the pipeline's committed state as plain JSON. Like Records it
// waits for an open transaction.
func (e *Env) Offsets() Offsets {
	e.t.Helper()
	return e.parseOffsets(e.Records(e.OffsetsTopic()))
}

// SettledOffsets is Offsets without the wait, for use after a kill. It may miss
// a commit whose markers Kafka has yet to write.
func (e *Env) SettledOffsets() Offsets {
	e.t.Helper()
	records := e.read(e.OffsetsTopic(), kgo.ReadCommitted(), e.Admin.ListCommittedOffsets)
	return e.parseOffsets(slices.DeleteFunc(records, isControl))
}

func (e *Env) parseOffsets(records []*kgo.Record) Offsets {
	e.t.Helper()
	newest := map[string][]byte{}
	for _, record := range records {
		newest[string(record.Key)] = record.Value
	}
	state := Offsets{Tables: map[string]JSON{}}
	for key, value := range newest {
		if value == nil || key == "report" || key == "failure" {
			continue
		}
		var object JSON
		e.must(json.Unmarshal(value, &object), "read the offsets record "+key)
		if object.Has("watermark") {
			state.Pipeline = object
		} else {
			state.Tables[object.Text("name")] = object
		}
	}
	return state
}
