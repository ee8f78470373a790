package security_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestAColumnThatOnlyOlderEventsHaveCanBeHidden(t *testing.T) {
	for _, entries := range []string{`"*": {exclude: [password, tax_id]}`, `dbo.users: {hash: [PASSWORD, tax_id]}`} {
		t.Run(entries, func(t *testing.T) {
			r := newSettingsRig(t)
			r.Set("hash-key", rig.HashKey)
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
			r.Create("dbo.people", "id int PRIMARY KEY, name varchar(20)")
			r.entries("dbo.users: {" + entry + "}")
			r.CatchUp()
			r.Exec("EXEC sp_rename 'dbo.people', 'aside'; EXEC sp_rename 'dbo.users', 'people'")
			r.CatchUpWithHold("dbo.aside")
			r.MustRun("offsets", "follow", "name", "dbo.aside", "--wait", "0")
			r.WantText(r.CatchUpWithHold("dbo.people"), `"password"`)
			r.wantNoSecret(r.Topic("dbo.people"))

			r.entries("dbo.people: {" + entry + "}")
			r.CatchUpWithHold("dbo.users") // no table has that name any more
			r.wantRow(r.Topic("dbo.people"), "{id=1 name=Ada}")
		})
	}
}
