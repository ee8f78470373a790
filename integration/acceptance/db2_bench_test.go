package acceptance

import (
	"fmt"
	"testing"

	"github.com/ctcast/ctcast/internal/odbc"
)

// BenchmarkDb2Backlog compares draining a CD table with only scanning it.
func BenchmarkDb2Backlog(b *testing.B) {
	const rows = 500_000
	r := newRig(b, db2Layout{}.simulate)
	d := r.system.(*db2)
	d.Create("orders", []column{{"id", integer}, {"customer", bigint}, {"total", "DECIMAL(12,2)"}, {"placed", "TIMESTAMP"}, {"note", text}})
	d.Enable("orders")
	d.running.Lock()
	defer d.running.Unlock()
	changes := d.changeTable("orders")
	d.exec(fmt.Sprintf(`INSERT INTO %s SELECT sim.seq(1000000 + n / 10 * 10 + 10), sim.seq(1000000 + n), 'I', n, n * 7, n / 100.0, now(), md5(n::text)
		FROM generate_series(1, %d) n`, changes, rows),
		`INSERT INTO "ASN"."IBMSNAP_UOW" SELECT DISTINCT IBMSNAP_COMMITSEQ, localtimestamp FROM `+changes,
		`SELECT setval('sim.lsn', 2000000)`, `CALL sim.capture()`, `ANALYZE`)
	end := d.text(`SELECT encode(SYNCHPOINT, 'hex') FROM "ASN"."IBMSNAP_REGISTER" WHERE GLOBAL_RECORD = 'Y'`)
	cfg, err := odbc.ParseURL(d.adminURL, "", odbc.Vendor{Host: "Server", Port: "Port", Database: "Database"})
	r.must(err)
	bare, err := odbc.Open(cfg)
	r.must(err)
	defer func() { r.must(bare.Close()) }()
	r.Set("snapshot", "never")
	r.Set("from", "earliest")
	r.compareDrain(b, rows, bare, "SELECT * FROM "+changes+" ORDER BY IBMSNAP_COMMITSEQ, IBMSNAP_INTENTSEQ", func() {
		r.Await("the backlog", func() bool {
			// A new pipeline's watermark is at the end before it has published anything.
			return r.written() >= rows && r.SettledOffsets().Pipeline.Text("watermark") == end
		})
	})
}
