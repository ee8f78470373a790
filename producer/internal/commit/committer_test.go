package commit

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCommittingAllocatesAlmostNothingForEachRecord(t *testing.T) {
	// The count includes the broker's, and those for the transaction itself.
	const records, partitions, mostPerRecord = 20_000, 6, 0.1
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var committed int64
	opts := Options{
		Pipeline: "shop", Kafka: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerLinger(time.Minute)},
		Timeout: 5 * time.Minute, BatchesPerCommit: 1, Committed: func(s *Summary) { committed += s.Records["orders"] },
	}
	c, err := Start(t.Context(), opts, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	key, value, headers := []byte("key"), []byte("value"), []kgo.RecordHeader{{Key: "position"}}
	const runs = 3
	allocations := testing.AllocsPerRun(runs, func() {
		b := c.newBatch()
		for i := range int32(records) {
			headers[0].Value = append(headers[0].Value[:0], byte(i))
			b.Add("orders", i%partitions, key, value, headers)
		}
		done := make(chan struct{})
		b.AfterCommit(func() { close(done) })
		c.batches <- b
		select {
		case <-done:
		case <-c.done:
			t.FailNow()
		}
	})
	if err := c.Finish(); err != nil || committed != (runs+1)*records {
		t.Errorf("committed %d records: %v", committed, err)
	}
	if allocations > mostPerRecord*records {
		t.Errorf("%d records took %.0f allocations", records, allocations)
	}
}

func TestRecordsKeepTheirOwnHeaders(t *testing.T) {
	header := func(key string, value []byte) kgo.RecordHeader { return kgo.RecordHeader{Key: key, Value: value} }
	one, two := header("a", []byte("1")), header("b", []byte("2"))
	lists := [][]kgo.RecordHeader{
		{one, two}, {one, two}, {one}, {one, two, one}, {two, two}, nil, {header("a", nil)}, {header("a", []byte{})}, {header("b", []byte{})},
	}
	describe := func(headers []kgo.RecordHeader) (text string) {
		for _, h := range headers {
			text += fmt.Sprintf("%s=%q, null: %t; ", h.Key, h.Value, h.Value == nil)
		}
		return text
	}
	var b Batch
	var want []string
	for _, headers := range lists {
		b.Add("orders", 0, nil, nil, headers)
		want = append(want, describe(headers))
	}
	one.Value[0], two.Value[0] = 'x', 'x' // as a writer uses its buffers again
	for i, record := range b.records {
		if got := describe(record.Headers); got != want[i] {
			t.Errorf("record %d: got %s, want %s", i, got, want[i])
		}
	}
}
