package rig

import (
	"encoding/json"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

// TableState returns a table's record in the offsets topic.
func (r *Rig) TableState(table string) harness.JSON { return r.SettledOffsets().Tables[table] }

// AwaitNote waits until a table's notes have a text, and returns them.
func (r *Rig) AwaitNote(table, text string) string {
	r.T.Helper()
	return r.AwaitTable(table, "a note with "+text, func(record harness.JSON) bool {
		return strings.Contains(record.Text("notes"), text)
	}).Text("notes")
}

// AwaitInstance waits until a table is read from a capture instance.
func (r *Rig) AwaitInstance(table, name string) {
	r.T.Helper()
	r.AwaitTable(table, "the switch to "+name, func(record harness.JSON) bool { return record.Text("capture.name") == name })
}

// WantFlowing checks that a table is not held, is not behind the others, and is still
// in its first generation.
func (r *Rig) WantFlowing(table string) {
	r.T.Helper()
	if record := r.Offsets().Tables[table]; record.Has("hold") || record.Has("position") || record.Int("generation") != 1 {
		r.T.Errorf("%s should follow the watermark in its first generation: %v", table, record)
	}
}

// StorePipeline overwrites the pipeline's record in the offsets topic.
func (r *Rig) StorePipeline(record harness.JSON) {
	r.T.Helper()
	value, err := json.Marshal(record)
	r.Must(err)
	r.StoreOffsets("pipeline", value)
}

// StoreOffsets writes a record to the offsets topic.
func (r *Rig) StoreOffsets(key string, value []byte) {
	r.T.Helper()
	r.Must(r.Kafka.ProduceSync(r.T.Context(), &kgo.Record{Topic: r.OffsetsTopic(), Key: []byte(key), Value: value}).FirstErr())
}

// AwaitFlowing waits until a table's hold and load have ended.
func (r *Rig) AwaitFlowing(table string) {
	r.T.Helper()
	r.AwaitTable(table, "the end of its hold", func(record harness.JSON) bool { return !record.Has("hold") && !record.Has("load") })
	r.AwaitCaughtUp()
}
