package stream_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const (
	badInputSecret = "hunter2-S3cret"
	badInputValue  = "private-row-value"
)

// badInput is a run that must be refused.
type badInput struct {
	flags []string
	code  int
	// says has the cause and the remedy.
	says []string
}

// wantRefusal expects a run to end with one message, and to write no state.
func wantRefusal(r *rig.Rig, input badInput) {
	r.T.Helper()
	stored := len(r.UncommittedRecords(r.OffsetsTopic()))
	result := r.Run(append([]string{"run", "--until-caught-up", "--catch-up-timeout", "10s"}, input.flags...)...)
	if result.Code != input.code || result.Stdout != "" || !strings.HasPrefix(result.Stderr, "ctcast: ") || strings.Count(result.Stderr, "\n") != 1 {
		r.T.Errorf("%q: want one message and exit code %d, got %+v", input.flags, input.code, result)
	}
	r.WantText(result.Stderr, input.says...)
	password := rig.SourcePassword(r.T, r.Env)
	r.WantNoText(result.Stderr, badInputSecret, badInputValue, streamPassword, password)
	if written := len(r.UncommittedRecords(r.OffsetsTopic())) - stored; written != 0 {
		r.T.Errorf("%q wrote %d offsets records", input.flags, written)
	}
}

// newBadInputRig returns a pipeline with one published change and one that is not.
func newBadInputRig(t *testing.T) *rig.Rig {
	t.Helper()
	r := rig.NewStreaming(t)
	r.Create("dbo.users", "id int PRIMARY KEY, name varchar(20) DEFAULT '"+badInputValue+"'")
	r.InsertIDs("dbo.users", 1, 1)
	r.CatchUp("--from", "earliest")
	r.InsertIDs("dbo.users", 2, 2)
	r.Capture()
	return r
}

// wantRefusalsWithoutLoss checks a rig from newBadInputRig.
func wantRefusalsWithoutLoss(r *rig.Rig, inputs ...badInput) {
	r.T.Helper()
	for _, input := range inputs {
		wantRefusal(r, input)
	}
	r.WantIDs("dbo.users", 1, 1)
	r.CatchUp()
	r.WantIDs("dbo.users", 1, 2)
}

// editURL returns a flag whose URL has been changed.
func editURL(r *rig.Rig, flag, address string, edit func(*url.URL)) []string {
	r.T.Helper()
	u, err := url.Parse(address)
	r.Must(err)
	edit(u)
	return []string{flag, u.String()}
}

func sourceOption(r *rig.Rig, name, value string) []string {
	r.T.Helper()
	return editURL(r, "--source", r.SourceURL, func(u *url.URL) {
		query := u.Query()
		query.Set(name, value)
		u.RawQuery = query.Encode()
	})
}

func TestBadInputSourceIsExplained(t *testing.T) {
	r := newBadInputRig(t)
	down, silent := r.ProxySource(), r.ProxySource()
	down.Refuse()
	silent.BlackHole()
	login := createLogin(r)
	wantRefusalsWithoutLoss(r,
		badInput{[]string{"--source", down.URL}, 1, []string{"cannot reach SQL Server", "check the host and port"}},
		badInput{[]string{"--source", silent.URL, "--source-timeout", "200ms"}, 1, []string{"cannot reach SQL Server", "check the host and port"}},
		badInput{[]string{"--source", r.SourceURLAs(login, badInputSecret)}, 1, []string{login, "refused", "--source-password"}},
		badInput{[]string{"--source-password", badInputSecret}, 1, []string{"refused", "--source-password"}},
		badInput{[]string{"--source", r.SourceURLAs(login, streamPassword)}, 1, []string{"cannot read the cdc schema", "GRANT SELECT ON SCHEMA::cdc"}},
		badInput{sourceOption(r, "database", "no_such_database"), 1, []string{"no_such_database", "check its name"}},
		badInput{sourceOption(r, "database", ""), 2, []string{"names no database", "?database="}},
		badInput{sourceOption(r, "encrypt", "perhaps"), 2, []string{"--source", "encrypt"}},
		badInput{editURL(r, "--source", r.SourceURL, func(u *url.URL) { u.RawQuery = "database=" + r.Database }), 1, []string{"certificate", "TrustServerCertificate"}},
		badInput{editURL(r, "--source", r.SourceURL, func(u *url.URL) { u.Scheme = "postgres" }), 2, []string{"--source", "sqlserver://"}},
		badInput{[]string{"--source", strings.Replace(r.SourceURLAs(login, "X"), ":X@", ":"+badInputSecret+"%zz@", 1)}, 2, []string{"not a valid URL", "--source-password"}},
	)
}

func TestBadInputBrokersAreExplained(t *testing.T) {
	r := newBadInputRig(t)
	down := r.ProxyKafka()
	down.Refuse()
	wantRefusalsWithoutLoss(r,
		badInput{[]string{"--brokers", down.URL}, 1, []string{"cannot reach Kafka", down.URL, "check --brokers"}},
		badInput{[]string{"--brokers", r.Brokers + "x"}, 2, []string{"--brokers", "host:port"}},
		badInput{[]string{"--transaction-timeout", "24h"}, 1, []string{"--transaction-timeout", "transaction.max.timeout.ms"}},
	)
}

func TestBadInputRegistryIsExplained(t *testing.T) {
	r := newBadInputRig(t)
	down := r.ProxyRegistry()
	down.Refuse()
	withPassword := func(address string) []string {
		return editURL(r, "--registry", address, func(u *url.URL) { u.User = url.UserPassword("ann", badInputSecret) })
	}
	answering := func(status int) []string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) }))
		t.Cleanup(server.Close)
		return withPassword(server.URL)
	}
	wantRefusalsWithoutLoss(r,
		badInput{withPassword(down.URL), 1, []string{"cannot reach the schema registry", "--registry"}},
		badInput{answering(http.StatusUnauthorized), 1, []string{"401", "--registry-user"}},
		badInput{answering(http.StatusOK), 1, []string{"does not look like a schema registry", "check the port"}},
		badInput{withPassword(strings.Replace(r.RegistryURL, "http:", "https:", 1)), 1, []string{"does not use TLS", "http://"}},
		badInput{withPassword(strings.Replace(r.RegistryURL, "http:", "ftp:", 1)), 2, []string{"URL is not valid", "http://host:8081"}},
	)
}

func TestBadInputTableSelectionIsExplained(t *testing.T) {
	r := newBadInputRig(t)
	r.Exec("CREATE TABLE dbo.plain (id int PRIMARY KEY)")
	r.Create("dbo.fresh", "id int PRIMARY KEY, n int")
	settings := func(yaml string) []string {
		return []string{"--config", r.WriteFile("ctcast.yaml", "table-settings: "+yaml)}
	}
	wantRefusalsWithoutLoss(r,
		badInput{[]string{"--tables", "dbo.users,dbo.plain"}, 2, []string{"dbo.plain", "change data capture", "sys.sp_cdc_enable_table"}},
		badInput{[]string{"--tables", "dbo.users,sales.*"}, 2, []string{`"sales.*" matches no table`, "schema.table", "dbo.users"}},
		badInput{settings("{dbo.usres: {partitions: 1}}"), 2, []string{`"dbo.usres" matches no table`, "dbo.users"}},
		badInput{settings("{dbo.fresh: {key: [n]}}"), 2, []string{"not a unique index", "create that index"}},
		badInput{settings("{dbo.fresh: {columns: [id, m]}}"), 2, []string{`column "m"`, "correct it"}},
		badInput{settings("{dbo.fresh: {capture-instance: gone}}"), 2, []string{`"gone"`, "correct or remove"}},
		badInput{settings("{dbo.fresh: {topic: " + r.OffsetsTopic() + "}}"), 2, []string{"would share topic", "another `topic`"}},
	)
}

func TestBadInputDatabaseWithoutCDCIsExplained(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Exec("CREATE TABLE dbo.plain (id int PRIMARY KEY)")
	wantRefusal(r, badInput{code: 1, says: []string{"not enabled for database", "sys.sp_cdc_enable_db"}})
	r.Exec("EXEC sys.sp_cdc_enable_db")
	wantRefusal(r, badInput{code: 2, says: []string{"dbo.plain", "sys.sp_cdc_enable_table"}})
}

func TestBadInputNameOfAnotherDatabasesPipelineIsRefused(t *testing.T) {
	r := newBadInputRig(t)
	other := rig.On(t, harness.New(t))
	other.CreateIDTables("dbo.users")
	wantRefusalsWithoutLoss(r, badInput{[]string{"--source", other.SourceURL}, 2, []string{r.Database, other.Database, "another --name"}})
}

func TestBadInputLeavesARunningPipelineAlone(t *testing.T) {
	r := newBadInputRig(t)
	running := r.Stream()
	r.Start("run", "--tables", "dbo.usres").WantExit(2)
	r.Start("run", "--source-password", badInputSecret).WantExit(1)
	r.InsertIDs("dbo.users", 3, 3)
	r.AwaitCaughtUp()
	r.WantIDs("dbo.users", 1, 3)
	r.WantNoText(running.Stop().Stderr, "WARN")
}

func TestBadInputOffsetsTopicThatForgetsIsRefused(t *testing.T) {
	r := newBadInputRig(t)
	for _, policy := range []string{"delete", "compact,delete"} {
		r.SetTopicConfig(r.OffsetsTopic(), "cleanup.policy", policy)
		wantRefusal(r, badInput{code: 1, says: []string{r.OffsetsTopic(), "cleanup.policy=" + policy, "set cleanup.policy=compact"}})
	}
	r.SetTopicConfig(r.OffsetsTopic(), "cleanup.policy", "compact")
	wantRefusalsWithoutLoss(r)
}

func TestBadInputOffsetsTopicWithSeveralPartitionsIsRefused(t *testing.T) {
	r := rig.NewStreaming(t)
	r.CreateIDTables("dbo.users")
	_, err := r.Admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"cleanup.policy": new("compact")}, r.OffsetsTopic())
	r.Must(err)
	wantRefusal(r, badInput{code: 1, says: []string{r.OffsetsTopic(), "3 partitions", "create it again with one"}})
}

func TestBadInputLostOffsetsAreNeverAFirstRun(t *testing.T) {
	r := newBadInputRig(t)
	lost := badInput{code: 1, says: []string{r.OffsetsTopic(), "--adopt-topics"}}
	// Only a topic that is not compacted can be emptied.
	r.SetTopicConfig(r.OffsetsTopic(), "cleanup.policy", "delete")
	var all kadm.Offsets
	all.AddOffset(r.OffsetsTopic(), 0, -1, -1)
	emptied, err := r.Admin.DeleteRecords(t.Context(), all)
	r.Must(err)
	r.Must(emptied.Error())
	r.SetTopicConfig(r.OffsetsTopic(), "cleanup.policy", "compact")
	wantRefusal(r, lost)

	_, err = r.Admin.DeleteTopic(t.Context(), r.OffsetsTopic())
	r.Must(err)
	wantRefusal(r, lost)
	r.WantIDs("dbo.users", 1, 1)

	r.CatchUp("--adopt-topics")
	if rows := harness.Rebuild(r.Log(r.Topic("dbo.users"))); len(rows) != 2 {
		t.Errorf("after the remedy the topic has the rows %v", rows)
	}
}

func TestBadInputOffsetsDeletedUnderARunningPipelineStopIt(t *testing.T) {
	r := newBadInputRig(t)
	running := r.Stream()
	r.AwaitCaughtUp()
	_, err := r.Admin.DeleteTopic(t.Context(), r.OffsetsTopic())
	r.Must(err)
	// Brokers delete a topic in their own time, and only a later commit can notice.
	id := 2
	r.Await("ctcast to stop", func() bool {
		id++
		r.InsertIDs("dbo.users", id, id)
		return !running.Running()
	})
	running.WantExit(1, r.OffsetsTopic(), "deleted", "--adopt-topics")
}

func TestBadInputDamagedOffsetsAreNeverAFirstRun(t *testing.T) {
	r := newBadInputRig(t)
	sound := r.Offsets().Pipeline
	watermark := sound.Text("watermark")
	for _, c := range []struct {
		change harness.JSON
		says   []string
	}{
		{harness.JSON{"watermark": watermark[2:]}, []string{"wrong length", "restore that topic"}},
		{harness.JSON{"watermark": watermark + "/01"}, []string{"wrong length", "restore that topic"}},
		{harness.JSON{"watermark": ""}, []string{"not a position", "restore that topic"}},
		{harness.JSON{"watermark": nil}, []string{"no watermark", "restore that topic"}},
		{harness.JSON{"tables": 2}, []string{"1 table records instead of 2", "restore that topic"}},
		{harness.JSON{"version": 99}, []string{"a newer ctcast", "run that version"}},
	} {
		damaged := maps.Clone(sound)
		maps.Copy(damaged, c.change)
		r.StorePipeline(damaged)
		wantRefusal(r, badInput{code: 1, says: append(c.says, r.OffsetsTopic())})
	}
	for _, value := range [][]byte{[]byte(`{"version": 1, "own`), nil} {
		r.StoreOffsets("pipeline", value)
		wantRefusal(r, badInput{code: 1, says: []string{r.OffsetsTopic(), "restore that topic"}})
	}
	r.StorePipeline(sound)
	wantRefusalsWithoutLoss(r)
}

func TestBadInputRowTooLargeForItsTopicIsNotPassed(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.docs", "id int PRIMARY KEY, body varchar(8000)")
	r.CatchUp("--max-message-bytes", "2000")
	r.Exec("INSERT dbo.docs VALUES (1, REPLICATE('" + badInputValue + "', 400))")
	r.Capture()
	oversized := r.MaxLSN()
	r.InsertIDs("dbo.docs", 2, 2)
	r.Capture()

	log := r.Start("run", "--until-caught-up").WantExit(3).Stderr
	_, message, _ := strings.Cut(log, "\nctcast: ")
	r.WantText(message, "dbo.docs", `"body"`, harness.Shown(oversized), "too large", "max.message.bytes")
	r.WantNoText(log, badInputValue)
	if at := r.Offsets().Tables["dbo.docs"].Text("position"); at == "" || at >= oversized {
		t.Errorf("the table is at %q, and its unpublished row at %s", at, oversized)
	}
	r.WantEvents("dbo.docs")
}
