package debezium_test

import (
	"maps"
	"strings"
	"testing"
	"time"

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

// startLegacyPredecessor runs a connector of Debezium 1.x under writes. Once the worker has
// been killed, the function that it returns takes over and verifies the topics.
//
// It has a database of its own, in which rows change one at a time, since that connector
// publishes a statement that moves several keys in the wrong order.
func startLegacyPredecessor(t *testing.T, worker *connect.Worker) (takeOver func()) {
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
	p := newPredecessor(t, env, worker, "legacy", rig.ConnectJSON, asLegacy)
	for _, table := range ledger.Tables() {
		p.await(p.topic(table), harness.Value[int64](env, "SELECT COUNT_BIG(*) FROM "+table))
	}
	p.must(worker.Stop(t.Context(), p.name))
	p.must(worker.Resume(t.Context(), p.name))
	stopWriting := workload.Start(t.Context(), 100*time.Millisecond)
	p.await(p.name+".transaction", 30)

	return func() {
		for _, setting := range []string{"name", "source", "brokers", "registry"} {
			env.Set(setting, "")
		}
		if skipped := p.takeOver("first"); skipped < 15 {
			t.Errorf("only %d events were beyond the offset of Debezium 1.x", skipped)
		}
		p.must(stopWriting())
		p.must(workload.Write(t.Context(), 40))
		p.catchUp(successorBatchRows)
		history := p.verify(workload, func(topic string) []harness.Event { return rig.JSONLog(t, env, topic) })
		wantWholeTransactions(t, env, p.name+".transaction", history)
		p.audit()
	}
}
