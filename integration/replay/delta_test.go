package replay_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/integration/peer/s3"
	"github.com/ctcast/ctcast/integration/peer/spark"
)

// The table without a key shows any batch that was applied twice or not at all.
func TestTwoProcessesRaceIntoOneDeltaLake(t *testing.T) {
	t.Parallel()
	const rows = 300
	env, peer := harness.New(t), deltalake.Start(t)
	env.Exec(`CREATE TABLE dbo.stock (id int PRIMARY KEY, n int); CREATE TABLE dbo.moves (id int)`)
	env.EnableCDC("dbo.stock")
	env.EnableCDC("dbo.moves")
	env.CatchUp()
	for first := 1; first < rows; first += 20 {
		env.Exec(`INSERT dbo.stock SELECT value, 0 FROM GENERATE_SERIES(@p1, @p1 + 19)
			INSERT dbo.moves SELECT value FROM GENERATE_SERIES(@p1, @p1 + 19)
			UPDATE dbo.stock SET n = n + 1 WHERE id <= 5
			DELETE dbo.stock WHERE id = @p1 + 19`, first)
	}
	env.CatchUp()

	folder, bucket := t.TempDir(), s3.Start(t, nil)
	for to, lake := range map[string]string{folder: folder, bucket.Location("shop"): "s3://" + s3.Bucket + "/shop"} {
		first, second := startDeltaReplay(t, env, to), startDeltaReplay(t, env, to)
		first.WantExit(0)
		second.WantExit(0)
		peer.Storage = nil
		if to != folder {
			peer.Storage = bucket.Storage()
		}
		for table, want := range map[string]deltalake.Row{
			"stock": {"total": strconv.Itoa(rows - rows/20), "ids": strconv.Itoa(rows - rows/20), "n": strconv.Itoa(5 * rows / 20)},
			"moves": {"total": strconv.Itoa(rows), "ids": strconv.Itoa(rows)},
		} {
			columns := "count(*) AS total, count(DISTINCT id) AS ids"
			if table == "stock" {
				columns += ", sum(n) AS n"
			}
			if got := peer.Query(lake+"/dbo/"+table, "SELECT "+columns+" FROM t")[0]; !maps.Equal(got, want) {
				t.Errorf("%s in %s has %v, want %v", table, lake, got, want)
			}
		}
	}
}

func TestReplayStopsAtRowsThatAnotherEngineChangedEvenWithoutNewEvents(t *testing.T) {
	r := rig.NewReplay(t, rig.ToDelta)
	folder := filepath.Join(r.Lake, "dbo", "items")
	r.Create("dbo.items", "id int PRIMARY KEY, n int")
	r.Exec(`INSERT dbo.items VALUES (1, 10), (2, 20)`)
	r.CatchUp()
	// This row cannot even be read as one of the source's.
	r.Reader.Create(folder, "SELECT column1 AS id FROM (VALUES ('stranger'), (NULL)) LIMIT 1")
	r.Start("replay", "--until-end").WantExit(2, "has rows that replay has no record of")
	r.ReplayToEnd("--rebuild")

	r.Reader.Write(folder, "overwrite", "SELECT * FROM t WHERE n = 10")
	r.Start("replay", "--until-end").WantExit(1, "another engine changed its rows in version 2")
	r.ReplayToEnd("--rebuild")
	r.ReplayToEnd()
	r.WantLines("rows", rig.Lines(r.Copied("items")["items"], "id", "n"), "1 10", "2 20")
}

func TestSparkReadsTheOldDatesOfTheReleasedBinaryAfterOneReplay(t *testing.T) {
	r := rig.NewReplay(t, rig.ToDelta)
	legacy := spark.Start(t).With("spark.sql.parquet.datetimeRebaseModeInRead", "LEGACY")
	released := harness.Released(t, rig.ReleaseWithoutEvidence)
	r.Create("dbo.days", "id int PRIMARY KEY, day date")
	r.Exec(`INSERT dbo.days VALUES (1, '0001-01-01')`)
	r.Capture()
	r.StartProgram(released, "run", "--until-caught-up").WantExit(0)
	r.StartProgram(released, "replay", "--until-end").WantExit(0)
	wantDay := func(want string) {
		t.Helper()
		if got := legacy.SQL("SELECT day FROM " + spark.Table(filepath.Join(r.Lake, "dbo", "days")))[0]["day"]; got != want {
			t.Errorf("Spark reads %s, want %s", got, want)
		}
	}
	wantDay("0001-01-03")
	r.WantEventsReplayed(0)
	wantDay("0001-01-01")
}

func TestLargeRowsGoToDeltaInBoundedMemory(t *testing.T) {
	const rows, limit = 200, 250 << 20
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector multiplies memory")
	}
	r := rig.NewReplay(t, rig.ToDelta)
	r.Exec(`CREATE TABLE dbo.docs (id int PRIMARY KEY, body varchar(max))
		INSERT dbo.docs SELECT value, REPLICATE(CAST(REPLICATE('x', 1000) AS varchar(max)), 900) FROM GENERATE_SERIES(1, CAST(@p1 AS int))`, rows)
	r.EnableCDC("dbo.docs")
	r.CatchUp()
	replay := r.Start("replay")
	replay.AwaitOutput(fmt.Sprint("events=", rows))
	peak := r.PeakBytesOf(replay)
	t.Logf("replay used %d MiB", peak>>20)
	if peak > limit {
		t.Errorf("that is more than %d MiB", limit>>20)
	}
}

// startDeltaReplay sets its variables with the env program, as parallel tests cannot
// call Setenv.
func startDeltaReplay(t *testing.T, env *harness.Env, to string) *harness.Process {
	var args []string
	for name, value := range s3.Environment() {
		args = append(args, fmt.Sprintf("%s=%s", name, value))
	}
	args = append(args, harness.Build(t, "cmd/ctcast"), "replay", "--until-end", "--batch-events", "30", "--to", "delta:"+to)
	return env.StartProgram(harness.Program(t, "env"), args...)
}
