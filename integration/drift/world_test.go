package drift_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

const login, password = "ctcast", "Dr1ft-passw0rd"

// world is a database, Kafka, a registry, and the pipeline and replay between them.
type world struct {
	*harness.Env
	t *testing.T
	// random gives each event a seed, so that no event's choices depend on the timing of another.
	random   *rand.Rand
	format   string
	broker   broker
	registry *movableRegistry
	target   *target
	// orders is partitioned, and badges has a unique constraint for a key.
	orders, users, badges *table
	// stock has no index and a vouched key, and many rows of visits share one.
	stock, visits *table
	pipeline      *harness.Process
	settingsFile  string
	// serial makes names and rows unique.
	serial int
}

func newWorld(t *testing.T, p plan) *world {
	t.Helper()
	w := &world{t: t, random: rand.New(rand.NewPCG(p.seed, 0)), format: p.format}
	w.startServers(p.realKafka)
	w.registry = newMovableRegistry(t)
	w.settingsFile = w.WriteFile("ctcast.yaml", "")
	for name, value := range map[string]string{
		"source": w.SourceURLAs(login, password), "registry": w.registry.url, "config": w.settingsFile,
		"partitions": "2", "chunk-rows": "20", "poll-interval": "40ms", "refresh-interval": "500ms",
	} {
		w.Set(name, value)
	}
	w.useFormat(p.format)
	w.createTables()
	if p.shared {
		w.shareTopic(w.orders, w.users)
	}
	w.target = newTarget(w)
	w.start()
	w.refresh()
	w.catchUp()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) execf(format string, args ...any) {
	w.t.Helper()
	w.Exec(fmt.Sprintf(format, args...))
}

func (w *world) next() int {
	w.serial++
	return w.serial
}

func (w *world) newName(prefix string) string { return fmt.Sprint(prefix, w.next()) }

func (w *world) tables() []*table { return []*table{w.orders, w.users, w.badges, w.stock, w.visits} }

func (w *world) useFormat(format string) {
	w.Set("format", format)
	w.Set("json-value-decimals", "")
	if format == "debezium-json" {
		w.Set("json-value-decimals", "numeric")
	}
}

// start starts the pipeline with the tables' present settings.
func (w *world) start(flags ...string) {
	w.t.Helper()
	var file struct {
		Tables   []string                 `json:"tables"`
		Settings map[string]tableSettings `json:"table-settings"`
	}
	file.Settings = map[string]tableSettings{}
	for _, t := range w.tables() {
		if !t.deselected {
			file.Tables = append(file.Tables, "dbo."+t.firstName)
			file.Settings["dbo."+t.firstName] = t.settings
		}
	}
	text, err := json.Marshal(file)
	w.must(err)
	w.must(os.WriteFile(w.settingsFile, text, 0o600))
	w.pipeline = w.Start(append([]string{"run"}, flags...)...)
}

func (w *world) stop() {
	w.t.Helper()
	if w.pipeline.Running() {
		w.pipeline.Stop()
	}
}

func (w *world) restart(flags ...string) {
	w.t.Helper()
	w.stop()
	w.start(flags...)
}

// refresh returns once the pipeline has looked at the world anew, or has exited.
// It takes up requests only in a refresh, so it is sent one that it must refuse.
func (w *world) refresh() {
	w.t.Helper()
	action := w.newName("nothing") + "."
	request := &kgo.Record{Topic: w.Name + ".requests", Value: fmt.Appendf(nil, `{"version":1,"action":%q,"topics":["none"]}`, action)}
	w.awaitState("its requests topic", func(harness.Offsets) bool { return true })
	if !w.pipeline.Running() {
		return
	}
	w.must(w.Kafka.ProduceSync(w.t.Context(), request).FirstErr())
	w.awaitState("a refresh", func(state harness.Offsets) bool {
		return strings.Contains(state.Pipeline.Text("refused.reason"), action)
	})
}

// catchUp returns once each table is held, or has finished its load and
// published every commit so far, or the pipeline has exited.
func (w *world) catchUp() harness.Offsets {
	w.t.Helper()
	w.Capture()
	end := w.MaxLSN()
	reached := func(position string) bool {
		commit, _, inside := strings.Cut(position, "/")
		return position != "start" && (commit > end || commit == end && !inside)
	}
	return w.awaitState("the pipeline to catch up with "+end, func(state harness.Offsets) bool {
		for _, record := range state.Tables {
			if record.Has("hold") || record.Has("deselected") || record.Has("paused") {
				continue
			}
			position := record.Text("position")
			if position == "" {
				position = state.Pipeline.Text("watermark")
			}
			busy := record.Has("load") || record.Has("unstarted") || record.Has("doubt")
			if busy || !reached(position) {
				return false
			}
		}
		return true
	})
}

func (w *world) awaitState(what string, done func(harness.Offsets) bool) (state harness.Offsets) {
	w.t.Helper()
	w.Await(what, func() bool {
		state = w.SettledOffsets()
		return !w.pipeline.Running() || len(state.Tables) > 0 && done(state)
	})
	return state
}

// recordsSince returns the tables' records that were committed since then, by the tables' ids.
func (w *world) recordsSince(then time.Time) map[string][]harness.JSON {
	w.t.Helper()
	byID := map[string][]harness.JSON{}
	for _, record := range w.Records(w.OffsetsTopic()) {
		id, isTable := strings.CutPrefix(string(record.Key), "table/")
		if isTable && record.Value != nil && !record.Timestamp.Before(then.Truncate(time.Millisecond)) {
			var object harness.JSON
			w.must(json.Unmarshal(record.Value, &object))
			byID[id] = append(byID[id], object)
		}
	}
	return byID
}
