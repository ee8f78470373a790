package crash_test

import (
	"net/url"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestReplayOutlastsLostConnectionsAndFindsNewTables(t *testing.T) {
	r := rig.NewReplay(t, rig.ToPostgres, harness.RealKafka())
	to, err := url.Parse(harness.Postgres(t))
	r.Must(err)
	r.Copy = r.Open("pgx", to.String())
	database, brokers := harness.NewProxy(t, to.Host), r.ProxyKafka()
	to.Host = database.URL
	replayer := r.Start("replay", "--to", to.String(), "--brokers", brokers.URL)
	replayer.AwaitOutput("waiting for the pipeline")
	r.Create("dbo.journal", "n int")
	r.Stream()
	r.AwaitTable("dbo.journal", "the end of its load", func(record harness.JSON) bool { return !record.Has("load") })
	replayer.AwaitOutput("batch committed")
	awaitRows := func(table string, n int) {
		r.Await("rows in "+table, func() bool {
			var count int
			err := r.Copy.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+r.TableName("dbo", table)).Scan(&count)
			return err == nil && count >= n
		})
	}

	database.Refuse()
	r.Exec(`INSERT dbo.journal VALUES (1)`)
	replayer.AwaitOutput("trying again")
	database.Heal()
	awaitRows("journal", 1)
	brokers.Cut()
	r.Create("dbo.later", "id int PRIMARY KEY")
	r.Exec(`INSERT dbo.later VALUES (1); INSERT dbo.journal VALUES (2)`)
	awaitRows("later", 1)
	awaitRows("journal", 2)
	replayer.Stop()
	r.WantEqual("journal", "later")
}
