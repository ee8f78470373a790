// Command go prints the committed events of one of ctcast's topics:
//
//	go run ./examples/go BROKERS REGISTRY TOPIC
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: go run ./examples/go BROKERS REGISTRY TOPIC")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := consume(ctx, os.Args[1], os.Args[2], os.Args[3]); ctx.Err() == nil {
		log.Fatal(err)
	}
}

func consume(ctx context.Context, brokers, registryURL, topic string) error {
	registry, err := schema.NewRegistry(registryURL)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.ConsumerGroup("ctcast-example-go"),
		kgo.ConsumeTopics(topic),
		// The default would also deliver the records of aborted transactions.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return err
	}
	decoder := schema.NewDecoder(registry)
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			m, err := decoder.Decode(ctx, record.Key, record.Value)
			if err != nil {
				return err
			}
			// A tombstone follows each delete, for the sake of compaction.
			if !m.Tombstone {
				fmt.Printf("%c %s -> %s\n", m.Op, describe(m.Columns, m.Before), describe(m.Columns, m.After))
			}
		}
	}
}

func describe(columns []schema.Column, row source.Row) string {
	if row == nil {
		return "none"
	}
	values := make([]string, len(row))
	for i, value := range row {
		values[i] = columns[i].Name + "=" + columns[i].Format(value)
	}
	return strings.Join(values, " ")
}
