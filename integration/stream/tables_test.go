package stream_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestStreamTakesAnyNameThatTheServerAllows(t *testing.T) {
	t.Parallel()
	for _, database := range []string{"shop-eu", "shop.v2", "it's [a] café"} {
		t.Run(database, func(t *testing.T) {
			const table = "order.x]; DROP TABLE 'y' --"
			r := rig.NewStreaming(t, harness.DatabaseName(database))
			r.Exec("CREATE SCHEMA [order]")
			r.Create(table, "[select] int PRIMARY KEY, [a]]'b] int")
			r.Exec("INSERT [order].[x]]; DROP TABLE 'y' --] VALUES (1, 2)")
			r.CatchUp("--snapshot", "initial")
			r.Exec("DELETE [order].[x]]; DROP TABLE 'y' --]")
			r.CatchUp()
			r.WantEvents(table, "r {a__b=2 select=1}", "d {a__b=2 select=1}")
			origin := r.Events(table)[1].Source
			r.WantLines("the source", []string{origin.Text("db"), origin.Text("schema") + "." + origin.Text("table")}, database, table)
		})
	}
}

func TestStreamSelectsATableByItsExactName(t *testing.T) {
	const table = "dbo.North Co$Stock Entry"
	r := rig.NewStreaming(t)
	r.Create(table, "[Entry No_] int PRIMARY KEY")
	r.CreateIDTables("dbo.other")
	r.Exec("INSERT dbo.[North Co$Stock Entry] VALUES (7)")
	r.CatchUp("--from", "earliest", "--tables", table, "--topic-prefix", "x"+r.Name)
	r.WantLines("events", harness.Strings(r.Log("x"+r.Name+"."+r.Database+".dbo.North_Co_Stock_Entry")), "c {Entry_No_=7}")
	if tables := r.Offsets().Tables; len(tables) != 1 {
		t.Errorf("selected %v", tables)
	}
}

func TestStreamNeverMergesTablesWhoseTopicNamesClash(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.a$b", "dbo.a_b")
	r.Exec("INSERT dbo.[a$b] VALUES (1); INSERT dbo.a_b VALUES (2)")
	wantRefusal(r, badInput{code: 2, says: []string{"dbo.a$b", "dbo.a_b", "`topic`"}})

	r.Configure("dbo.a$b", "{topic: "+r.Name+".dollar}")
	r.CatchUp("--from", "earliest")
	r.WantLines("events of dbo.a$b", harness.Strings(r.Log(r.Name+".dollar")), "c {id=1}")
	r.WantEvents("dbo.a_b", "c {id=2}")
}

func TestStreamKeepsNamesApartOnACaseSensitiveServer(t *testing.T) {
	r := rig.NewStreaming(t, harness.Simulator(sqlsim.Options{Collation: "Latin1_General_CS_AS"}))
	r.Create("dbo.Item", "Code int PRIMARY KEY, code int")
	r.Create("dbo.item", "id int PRIMARY KEY")
	r.Exec("INSERT dbo.Item VALUES (1, 2); UPDATE dbo.Item SET code = 3; INSERT dbo.item VALUES (4)")
	r.CatchUp("--from", "earliest")
	wantImages(r, "dbo.Item", []string{"Code", "code"}, "c {Code=1 code=2}", "u {Code=1 code=2} {Code=1 code=3} changed [code]")
	r.WantEvents("dbo.item", "c {id=4}")
}

func TestStreamNamesTheTopicAfterTheTableNotItsCaptureInstance(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Exec("CREATE SCHEMA sales")
	r.Create("sales.invoice", "id int PRIMARY KEY", "@capture_instance = N'feed_b'")
	r.InsertIDs("sales.invoice", 1, 1)
	r.EnableCDC("sales.invoice", "@capture_instance = N'feed_a'")
	r.InsertIDs("sales.invoice", 2, 2)
	r.CatchUp("--from", "earliest")
	r.DisableCDC("sales.invoice", "feed_b")
	r.InsertIDs("sales.invoice", 3, 3)
	r.CatchUp()
	r.WantIDs("sales.invoice", 1, 3)
}

// watchStatements returns a function that tells what clients have sent since.
func watchStatements(r *rig.Rig) (sent func() []sqlsim.Statement) {
	var mu sync.Mutex
	var statements []sqlsim.Statement
	r.Sim.Intercept(func(statement sqlsim.Statement) error {
		mu.Lock()
		defer mu.Unlock()
		statements = append(statements, statement)
		return nil
	})
	return func() []sqlsim.Statement {
		mu.Lock()
		defer mu.Unlock()
		return statements
	}
}

func TestStreamNeverSelectsColumnsThatAreNotCaptured(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{})
	r.Create("dbo.people", "id int PRIMARY KEY, nickname varchar(9), secret varchar(9), city varchar(9)", "@captured_column_list = N'id, city'")
	r.Exec("INSERT dbo.people VALUES (1, 'Al', 'hush', 'Oslo')")
	sent := watchStatements(r)
	r.CatchUp("--snapshot", "initial")
	r.Exec("UPDATE dbo.people SET city = 'Rome'")
	r.CatchUp()

	wantImages(r, "dbo.people", []string{"city"}, "r {city=Oslo}", "u {city=Oslo} {city=Rome} changed [city]")
	r.WantEvents("dbo.people", "r {city=Oslo id=1}", "u {city=Oslo id=1} {city=Rome id=1}")
	for _, statement := range sent() {
		r.WantNoText(statement.Text, "nickname", "secret", "SELECT *")
	}
}

func TestStreamPublishesTablesWithoutAKeyToUncompactedTopics(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.heap", "n int")
	r.Create("dbo.nullable", "n int NULL UNIQUE")
	r.Create("dbo.indexed", "n int NOT NULL UNIQUE")
	r.Exec(`INSERT dbo.heap VALUES (1), (1); DELETE TOP (1) FROM dbo.heap;
		INSERT dbo.nullable VALUES (NULL); DELETE dbo.nullable; INSERT dbo.indexed VALUES (1); DELETE dbo.indexed`)
	r.WantText(r.CatchUp("--from", "earliest").Stderr, "no usable key")

	for table, want := range map[string][]string{
		"dbo.heap":     {"delete", "c {n=1} keyed=false", "c {n=1} keyed=false", "d {n=1} keyed=false"},
		"dbo.nullable": {"delete", "c {n=NULL} keyed=false", "d {n=NULL} keyed=false"},
		"dbo.indexed":  {"compact", "c {n=1} keyed=true", "d {n=1} keyed=true", "tombstone {n=1} keyed=true"},
	} {
		got := []string{r.TopicConfig(r.Topic(table), "cleanup.policy")}
		for _, event := range r.Log(r.Topic(table)) {
			got = append(got, fmt.Sprintf("%s keyed=%t", event, event.Record.Key != nil))
		}
		r.WantLines("cleanup policy and records of "+table, got, want...)
	}
	r.WantLines("retention without a key", []string{r.TopicConfig(r.Topic("dbo.heap"), "retention.ms")}, "-1")
}

const streamPassword = "Tr1cky-Passw0rd"

// createLogin makes a login and its user, both named reader_<pipeline>, with no rights.
func createLogin(r *rig.Rig) (name string) {
	r.T.Helper()
	name = "reader_" + r.Name
	r.Exec(fmt.Sprintf("CREATE LOGIN %[1]s WITH PASSWORD = '%[2]s'; CREATE USER %[1]s FOR LOGIN %[1]s", name, streamPassword))
	if r.Sim == nil {
		r.T.Cleanup(func() {
			if _, err := r.DB.Exec("DROP LOGIN " + name); err != nil {
				r.T.Logf("login %s is left on the server: %v", name, err)
			}
		})
	}
	return name
}

// runAsReader has ctcast log in with no more than the right to select from the cdc schema and some tables.
func runAsReader(r *rig.Rig, tables ...string) (login string) {
	r.T.Helper()
	login = createLogin(r)
	for _, object := range append(tables, "SCHEMA::cdc") {
		r.Exec("GRANT SELECT ON " + object + " TO " + login)
	}
	r.Set("source", r.SourceURLAs(login, streamPassword))
	return login
}

func TestStreamNeedsOnlyTheRightToSelect(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.orders", "id int PRIMARY KEY", "@role_name = N'cdc_readers'")
	r.InsertIDs("dbo.orders", 1, 1)
	r.Exec("ALTER ROLE cdc_readers ADD MEMBER " + runAsReader(r, "dbo.orders"))
	running := r.Stream("--snapshot", "initial")
	r.AwaitEvents("dbo.orders", 1)
	r.InsertIDs("dbo.orders", 2, 2)
	r.AwaitCaughtUp()
	r.WantEvents("dbo.orders", "r {id=1}", "c {id=2}")
	r.WantNoText(strings.ToUpper(running.Stop().Stderr), "WARN", "ERROR")
}

func TestStreamHoldsOnlyTheTableWhoseChangesItMayNotRead(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.denied", "dbo.other")
	login := runAsReader(r, "dbo.denied", "dbo.other")
	r.Stream()
	r.Exec("DENY SELECT ON cdc.dbo_denied_CT TO " + login)
	r.InsertIDs("dbo.denied", 1, 2)
	r.InsertIDs("dbo.other", 1, 2)
	r.WantText(r.AwaitHold("dbo.denied"), "GRANT SELECT")
	r.AwaitEvents("dbo.other", 2)

	r.Exec("GRANT SELECT ON cdc.dbo_denied_CT TO " + login)
	r.AwaitEvents("dbo.denied", 2)
	r.WantIDs("dbo.denied", 1, 2)
	r.WantIDs("dbo.other", 1, 2)
}
