package schemachange_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestSchemaChangeWideningFlowsWithoutALoad(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.prices (id int PRIMARY KEY, n int, price decimal(5,2), name varchar(2))")
	r.EnableCDC("dbo.prices")
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec(`INSERT dbo.prices VALUES (1, 1, 1.25, 'a')
		ALTER TABLE dbo.prices ALTER COLUMN n bigint
		ALTER TABLE dbo.prices ALTER COLUMN price decimal(12,2)
		ALTER TABLE dbo.prices ALTER COLUMN name nvarchar(9)
		GO
		INSERT dbo.prices VALUES (2, 5000000000, 1234567.25, N'日本語')`)
	r.AwaitCaughtUp()
	r.WantEvents("dbo.prices", "c {id=1 n=1 name=a price=1.25}", "c {id=2 n=5000000000 name=日本語 price=1234567.25}")
}

func TestSchemaChangeOfScaleOrLogicalTypeHoldsOneTableUntilAccepted(t *testing.T) {
	for _, c := range []struct{ from, to, value, before, after string }{
		{"decimal(9,2)", "decimal(9,4)", "1.25", "1.25", "1.25"},
		{"datetime", "datetime2(6)", "'1970-01-01T00:00:01'", "1000", "1000000"},
	} {
		t.Run(c.to, func(t *testing.T) {
			r := rig.New(t)
			r.Exec("CREATE TABLE dbo.prices (id int PRIMARY KEY, v " + c.from + "); INSERT dbo.prices VALUES (1, " + c.value + ")")
			r.EnableCDC("dbo.prices")
			r.CreateWithRows("dbo.other", 0)
			r.Stream()
			r.AwaitCaughtUp()
			r.Exec("ALTER TABLE dbo.prices ALTER COLUMN v " + c.to + "\nGO\nINSERT dbo.prices VALUES (2, " + c.value + "); INSERT dbo.other VALUES (1, 1)")
			r.WantText(r.AwaitHold("dbo.prices"), `"v"`, c.from, c.to, "--accept-schema", "offsets reset")
			r.AwaitEvents("dbo.other", 1)

			r.Request("snapshot", "dbo.prices")
			r.WantText(r.AwaitHold("dbo.prices"), "--accept-schema")
			r.WantEvents("dbo.prices", "r {id=1 v="+c.before+"}")

			r.Request("snapshot", "dbo.prices", "--accept-schema")
			r.AwaitCaughtUp()
			r.WantOps("dbo.prices", "r=3 c=1")
			for _, event := range r.Events("dbo.prices")[1:] {
				if event.After.Text("v") != c.after {
					t.Errorf("got %s, want v=%s", event, c.after)
				}
			}
		})
	}
}

func TestSchemaChangeIsAcceptedOnlyOnce(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.prices (id int PRIMARY KEY, v decimal(9,2)); INSERT dbo.prices VALUES (1, 1.25)")
	r.EnableCDC("dbo.prices")
	r.CatchUp()
	r.Queue("snapshot", "dbo.prices", "--accept-schema")
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.prices ALTER COLUMN v decimal(9,4)")
	r.RunUntilHeld("dbo.prices", "--accept-schema")
}

func TestSchemaChangeRecreatedTableWithAnIncompatibleColumnIsHeld(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.items (id int PRIMARY KEY, n varchar(9)); INSERT dbo.items VALUES (1, 'one'), (2, 'two')")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.Exec("DROP TABLE dbo.items")
	r.RunUntilHeld("dbo.items", "dropped", "offsets reset")
	r.CreateWithRows("dbo.items", 1)
	r.RunUntilHeld("dbo.items", "ctcast snapshot dbo.items")
	r.Queue("snapshot", "dbo.items")
	r.RunUntilHeld("dbo.items", `"n"`, "varchar(9)", "int", "compatibility level", "offsets reset")
	r.WantOps("dbo.items", "r=2")

	r.SetCompatibility("dbo.items", sr.CompatNone)
	r.CatchUp()
	r.WantMirror("dbo.items")
}

func TestSchemaChangeObeysTheAdministratorsCompatibilityLevel(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 1)
	r.SetCompatibility("dbo.items", sr.CompatFull)
	r.Stream()
	r.AwaitCaughtUp()
	r.Exec("ALTER TABLE dbo.items ALTER COLUMN n bigint\nGO\nUPDATE dbo.items SET n = 5000000000")
	r.WantText(r.AwaitHold("dbo.items"), `"n"`, "bigint", r.Topic("dbo.items")+"-value")
	level := r.Registry.Compatibility(t.Context(), r.Topic("dbo.items")+"-value")[0]
	if level.Err != nil || level.Level != sr.CompatFull {
		t.Fatalf("the level is %v (%v), want FULL", level.Level, level.Err)
	}
	r.WantOps("dbo.items", "r=1")

	r.SetCompatibility("dbo.items", sr.CompatBackward)
	r.AwaitEvents("dbo.items", 2)
	r.WantEvents("dbo.items", "r {id=1 n=0}", "u {id=1 n=0} {id=1 n=5000000000}")
}

func TestSchemaChangeKeepsKeyBytesUntilTheKeyIsWidenedIntoANewTopic(t *testing.T) {
	r := rig.New(t)
	r.Exec("CREATE TABLE dbo.items (id int NOT NULL CONSTRAINT pk_items PRIMARY KEY, n int); INSERT dbo.items VALUES (1, 0)")
	r.EnableCDC("dbo.items")
	r.CatchUp()
	r.Exec("ALTER TABLE dbo.items ADD note varchar(9) NULL")
	r.AddInstance("dbo.items", "items_v2")
	r.Exec("UPDATE dbo.items SET n = 1")
	r.CatchUp()
	r.WantOps("dbo.items", "r=1 u=1")
	events := r.Events("dbo.items")
	// Spelled out, so that no later release can change it unnoticed.
	const zigzagOne = 2
	if want := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(events[0].KeySchemaID)), zigzagOne); !bytes.Equal(events[0].Record.Key, want) {
		t.Fatalf("the key is %x, want %x", events[0].Record.Key, want)
	}
	if a, b := events[0].Record, events[1].Record; !bytes.Equal(a.Key, b.Key) || a.Partition != b.Partition {
		t.Fatalf("a new column moved key %x in partition %d to %x in %d", a.Key, a.Partition, b.Key, b.Partition)
	}

	r.LoseChanges("dbo.items", `ALTER TABLE dbo.items DROP CONSTRAINT pk_items
		ALTER TABLE dbo.items ALTER COLUMN id bigint NOT NULL
		GO
		ALTER TABLE dbo.items ADD CONSTRAINT pk_items PRIMARY KEY (id)`)
	r.Exec("UPDATE dbo.items SET n = 2")
	r.Queue("snapshot", "dbo.items", "--accept-schema")
	r.RunUntilHeld("dbo.items", `"id"`, "would not compact together", "offsets reset")

	migrated := r.Name + ".migrated"
	r.Configure("dbo.items", "{topic: "+migrated+"}")
	r.Queue("offsets", "reset", "dbo.items")
	r.CatchUp()
	r.WantTopicHas(migrated, "SELECT * FROM dbo.items")
	r.WantOps("dbo.items", "r=1 u=1")
}

func TestGuardUnreadNullsOfAColumnMadeNotNullAreUnavailable(t *testing.T) {
	r := rig.New(t)
	r.CreateWithRows("dbo.items", 0)
	r.CatchUp()
	r.Exec("INSERT dbo.items VALUES (1, NULL); UPDATE dbo.items SET n = 0; ALTER TABLE dbo.items ALTER COLUMN n int NOT NULL")
	r.CatchUp()
	r.WantEvents("dbo.items", "c {id=1 n=NULL}", "u {id=1 n=NULL} {id=1 n=0}")
	for i, event := range r.Events("dbo.items") {
		if got, want := strings.Join(event.Unavailable, " "), []string{"after.n", "before.n"}[i]; got != want {
			t.Errorf("%s lists %q as unavailable, want %s", event, got, want)
		}
	}
}
