package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/replay"
	"github.com/ctcast/ctcast/source"
)

// shop stands in for a running pipeline. A program would give Config
// kgo.SeedBrokers("kafka:9092") and the result of schema.NewRegistry.
func shop() (config replay.Config, stop func()) {
	s := topictest.New(log.Fatal)
	customers := s.Table("customers", "city")
	customers.Write(2, source.Create, 2, "Oslo")
	customers.Write(3, source.Create, 4, "Lima")
	customers.Write(4, source.Update, 2, "Bergen")
	customers.Write(5, source.Delete, 4, "Lima")
	s.Publish(topictest.At(5))
	return replay.Config{Kafka: s.Kafka, Registry: s}, s.Close
}

func ExampleRead() {
	config, stop := shop()
	defer stop()

	err := replay.Read(context.Background(), config, func(batch *replay.Batch) error {
		for _, event := range batch.Events() {
			_, id := event.Get("id")
			column, city := event.Get("city")
			fmt.Printf("%s %c %d %s\n", event.Table, event.Op, id.Int, column.Format(city))
		}
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// dbo.customers c 2 Oslo
	// dbo.customers c 4 Lima
	// dbo.customers u 2 Bergen
	// dbo.customers d 4 Lima
}

func ExampleBatch_Net() {
	config, stop := shop()
	defer stop()

	cities := map[int64]string{}
	err := replay.Read(context.Background(), config, func(batch *replay.Batch) error {
		for _, change := range batch.Net() {
			_, id := change.Get("id")
			if _, city := change.Get("city"); change.Op == source.Delete {
				delete(cities, id.Int)
			} else if city.State != source.Unavailable {
				cities[id.Int] = string(city.Bytes)
			}
		}
		return nil
	})
	fmt.Println(cities, err)
	// Output: map[2:Bergen] <nil>
}

func ExampleCheckpoint() {
	config, stop := shop()
	defer stop()

	// Both would be written in one transaction of your database.
	events, stored := 0, []byte("null")
	for range 2 {
		if err := json.Unmarshal(stored, &config.From); err != nil {
			fmt.Println(err)
		}
		err := replay.Read(context.Background(), config, func(batch *replay.Batch) (err error) {
			events += len(batch.Events())
			stored, err = json.Marshal(batch.Checkpoint)
			return err
		})
		fmt.Println(events, err)
	}
	// Output:
	// 4 <nil>
	// 4 <nil>
}

func ExampleRead_cuts() {
	s := topictest.New(log.Fatal)
	defer s.Close()
	orders, lines := s.Table("orders", "city"), s.Table("lines", "item")
	orders.Write(2, source.Create, 1, "Oslo")
	lines.Write(2, source.Create, 1, "skis")
	// The pipeline has published only a part of the next transaction.
	orders.Write(3, source.Create, 2, "Lima")
	s.Publish(source.NewPosition([]byte{3}, []byte{9}))

	config := replay.Config{Kafka: s.Kafka, Registry: s, Cuts: true}
	rows := map[string]int{}
	err := replay.Read(context.Background(), config, func(batch *replay.Batch) error {
		for _, event := range batch.Events() {
			rows[event.Table]++
		}
		if !batch.More {
			// Commit your transaction here, with batch.Checkpoint.
			fmt.Println("at commit", batch.Cut, rows)
		}
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: at commit 02 map[dbo.lines:1 dbo.orders:1]
}

func ExampleOffsets() {
	config, stop := shop()
	defer stop()

	// This is from the output of `ctcast wait --json`.
	printed := `{"offsets": {"customers": {"0": 2, "1": 0}}}`
	var waited struct{ Offsets replay.Offsets }
	if err := json.Unmarshal([]byte(printed), &waited); err != nil {
		fmt.Println(err)
	}
	config.Until = waited.Offsets
	err := replay.Read(context.Background(), config, func(batch *replay.Batch) error {
		fmt.Println(len(batch.Events()), "events")
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 2 events
}
