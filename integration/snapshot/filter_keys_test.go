package snapshot_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

// Rows outside the filter may have a vouched key too, as under a unique index with the same filter.
func TestAVouchedKeyKeepsToItsFilterAndItsMasks(t *testing.T) {
	r := rig.New(t)
	r.Set("partitions", "1")
	r.Exec(`CREATE TABLE dbo.badges (id int NOT NULL, holder varchar(9), pin varchar(9), gone int);
		INSERT dbo.badges VALUES (1, 'ada', 'SECRET', 0), (1, 'SECRET', '', 1), (2, 'bob', 'SECRET', 0), (3, 'cy', 'SECRET', 0), (4, 'di', 'SECRET', 0)`)
	r.EnableCDC("dbo.badges")
	setFilter(r, "dbo.badges", "gone = 0", "key: [id]", "key-uniqueness: vouched", "mask: {pin: 1}", "exclude: [gone]")
	r.Capture()
	rig.Check(t, r.Env, 0)
	r.CatchUp()

	r.Exec(`DELETE dbo.badges WHERE holder = 'ada'; UPDATE dbo.badges SET gone = 1, holder = 'SECRET' WHERE id = 2`)
	r.Exec(`INSERT dbo.badges VALUES (3, 'twin', 'SECRET', 0)`)
	r.Exec(`UPDATE dbo.badges SET gone = 1, holder = 'SECRET' WHERE holder = 'twin'`)
	r.CatchUp()
	const matching = "SELECT id, holder, '*' AS pin FROM dbo.badges WHERE gone = 0"
	r.WantTopicHas(r.Topic("dbo.badges"), matching)
	r.WantOps("dbo.badges", "r=5 c=1 d=3")

	rig.SkipChanges(r.Env, "UPDATE dbo.badges SET gone = 1, holder = 'SECRET' WHERE id = 4", "dbo.badges")
	r.CatchUp()
	r.Queue("snapshot", "dbo.badges", "--where", "id = 4")
	r.CatchUp()
	r.WantTopicHas(r.Topic("dbo.badges"), matching)
	wantNothingSecret(r, "dbo.badges")

	r.Exec("INSERT dbo.badges VALUES (3, 'twin', '', 0)")
	rig.WantExit(t, r.Run("check"), 3, "several rows have one key", "match the table's `where`")
}

func TestASharedKeyFollowsAFilterItsChangeAndAReload(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("snapshot", "initial")
	r.Exec(`CREATE TABLE dbo.orders (id int PRIMARY KEY, shop varchar(9), n int);
		INSERT dbo.orders VALUES (1, 'west', 1), (2, 'west', 2), (3, 'east', 3), (4, 'SECRET', 9), (5, 'east', 0), (6, 'west', 2), (7, 'west', 2)`)
	r.EnableCDC("dbo.orders")
	want := func(where, ops string) {
		t.Helper()
		setFilter(r.Rig, "dbo.orders", where, "key: [shop]", "key-uniqueness: shared")
		r.Sync()
		wantCopyHas(r, "orders", where, "id", "shop", "n")
		r.WantOps("dbo.orders", ops)
	}
	want("n < 3", "r=5")
	r.Exec("UPDATE dbo.orders SET shop = 'SECRET', n = 9 WHERE id = 1; UPDATE dbo.orders SET shop = 'north', n = 1 WHERE id = 4")
	want("n < 3", "r=5 c=1 d=1")
	want("n BETWEEN 1 AND 3", "r=6 c=1 d=2")
	rig.SkipChanges(r.Env, "UPDATE dbo.orders SET shop = 'east' WHERE id = 2; DELETE dbo.orders WHERE id = 6", "dbo.orders")
	r.CatchUp()
	r.Queue("snapshot", "dbo.orders", "--where", "shop = 'west' OR id = 2")
	want("n BETWEEN 1 AND 3", "r=8 c=1 d=4")
	r.WantAudited()
	wantNothingSecret(r.Rig, "dbo.orders")
}

func TestWhatTellsTheRowsOfASharedKeyApartIsNeverMasked(t *testing.T) {
	const shared, masked = "{key: [shop], key-uniqueness: shared}", "{key: [shop], key-uniqueness: shared, mask: {code: 1}}"
	r := rig.New(t)
	r.Set("format", "debezium-json")
	r.Set("flatten", "true") // whose deletes have those columns in a header
	r.Exec(`CREATE TABLE dbo.early (code varchar(9) PRIMARY KEY, id int NOT NULL UNIQUE, shop int); INSERT dbo.early VALUES ('SECRET1', 1, 7), ('SECRET2', 2, 7);
		CREATE TABLE dbo.late (code varchar(9) PRIMARY KEY, shop int); INSERT dbo.late VALUES ('a', 7)`)
	r.EnableCDC("dbo.early")
	r.EnableCDC("dbo.late")
	configure := func(late string) {
		r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: {dbo.early: "+masked+", dbo.late: "+late+"}"))
	}
	configure(shared)
	r.CatchUp()
	r.Exec("DELETE dbo.early WHERE id = 1")
	r.CatchUp()
	wantNothingSecret(r, "dbo.early")
	rig.Audit(t, r.Env, 0)["dbo.early"].Want(t, "equal")

	configure(masked)
	r.Queue("snapshot", "dbo.late", "--accept-schema")
	r.RunUntilHeld("dbo.late", `told apart by columns ["code"]`, "unmasked")
}

func TestFiltersAndReloadsKeepToTheirTableInASharedTopic(t *testing.T) {
	r := rig.NewReplay(t, rig.ToSQLite)
	r.Set("snapshot", "initial")
	r.CreateWithRows("dbo.east", 6)
	r.CreateWithRows("dbo.west", 6)
	want := func(east string) {
		t.Helper()
		r.Set("config", r.WriteFile("ctcast.yaml", "table-settings: {'dbo.*': {topic: "+r.Name+".all, shared-topic: true}, dbo.east: {where: "+east+"}}"))
		r.Sync()
		wantCopyHas(r, "east", east, "id", "n")
		r.WantEqual("west")
	}
	want("id < 5")
	want("id > 2")
	rig.SkipChanges(r.Env, "DELETE dbo.east WHERE id = 3; UPDATE dbo.east SET n = 1 WHERE id = 4", "dbo.east")
	r.CatchUp()
	r.Queue("snapshot", "dbo.east", "--where", "id <= 4")
	want("id > 2")
	r.WantAudited()
}
