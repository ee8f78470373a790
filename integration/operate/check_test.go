package operate_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestCheckReportsEveryProblemAtOnceAndChangesNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{}), harness.FakeKafka())
	env.Exec(`CREATE TABLE dbo.masked (id int PRIMARY KEY, a varchar(9) MASKED WITH (FUNCTION = 'default()'), b int MASKED WITH (FUNCTION = 'default()'));
		CREATE TABLE dbo.derived (n int NOT NULL, id AS n + 1 PERSISTED PRIMARY KEY);
		CREATE TABLE dbo.heap (n int); CREATE TABLE dbo.[a b] (id int PRIMARY KEY); CREATE TABLE dbo.a_b (id int PRIMARY KEY);
		CREATE TABLE dbo.used (id int PRIMARY KEY); CREATE TABLE dbo.rekeyed (id int PRIMARY KEY); CREATE TABLE dbo.plain (id int PRIMARY KEY);
		CREATE TABLE dbo.denied (id int PRIMARY KEY, secret int); CREATE TABLE dbo.gated (id int PRIMARY KEY, spare int);
		CREATE TABLE dbo.filtered (id int PRIMARY KEY); INSERT dbo.filtered VALUES (1), (2)`)
	for _, table := range []string{"masked", "derived", "heap", "a b", "a_b", "used", "rekeyed", "denied", "filtered"} {
		env.EnableCDC("dbo." + table)
	}
	env.EnableCDC("dbo.gated", "@role_name = N'readers'", "@captured_column_list = N'id'")
	env.Capture()
	if err := env.Sim.FilterRows(t.Context(), env.Database, "dbo.filtered", "id = 1"); err != nil {
		t.Fatal(err)
	}
	rig.AsLeastLogin(env, "SELECT ON SCHEMA::cdc", "SELECT ON SCHEMA::dbo")
	env.Exec("DENY SELECT ON dbo.denied (secret) TO " + env.Name)
	rig.PresetTopic(t, env, env.OffsetsTopic(), 2, "cleanup.policy=delete")
	rig.PresetTopic(t, env, env.Topic("dbo.heap"), 1, "cleanup.policy=compact", "max.message.bytes=2000000")
	rig.PresetTopic(t, env, env.Topic("dbo.used"), 1, "cleanup.policy=delete", "retention.ms=1000000", "max.message.bytes=5000", "min.insync.replicas=2")
	if err := env.Kafka.ProduceSync(t.Context(), &kgo.Record{Topic: env.Topic("dbo.used"), Value: []byte("theirs")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if _, err := env.Registry.CreateSchema(t.Context(), env.Topic("dbo.rekeyed")+"-key", sr.Schema{Schema: `"string"`}); err != nil {
		t.Fatal(err)
	}
	env.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		create, creates := request.(*kmsg.CreateTopicsRequest)
		if key := kmsg.Key(request.Key()); creates && !create.ValidateOnly || slices.Contains([]kmsg.Key{kmsg.InitProducerID, kmsg.Produce, kmsg.FindCoordinator}, key) {
			t.Errorf("check sent %s", key.Name())
		}
		return nil, nil, false
	})
	env.Sim.Intercept(func(statement sqlsim.Statement) error {
		if statement.Login == env.Name && !strings.HasPrefix(statement.Text, "SELECT") && !strings.HasPrefix(statement.Text, "SET") {
			t.Errorf("check sent %s", statement.Text)
		}
		return nil
	})

	report := rig.Check(t, env, 3, "--tables", "dbo.*,dbo.missing", "--purge", "--transaction-timeout", "1h", "--max-message-bytes", "2000000")
	report.Want("problem",
		"state: ...has 2 partitions", "state: ...cleanup.policy=delete",
		`tables: "dbo.missing" matches no table`,
		`tables dbo.masked: column "a" is masked`, `tables dbo.masked: column "b" is masked`,
		`tables dbo.derived: key column "id" is computed`,
		"tables dbo.heap: it has no key, and topic ... is compacted",
		"tables dbo.rekeyed: ...another key schema",
		`topics dbo.a_b: ..."dbo.a b" would share topic`,
		"topics "+env.Topic("dbo.used")+": ...already has records",
		"transactions: --transaction-timeout is 1h",
		"rights: --purge ... => ALTER ROLE db_owner ADD MEMBER ["+env.Name+"];",
		"rights dbo.denied: ... => ...GRANT SELECT ON [dbo].[denied] TO",
		"row-security dbo.filtered: the login sees only some of its rows")
	report.Want("warning",
		`tables dbo.plain: it matches "dbo.*" but is not captured`,
		"topics "+env.Topic("dbo.used")+": ...expire... => set cleanup.policy=compact",
		"topics "+env.Topic("dbo.used")+": ...5000 bytes... => set max.message.bytes=2000000",
		"topics "+env.Topic("dbo.used")+": min.insync.replicas is 2",
		`rights dbo.gated: ...role "readers"`, `columns dbo.gated: columns ["spare"] are not captured`)
	report.Want("unavailable", "registry: the right to register", "capture: ...VIEW DATABASE STATE", "capture: ...dbo.cdc_jobs", "acls: the ACL Write on transactional id")
	if subjects, err := env.Registry.Subjects(t.Context()); err != nil || len(subjects) != 1 {
		t.Errorf("the registry has %q; %v", subjects, err)
	}
}

func TestCheckAgreesWithARunThroughAPipelinesLife(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY, score int); CREATE TABLE dbo.prices (id int PRIMARY KEY, price decimal(9,2));
		CREATE TABLE dbo.notes (id int PRIMARY KEY); CREATE TABLE dbo.tags (id int PRIMARY KEY); INSERT dbo.tags VALUES (1)`)
	for _, table := range []string{"dbo.users", "dbo.prices", "dbo.notes", "dbo.tags"} {
		env.EnableCDC(table)
	}
	env.Capture()
	rig.Check(t, env, 0).Want("warning")

	running := env.Stream()
	owner := env.SettledOffsets().Pipeline.Text("owner")
	report := rig.Check(t, env, 0)
	report.Want("warning")
	report.Want("ok", "source", "kafka", "state: ...belongs to this database", "topics", "acls", "transactions", "tables: ...4", "registry",
		"capture", "retention", "edition", "rights", "columns", "writes", "row-security")
	env.Exec("INSERT dbo.users VALUES (1, 1)")
	env.AwaitEvents("dbo.users", 1)
	env.AwaitCaughtUp()
	if log := running.Stop().Stderr; strings.Contains(log, "Kafka failed") || env.SettledOffsets().Pipeline.Text("owner") != owner {
		t.Errorf("check disturbed the pipeline:\n%s", log)
	}

	env.Exec(`ALTER TABLE dbo.users ALTER COLUMN score varchar(20); ALTER TABLE dbo.prices ALTER COLUMN price decimal(12,4)`)
	env.DisableCDC("dbo.notes", "all")
	env.Exec("EXEC sys.sp_cdc_change_job @job_type = N'cleanup', @retention = 90")
	env.Capture()
	if _, err := env.Admin.DeleteTopic(t.Context(), env.Topic("dbo.tags")); err != nil {
		t.Fatal(err)
	}
	report = rig.Check(t, env, 3)
	report.Want("warning", "retention ...after a stop of 1 hour")
	env.Start("run", "--until-caught-up").WantExit(3)
	var holds []string
	for _, table := range []string{"dbo.users", "dbo.prices", "dbo.notes", "dbo.tags"} {
		holds = append(holds, "tables "+table+": "+env.AwaitHold(table))
	}
	report.Want("problem", holds...)

	other := harness.New(t)
	other.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY)`)
	other.EnableCDC("dbo.users")
	other.Capture()
	rig.Check(t, env, 3, "--source", other.SourceURL).Want("problem", "state: ...belongs to database")
}

func TestCheckGoesOnPastWhatItCannotReach(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.FakeKafka())
	env.Exec(`CREATE TABLE dbo.derived (n int NOT NULL, id AS n + 1 PERSISTED PRIMARY KEY)`)
	env.EnableCDC("dbo.derived")
	env.Capture()
	database, brokers, registry := env.ProxySource(), harness.NewProxy(t, env.Brokers), env.ProxyRegistry()
	brokers.Refuse()
	registry.Refuse()
	env.Set("registry", registry.URL)
	report := rig.Check(t, env, 3, "--brokers", brokers.URL)
	report.Want("problem", "kafka: cannot reach", "registry: cannot reach", "tables dbo.derived: ...computed")

	database.Refuse()
	report = rig.Check(t, env, 3, "--source", database.URL, "--replication-factor", "5")
	report.Want("problem", "source", "registry: cannot reach",
		"topics "+env.OffsetsTopic()+": ...INVALID_REPLICATION_FACTOR", "topics "+env.Name+".requests: ...INVALID_REPLICATION_FACTOR")
	report.Want("unavailable", "tables", "registry", "acls")
}

func TestCheckFindsAStoppedCaptureJobAndAReadOnlyRegistry(t *testing.T) {
	t.Parallel()
	late := make(chan struct{})
	env := harness.New(t, harness.Simulator(sqlsim.Options{Now: func() time.Time {
		select {
		case <-late:
			return time.Now().Add(time.Hour)
		default:
			return time.Now()
		}
	}}))
	env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY)`)
	env.EnableCDC("dbo.users")
	env.StopCapture()
	env.Capture()
	close(late)
	if result := env.Registry.SetMode(t.Context(), sr.ModeReadOnly); result[0].Err != nil {
		t.Fatal(result[0].Err)
	}
	rig.Check(t, env, 3).Want("problem", "capture: ...sp_cdc_start_job", "tables dbo.users: ...READONLY")
}

func TestCheckWarnsOfLargeWritesAndTruncationBeforeCaptureIsEnabled(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{}))
	const write = "INSERT dbo.files (body) VALUES (CAST(REPLICATE(CAST('x' AS varchar(max)), 100000) AS varbinary(max)))"
	env.Exec("CREATE TABLE dbo.files (id int IDENTITY PRIMARY KEY, body varbinary(max)); " + write + "; TRUNCATE TABLE dbo.files")
	env.Set("tables", "dbo.files")
	report := rig.Check(t, env, 3, "--tables", "dbo.files,dbo.flies")
	report.Want("problem", "source: change data capture is not enabled", `tables: "dbo.flies" matches no table`)
	report.Want("warning", "writes dbo.files: ...TRUNCATE TABLE... => ...DELETE",
		`writes dbo.files: ...over 65536 bytes to columns ["body"] fail... => ...sp_configure`)

	env.Exec(rig.FillInPassword(env.MustRun("setup-sql", "--login", env.Name).Stdout))
	for statement, number := range map[string]int32{write: 7139, "TRUNCATE TABLE dbo.files": 4711} {
		if err := env.TryExec(statement); harness.ErrorNumber(err) != number {
			t.Errorf("%s: %v, want error %d", statement, err, number)
		}
	}
	report.RunRemedy(env, "warning writes...sp_configure")
	env.Exec(write + "; DELETE dbo.files")
	env.Capture()
	rig.Check(t, env, 0).Want("warning")
}

func TestCheckAppliesARunsRulesToTablesThatAreYetToBeCaptured(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{}))
	env.Exec(`CREATE TABLE dbo.a_b (id int PRIMARY KEY); CREATE TABLE dbo.[a b] (id int PRIMARY KEY); CREATE TABLE dbo.heap (n int);
		CREATE TABLE dbo.derived (n int NOT NULL, id AS n + 1 PERSISTED PRIMARY KEY, m int MASKED WITH (FUNCTION = 'default()'))`)
	env.EnableCDC("dbo.a_b")
	env.Capture()
	rig.AsLeastLogin(env, "SELECT", "VIEW DEFINITION")
	report := rig.Check(t, env, 3, "--tables", "dbo.a_b,dbo.a b,heap,dbo.derived")
	report.Want("problem", `tables: ..."dbo.a b"...sp_cdc_enable_table`, `tables: ..."dbo.heap"`, `tables: ..."dbo.derived"`,
		"topics dbo.a b: ...would share topic", "tables dbo.derived: ...computed", "tables dbo.derived: ...masked")
	report.Want("warning", "tables dbo.heap: ...no usable key", "columns dbo.derived: computed", "writes dbo.heap", "writes dbo.derived")
}

func TestCheckWarnsOfTextThatCaptureDamagesAndTheRowIsRepaired(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{DamageForeignText: true}}))
	env.Exec(`CREATE TABLE dbo.names (id int PRIMARY KEY, greek varchar(20) COLLATE Greek_CI_AS, chinese varchar(20) COLLATE Chinese_PRC_CI_AI,
			french varchar(20) COLLATE French_CS_AS, wide nvarchar(20) COLLATE Greek_CI_AS);
		INSERT dbo.names VALUES (1, N'ένα', N'一', N'un', N'ένα'), (2, N'δύο', N'二', N'deux', N'δύο')`)
	env.EnableCDC("dbo.names")
	env.Capture()
	rig.Check(t, env, 0).Want("warning",
		`columns dbo.names: column "greek" has collation Greek_CI_AS...damage... => make it nvarchar`, `columns dbo.names: column "chinese"`)

	env.CatchUp()
	rig.Audit(t, env, 0)["dbo.names"].Want(t, "equal")
	env.Exec(`UPDATE dbo.names SET greek = N'τρία', chinese = N'三', french = N'été', wide = N'τρία' WHERE id = 2`)
	env.CatchUp()
	rig.Audit(t, env, 0)["dbo.names"].Want(t, "equal")
}

func TestCheckCoversEachPipelineOfAFileAndEscapesNames(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	const name = "dbo.red\x1b[31m\nproblem"
	env.Exec("CREATE TABLE dbo.users (id int PRIMARY KEY); CREATE TABLE dbo." + harness.QuoteName(name[4:]) + " (n int)")
	env.EnableCDC("dbo.users")
	env.EnableCDC(name, "@capture_instance = N'red'")
	env.Capture()
	env.Set("name", "")
	file := env.WriteFile("ctcast.yaml", fmt.Sprintf(`pipelines:
  - {name: %[1]s-a, time-precision: micros, format: debezium-json}
  - {name: %[1]s-b}
  - {name: %[1]s-c, tables: [dbo.missing]}`, env.Name))
	result := env.Run("check", "--config", file)
	rig.WantExit(t, result, 3, "Pipeline "+env.Name+"-a\n  problem      settings: ", "Pipeline "+env.Name+"-b\n", `dbo.red\x1b[31m\nproblem`,
		`"dbo.missing" matches no table`, "2 problems, 1 warning, ")
	if strings.Contains(result.Stdout, "\x1b") || strings.Contains(result.Stdout, "\nproblem") {
		t.Errorf("a name reached the terminal as it is:\n%q", result.Stdout)
	}
	rig.WantExit(t, env.Run("check", "--config", file, "--name", env.Name+"-b"), 0, "0 problems, 1 warning, ")
}

func TestCheckFindsATopicThatTwoPipelinesWouldShare(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Exec("CREATE TABLE dbo.users (id int PRIMARY KEY); CREATE TABLE dbo.orders (id int PRIMARY KEY)")
	env.EnableCDC("dbo.users")
	env.EnableCDC("dbo.orders")
	env.Capture()
	env.Set("name", "")
	env.Set("topic-prefix", env.Name)
	withSecond := func(tables string) harness.Result {
		return env.Run("check", "--config", env.WriteFile("ctcast.yaml",
			fmt.Sprintf("pipelines: [{name: %[1]s-a, tables: [dbo.users]}, {name: %[1]s-b, tables: [%[2]s]}]", env.Name, tables)))
	}
	rig.WantExit(t, withSecond("dbo.orders"), 0, "0 problems")
	rig.WantExit(t, withSecond("dbo.*"), 3, "1 problem", "topics: "+env.Topic("dbo.users"), `pipeline "`+env.Name+`-a" would use the same topic`)
}

func TestCheckFindsAClusterTooSmallForTransactionsOrTooTrusting(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.FakeKafka(kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{"transaction.state.log.replication.factor": "5"})))
	env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY)`)
	env.EnableCDC("dbo.users")
	env.Capture()
	report := rig.Check(t, env, 3)
	report.Want("problem", "transactions: transaction.state.log.replication.factor is 5, but 3 brokers")
	report.Want("warning", slices.Repeat([]string{"topics ...one broker alone"}, 3)...)
}

func TestCheckGivesOneFixForManyTablesThatLackAGrant(t *testing.T) {
	r := rig.New(t)
	for i := range 12 {
		r.CreateIDTables(fmt.Sprint("dbo.t", i))
	}
	r.Capture()
	rig.AsLeastLogin(r.Env, "SELECT ON SCHEMA::cdc", "VIEW DEFINITION")
	report := r.Start("check").WantExit(3).Stdout
	r.WantText(report, "and 11 more like this", "\n1 problem, ")
	fixes := regexp.MustCompile(`GRANT SELECT ON [^;\n]*\[dbo\][^;\n]*;`).FindAllString(report, -1)
	if len(fixes) != 1 {
		t.Fatalf("there should be one fix:\n%s", report)
	}
	r.Exec(fixes[0])
	r.MustRun("check")
}
