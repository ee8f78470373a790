package integration_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALoadMendsATopicWithColumnsThatARestoredStateNeverKnew(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "debezium-avro", "debezium-json"} {
		t.Run(format, func(t *testing.T) {
			r := newItemsRig(t, "format", format)
			backup := r.Records(r.OffsetsTopic())
			r.Exec(`ALTER TABLE dbo.items ALTER COLUMN v bigint; UPDATE dbo.items SET v = 2; DELETE dbo.items WHERE id = 2`)
			r.CatchUp()
			r.produceCopies(backup...)
			// With the changes cleaned up, only the old tombstone says that the row is gone.
			r.Exec(`EXEC sys.sp_cdc_disable_table N'dbo', N'items', N'all'`)
			r.EnableCDC("dbo.items")
			r.wantMendedBySnapshot()
		})
	}
}

func TestAColumnThatOnlyOlderEventsHaveCanBeHidden(t *testing.T) {
	for _, entries := range []string{`"*": {exclude: [password, tax_id]}`, `dbo.users: {hash: [PASSWORD, tax_id]}`} {
		t.Run(entries, func(t *testing.T) {
			r := newSettingsRig(t)
			r.Set("hash-key", hashKey)
			r.CatchUp()
			r.Exec(`ALTER TABLE dbo.users DROP COLUMN password, tax_id`)
			r.EnableCDC("dbo.users", "@capture_instance = N'users_2'")
			r.Exec(`INSERT dbo.users VALUES (2, 'Bo')`)
			r.CatchUp()
			r.Exec(`EXEC sys.sp_cdc_disable_table N'dbo', N'users', N'dbo_users'`)
			r.entries(entries)
			r.CatchUp()
			r.wantCleanReplay()
		})
	}
}

func TestATableKeepsItsHiddenColumnsInTheTopicOfANameThatItTakes(t *testing.T) {
	for _, entry := range []string{"exclude: [password, tax_id]", "columns: [id, name]"} {
		t.Run(entry, func(t *testing.T) {
			r := newSettingsRig(t)
			r.create("dbo.people", "id int PRIMARY KEY, name varchar(20)")
			r.entries("dbo.users: {" + entry + "}")
			r.CatchUp()
			r.Exec("EXEC sp_rename 'dbo.people', 'aside'; EXEC sp_rename 'dbo.users', 'people'")
			r.catchUpWithHold("dbo.aside")
			r.MustRun("offsets", "follow", "name", "dbo.aside", "--wait", "0")
			r.wantText(r.catchUpWithHold("dbo.people"), `"password"`)
			r.wantNoSecret(r.Topic("dbo.people"))

			r.entries("dbo.people: {" + entry + "}")
			r.catchUpWithHold("dbo.users") // no table has that name any more
			r.wantRow(r.Topic("dbo.people"), "{id=1 name=Ada}")
		})
	}
}

func TestAuditGoesOnPastATopicThatItMayNotDescribe(t *testing.T) {
	r := newItemsRig(t)
	r.create("others", "id int PRIMARY KEY")
	r.CatchUp()
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: r.Topic("dbo.items"), Err: kerr.TopicAuthorizationFailed, Count: -1})
	report := audit(t, r.Env, 3)
	report["dbo.items"].want(t, "incomplete")
	report["dbo.others"].want(t, "equal")
}
