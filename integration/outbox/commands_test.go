package outbox_test

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/schema"
)

func TestEveryCommandKnowsAnOutbox(t *testing.T) {
	r := outbox{rig.New(t)}
	r.Create(table, rig.OutboxColumns)
	r.CreateWithRows("dbo.other", 1)
	topic := r.Name + ".order"
	r.Configure(table, "{outbox: {topic: '{prefix}.{route}', expand-json: true}}")
	r.Capture()
	r.WantText(r.MustRun("check").Stdout, "is an outbox", r.Name+".{route}")
	running := r.Stream()
	r.Exec(`INSERT dbo.outbox VALUES (1, 'order', 'a', '{"lines":[1,2]}'), (2, 'order', 'a', '{"paid":true}')`)
	r.AwaitCaughtUp()
	r.Write(&kgo.Record{Topic: topic, Value: []byte("a stranger's")})

	tailed := r.MustRun("tail", table, "--from", "earliest", "--until-end")
	r.WantTimes(tailed.Stderr, "passing over the messages", 1)
	printed := tailed.Stdout
	r.WantText(printed, `send   dbo.outbox topic=`+topic+` id="1" key="\"a\"" value="{\"lines\":[1,2]}"`, `value="{\"paid\":true}"`)
	r.WantNoText(printed, "stranger")
	r.WantText(r.MustRun("tail", "--from", "earliest", "--until-end", "--json").Stdout, `"outbox":"dbo.outbox"`, `"headers":{"id":"2"}`, `"table":"other"`)

	audited := rig.Audit(t, r.Env, 0)
	audited[table].Want(t, "skipped")
	audited["dbo.other"].Want(t, "equal")
	r.WantText(r.MustRun("replay", "--to", "sqlite:"+filepath.Join(t.TempDir(), "copy.db"), "--until-end").Stderr, "it is an outbox")
	r.WantText(r.replayInGo(), "it is an outbox", table)
	r.WantText(r.MustRun("offsets", "show", "--json").Stdout, `"routes":["`+topic+`"]`)
	running.Stop()

	r.MustRun("check")
	r.DeleteTopic(topic)
	rig.WantExit(t, r.Run("check"), 3)
}

// replayInGo returns what the replay package logs.
func (r outbox) replayInGo() string {
	r.T.Helper()
	var logged strings.Builder
	registry, err := schema.NewRegistry(r.RegistryURL)
	r.Must(err)
	config := replay.Config{
		Kafka: []kgo.Opt{kgo.SeedBrokers(r.Brokers)}, Registry: registry, Pipeline: r.Name, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
	}
	r.Must(replay.Read(r.T.Context(), config, func(*replay.Batch) error { return nil }))
	return logged.String()
}

func TestAnOutboxGoesOnInWholeCopiesOfItsTopics(t *testing.T) {
	r := newOutbox(t, "{outbox: {}, partitions: 2}")
	r.send(1, "order", "a")
	r.send(2, "order", "a")
	r.send(3, "customer", "a")
	r.CatchUp()
	r.WantText(r.MustRun("offsets", "accept-copy", table).Stdout, "Nothing to do")

	const topic = "outbox.event.order"
	whole := r.Records(topic)
	replaceWith := func(records []*kgo.Record) {
		rig.Topics{Rig: r.Rig}.RestoreTopic(topic, records)
		r.SetTopicConfig(topic, "cleanup.policy", "delete")
	}
	replaceWith(whole[:1])
	rig.WantExit(t, r.Run("offsets", "accept-copy", table), 1, "is not accepted")
	replaceWith(whole)
	r.send(4, "order", "a")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "accept-copy")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs(topic, "1", "2", "4")
	r.wantIDs("outbox.event.customer", "3")
}
