package replay_test

import (
	"fmt"
	"maps"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/integration/peer/s3"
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
