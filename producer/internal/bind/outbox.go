package bind

import (
	"context"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
)

// prepareOutbox gives an outbox's feed the routes that the table has.
func (b *binding) prepareOutbox(ctx context.Context) error {
	f, record := b.feed, &b.draft.Record
	if err := f.Outbox.Pin(record); err != nil {
		return err
	}
	f.MaxBytes = kafka.DefaultMessageBytes
	for topic, pinned := range record.Outbox.Routes {
		route := &feed.Route{
			Topic: topic, Partitions: pinned.Partitions, TopicPartitions: b.routes[topic].Topic.Partitions, MaxBytes: b.maxBytes(b.routes[topic].Configs),
		}
		f.Outbox.Routes[topic], f.MaxBytes = route, max(f.MaxBytes, route.MaxBytes)
	}
	if err := b.registrar.AddRouteIDs(ctx, record, f, b.Table.Routes().Needed()); err != nil {
		return err
	}
	if err := statelog.CheckRoom(*record); err != nil {
		return fault.Holdf("%w, with %d routes and %d schemas; run %s to forget the schemas, and leave out the outbox's expand-json if its payloads vary this much",
			err, len(record.Outbox.Routes), len(record.Schemas.Fingerprints), fault.Command("snapshot", record.Name))
	}
	return nil
}

func (b *Binder) setRouteLimits(binding *binding) error {
	for _, route := range binding.Table.Topics() {
		limit := binding.feed.Outbox.Routes[route].MaxBytes + recordOverhead
		if err := b.Limits.SetLimit(route, binding.routes[route].Topic.ID, limit); err != nil {
			return err
		}
	}
	return nil
}
