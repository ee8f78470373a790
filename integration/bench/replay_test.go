package bench_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	// wrongRowsSQL counts the ids up to $1 whose row is not as insertSQL made it, and any other row.
	wrongRowsSQL = `SELECT count(*) FROM dbo.orders FULL JOIN generate_series(1, $1::int) AS n ON id = n
		WHERE (customer = n * 7 AND reference IS NOT NULL AND quantity = 1 AND price = n % 10000 / 100.0 AND weight = n / 8.0
			AND paid = (n % 2 = 1) AND status = 'placed' AND address = n % 997 || ' Königstraße, Flat ' || n % 89 || ', Stuttgart'
			AND placed = timestamp '2030-01-01' + n * interval '1 second' AND due = '2030-02-01' AND note IS NULL) IS NOT TRUE`

	bareUpsertSQL = `INSERT INTO bare SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET
		customer = excluded.customer, reference = excluded.reference, quantity = excluded.quantity, price = excluded.price,
		weight = excluded.weight, paid = excluded.paid, status = excluded.status, address = excluded.address,
		placed = excluded.placed, due = excluded.due, note = excluded.note`
)

func BenchmarkReplayIntoPostgres(b *testing.B) {
	const mostBytes, leastShare = 300e6, 0.5
	var options []harness.Option
	if os.Getenv("CTCAST_TEST_KAFKA_CLASSPATH") != "" {
		options = append(options, harness.RealKafka())
	}
	var total usage
	var copying, decoding time.Duration
	for range b.N {
		r := newReplay(b, newEnv(b, options...), size(b))
		total.add(r.measure())
		copying += r.bareCopy()
		decoding += r.bareDecode()
	}
	events, share := float64(total.events), max(copying, decoding).Seconds()/total.elapsed.Seconds()
	for unit, figure := range map[string]float64{
		"ns/op":           float64(total.elapsed) / float64(b.N),
		"events/s":        events / total.elapsed.Seconds(),
		"copy-rows/s":     events / copying.Seconds(),
		"goavro-events/s": events / decoding.Seconds(),
		"share":           share,
		"cpu-µs/event":    float64(total.cpu.Microseconds()) / events,
		"peak-MB":         float64(total.peakBytes) / 1e6,
	} {
		b.ReportMetric(figure, unit)
	}
	if share < leastShare || total.peakBytes >= mostBytes {
		b.Errorf("%d events took %v in %.0f MB, against %v to copy and %v to decode; want %.2f of the slower one's rate, in under %.0f MB",
			total.events, total.elapsed, float64(total.peakBytes)/1e6, copying, decoding, leastShare, mostBytes/1e6)
	}
}

// replay is a topic with one insert for each of its rows, and a database to fill.
type replay struct {
	tb   testing.TB
	env  *harness.Env
	rows int
	url  string
	conn *pgx.Conn
}

func newReplay(tb testing.TB, env *harness.Env, rows int) *replay {
	const rowsPerTransaction = 100
	r := &replay{tb: tb, env: env, rows: rows, url: harness.Postgres(tb)}
	var err error
	r.conn, err = pgx.Connect(tb.Context(), r.url)
	r.must(err)
	tb.Cleanup(func() { r.must(r.conn.Close(context.Background())) })
	env.EnableCDC(table)
	env.CatchUp("--snapshot", "never")
	for first := 1; first <= rows; first += rowsPerTransaction {
		env.Exec(fmt.Sprintf(insertSQL, first, first+rowsPerTransaction-1, rows, largeValueSize))
	}
	env.Capture()
	env.CatchUp()
	return r
}

func (r *replay) must(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}

func (r *replay) exec(statement string) {
	r.tb.Helper()
	_, err := r.conn.Exec(r.tb.Context(), statement)
	r.must(err)
}

// settle keeps the work that one measurement has left behind out of the next.
func (r *replay) settle() time.Time {
	r.exec("VACUUM ANALYZE")
	r.exec("CHECKPOINT")
	runtime.GC()
	return time.Now()
}

func (r *replay) measure() usage {
	began := r.settle()
	running := r.env.Start("replay", "--to", r.url)
	r.env.Await("the last batch", func() bool {
		var events int
		// This fails until the first batch has created the table.
		err := r.conn.QueryRow(r.tb.Context(), "SELECT sum(events) FROM ctcast.load_log").Scan(&events)
		return err == nil && events >= r.rows
	})
	used := usage{events: r.rows, elapsed: time.Since(began)}
	used.cpu, used.peakBytes = cpuTime(r.tb, running.Pid()), peakMemory(r.tb, running.Pid())
	running.Stop()
	if wrong := r.wrongRows(); wrong != 0 {
		r.tb.Fatalf("%d rows are missing, extra or different", wrong)
	}
	return used
}

func (r *replay) wrongRows() (wrong int) {
	r.must(r.conn.QueryRow(r.tb.Context(), wrongRowsSQL, r.rows).Scan(&wrong))
	return wrong
}

// bareCopy times the server's own work: the replayed rows, already in memory in
// COPY's binary form, go by one COPY and one upsert into a table like theirs.
func (r *replay) bareCopy() time.Duration {
	var rows bytes.Buffer
	_, err := r.conn.PgConn().CopyTo(r.tb.Context(), &rows, "COPY dbo.orders TO STDOUT (FORMAT binary)")
	r.must(err)
	r.exec("CREATE TABLE bare (LIKE dbo.orders INCLUDING ALL); CREATE TEMPORARY TABLE stage (LIKE bare)")
	began := r.settle()
	copied, err := r.conn.PgConn().CopyFrom(r.tb.Context(), &rows, "COPY stage FROM STDIN (FORMAT binary)")
	r.must(err)
	r.exec(bareUpsertSQL)
	if copied.RowsAffected() != int64(r.rows) {
		r.tb.Fatalf("copied %d rows, want %d", copied.RowsAffected(), r.rows)
	}
	return time.Since(began)
}

// bareDecode times goavro on one core, with the records already in memory.
func (r *replay) bareDecode() time.Duration {
	reader := avroReader{registry: r.env.Registry, codecs: map[int]*goavro.Codec{}}
	records := r.env.Records(r.env.Topic(table))
	began := r.settle()
	for _, record := range records {
		for _, framed := range [][]byte{record.Key, record.Value} {
			if _, err := reader.decode(r.tb.Context(), framed); err != nil {
				r.tb.Fatal(err)
			}
		}
	}
	return time.Since(began)
}

func TestReplayIsMeasuredAndItsCheckNoticesWrongRows(t *testing.T) {
	r := newReplay(t, newEnv(t), 300)
	if used := r.measure(); used.peakBytes < 1e6 || r.bareCopy() <= 0 || r.bareDecode() <= 0 {
		t.Errorf("measured %+v", used)
	}
	r.exec("UPDATE dbo.orders SET price = price + 0.01 WHERE id = 1; UPDATE dbo.orders SET id = 301 WHERE id = 2")
	if wrong := r.wrongRows(); wrong != 3 {
		t.Errorf("found %d wrong rows, want one different, one missing and one extra", wrong)
	}
}
