// Command floor does the least that a publisher of change tables must: it scans
// rows through go-mssqldb and produces a ready-made record for each event. It
// encodes nothing, keeps no position and uses no Kafka transactions.
package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "github.com/microsoft/go-mssqldb"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Values of a change table's __$operation.
const (
	deleted      = 1
	beforeUpdate = 3
)

func main() {
	query := flag.String("query", "", "the scan, whose first column is __$operation")
	topic := flag.String("topic", "", "the topic, which must exist")
	samples := flag.String("records", "", "a gob file of the records to produce in turn")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	var records []kgo.Record
	content, err := os.ReadFile(*samples)
	must(err)
	var saved []struct {
		Key, Value []byte
		Headers    []kgo.RecordHeader
	}
	must(gob.NewDecoder(bytes.NewReader(content)).Decode(&saved))
	for _, s := range saved {
		records = append(records, kgo.Record{Topic: *topic, Key: s.Key, Value: s.Value, Headers: s.Headers})
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(os.Getenv("CTCAST_BROKERS")), kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	must(err)
	address := os.Getenv("CTCAST_SOURCE")
	if !strings.HasPrefix(address, "sqlserver://") {
		must(errors.New("CTCAST_SOURCE must be a sqlserver:// URL")) // the driver would dial localhost
	}
	db, err := sql.Open("sqlserver", address+"&packet+size=32767")
	must(err)

	produced := 0
	must(scan(ctx, db, *query, func() {
		record := records[produced%len(records)]
		produced++
		client.Produce(ctx, &record, func(_ *kgo.Record, err error) { must(err) })
	}))
	must(client.Flush(context.Background()))
	<-ctx.Done() // the benchmark reads this process's usage before it stops it
}

// discard takes a value without the copy that database/sql would make.
type discard struct{}

func (discard) Scan(any) error { return nil }

func scan(ctx context.Context, db *sql.DB, query string, produce func()) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	var operation sql.NullInt64
	cells := []any{&operation}
	for range columns[1:] {
		cells = append(cells, discard{})
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		if operation.Int64 != beforeUpdate {
			produce()
		}
		if operation.Int64 == deleted {
			produce() // the tombstone
		}
	}
	return rows.Err()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
