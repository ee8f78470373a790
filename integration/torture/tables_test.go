package torture_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
)

func (f *fault) tableRecord() harness.JSON { return f.victim.watch.table(f.table.name) }

// snapshot ends when the load has begun, which so meets the next faults.
func snapshot(f *fault) {
	f.strike()
	f.snapshot()
}

func (f *fault) snapshot() {
	defer setApart(f.table)()
	generation := f.tableRecord().Int("generation")
	f.requestSnapshot()
	f.awaitStartAfter(generation)
}

// reload is snapshot for some of a table's rows, which is refused during another load.
func reload(f *fault) {
	f.awaitNoLoad()
	f.strike()
	generation := f.tableRecord().Int("generation")
	f.requestSnapshot("--where", fmt.Sprintf("id >= %d AND note LIKE '%%[2-7]'", f.random.IntN(5)))
	f.awaitStartAfter(generation)
}

func (f *fault) awaitNoLoad() {
	f.await("the table's load to end", func() bool {
		record := f.tableRecord()
		return !record.Has("load") && !record.Has("position")
	})
}

func (f *fault) requestSnapshot(flags ...string) { f.request("snapshot", flags...) }

// request goes round the broken links, and tries again while a broker is lost.
func (f *fault) request(verb string, flags ...string) {
	f.await("ctcast "+verb+" to succeed", func() bool {
		command := f.Start(append([]string{verb, f.table.name, "--name", f.victim.Name, "--brokers", f.Brokers, "--wait", "0"}, flags...)...)
		f.await("ctcast "+verb+" to end", func() bool { return !command.Running() })
		return command.Wait().Code == 0
	})
	f.offload("find the request", f.findRequest)
}

// findRequest notes the end of the requests, where the fault's own is or is before.
func (f *fault) findRequest(ctx context.Context) error {
	topic := f.victim.Name + ".requests"
	for ctx.Err() == nil {
		if ends, err := f.Admin.ListEndOffsets(ctx, topic); err == nil && ends.Error() == nil {
			f.requestsEnd = ends[topic][0].Offset
			break
		}
	}
	return ctx.Err()
}

// awaitStartAfter waits until the fault's request has given the table a new generation.
func (f *fault) awaitStartAfter(generation int64) {
	f.await("the request to be carried out", func() bool {
		if f.victim.watch.nextRequest() < f.requestsEnd {
			return false
		}
		record := f.tableRecord()
		return record.Int("generation") > generation && !record.Has("unstarted") && !record.Has("hold.gap")
	})
}

// repair sends the request of `ctcast audit --repair`, which itself would find nothing to mend.
func repair(f *fault) {
	keys := make([][]byte, 1+f.random.IntN(20))
	for i := range keys {
		keys[i] = f.table.keys[f.random.IntN(len(f.table.keys))]
	}
	request, err := json.Marshal(struct {
		Version int      `json:"version"`
		Action  string   `json:"action"`
		Topics  []string `json:"topics"`
		Keys    [][]byte `json:"keys"`
	}{1, "repair", []string{f.victim.TableID(f.table.name)}, keys})
	f.must(err)
	// A load under way would go on in the repair's generation, and seem to have its keys twice.
	f.awaitNoLoad()
	f.strike()
	generation := f.tableRecord().Int("generation")
	f.offload("send the request", func(ctx context.Context) error {
		record := &kgo.Record{Topic: f.victim.Name + ".requests", Key: []byte("repair"), Value: request}
		err := f.Kafka.ProduceSync(ctx, record).FirstErr()
		f.requestsEnd = record.Offset + 1
		return err
	})
	f.awaitStartAfter(generation)
}

func switchInstance(f *fault) {
	f.strike()
	defer setApart(f.table)()
	f.dropInstance(f.addInstance())
}

// addInstance adds a column and a capture instance that has it, and returns the old one.
func (f *fault) addInstance() (old string) {
	old = f.tableRecord().Text("capture.name")
	f.table.switches++
	name, column := f.table.name, f.newColumn()
	f.victim.Exec("ALTER TABLE " + name + " ADD " + column + " int NULL")
	// No change table has these values: only a backfill can bring them.
	f.must(f.victim.workload.Assign(f.t.Context(), name, column+" = id", 0, 199))
	f.victim.EnableCDC(name, "@capture_instance = "+harness.QuoteText(strings.TrimPrefix(name, "dbo.")+"_"+column))
	f.must(f.victim.workload.Assign(f.t.Context(), name, column+" = -id", 3, 20))
	return old
}

func (f *fault) newColumn() string { return fmt.Sprintf("extra%d", f.table.switches) }

// dropInstance does so as soon as ctcast has switched.
func (f *fault) dropInstance(old string) {
	f.await("the switch", func() bool { return f.tableRecord().Text("capture.name") != old })
	f.victim.DisableCDC(f.table.name, old)
	f.await("the new column", func() bool { return f.tableRecord().Has("fields." + f.newColumn()) })
}
