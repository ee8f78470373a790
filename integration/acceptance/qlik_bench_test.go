package acceptance

import (
	"testing"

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
	r.compareDrain(b, rows, q.db, "SELECT * FROM orders__ct ORDER BY header__change_seq", func() {
		r.AwaitTable("public.orders", "the backlog", func(record harness.JSON) bool { return record.Text("position") == "0"+sequenceNumber(rows) })
	})
}
