// Package schemas gives feeds their schema ids, refuses a schema that consumers would
// misread, and notices when an id in the registry has lost its meaning.
package schemas

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/schema"
)

// Registry stores Avro schemas. Its errors mean what package schema says they mean.
type Registry interface {
	Ping(ctx context.Context) error
	Register(ctx context.Context, subject, schema string) (int, error)
	Schema(ctx context.Context, id int) (string, error)
}

// Versions returns a subject's schemas by id, or none if the registry cannot list them.
func Versions(ctx context.Context, registry Registry, subject string) (map[int]string, error) {
	lister, ok := registry.(interface {
		Versions(ctx context.Context, subject string) (map[int]string, error)
	})
	if !ok {
		return nil, nil
	}
	return lister.Versions(ctx, subject)
}

// Registrar registers schemas, and keeps the evidence of what their ids mean. It is safe for concurrent use.
type Registrar struct {
	registry Registry
	// rehearsal says that the registry registers nothing, so its ids stand for nothing.
	rehearsal bool
}

// NewRegistrar takes a nil registry for a format that needs none.
func NewRegistrar(registry Registry) Registrar { return Registrar{registry: registry} }

// Cautious returns a registrar that stops asking after the first outage, so that one
// refresh does not wait out a timeout for each table while the others stand still.
func (r Registrar) Cautious() Registrar {
	r.registry = &cautiousRegistry{Registry: r.registry}
	return r
}

// Register returns the id of a schema, and records what it means. A registry may
// answer with the id of a schema that it takes for the same, so a new one is read back.
func (r Registrar) Register(ctx context.Context, evidence *offsets.Schemas, subject, text string) (int, error) {
	id, err := r.registry.Register(ctx, subject, text)
	if err != nil || r.rehearsal {
		return id, err
	}
	fingerprint, known := evidence.Fingerprints[id]
	if !known {
		stored, err := r.registry.Schema(ctx, id)
		if err != nil {
			return 0, err
		}
		fingerprint = codec.Fingerprint(stored)
	}
	if fingerprint != codec.Fingerprint(text) {
		return 0, fmt.Errorf("the registry gave a new schema of subject %s the id %d, which stands for another; "+
			"use a registry that keeps logical types and properties, and tells schemas apart by them", subject, id)
	}
	addFingerprint(evidence, id, fingerprint)
	return id, nil
}

// addFingerprint copies the map, which other copies of the record share.
func addFingerprint(evidence *offsets.Schemas, id int, fingerprint string) {
	fingerprints := map[int]string{id: fingerprint}
	maps.Copy(fingerprints, evidence.Fingerprints)
	evidence.Fingerprints = fingerprints
}

// CheckIDs fails with schema.ErrNotFound if an id with which a topic was written is
// gone, or means something else.
func (r Registrar) CheckIDs(ctx context.Context, record *offsets.Table) error {
	for _, id := range slices.Sorted(maps.Keys(record.Schemas.Fingerprints)) {
		if _, err := r.storedSchema(ctx, record, id); err != nil {
			return err
		}
	}
	return nil
}

func (r Registrar) storedSchema(ctx context.Context, record *offsets.Table, id int) (string, error) {
	text, err := r.registry.Schema(ctx, id)
	if errors.Is(err, schema.ErrNotFound) {
		return "", fmt.Errorf("the registry no longer has schema %d, with which topic %s was written: %w", id, record.Topic, err)
	}
	if err != nil {
		return "", err
	}
	return text, codec.CheckSchema(record, id, text)
}

// holdFor turns an error of the registry into a hold.
func holdFor(record *offsets.Table, err error) error {
	if !errors.Is(err, schema.ErrNotFound) {
		return fault.Holdf("%w", err)
	}
	if record.IsOutbox() {
		return fault.Holdf("%w. If it is, restore it from a backup; or else run %s to go on, although the earlier messages can then not be read",
			err, fault.Command("snapshot", record.Name))
	}
	return fault.Holdf("%w. If it is, restore it from a backup; or else delete the topic and run %s", err, fault.Command("snapshot", record.Name))
}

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

func (r *cautiousRegistry) Versions(ctx context.Context, subject string) (texts map[int]string, err error) {
	err = r.try(func() error {
		texts, err = Versions(ctx, r.Registry, subject)
		return err
	})
	return texts, err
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
