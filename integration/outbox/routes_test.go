package outbox_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// followRemedy runs the last command in a hold's reason.
func (r outbox) followRemedy(reason string) {
	r.T.Helper()
	commands := regexp.MustCompile("`ctcast ([^`]+)`").FindAllStringSubmatch(reason, -1)
	if len(commands) == 0 {
		r.T.Fatalf("no command in %s", reason)
	}
	r.MustRun(strings.Fields(strings.ReplaceAll(commands[len(commands)-1][1], "'", "") + " --wait 1ms")...)
}

func TestOnlyNewInsertsAreSent(t *testing.T) {
	r := newOutbox(t, "{outbox: {}}")
	r.send(1, "order", "a")
	r.send(2, "customer", "b")
	r.Exec(`UPDATE dbo.outbox SET payload = 'changed'; DELETE dbo.outbox WHERE id = 1`)
	r.send(3, "order", "a")
	r.WantTimes(r.CatchUp().Stderr, "only inserts are sent", 1)
	r.wantIDs("outbox.event.order", "1", "3")
	r.wantIDs("outbox.event.customer", "2")
	first := r.Records("outbox.event.order")[0]
	r.WantLines("the message", []string{string(first.Key), string(first.Value)}, `"a"`, `"payload 1"`)
	r.WantLines("the policy", []string{r.TopicConfig("outbox.event.order", "cleanup.policy")}, "delete")

	// Neither a snapshot nor a new column sends a row again.
	r.Queue("snapshot", "*")
	r.Exec("ALTER TABLE dbo.outbox ADD added int NOT NULL DEFAULT 1")
	r.AddInstance(table, "second")
	r.Exec("INSERT dbo.outbox (id, aggregatetype, aggregateid) VALUES (4, 'order', 'a')")
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1", "3", "4")
}

func TestABadRouteHoldsItsTableAndStaysOutOfTheLog(t *testing.T) {
	r := newOutbox(t, "{outbox: {topic: '{route}', max-routes: 2}}")
	rig.PresetTopic(t, r.Env, "compacted", 1, "cleanup.policy=compact")
	rig.PresetTopic(t, r.Env, "neighbour.offsets", 1)
	rig.PresetTopic(t, r.Env, "neighbour.requests", 1)
	running := r.Stream()
	r.send(1, "first", "a")
	for i, bad := range []struct {
		route any
		want  string
	}{
		{"s3cret value", "no valid topic name"},
		{"s3cret ", "ends in a space"},
		{"_s3cret", "begins with '_'"},
		{"..", "no valid topic name"},
		{"s3crét", "no valid topic name"},
		{nil, "NULL or empty"},
		{"", "NULL or empty"},
		{r.Name + ".requests", "the pipeline's requests"},
		{r.Name + "_offsets", "the pipeline's offsets"},
		{r.Topic("dbo.other"), `the topic of table "dbo.other"`},
		{"neighbour.requests", "another pipeline's state"},
		{"compacted", "is compacted"},
	} {
		r.send(10+i, bad.route, "a")
		reason := r.AwaitHold(table)
		r.WantText(reason, bad.want)
		r.InsertIDs("dbo.other", 10+i, 10+i)
		r.awaitOtherEvents(2 + i)
		r.followRemedy(reason)
		r.AwaitCaughtUp()
		r.AwaitFlowing(table)
	}
	r.send(2, "second", "a")
	r.send(3, "s3cret", "a")
	r.send(4, "first", "a")
	r.WantText(r.AwaitHold(table), "max-routes")
	r.WantNoText(running.Stop().Stderr+r.MustRun("offsets", "show", "--json").Stdout, "s3cret")

	r.Configure(table, "{outbox: {topic: '{route}', max-routes: 3}}")
	r.CatchUp()
	r.wantIDs("first", "1", "4")
	r.wantIDs("s3cret", "3")
	r.wantIDs("compacted")
}

func TestRoutesMayDifferInCaseButNotInDotsAndUnderscores(t *testing.T) {
	r := newOutbox(t, "{outbox: {}}")
	r.send(1, "order.paid", "a")
	r.send(2, "Order.Paid", "a")
	r.send(3, "order_paid", "a")
	r.send(4, "order.paid", "a")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "only in '.' and '_'")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs("outbox.event.order.paid", "1", "4")
	r.wantIDs("outbox.event.Order.Paid", "2")
}

func TestANewTableCannotTakeAnOutboxsTopic(t *testing.T) {
	r := newOutbox(t, "{outbox: {topic: '{route}'}}")
	r.send(1, r.Topic("dbo.later"), "a")
	r.CatchUp()
	r.CreateWithRows("dbo.later", 1)
	r.RunUntilHeld("dbo.later", table)
	r.wantIDs(r.Topic("dbo.later"), "1")
}

func TestChangedSettingsHoldAnOutbox(t *testing.T) {
	r := newOutbox(t, "{outbox: {topic: 'shop.{route}'}}")
	r.send(1, "order", "a")
	r.CatchUp()
	r.send(2, "order", "a")

	r.Configure(table, "{partitions: 2}")
	r.RunUntilHeld(table, "the settings no longer say so")
	r.Configure(table, "{outbox: {topic: 'shop.{route}'}}")
	r.WantText(r.CatchUpWithHold(table, "--json-key-schemas", "on"), "keys would get other bytes")
	r.Configure(table, "{outbox: {}}")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "settings are not those")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs("shop.order", "1")
	r.wantIDs("outbox.event.order", "2")
}

func TestAPublishedTableBecomesAnOutboxByAReset(t *testing.T) {
	r := newOutbox(t, "{partitions: 2}")
	r.Configure(table, "{outbox: {}}")
	r.followRemedy(r.CatchUpWithHold(table))
	r.CatchUp()
	r.send(1, "order", "a")
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1")
}

func TestADeletedTopicHoldsAnOutbox(t *testing.T) {
	r := newOutbox(t, "{outbox: {}}")
	r.send(1, "order", "a")
	r.CatchUp()
	r.DeleteTopic("outbox.event.order")
	r.send(2, "order", "a")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "was deleted")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs("outbox.event.order", "2")
}

func TestAnOversizedMessageWaitsForRoom(t *testing.T) {
	r := newOutbox(t, "{outbox: {}, topic-config: {max.message.bytes: 2000, retention.ms: 60000}}")
	r.Exec("INSERT dbo.outbox VALUES (1, 'order', 'a', REPLICATE(CAST('x' AS nvarchar(max)), 1500000))")
	r.RunUntilHeld(table, "max.message.bytes")
	r.SetTopicConfig("outbox.event.order", "max.message.bytes", "2000000")
	r.CatchUp()
	if records := r.Records("outbox.event.order"); len(records) != 1 || len(records[0].Value) != 1500002 {
		t.Errorf("got %d records, want one with the whole payload", len(records))
	}
}

func TestSettingsThatDoNotFitAreRefused(t *testing.T) {
	r := outbox{rig.New(t)}
	r.Create(table, rig.OutboxColumns)
	for settings, want := range map[string]string{
		"{outbox: }": "write `outbox: {}`",
		"{outbox: {topic: 'a.${routedByValue}'}}":             "a.{route}",
		"{outbox: {extra: [id:heder]}}":                       `"id:header"`,
		"{outbox: {value-format: string, expand-json: true}}": "no room for expand-json",
		"{outbox: {}, key: [id]}":                             "move them under `outbox`",
		"{outbox: {}, shared-topic: true}":                    "others may always write",
		"{outbox: {}, key-uniqueness: shared}":                "any number of messages",
		"{outbox: {}, bare-key: false}":                       "always the bare value",
		"{outbox: {}, skip: [create]}":                        "sends only inserts",
		"{outbox: {}, key-format: integer}":                   "an integer of at most 32 bits",
		"{outbox: {}, mask: {aggregatetype: 3}}":              "leaves nothing that a topic could be named by",
		"{outbox: {}, exclude: [aggregateid]}":                "`key` is column \"aggregateid\"",
		"{outbox: {payload: body}}":                           "`payload` is column \"body\"",
		"{outbox: {timestamp: id}}":                           "a date and time",
		"{outbox: {value-format: binary}}":                    "must be binary",
	} {
		r.Configure(table, settings)
		rig.WantExit(t, r.Run("run", "--until-caught-up"), 2, want)
	}
}
