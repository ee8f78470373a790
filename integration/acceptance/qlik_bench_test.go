package acceptance

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

// BenchmarkQlikBacklog compares draining a change table with only scanning it.
func BenchmarkQlikBacklog(b *testing.B) {
	const rows = 500_000
	r := newRig(b, openReplicate)
	q := r.system.(*replicate)
	q.Create("orders", []column{{"id", integer}, {"customer", bigint}, {"total", "numeric(12,2)"}, {"placed", "timestamp"}, {"note", text}})
	q.Enable("orders")
	q.exec(`INSERT INTO orders__ct SELECT '2020010203040506' || lpad(n::text, 19, '0'), 'I', '\x800f', n, 'INSERT', lpad(to_hex(n / 10), 32, '0'), now(),
		n, n * 7, n / 100.0, now(), md5(n::text) FROM generate_series(1, %d) n; ANALYZE`, rows)
	r.MustRun("version") // the first command builds the program
	var scanned, drained time.Duration
	var peakKiB int
	for b.Loop() {
		began := time.Now()
		r.must(scanAll(b, q.db, "SELECT * FROM orders__ct ORDER BY header__change_seq"))
		scanned += time.Since(began)

		r.Name += "x"
		began = time.Now()
		running := r.Start("run")
		r.AwaitTable("public.orders", "the backlog", func(record harness.JSON) bool { return record.Text("position") == "0"+sequenceNumber(rows) })
		drained += time.Since(began)
		// Only Linux has this file.
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.Pid()))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(peak, &peakKiB)
		running.Stop()
	}
	b.ReportMetric(float64(b.N*rows)/scanned.Seconds(), "scanned/s")
	b.ReportMetric(float64(b.N*rows)/drained.Seconds(), "published/s")
	b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
}

func scanAll(b *testing.B, db *sql.DB, query string) error {
	rows, err := db.QueryContext(b.Context(), query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	targets := make([]any, len(names))
	for i := range targets {
		targets[i] = new(any)
	}
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
	}
	if err != nil {
		return err
	}
	return rows.Err()
}
