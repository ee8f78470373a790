package acceptance

import (
	"database/sql"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/internal/client/odbc"
)

// The backlog has half inserts, and the rest updates and deletes, in transactions of a hundred.
const (
	backlogInserts, backlogUpdates, backlogDeletes = 100_000, 80_000, 20_000
	backlogChanges                                 = backlogInserts + backlogUpdates + backlogDeletes
	backlogTransaction                             = 100
)

// bareScan returns a connection through ctcast's driver, and the statement that
// reads the change rows of "orders" in order.
type bareScan func(r *rig) (*sql.DB, string)

// BenchmarkBacklog compares draining each source's change table with only scanning it.
func BenchmarkBacklog(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("reads peak memory from Linux's /proc")
	}
	b.Run("Db2", func(b *testing.B) {
		drainBacklog(b, db2Layout{}.simulate, func(r *rig) (*sql.DB, string) {
			d := r.system.(*db2)
			return r.connect(d.adminURL, "PORT"), "SELECT * FROM " + d.changeTable("orders") + " ORDER BY IBMSNAP_COMMITSEQ, IBMSNAP_INTENTSEQ"
		})
	})
	b.Run("OpenEdge", func(b *testing.B) {
		drainBacklog(b, openOpenEdgeStandIn, func(r *rig) (*sql.DB, string) {
			return r.connect(r.system.(*openEdge).url, "PortNumber"), `SELECT * FROM "PUB"."CDC_orders" ORDER BY "_Change-Sequence"`
		})
	})
	b.Run("Qlik", func(b *testing.B) {
		open := func(t testing.TB, env *harness.Env) fixture {
			system := openReplicate(t, env)
			system.(*replicate).wholeRows = true // ctcast is not told so
			return system
		}
		drainBacklog(b, open, func(r *rig) (*sql.DB, string) {
			return r.system.DB(), `SELECT * FROM orders__ct ORDER BY header__change_seq`
		})
	})
}

func (r *rig) connect(address, portKeyword string) *sql.DB {
	return connectODBC(r.t, address, odbc.Vendor{Host: "HostName", Port: portKeyword, Database: "Database"}).db
}

func drainBacklog(b *testing.B, open opener, scan bareScan) {
	r := newRig(b, open)
	r.Set("poll-interval", "")
	r.Set("refresh-interval", "")
	r.system.Create("orders", []column{
		{"id", integer}, {"customer", bigint}, {"quantity", integer}, {"status", "VARCHAR(12)"}, {"price", "NUMERIC(12,2)"}, {"tax", "NUMERIC(12,4)"},
		{"placed", "TIMESTAMP"}, {"due", "DATE"}, {"reference", "VARCHAR(32)"}, {"city", "VARCHAR(40)"}, {"note", text}, {"revision", integer},
	})
	r.system.Enable("orders")
	// Each round needs a pipeline that stands before the backlog.
	name := r.Name
	for round := range b.N {
		r.Name = fmt.Sprintf("%s_%d", name, round)
		r.publish(0)
	}
	r.writeBacklog()
	db, statement := scan(r)
	var scanned, drained time.Duration
	var peakBytes int64
	for round := range b.N {
		r.Name = fmt.Sprintf("%s_%d", name, round)
		scanned += r.timeScan(db, statement)
		took, peak := r.timeDrain()
		drained, peakBytes = drained+took, max(peakBytes, peak)
		r.checkBacklog()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*backlogChanges)/scanned.Seconds(), "scanned/s")
	b.ReportMetric(float64(b.N*backlogChanges)/drained.Seconds(), "published/s")
	b.ReportMetric(scanned.Seconds()/drained.Seconds(), "ratio")
	b.ReportMetric(float64(peakBytes)/1e6, "peak-MB")
}

// writeBacklog spreads the kinds of change evenly. Rows whose id ends in 0 or 1 are
// deleted, and the others updated.
func (r *rig) writeBacklog() {
	for first := 0; first < backlogInserts; first += backlogTransaction {
		last := first + backlogTransaction - 1
		r.exec(fmt.Sprintf(`INSERT INTO {orders} SELECT n, n * 7919, n %% 50, 'new', n / 100.0, n / 700.0, '2030-01-02 03:04:05.678', '2030-02-01',
			md5(n::text), 'Düsseldorf', CASE WHEN n %% 3 > 0 THEN 'leave parcel ' || n || ' with the neighbour' END, 1 FROM generate_series(%d, %d) n`, first, last),
			fmt.Sprintf(`UPDATE {orders} SET status = 'shipped', revision = 2 WHERE id BETWEEN %d AND %d AND id %% 10 > 1`, first, last),
			fmt.Sprintf(`DELETE FROM {orders} WHERE id BETWEEN %d AND %d AND id %% 10 <= 1`, first, last))
	}
	r.system.Capture()
	r.exec("VACUUM ANALYZE")
}

func (r *rig) timeScan(db *sql.DB, statement string) time.Duration {
	r.must(db.PingContext(r.t.Context()))
	began, count := time.Now(), 0
	rows, err := db.QueryContext(r.t.Context(), statement)
	r.must(err)
	defer func() { r.must(rows.Close()) }()
	names, err := rows.Columns()
	r.must(err)
	targets := make([]any, len(names))
	for i := range targets {
		targets[i] = discard{}
	}
	for ; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			r.t.Fatal(err)
		}
	}
	// An update has two rows.
	if r.must(rows.Err()); count != backlogChanges+backlogUpdates {
		r.t.Fatalf("the scan found %d rows", count)
	}
	return time.Since(began)
}

// discard takes a value from the driver without copying it.
type discard struct{}

func (discard) Scan(any) error { return nil }

// timeDrain takes the whole life of the process. It watches the peak meanwhile,
// as that in an exit status can be the parent's.
func (r *rig) timeDrain() (took time.Duration, peakBytes int64) {
	began := time.Now()
	running := r.Start("run", "--until-caught-up")
	for ; running.Running(); time.Sleep(5 * time.Millisecond) {
		var kibibytes int64
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.Pid())) // it may just have ended
		if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
			_, err := fmt.Sscan(peak, &kibibytes)
			r.must(err)
		}
		peakBytes = max(peakBytes, kibibytes<<10)
	}
	took = time.Since(began)
	running.WantExit(0)
	return took, peakBytes
}

// checkBacklog wants each row's own history, and the values of the table.
func (r *rig) checkBacklog() {
	histories := make([]string, backlogInserts)
	for _, event := range r.log("orders") {
		histories[event.Key.Int("id")] += event.Op
	}
	for id, got := range histories {
		want := "cu"
		if id%10 <= 1 {
			want = "cd"
		}
		if got != want {
			r.t.Fatalf("row %d has the events %q, want %q", id, got, want)
		}
	}
	r.MustRun("audit")
}
