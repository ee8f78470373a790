package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// registerSchemas gives a feed its schema ids. Every error holds the table.
func (s *session) registerSchemas(ctx context.Context, registry Registry, b *binding, f *feed) (err error) {
	record, format := &b.record, f.described.Format
	inState := !codec.SelfDescribing(format) || len(record.Revisions) > 0
	var differences []codec.Difference
	if inState && record.ValueSchemaID != 0 {
		if differences, err = compareRevisions(record, f); err != nil {
			return err
		}
	}
	if format.NeedsRegistry() {
		if err := s.verifyStoredSchemas(ctx, registry, b, f); err != nil {
			return schemaHold(record, err)
		}
	}
	if f.keyID, err = keySchemaID(ctx, registry, record, f); err != nil {
		return err
	}
	if !inState && record.ValueSchemaID != 0 {
		if differences, err = compareStored(ctx, registry, record, record.ValueSchemaID, f.encoder.ValueSchema()); err != nil {
			return err
		}
	}
	newTopic := "give the table a new `topic` under table-settings and run " + command("offsets reset", record.Name)
	rescaled := slices.DeleteFunc(slices.Clone(differences), func(d codec.Difference) bool { return !d.Rescaled })
	if len(rescaled) > 0 && !record.AcceptSchema {
		return holdf("%s, and consumers that read old events with the new schema would get wrong values. Once they use each event's own schema, "+
			"run %s; or undo the change; or %s", describe(rescaled), command("snapshot --accept-schema", record.Name), newTopic)
	}
	subject := f.topic + "-value"
	if format.NeedsRegistry() {
		f.valueID, err = register(ctx, registry, &record.Schemas, subject, f.encoder.ValueSchema())
	}
	if errors.Is(err, schema.ErrIncompatible) {
		return holdf("%s, and the compatibility level of subject %s refuses that. Lower the level once consumers are ready; or undo the change; or %s",
			describe(differences), subject, newTopic)
	}
	if err != nil {
		return holdf("%w", err)
	}
	if inState && record.ValueSchemaID == 0 && anyRecords(b.spans) {
		if err := s.avoidTakenRevision(ctx, b, f); err != nil {
			return err
		}
	}
	if !format.NeedsRegistry() {
		f.valueID = f.described.Revision + 1
	}
	record.KeySchemaID, record.ValueSchemaID, record.AcceptSchema = f.keyID, f.valueID, false
	pinRevision(record, f.described)
	return checkRoom(*record, f)
}

// keySchemaID never replaces an id, which is part of every key's bytes.
func keySchemaID(ctx context.Context, registry Registry, record *offsets.Table, f *feed) (int, error) {
	if !f.keyed() || !f.described.Format.NeedsRegistry() {
		return 0, nil
	}
	if record.KeySchemaID == 0 {
		id, err := register(ctx, registry, &record.Schemas, f.topic+"-key", f.encoder.KeySchema())
		if errors.Is(err, schema.ErrIncompatible) {
			return 0, holdf("subject %s-key has another key schema; delete that subject, or give the table a new `topic` under table-settings and run %s",
				f.topic, command("offsets reset", record.Name))
		}
		if err != nil {
			return 0, holdf("%w", err)
		}
		return id, nil
	}
	if !codec.SelfDescribing(f.described.Format) {
		return record.KeySchemaID, nil // compareRevisions has checked it
	}
	differences, err := compareStored(ctx, registry, record, record.KeySchemaID, f.encoder.KeySchema())
	if err == nil && len(differences) > 0 {
		err = holdf("in the key, %s; %s", describe(differences), newKeyRemedy(record))
	}
	return record.KeySchemaID, err
}

func compareStored(ctx context.Context, registry Registry, record *offsets.Table, id int, wanted string) ([]codec.Difference, error) {
	if record.Schemas.Fingerprints[id] == codec.Fingerprint(wanted) {
		return nil, nil
	}
	stored, err := storedSchema(ctx, registry, record, id)
	if err != nil {
		return nil, schemaHold(record, err)
	}
	differences, err := codec.Compare(stored, wanted)
	if err != nil {
		return nil, holdf("%w; delete the topic and run %s", err, command("snapshot", record.Name))
	}
	return differences, nil
}

func describe(differences []codec.Difference) string {
	if len(differences) == 0 {
		return "its schema differs from those registered"
	}
	changes := make([]string, len(differences))
	for i, d := range differences {
		switch {
		case d.From == "":
			changes[i] = fmt.Sprintf("column %q was added", d.Column)
		case d.To == "":
			changes[i] = fmt.Sprintf("column %q was removed", d.Column)
		default:
			changes[i] = fmt.Sprintf("column %q changed from %s to %s", d.Column, d.From, d.To)
		}
	}
	return strings.Join(changes, ", ")
}

// cautiousRegistry stops asking after the first outage, so that one refresh
// does not wait out a timeout for each table while the others stand still.
type cautiousRegistry struct {
	Registry
	outage atomic.Pointer[error]
}

func (r *cautiousRegistry) Register(ctx context.Context, subject, text string) (id int, err error) {
	err = r.try(func() error {
		id, err = r.Registry.Register(ctx, subject, text)
		return err
	})
	return id, err
}

func (r *cautiousRegistry) Schema(ctx context.Context, id int) (text string, err error) {
	err = r.try(func() error {
		text, err = r.Registry.Schema(ctx, id)
		return err
	})
	return text, err
}

func (r *cautiousRegistry) try(request func() error) error {
	if outage := r.outage.Load(); outage != nil {
		return *outage
	}
	err := request()
	if errors.Is(err, schema.ErrUnavailable) {
		r.outage.Store(&err)
	}
	return err
}
