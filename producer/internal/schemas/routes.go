package schemas

import (
	"context"
	"errors"
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/schema"
)

// AddRouteIDs gives an outbox's routes their schema ids. It registers a value's schema only
// when a message needs it, since that may depend on the payload. Every error holds the table.
func (r Registrar) AddRouteIDs(ctx context.Context, record *offsets.Table, f *feed.Feed, need *feed.RouteNeeded) error {
	if !f.Described.Format.NeedsRegistry() {
		return nil
	}
	if err := r.CheckIDs(ctx, record); err != nil {
		return holdFor(record, err)
	}
	keySchema := f.Outbox.Encoder.KeySchema()
	for topic, route := range f.Outbox.Routes {
		pinned := record.Outbox.Routes[topic]
		if keySchema != "" && record.Schemas.Fingerprints[pinned.KeySchemaID] != codec.Fingerprint(keySchema) {
			id, err := r.registerForRoute(ctx, record, topic+"-key", keySchema)
			if err != nil {
				return err
			}
			pinned.KeySchemaID = id
			record.Outbox.SetRoute(topic, pinned)
		}
		if need != nil && need.Topic == topic && need.ValueSchema != "" {
			id, err := r.registerForRoute(ctx, record, topic+"-value", need.ValueSchema)
			if err != nil {
				return err
			}
			pinned.ValueSchemaIDs = append(slices.Clip(pinned.ValueSchemaIDs), id)
			record.Outbox.SetRoute(topic, pinned)
		}
		route.KeySchemaID, route.ValueSchemaIDs = pinned.KeySchemaID, map[string]int{}
		for _, id := range pinned.ValueSchemaIDs {
			route.ValueSchemaIDs[record.Schemas.Fingerprints[id]] = id
		}
	}
	return nil
}

func (r Registrar) registerForRoute(ctx context.Context, record *offsets.Table, subject, text string) (int, error) {
	id, err := r.Register(ctx, &record.Schemas, subject, text)
	switch {
	case errors.Is(err, schema.ErrIncompatible):
		return 0, fault.Holdf("a message has a new schema, and the compatibility level of subject %s refuses that; lower the level once consumers are ready", subject)
	case err != nil:
		return 0, fault.Holdf("%w", err)
	}
	return id, nil
}
