package debezium_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

// successorBatchRows is small, so that there are many commits at which to tear a transaction.
const successorBatchRows = 15

// predecessor is a real connector, and then the pipeline that takes over from it.
type predecessor struct {
	t      *testing.T
	env    *harness.Env
	worker *connect.Worker
	// name is also the prefix of its topics.
	name, settings string
	config         map[string]string
	writer         *writer
}

func newPredecessor(t *testing.T, env *harness.Env, worker *connect.Worker, name, converter string, edits ...func(config map[string]string)) *predecessor {
	t.Helper()
	p := &predecessor{t: t, env: env, worker: worker, name: name + "_" + strings.ReplaceAll(env.Name, "-", "_")}
	p.config = env.Debezium(p.name)
	maps.Copy(p.config, map[string]string{
		"name": p.name, "topic.creation.default.partitions": "12", "provide.transaction.metadata": "true",
		"poll.interval.ms": "200", "max.batch.size": "7", "schema.name.adjustment.mode": "avro",
		"table.include.list": strings.Join(ledger.Tables(), ","),
		"transforms":         "short", "transforms.short.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.short.regex": `(\w+)\.[^.]+\.(dbo\..*)`, "transforms.short.replacement": "$1.$2",
	})
	for _, side := range []string{"key", "value"} {
		p.config[side+".converter"], p.config[side+".converter.schema.registry.url"] = converter, env.RegistryURL
	}
	for _, edit := range edits {
		edit(p.config)
	}
	p.must(worker.Add(t.Context(), p.name, p.config))
	return p
}

func (p *predecessor) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *predecessor) topic(table string) string { return p.name + "." + table }

func (p *predecessor) count(topic string) (n int64) {
	if ends, err := p.env.Admin.ListEndOffsets(p.t.Context(), topic); err == nil {
		for _, end := range ends[topic] {
			n += max(0, end.Offset)
		}
	}
	return n
}

func (p *predecessor) await(topic string, records int64) {
	p.t.Helper()
	p.env.Await(fmt.Sprintf("%d records in %s", records, topic), func() bool {
		p.must(p.worker.Check(p.t.Context(), p.name))
		return p.count(topic) >= records
	})
}

// awaitMore has the application write until the connector has added some records to a topic.
func (p *predecessor) awaitMore(topic string, records int64) {
	p.t.Helper()
	want := p.count(topic) + records
	p.env.Await(fmt.Sprintf("%d more records in %s", records, topic), func() bool {
		p.writer.goOn()
		p.must(p.worker.Check(p.t.Context(), p.name))
		return p.count(topic) >= want
	})
}

// takeOver starts a pipeline, and returns the number of events that it will skip.
func (p *predecessor) takeOver(pipeline string) (skipped int) {
	p.t.Helper()
	p.settings = filepath.Join(p.t.TempDir(), "ctcast.yaml")
	p.writer.goOn()
	result := p.env.MustRun("import-debezium", p.env.WriteFile(p.name+".json", rig.JSONText(p.t, p.config)), "--name", pipeline+"-"+p.name,
		"--offsets-topic", p.worker.OffsetsTopic(), "--output", p.settings, "--quiet-for", "500ms", "--json")
	var report struct {
		Plan struct {
			Topics []struct {
				Partitions, Skipped int
				KeysChecked         int `json:"keys_checked"`
			}
		}
	}
	p.must(json.Unmarshal([]byte(result.Stdout), &report))
	for _, topic := range report.Plan.Topics {
		skipped += topic.Skipped
		if topic.Partitions != 12 || topic.KeysChecked == 0 {
			p.t.Errorf("the plan is %s", result.Stdout)
		}
	}
	written, err := os.ReadFile(p.settings)
	p.must(err)
	if strings.Contains(string(written)+result.Stdout+result.Stderr, rig.SourcePassword(p.t, p.env)) {
		p.t.Error("the password was printed or written")
	}
	return skipped
}

func (p *predecessor) catchUp(batchRows int) harness.Result {
	p.t.Helper()
	p.writer.goOn()
	return p.env.CatchUp("--config", p.settings, "--source-password", rig.SourcePassword(p.t, p.env),
		"--batch-rows", strconv.Itoa(batchRows), "--batches-per-commit", "1")
}

// audit has ctcast read the connector's records together with its own.
func (p *predecessor) audit() {
	p.t.Helper()
	flags := []string{"--config", p.settings, "--source-password", rig.SourcePassword(p.t, p.env)}
	running := p.env.Start(append([]string{"run"}, flags...)...)
	running.AwaitOutput("pipeline started")
	p.env.MustRun(append([]string{"audit"}, flags...)...)
	running.Stop()
}

// handBack resumes the connector where the pipeline stopped, as the manual says.
func (p *predecessor) handBack() {
	p.t.Helper()
	var shown struct{ Watermark string }
	p.must(json.Unmarshal([]byte(p.env.MustRun("offsets", "show", "--json", "--config", p.settings).Stdout), &shown))
	body := fmt.Sprintf(`{"offsets": [{"partition": {"server": %q, "database": %q}, "offset": {"commit_lsn": %q, "change_lsn": "NULL", "snapshot_completed": true}}]}`,
		p.name, p.env.Database, shown.Watermark)
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPatch, "http://"+p.worker.Addr()+"/connectors/"+p.name+"/offsets", strings.NewReader(body))
	p.must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	p.must(err)
	p.must(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		p.t.Fatalf("Connect answers %s to the offset %s", response.Status, body)
	}
	p.must(p.worker.Resume(p.t.Context(), p.name))
}

func (p *predecessor) verify(workload *ledger.Workload, log func(topic string) []harness.Event) ledger.History {
	p.t.Helper()
	h := ledger.ObserveLogs(p.t, workload, func(table string) []harness.Event { return log(p.topic(table)) })
	h.Excused = func(_ string, n int) bool { return n == 0 }
	h.Inherited = func(e harness.Event) bool { return !e.Record.Attrs.IsTransactional() }
	h.BatchRows, h.RaisesEpochs = successorBatchRows, true
	h.Verify(p.t)
	// The workload's last transactions are all ctcast's to publish.
	const fewest = 5
	if checked := h.CheckedAcrossTables(); checked < fewest {
		p.t.Errorf("only %d of ctcast's transactions of several tables were checked for tears", checked)
	}
	return h
}

// One connector is killed. The other is stopped cleanly and taken over, gets its
// topics back, and is killed too. A router renames the topics of both. Another
// has all its tables in one topic, and is stopped and taken over. One of Debezium 1.x
// dies with the same worker.
func TestCtcastTakesOverFromDebeziumInMidStream(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.RealKafka())
	// Offsets are stored only when a connector stops, so that the killed one's trails.
	worker := env.StartConnect(connect.Options{Plugins: env.LegacyPlugins(), Settings: map[string]string{"offset.flush.interval.ms": "3600000"}})
	workload, err := ledger.Create(t.Context(), env.DB, 5, 2)
	if err == nil {
		err = workload.Fill(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range ledger.Tables() {
		env.EnableCDC(table)
	}
	masked := newMaskedWrites(env)
	killed := newPredecessor(t, env, worker, "killed", rig.ConnectJSON, withMaskedTable)
	stopped := newPredecessor(t, env, worker, "stopped", rig.ConnectAvro, withMaskedTable)
	both, keyed := []*predecessor{killed, stopped}, keyPredecessors(t, env, worker)
	for _, p := range slices.Concat(both, keyed) {
		for _, table := range ledger.Tables() {
			p.await(p.topic(table), harness.Value[int64](env, "SELECT COUNT_BIG(*) FROM "+table))
		}
	}
	for _, p := range both {
		p.await(p.topic(maskedTable), 1)
	}
	for _, p := range append(keyed, killed) {
		p.must(worker.Stop(t.Context(), p.name))
		p.must(worker.Resume(t.Context(), p.name))
	}
	routed := newPredecessor(t, env, worker, "routed", rig.ConnectAvro, intoOneTopic)
	routed.await(routed.topic("all"), harness.Value[int64](env, "SELECT (SELECT COUNT_BIG(*) FROM "+strings.Join(ledger.Tables(), ") + (SELECT COUNT_BIG(*) FROM ")+")"))

	router := newOutboxPredecessor(t, env, worker)
	legacy := newLegacyPredecessor(t, worker)
	application := startWriter(t, func(ctx context.Context) error { return workload.Write(ctx, 1) })
	for _, p := range slices.Concat(both, keyed, []*predecessor{routed}) {
		p.writer = application
	}
	stopped.awaitMore(stopped.name+".transaction", 30)
	stopped.must(worker.Stop(t.Context(), stopped.name))
	routed.awaitMore(routed.name+".transaction", 2)
	routed.must(worker.Stop(t.Context(), routed.name))
	// From here on, the connectors' files alone say where everything is.
	for _, setting := range []string{"name", "source", "brokers", "registry"} {
		env.Set(setting, "")
	}
	routed.takeOver("first")
	routed.catchUp(successorBatchRows)
	stopped.takeOver("first")
	// A connector can only resume between transactions, so no batch may end inside one.
	const wholeTransactions = 10_000
	masked.insert()
	stopped.catchUp(wholeTransactions)
	stopped.handBack()
	stopped.awaitMore(stopped.name+".transaction", 4)

	masked.addColumn(both)
	router.writer.goOn()
	legacy.writer.goOn()
	killed.awaitMore(killed.name+".transaction", 4)
	killed.must(worker.Kill())
	masked.insert()
	stopped.takeOver("second")
	if skipped := killed.takeOver("first"); skipped < 15 {
		t.Errorf("only %d events were beyond the killed connector's offset", skipped)
	}
	for _, p := range keyed {
		p.takeOver("first")
	}
	application.stop()
	router.succeed()
	legacy.succeed()
	grown, err := env.Admin.UpdatePartitions(t.Context(), 16, stopped.topic(ledger.Hot))
	stopped.must(err)
	stopped.must(grown.Error())
	stopped.must(workload.Write(t.Context(), 40))
	killed.catchUp(successorBatchRows)
	if logged := stopped.catchUp(successorBatchRows).Stderr; !strings.Contains(logged, "now has 16 partitions; only the first 12 are used") {
		t.Errorf("the new partitions are not reported in:\n%s", logged)
	}

	history := killed.verify(workload, func(topic string) []harness.Event { return rig.JSONLog(t, env, topic) })
	wantWholeTransactions(t, env, killed.name+".transaction", history)
	stopped.verify(workload, env.Log)
	masked.verify(t, killed, rig.JSONLog(t, env, killed.topic(maskedTable)))
	masked.verify(t, stopped, env.Log(stopped.topic(maskedTable)))
	routed.catchUp(successorBatchRows)
	routed.verify(workload, routed.sharedLog)
	routed.audit()
	for _, p := range keyed {
		p.catchUp(successorBatchRows)
		p.wantSameChanges(killed)
	}
	for _, p := range slices.Concat(both, keyed) {
		p.audit()
	}
}

// wantWholeTransactions wants one beginning and one end for each transaction,
// and each table's events in it numbered from 1.
func wantWholeTransactions(t *testing.T, env *harness.Env, topic string, history ledger.History) {
	t.Helper()
	bounds, events := map[string]string{}, map[string]int{}
	for _, record := range env.Records(topic) {
		bound := rig.JSONRow(t, record.Value)
		bounds[bound.Text("id")] += bound.Text("status") + " " + bound.Text("event_count") + ";"
	}
	for table, log := range history.Logs {
		numbers := map[string]map[int64]bool{}
		for _, e := range log {
			if id := e.Transaction.Text("id"); e.Transaction != nil {
				events[id]++
				if numbers[id] == nil {
					numbers[id] = map[int64]bool{}
				}
				numbers[id][e.Transaction.Int("data_collection_order")] = true
			}
		}
		for id, seen := range numbers {
			if !seen[1] || !seen[int64(len(seen))] {
				t.Errorf("transaction %s numbers the events of %s as %v", id, table, seen)
			}
		}
	}
	for id, n := range events {
		if want := fmt.Sprintf("BEGIN NULL;END %d;", n); bounds[id] != want {
			t.Errorf("transaction %s has the bounds %q, not %q", id, bounds[id], want)
		}
	}
}
