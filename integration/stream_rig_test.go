package integration_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// streamRig is a pipeline that streams changes and loads nothing.
type streamRig struct {
	*harness.Env
	t *testing.T
}

// newStreamRig also makes the test parallel.
func newStreamRig(t *testing.T, options ...harness.Option) streamRig {
	t.Helper()
	t.Parallel()
	r := streamRig{Env: harness.New(t, options...), t: t}
	r.Set("snapshot", "never")
	return r
}

func newSimulatedStreamRig(t *testing.T, quirks sqlsim.Quirks) streamRig {
	t.Helper()
	return newStreamRig(t, harness.Simulator(sqlsim.Options{Quirks: quirks}))
}

func (r streamRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// create makes "schema.table" and enables CDC for it.
func (r streamRig) create(table, columns string, cdcParameters ...string) {
	r.t.Helper()
	schema, name, _ := strings.Cut(table, ".")
	r.Exec(fmt.Sprintf("CREATE TABLE %s.%s (%s)", harness.QuoteName(schema), harness.QuoteName(name), columns))
	r.EnableCDC(table, cdcParameters...)
}

// createNumbered makes tables for insertIDs and wantIDs.
func (r streamRig) createNumbered(tables ...string) {
	r.t.Helper()
	for _, table := range tables {
		r.create(table, "id int PRIMARY KEY")
	}
}

func insertIDsSQL(table string, first, last int) string {
	return fmt.Sprintf("INSERT %s (id) SELECT value FROM GENERATE_SERIES(%d, %d) ORDER BY value;", table, first, last)
}

func (r streamRig) insertIDs(table string, first, last int) {
	r.t.Helper()
	r.Exec(insertIDsSQL(table, first, last))
}

// wantIDs expects one insert of each id from first to last, in order, and nothing else.
func (r streamRig) wantIDs(table string, first, last int) {
	r.t.Helper()
	events := r.Events(table)
	for i, event := range events {
		if id := event.After.Int("id"); event.Op != "c" || id != int64(first+i) {
			r.t.Fatalf("%s: event %d is %q of id %d, want an insert of %d", table, i, event.Op, id, first+i)
		}
	}
	if want := last - first + 1; len(events) != want {
		r.t.Fatalf("%s has %d events, want %d", table, len(events), want)
	}
}

// configure gives later processes a table's settings, as a YAML flow mapping.
func (r streamRig) configure(table, settings string) {
	r.t.Helper()
	r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings:\n  %q: %s\n", table, settings)))
}

// catchUpWithHold runs to the end although a table is held, and returns the reason.
func (r streamRig) catchUpWithHold(table string, flags ...string) string {
	r.t.Helper()
	r.Capture()
	r.Start(append([]string{"run", "--until-caught-up"}, flags...)...).WantExit(3, table)
	reason := r.Offsets().Tables[table].Text("hold.reason")
	if reason == "" {
		r.t.Fatalf("%s is not held", table)
	}
	return reason
}

func (r streamRig) wantFlowing(table string) {
	r.t.Helper()
	if record := r.Offsets().Tables[table]; record.Has("hold") || record.Has("position") || record.Int("generation") != 1 {
		r.t.Errorf("%s should follow the watermark in its first generation: %v", table, record)
	}
}

func (r streamRig) wantText(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (r streamRig) wantNoText(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func (r streamRig) wantList(what string, got []string, want ...string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (r streamRig) topicConfig(topic, name string) string {
	r.t.Helper()
	described, err := r.Admin.DescribeTopicConfigs(r.t.Context(), topic)
	r.must(err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	r.t.Fatalf("topic %s has no %s", topic, name)
	return ""
}

// storePipeline overwrites the pipeline's record in the offsets topic.
func (r streamRig) storePipeline(record harness.JSON) {
	r.t.Helper()
	value, err := json.Marshal(record)
	r.must(err)
	r.storeOffsets("pipeline", value)
}

func (r streamRig) storeOffsets(key string, value []byte) {
	r.t.Helper()
	r.must(r.Kafka.ProduceSync(r.t.Context(), &kgo.Record{Topic: r.OffsetsTopic(), Key: []byte(key), Value: value}).FirstErr())
}

// openTransaction writes a record as another producer, and returns the means to abort it.
func (r streamRig) openTransaction(record *kgo.Record) (abort func()) {
	r.t.Helper()
	other, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers), kgo.TransactionalID("other."+r.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(err)
	r.t.Cleanup(other.Close)
	r.must(other.BeginTransaction())
	r.must(other.ProduceSync(r.t.Context(), record).FirstErr())
	return func() { r.must(other.EndTransaction(r.t.Context(), kgo.TryAbort)) }
}

// runUntilCommit starts ctcast and lets its commits through until the state is
// as wanted. The next one waits for the fate that is passed to release.
func (r streamRig) runUntilCommit(wanted func(harness.Offsets) bool, flags ...string) (p *harness.Process, release func(harness.Fate)) {
	r.t.Helper()
	r.Capture()
	proxy, commits := r.ProxyKafka(), make(chan chan harness.Fate, 1)
	proxy.OnRequest(func(key kmsg.Key) harness.Fate {
		if key != kmsg.EndTxn {
			return harness.Deliver
		}
		verdict := make(chan harness.Fate, 1)
		for asking := commits; ; asking = nil {
			select {
			case asking <- verdict:
			case fate := <-verdict:
				return fate
			case <-r.t.Context().Done():
				return harness.LoseRequest
			}
		}
	})
	// Batches that shared a commit could pass the wanted state.
	p = r.Start(append([]string{"run", "--brokers", proxy.URL, "--batches-per-commit", "1"}, flags...)...)
	var verdict chan harness.Fate
	r.Await("the commit to stop at", func() bool {
		select {
		case verdict = <-commits:
		default:
			return false
		}
		if wanted(r.SettledOffsets()) {
			return true
		}
		verdict <- harness.Deliver
		return false
	})
	return p, func(fate harness.Fate) {
		proxy.OnRequest(nil)
		verdict <- fate
	}
}

// killAfterEvents kills ctcast in the commit that follows the nth event of one source transaction.
func (r streamRig) killAfterEvents(n int64, flags ...string) {
	r.t.Helper()
	p, release := r.runUntilCommit(func(state harness.Offsets) bool { return state.Pipeline.Int("counts.total") >= n }, flags...)
	p.Kill()
	release(harness.LoseRequest)
}

// readsChangePage recognises the statements that fetch a capture instance's rows.
func readsChangePage(statement sqlsim.Statement, instance string) bool {
	return strings.Contains(statement.Text, instance+"_CT") && strings.Contains(statement.Text, "__$update_mask")
}
