package outbox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestAFilterChoosesAmongInsertsAndNeverLoadsAnOutbox(t *testing.T) {
	r := newOutbox(t, `{outbox: {}, where: "aggregateid = 'a'"}`)
	r.send(1, "order", "a")
	r.send(2, "order", "b")
	r.send(3, "no valid route", "b")
	r.Exec("UPDATE dbo.outbox SET aggregateid = 'b' WHERE id = 1; UPDATE dbo.outbox SET aggregateid = 'a' WHERE id IN (1, 2)")
	r.WantText(r.CatchUp().Stderr, "only inserts are sent")
	r.wantIDs("outbox.event.order", "1")

	r.Configure(table, `{outbox: {old-rows: true}, where: "aggregateid IN ('a', 'old')"}`)
	r.send(4, "order", "old")
	r.send(5, "order", "b")
	running := r.Stream()
	rig.WantExit(t, r.Run("snapshot", table, "--where", "id < 3"), 1, "it is an outbox")
	r.AwaitCaughtUp()
	running.Stop()
	r.wantIDs("outbox.event.order", "1", "4")

	r.Configure(table, "{outbox: {old-rows: true}}")
	r.send(6, "order", "b")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "no longer have a `where`", "to send its next messages")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1", "4", "6")
}

func TestOldRowsKeepToAFilter(t *testing.T) {
	r := newOutboxWith(t, `{outbox: {old-rows: true}, exclude: [note], where: "note IS NULL"}`, func(r outbox) {
		r.Exec("ALTER TABLE dbo.outbox ADD note varchar(10)")
		r.Exec("INSERT dbo.outbox VALUES (1, 'order', 'a', 'x', 'private'), (2, 'order', 'a', 'x', NULL)")
	})
	r.wantIDs("outbox.event.order", "0", "2")
}

func TestEveryMaskAppliesToEveryPartOfAMessage(t *testing.T) {
	const all = "[aggregatetype, aggregateid, payload, note]"
	for name, c := range map[string]struct{ settings, topic, want string }{
		"mask":        {"mask: {aggregateid: 2, payload: 3, note: 4}", "s3cret", `"**" {"payload":"***","note":"****"} ****`},
		"truncate":    {"truncate: {'agg*': 2, payload: 3, note: 4}", "s3", `"s3" {"payload":"s3c","note":"s3cr"} s3cr`},
		"hash":        {"hash: " + all, "", ""},
		"salted-hash": {"salted-hash: {algorithm: SHA-256, version: 2, columns: " + all + "}", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			const insert = "INSERT dbo.outbox VALUES (@p1, 's3cret', 's3cret', 's3cret', 's3cret')"
			r := newOutboxWith(t, "{outbox: {old-rows: true, extra: [note:header, note:envelope]}, "+c.settings+"}", func(r outbox) {
				r.Setenv("CTCAST_HASH_KEY", strings.Repeat("k", 32))
				r.Setenv("CTCAST_HASH_SALT", "salt")
				r.Exec("DELETE dbo.outbox; ALTER TABLE dbo.outbox ADD note varchar(10)")
				r.Exec(insert, 1)
			})
			r.Exec(insert, 2)
			r.CatchUp()
			routes := r.routes()
			if len(routes) != 1 {
				t.Fatalf("got the routes %q, want one", routes)
			}
			var got []string
			for _, record := range r.Records(routes[0]) {
				got = append(got, fmt.Sprintf("%s %s %s", record.Key, record.Value, rig.Header(record, "note")))
			}
			if c.want == "" {
				r.WantNoText(fmt.Sprint(routes, got), "s3c", "null")
				c.want = got[0]
			} else {
				r.WantLines("the routes", routes, "outbox.event."+c.topic)
			}
			r.WantLines("the old row and the new", got, c.want, c.want)
		})
	}
}

func TestALostMaskHoldsAnOutbox(t *testing.T) {
	r := newOutbox(t, "{outbox: {}, mask: {payload: 3}}")
	r.send(1, "order", "a")
	r.CatchUp()
	r.Configure(table, "{outbox: {}}")
	r.send(2, "order", "a")
	r.WantText(r.Start("check").WantExit(3).Stdout, "would now publish its values")
	reason := r.CatchUpWithHold(table)
	r.WantText(reason, "would now publish its values", "to send its next messages")
	r.wantIDs("outbox.event.order", "1")
	r.followRemedy(reason)
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1", "2")
}

func TestSkippedUpdatesGoWithoutAWarning(t *testing.T) {
	r := newOutbox(t, "{outbox: {}, skip: [update, delete]}")
	r.send(1, "order", "a")
	r.Exec("UPDATE dbo.outbox SET payload = 'sent'")
	r.WantNoText(r.CatchUp().Stderr, "only inserts are sent")
	r.Configure(table, "{outbox: {}}")
	r.send(2, "order", "a")
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1", "2")
}

func TestKeysHaveTheirOwnFormat(t *testing.T) {
	for settings, want := range map[string]string{
		"{outbox: {}, key-format: string}":         "a",
		"{outbox: {}, bare-key: true}":             `"a"`,
		"{outbox: {key: id}, key-format: integer}": "\x00\x00\x00\x01",
		"{outbox: {key: id}, key-format: long}":    "\x00\x00\x00\x00\x00\x00\x00\x01",
		"{outbox: {}, key-format: avro}":           "\x02\x02a",
	} {
		t.Run(settings, func(t *testing.T) {
			r := newOutbox(t, settings)
			r.send(1, "order", "a")
			r.CatchUp()
			record := r.Records("outbox.event.order")[0]
			if strings.Contains(settings, "avro") {
				record.Key = record.Key[5:] // the schema's id
			}
			r.WantLines("the message", []string{string(record.Key), string(record.Value)}, want, `"payload 1"`)
			r.WantText(r.MustRun("tail", table, "--from", "earliest", "--until-end").Stdout, "payload 1")
		})
	}
}

func TestAnOutboxPassesOverTheKeyAndTopicOfABroaderEntry(t *testing.T) {
	r := outbox{rig.New(t)}
	r.Create(table, rig.OutboxColumns)
	r.CreateWithRows("dbo.other", 1)
	r.Set("config", r.WriteFile("ctcast.yaml", `table-settings:
  "*": {topic: "{prefix}.all", shared-topic: true, key: [id], key-uniqueness: vouched, bare-key: false}
  dbo.outbox: {outbox: {topic: "{prefix}.{route}"}}`))
	r.CatchUp()
	r.send(1, "order", "a")
	r.CatchUp()
	r.wantIDs(r.Name+".order", "1")
	r.wantIDs(r.Name+".all", "") // the other table's row
}

func TestAPausedOutboxSendsLater(t *testing.T) {
	r := newOutbox(t, "{outbox: {}}")
	running := r.Stream()
	r.send(1, "order", "a")
	r.AwaitCaughtUp()
	r.Request("pause", table)
	r.send(2, "order", "a")
	r.send(3, "customer", "a")
	r.InsertIDs("dbo.other", 2, 2)
	r.awaitOtherEvents(2)
	r.wantIDs("outbox.event.order", "1")
	r.WantLines("the routes", r.routes(), "outbox.event.order")
	r.Request("resume", table)
	r.AwaitCaughtUp()
	running.Stop()
	r.wantIDs("outbox.event.order", "1", "2")
	r.wantIDs("outbox.event.customer", "3")
}

func TestAnOutboxIsDescribedOnceInTheTopicOfSchemaChanges(t *testing.T) {
	r := newOutboxWith(t, "{outbox: {}}", func(r outbox) { r.Set("schema-change-topic", "definitions") })
	r.send(1, "order", "a")
	r.send(2, "customer", "a")
	r.CatchUp()
	r.WantLines("the descriptions", rig.SchemaChanges(t, r.Env, "definitions")["outbox"], "CREATE of 4 columns")
	r.send(3, "order", "a")
	r.CatchUp()
	r.wantIDs("outbox.event.order", "1", "3")
}
