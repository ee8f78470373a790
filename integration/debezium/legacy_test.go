package debezium_test

import (
	"context"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/ledger"
	"github.com/ctcast/ctcast/integration/peer/connect"
)

// asLegacy makes a connector one of Debezium 1.x, whose topics need no router to lose the database.
func asLegacy(config map[string]string) {
	connect.AsLegacy(config)
	maps.DeleteFunc(config, func(name, _ string) bool {
		return strings.HasPrefix(name, "transforms") || name == "schema.name.adjustment.mode"
	})
}

// legacyPredecessor is a connector of Debezium 1.x. It has a database of its own, in which rows
// change one at a time, since it publishes a statement that moves several keys in the wrong order.
type legacyPredecessor struct {
	*predecessor
	workload *ledger.Workload
}

// newLegacyPredecessor returns once the connector has stored an offset, which its events then pass.
func newLegacyPredecessor(t *testing.T, worker *connect.Worker) *legacyPredecessor {
	t.Helper()
	const seed, large = 5, 2
	env := harness.New(t, harness.RealKafka())
	if _, err := ledger.Create(t.Context(), env.DB, seed, large); err != nil {
		t.Fatal(err)
	}
	workload := ledger.Adopt(env.DB, seed, large, func(table string) string { return table })
	if err := workload.Fill(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, table := range ledger.Tables() {
		env.EnableCDC(table)
	}
	// Its history in Kafka cannot be read back with the worker's newer client.
	history := withProperties("database.history=io.debezium.relational.history.FileDatabaseHistory database.history.file.filename=" + filepath.Join(t.TempDir(), "history"))
	p := newPredecessor(t, env, worker, "legacy", rig.ConnectJSON, asLegacy, history)
	for _, table := range ledger.Tables() {
		p.await(p.topic(table), harness.Value[int64](env, "SELECT COUNT_BIG(*) FROM "+table))
	}
	p.must(worker.Stop(t.Context(), p.name))
	p.must(worker.Resume(t.Context(), p.name))
	p.writer = startWriter(t, func(ctx context.Context) error { return workload.Write(ctx, 1) })
	p.awaitMore(p.name+".transaction", 30)
	return &legacyPredecessor{p, workload}
}

// succeed takes over from the killed connector, and verifies the topics.
func (p *legacyPredecessor) succeed() {
	p.t.Helper()
	for _, setting := range []string{"name", "source", "brokers", "registry"} {
		p.env.Set(setting, "")
	}
	if skipped := p.takeOver("first"); skipped < 15 {
		p.t.Errorf("only %d events were beyond the offset of Debezium 1.x", skipped)
	}
	p.writer.stop()
	p.must(p.workload.Write(p.t.Context(), 40))
	p.catchUp(successorBatchRows)
	history := p.verify(p.workload, func(topic string) []harness.Event { return rig.JSONLog(p.t, p.env, topic) })
	wantWholeTransactions(p.t, p.env, p.name+".transaction", history)
	p.audit()
}
