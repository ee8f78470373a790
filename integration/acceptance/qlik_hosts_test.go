package acceptance

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/qlik"
)

func TestQlikThroughODBC(t *testing.T) {
	for name, test := range map[string]func(*rig){"Changes": changesArrive, "Values": valuesAreExact, "Purge": purgeKeepsTheUnpublished} {
		t.Run(name, func(t *testing.T) {
			r, q := newQlikRig(t)
			r.Set("source", harness.ThroughODBC(t, "odbc", q.url))
			test(r)
		})
	}
}

func TestQlikOnSQLServer(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Set("source-kind", "qlik")
	env.Set("qlik-settle", "0")
	env.Set("partitions", "1")
	const columns = `code varchar(8) NOT NULL, price decimal(28,10), id uniqueidentifier, at datetime2(7), name nvarchar(max)`
	const values = `123456789012345678.0123456789, '00112233-4455-6677-8899-AABBCCDDEEFF', '9999-12-31 23:59:59.9999999', N'日本'`
	env.Exec(`CREATE TABLE dbo.items (` + columns + `, PRIMARY KEY (code));
		CREATE TABLE dbo.items__ct (header__change_seq varchar(35) NOT NULL, header__change_oper varchar(1) NOT NULL, header__change_mask varbinary(128),
			header__stream_position varchar(128), header__operation varchar(12), header__transaction_id varchar(32), header__timestamp datetime2, ` + columns + `);
		INSERT dbo.items VALUES ('a', ` + values + `), ('b', ` + values + `)`)
	store := func(n int, operation, mask, code string) {
		env.Exec(fmt.Sprintf(`INSERT dbo.items__ct VALUES ('%s', '%c', %s, '', '%s', 'a1', NULL, '%s', %s)`,
			sequenceNumber(n), operation[0], mask, operation, code, values))
	}
	store(1, "BEFOREIMAGE", "NULL", "b")
	store(1, "UPDATE", "0x80", "c")
	store(2, "INSERT", "0x800f", "d")
	env.Start("run", "--until-caught-up", "--chunk-rows", "1").WantExit(0, "no index on header__change_seq")
	env.Exec(`UPDATE dbo.items SET code = 'c' WHERE code = 'b'; INSERT dbo.items VALUES ('d', ` + values + `)`)

	event := func(op, code string) string {
		return op + " {at=9999-12-31T23:59:59.9999999 code=" + code + " id=00112233-4455-6677-8899-aabbccddeeff name=日本 price=123456789012345678.0123456789}"
	}
	want := []string{event("r", "a"), event("r", "b"), event("d", "b"), event("c", "c"), event("c", "d")}
	if got := harness.Strings(env.Events("dbo.items")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	env.MustRun("audit")
	env.MustRun("check", "--purge")
	script := env.MustRun("setup-sql", "--tables", "dbo.items", "--login", env.Name).Stdout
	env.Exec(fmt.Sprintf("CREATE LOGIN %s WITH PASSWORD = 'Secret-1x'", env.Name))
	env.Exec(script + script)
	env.MustRun("run", "--until-caught-up", "--source", env.SourceURLAs(env.Name, "Secret-1x"))
	if record := env.Offsets().Tables["dbo.items"]; record.Has("notes") {
		t.Errorf("after the script, the table still has notes: %v", record)
	}
	env.MustRun("purge")
	if left := harness.Value[int](env, "SELECT COUNT(*) FROM dbo.items__ct"); left != 1 {
		t.Errorf("%d changes are left, want only the last", left)
	}
}

func TestQlikSetUpScriptGivesWhatCheckAsksFor(t *testing.T) {
	r, q := newQlikRig(t)
	q.afterImageOnly = true
	r.people("people")
	r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`, `UPDATE {people} SET name = 'Bo'`)
	q.report("shop", "CHANGE PROCESSING")
	login := "O'" + r.Name
	q.exec(`DROP INDEX people_seq; CREATE ROLE "%s" LOGIN PASSWORD 'secret'`, login)
	address, err := url.Parse(q.url)
	r.must(err)
	address.User = url.UserPassword(login, "secret")
	r.Set("source", address.String())
	r.Set("purge", "true")
	r.Set("tables", "public.*")
	check := func(code int, want, unwanted string) {
		t.Helper()
		if report := r.Start("check", "--json").WantExit(code).Stdout; !strings.Contains(report, want) || strings.Contains(report, unwanted) {
			t.Fatalf("check must say %q and not %q:\n%s", want, unwanted, report)
		}
	}
	setUp := func(flags ...string) {
		t.Helper()
		script := r.MustRun(append([]string{"setup-sql", "--login", login}, flags...)...).Stdout
		q.exec("%[1]s%[1]s", script)
	}
	check(3, "permission denied", "has the rights")
	r.publish(3)
	setUp()
	check(0, "no before image", "no index")
	if q.number(`SELECT COUNT(*) FROM pg_indexes WHERE tablename = 'people__ct' AND has_table_privilege('O''`+r.Name+`', 'control.attrep_status', 'SELECT')`) != 2 {
		t.Error("the script must index the sequence and the key, and grant the status")
	}
	r.publish(0)
	r.wantLog("people", "r {id=1 name=Bo}", "c {id=1 name=Ada}", "u {id=1 name=Bo}")

	q.exec(`ALTER TABLE people__ct ENABLE ROW LEVEL SECURITY`)
	r.Start("run", "--until-caught-up").WantExit(3, "BYPASSRLS")
	q.exec(`ALTER TABLE people__ct DISABLE ROW LEVEL SECURITY`)
	setUp("--undo")
	check(3, "no index", "has the rights")
}

func TestQlikHealthGivesTheBacklog(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.store("people", 1, "INSERT", "8001", "1, 'Ada'")
	q.store("people", 2, "INSERT", "8001", "2, 'Bo'")
	q.exec("ANALYZE")
	cfg := qlik.Defaults()
	cfg.Connection.URL = q.url
	database, err := qlik.New(cfg)
	r.must(err)
	defer func() { r.must(database.Close()) }()
	tables, err := database.Tables(t.Context())
	r.must(err)
	capture := &tables[0].Captures[0]
	heads, err := database.Heads(t.Context(), []*source.Capture{capture})
	r.must(err)
	health, err := database.Health(t.Context(), []source.Cursor{{Capture: capture, After: heads[0].End}, {Capture: capture, After: capture.Start}})
	r.must(err)
	if done, behind := health.Backlogs[0], health.Backlogs[1]; !done.Oldest.IsZero() || behind.Oldest.UnixMilli() != 1577934245060 || *behind.Rows != 2 {
		t.Errorf("got oldest changes at %v and %v, of %d rows", done.Oldest, behind.Oldest, *behind.Rows)
	}
}

// This is the example in docs/sources/qlik.md.
func TestQlikToDelta(t *testing.T) {
	r, q := newQlikRig(t)
	peer, lake := deltalake.Start(t), t.TempDir()
	q.Create("orders", []column{{"id", integer}, {"total", "numeric(9,2)"}})
	r.exec(`INSERT INTO {orders} VALUES (1, 10), (2, 20), (3, 30)`)
	q.Enable("orders")
	catchUp := func(want ...deltalake.Row) {
		t.Helper()
		r.publish(0)
		r.MustRun("replay", "--to", "delta:"+lake, "--until-end")
		if got := peer.Query(lake+"/public/orders", "SELECT id, total FROM t ORDER BY id"); !slices.EqualFunc(got, want, maps.Equal) {
			t.Errorf("delta-rs reads %v, want %v", got, want)
		}
	}
	order := func(id, total string) deltalake.Row { return deltalake.Row{"id": id, "total": total} }
	catchUp(order("1", "10.00"), order("2", "20.00"), order("3", "30.00"))
	r.exec(`UPDATE {orders} SET total = 11.5 WHERE id = 1`, `DELETE FROM {orders} WHERE id = 2`, `UPDATE {orders} SET id = 4 WHERE id = 3`)
	catchUp(order("1", "11.50"), order("4", "30.00"))
	r.MustRun("audit", "--against", "delta:"+lake)
}
