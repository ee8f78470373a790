package acceptance

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// compareDrain reports how fast a new pipeline publishes a backlog, and how fast
// the same driver only scans it.
func (r *rig) compareDrain(b *testing.B, rows int, db *sql.DB, scan string, awaitDrained func()) {
	r.MustRun("version") // the first command builds the program
	var scanned, drained time.Duration
	var peakKiB int
	for b.Loop() {
		began := time.Now()
		r.must(scanAll(b, db, scan))
		scanned += time.Since(began)

		r.Name += "x"
		began = time.Now()
		running := r.Start("run")
		awaitDrained()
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
