// Package outbox_test tests tables whose inserts are sent as messages.
package outbox_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const table = rig.OutboxTable

// outbox is a pipeline with an outbox table, in schemaless JSON, on a cluster of its own.
type outbox struct{ *rig.Rig }

// newOutbox returns one that has started, and whose table had a row before that.
func newOutbox(t *testing.T, settings string) outbox {
	t.Helper()
	return newOutboxWith(t, settings, func(outbox) {})
}

// newOutboxWith calls prepare before the table is captured.
func newOutboxWith(t *testing.T, settings string, prepare func(outbox)) outbox {
	t.Helper()
	r := outbox{rig.New(t, harness.FakeKafka())}
	r.Exec("CREATE TABLE dbo.outbox (" + rig.OutboxColumns + ")")
	r.send(0, "order", "old")
	prepare(r)
	r.EnableCDC(table)
	r.CreateWithRows("dbo.other", 1)
	r.Set("format", "debezium-json")
	r.Set("json-key-schemas", "off")
	r.Set("json-value-schemas", "off")
	r.Configure(table, settings)
	r.CatchUp()
	return r
}

func (r outbox) send(id int, route any, key string) {
	r.T.Helper()
	r.Exec("INSERT dbo.outbox VALUES (@p1, @p2, @p3, @p4)", id, route, key, fmt.Sprint("payload ", id))
}

// wantIDs wants a topic to have just the messages with some ids.
func (r outbox) wantIDs(topic string, want ...string) {
	r.T.Helper()
	var got []string
	for _, record := range r.Records(topic) {
		got = append(got, rig.Header(record, "id"))
	}
	slices.Sort(got)
	r.WantLines("the messages in "+topic, got, want...)
}

// routes returns the topics that have the default beginning.
func (r outbox) routes() []string {
	r.T.Helper()
	topics, err := r.Admin.ListTopics(r.T.Context())
	r.Must(err)
	return slices.DeleteFunc(topics.Names(), func(topic string) bool { return !strings.HasPrefix(topic, "outbox.event.") })
}

func (r outbox) awaitOtherEvents(n int) {
	r.T.Helper()
	r.Await("the other table's events", func() bool { return len(r.Records(r.Topic("dbo.other"))) == n })
}
