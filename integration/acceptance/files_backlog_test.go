package acceptance

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/parquet-go/jsonlite"
	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/integration/harness"
	qlik "github.com/ctcast/ctcast/integration/peer/replicate"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/qlik/files"
)

// BenchmarkFiles compares draining one change file, and one ten times its size, with
// only reading it: by the format's library alone, and by ctcast's source without Kafka.
func BenchmarkFiles(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("reads peak memory from Linux's /proc")
	}
	for _, format := range []qlik.Format{qlik.CSV, qlik.GzipCSV, qlik.JSON, qlik.Parquet} {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/x%d", format, times), func(b *testing.B) { drainFile(b, format, times) })
		}
	}
}

func orders() qlik.Table {
	return qlik.Table{Name: "public.orders", Columns: []qlik.Column{
		{Name: "id", Type: "INT4", Key: true}, {Name: "customer", Type: "INT8"}, {Name: "quantity", Type: "INT4"}, {Name: "status", Type: "STRING", Size: 12},
		{Name: "price", Type: "NUMERIC", Size: 12, Scale: 2}, {Name: "tax", Type: "NUMERIC", Size: 12, Scale: 4}, {Name: "placed", Type: "DATETIME"},
		{Name: "due", Type: "DATE"}, {Name: "reference", Type: "STRING", Size: 32}, {Name: "city", Type: "WSTRING", Size: 40},
		{Name: "note", Type: "WSTRING", Size: 80}, {Name: "revision", Type: "INT4"},
	}}
}

// orderChanges has the rows and the mix of writeBacklog.
func orderChanges(inserts int) iter.Seq[qlik.Change] {
	order := func(n int, status, revision string) qlik.Row {
		note := qlik.Null
		if n%3 > 0 {
			note = fmt.Sprintf("leave parcel %d with the neighbour", n)
		}
		return qlik.Row{
			strconv.Itoa(n), strconv.Itoa(n * 7919), strconv.Itoa(n % 50), status, fmt.Sprintf("%.2f", float64(n)/100), fmt.Sprintf("%.4f", float64(n)/700),
			"2030-01-02 03:04:05.678000", "2030-02-01", fmt.Sprintf("%.16x", sha256.Sum256([]byte(strconv.Itoa(n)))), "Düsseldorf", note, revision,
		}
	}
	return func(yield func(qlik.Change) bool) {
		for i := range 2 * inserts {
			n := i/(2*backlogTransaction)*backlogTransaction + i%backlogTransaction
			change := qlik.Change{After: order(n, "new", "1")}
			if isInsert := i/backlogTransaction%2 == 0; !isInsert {
				change = qlik.Change{Before: change.After}
			}
			if change.Before != nil && n%10 > 1 {
				change.After = order(n, "shipped", "2")
			}
			change.Transaction = i / backlogTransaction
			if !yield(change) {
				return
			}
		}
	}
}

func drainFile(b *testing.B, format qlik.Format, times int) {
	r := &rig{Env: harness.New(b), t: b}
	folder := b.TempDir()
	for setting, value := range map[string]string{
		"source": folder, "source-kind": "qlik", "qlik-settle": "0", "qlik-whole-rows": "true", "poll-interval": "", "refresh-interval": "",
	} {
		r.Set(setting, value)
	}
	task := qlik.Start(b, folder, format)
	task.FileRows, task.WholeRows = math.MaxInt, true
	task.Reload(orders())
	name := r.Name
	for round := range b.N {
		r.Name = fmt.Sprintf("%s_%d", name, round)
		r.MustRun("run", "--until-caught-up")
	}
	path := filepath.Join(folder, task.Stream(orders(), orderChanges(times*backlogInserts))[0])
	var parsed, read, drained time.Duration
	var peakBytes int64
	for round := range b.N {
		r.Name = fmt.Sprintf("%s_%d", name, round)
		began := time.Now()
		// An update has two rows.
		if rows := r.parseBare(path, format); rows != times*(backlogChanges+backlogUpdates) {
			b.Fatalf("the library found %d rows", rows)
		}
		parsed, began = parsed+time.Since(began), time.Now()
		if changes := r.readBare(folder); changes != times*backlogChanges {
			b.Fatalf("the source found %d changes", changes)
		}
		read += time.Since(began)
		took, peak := r.timeDrain()
		drained, peakBytes = drained+took, max(peakBytes, peak)
		// A delete has a tombstone too.
		records := r.Records(r.Offsets().Tables[orders().Name].Text("topic"))
		if len(records) != times*(backlogChanges+backlogDeletes) {
			b.Fatalf("the topic has %d records", len(records))
		}
		r.MustRun("audit")
	}
	changes := float64(b.N * times * backlogChanges)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(changes/parsed.Seconds(), "parsed/s")
	b.ReportMetric(changes/read.Seconds(), "read/s")
	b.ReportMetric(changes/drained.Seconds(), "published/s")
	b.ReportMetric(parsed.Seconds()/drained.Seconds(), "ratio")
	b.ReportMetric(read.Seconds()/drained.Seconds(), "ratio-to-read")
	b.ReportMetric(float64(peakBytes)/1e6, "peak-MB")
}

// parseBare only splits a file into fields, with the library that ctcast uses for that.
func (r *rig) parseBare(path string, format qlik.Format) (rows int) {
	file, err := os.Open(path)
	r.must(err)
	defer func() { r.must(file.Close()) }()
	var text io.Reader = bufio.NewReaderSize(file, 64<<10)
	if format == qlik.GzipCSV {
		text, err = gzip.NewReader(text)
		r.must(err)
	}
	var next func() (int, error)
	switch format {
	case qlik.Parquet:
		reader, buffer := parquet.NewReader(file), make([]parquet.Row, 64)
		next = func() (int, error) { return reader.ReadRows(buffer) }
	case qlik.JSON:
		lines := bufio.NewScanner(text)
		next = func() (int, error) {
			if !lines.Scan() {
				return 0, cmp.Or(lines.Err(), io.EOF)
			}
			_, err := jsonlite.Parse(lines.Text())
			return 1, err
		}
	default:
		reader := csv.NewReader(text)
		reader.ReuseRecord = true
		next = func() (int, error) {
			fields, err := reader.Read()
			return min(len(fields), 1), err
		}
	}
	for err == nil {
		var n int
		n, err = next()
		rows += n
	}
	if !errors.Is(err, io.EOF) {
		r.t.Fatal(err)
	}
	return rows
}

// readBare makes typed changes of a folder's one table, and publishes none.
func (r *rig) readBare(folder string) (changes int) {
	cfg, ctx := files.Defaults(), r.t.Context()
	cfg.Location, cfg.Settle, cfg.WholeRows = folder, 0, true
	src, err := files.New(cfg)
	r.must(err)
	defer func() { r.must(src.Close()) }()
	tables, err := src.Tables(ctx)
	r.must(err)
	cursor := source.Cursor{Capture: &tables[0].Captures[0], After: tables[0].Captures[0].Start}
	bounds, err := src.Bounds(ctx, []source.Cursor{cursor})
	r.must(err)
	cursor.Until, cursor.Memo = bounds[0].End, bounds[0].Memo
	for cursor.After.Before(cursor.Until) {
		page, err := src.ReadChanges(ctx, cursor, source.Limit{Rows: 2000, Bytes: 4 << 20})
		r.must(err)
		changes, cursor.After, cursor.Memo = changes+len(page.Changes), page.Through, page.Memo
		page.Release()
	}
	return changes
}
