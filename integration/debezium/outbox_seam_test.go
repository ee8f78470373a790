package debezium_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const routePartitions = 3

// newOutboxConnector has six messages with one key, of which it has sent 1, 2 and 4. Its
// offset is at the first, and route c has no topic yet.
func newOutboxConnector(t *testing.T) *rig.Connector {
	t.Helper()
	t.Parallel()
	env := harness.New(t, harness.FakeKafka())
	rig.On(t, env).Create(rig.OutboxTable, rig.OutboxColumns)
	for i, route := range strings.Fields("a b a b c b") {
		env.Exec("INSERT dbo.outbox VALUES (@p1, @p2, 'k', 'text')", i+1, route)
	}
	env.Capture()
	c := rig.NewConnector(t, env, "x", rig.OutboxTable, 1)
	maps.Copy(c.Properties, map[string]string{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.route.topic.replacement": c.Name + ".${routedByValue}",
	})
	for route, ids := range map[string]string{"a": "1", "b": "2 4"} {
		topic, key := c.Name+"."+route, []byte(`"k"`)
		_, err := env.Admin.CreateTopic(t.Context(), routePartitions, 1, nil, topic)
		rig.On(t, env).Must(err)
		for id := range strings.FieldsSeq(ids) {
			c.Produce(&kgo.Record{
				Topic: topic, Partition: rig.JavaPartition(key, routePartitions), Key: key, Value: []byte(`"text"`),
				Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(id)}},
			})
		}
	}
	c.Produce(c.OffsetAt("c1", ""))
	return c
}

func TestATakeoverOfAnOutboxSendsTheRestToTheSamePartitions(t *testing.T) {
	c := newOutboxConnector(t)
	env, r := c.Env, rig.On(t, c.Env)
	before := topicNames(t, env)
	r.WantText(env.MustRun(c.ImportArgs("--dry-run")...).Stdout, "events to skip: 2", "new topic "+c.Name+".c")
	if after := topicNames(t, env); !slices.Equal(after, before) {
		t.Errorf("the topics were %q, and are now %q", before, after)
	}
	env.MustRun(c.ImportArgs()...)

	const morePartitions = 7
	if key := []byte(`"k"`); rig.JavaPartition(key, morePartitions) == rig.JavaPartition(key, routePartitions) {
		t.Fatal("the new partitions would not move the key")
	}
	grown, err := env.Admin.UpdatePartitions(t.Context(), morePartitions, c.Name+".a")
	r.Must(err)
	r.Must(grown.Error())
	c.CatchUp()
	for route, want := range map[string]string{"a": "[1 3]", "b": "[2 4 6]", "c": "[5]"} {
		var ids []string
		records := env.Records(c.Name + "." + route)
		for _, record := range records {
			ids = append(ids, rig.Header(record, "id"))
			if record.Partition != records[0].Partition {
				t.Errorf("the key of route %s is in two partitions", route)
			}
		}
		if fmt.Sprint(ids) != want {
			t.Errorf("route %s has the messages %s, want %s", route, ids, want)
		}
	}
}

func TestATakeoverFindsMessagesBehindManyOfAnotherProducer(t *testing.T) {
	c := newOutboxConnector(t)
	others := make([]*kgo.Record, 20_001)
	for i := range others {
		others[i] = &kgo.Record{Topic: c.Name + ".b", Partition: rig.JavaPartition([]byte(`"k"`), routePartitions), Value: []byte("other")}
	}
	c.Produce(others...)
	rig.On(t, c.Env).WantText(c.Env.MustRun(c.ImportArgs("--dry-run")...).Stdout, "events to skip: 2")
}

func TestAnImportedOutboxIsHeldIfItsKeysWouldChange(t *testing.T) {
	c := newOutboxConnector(t)
	c.Env.MustRun(c.ImportArgs()...)
	c.Env.Start("run", "--until-caught-up", "--config", c.Output, "--name", c.Name, "--json-key-schemas", "on").WantExit(3, "keys would get other bytes")
}

func TestATakeoverRefusesAnOutboxWhoseRouteHasAnotherUse(t *testing.T) {
	c := newOutboxConnector(t)
	c.Env.Exec("INSERT dbo.outbox VALUES (7, 'requests', 'k', 'text')")
	c.Env.Capture()
	c.Env.Start(c.ImportArgs()...).WantExit(1, "route leads to "+c.Name+".requests")
	wantUntouched(c)
}
