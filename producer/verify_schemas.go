package producer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// schemaPatrol asks the registry about the schema ids of flowing tables, a few
// tables at each refresh. It does so in the background, as they need no registry to flow.
type schemaPatrol struct {
	// result is nil unless a round is under way.
	result chan patrolResult
	// next is the place among the tables at which the next round begins.
	next int
}

type patrolResult struct {
	// faults are by feed, as a table that has been bound since has been verified since.
	faults    map[*feed]error
	sideFault bool
	// err ended the round early.
	err error
}

// verifySchemas holds the flowing tables whose schema ids have lost their meaning.
// Any other table's are verified as it is bound, which needs the registry anyway.
func (s *session) verifySchemas(ctx context.Context, chosen []choice) (mismatches, error) {
	if !s.cfg.Format.NeedsRegistry() {
		return nil, nil
	}
	var result patrolResult
	select {
	case result = <-s.patrol.result:
		s.patrol.result = nil
	default:
	}
	if result.err != nil {
		s.warnOnce("", "cannot verify the schemas of flowing tables just now: "+result.err.Error())
	}
	if result.sideFault {
		s.side.heartbeats, s.side.transactions = nil, nil
	}
	if err := s.verifySideSchemas(ctx); err != nil {
		return nil, err
	}
	found := mismatches{}
	var flowing []*table
	for _, t := range tablesIn(chosen) {
		switch {
		case s.side.fault != nil:
			found[t] = s.side.fault
		case result.faults[t.feed] != nil:
			found[t] = result.faults[t.feed]
		case t.feed != nil:
			flowing = append(flowing, t)
		}
	}
	if s.patrol.result == nil && len(flowing) > 0 {
		s.startPatrol(ctx, flowing)
	}
	return found, nil
}

func (s *session) startPatrol(ctx context.Context, tables []*table) {
	// At the default interval, every table has its turn in about four minutes.
	const leastTables, mostRounds = 10, 50
	share := max(leastTables, len(tables)/mostRounds+1)
	first := s.patrol.next % len(tables)
	s.patrol.next = first + share

	feeds, records := make([]*feed, len(tables)), make([]offsets.Table, len(tables))
	for i := range tables {
		t := tables[(first+i)%len(tables)]
		feeds[i], records[i] = t.feed, offsets.Table{Name: t.Name, Topic: t.Topic, Schemas: t.Schemas}
	}
	sides, registry, done := s.sideRecords(), s.unwatchedRegistry(), make(chan patrolResult, 1)
	s.patrol.result = done
	s.background.Go(func() {
		result := patrolResult{faults: map[*feed]error{}}
		// One fault is seldom alone, so after it the round takes in every table.
		for i := 0; result.err == nil && i < len(records) && (i < share || len(result.faults) > 0); i++ {
			if err := checkSchemaIDs(ctx, registry, &records[i]); errors.Is(err, schema.ErrNotFound) {
				result.faults[feeds[i]] = schemaHold(&records[i], err)
			} else {
				result.err = err
			}
		}
		for i := 0; result.err == nil && i < len(sides); i++ {
			result.sideFault = result.sideFault || errors.Is(checkSchemaIDs(ctx, registry, &sides[i]), schema.ErrNotFound)
		}
		done <- result
	})
}

// unwatchedRegistry is for requests whose failure does not concern the pipeline's condition.
func (p *pipeline) unwatchedRegistry() Registry {
	if watched, ok := p.cfg.Registry.(watchedRegistry); ok {
		return watched.Registry
	}
	return p.cfg.Registry
}

// checkSchemaIDs fails with schema.ErrNotFound if an id with which a topic was
// written is gone, or means something else.
func checkSchemaIDs(ctx context.Context, registry Registry, record *offsets.Table) error {
	for _, id := range slices.Sorted(maps.Keys(record.Schemas.Fingerprints)) {
		if _, err := storedSchema(ctx, registry, record, id); err != nil {
			return err
		}
	}
	return nil
}

func storedSchema(ctx context.Context, registry Registry, record *offsets.Table, id int) (string, error) {
	text, err := registry.Schema(ctx, id)
	if errors.Is(err, schema.ErrNotFound) {
		return "", fmt.Errorf("the registry no longer has schema %d, with which topic %s was written: %w", id, record.Topic, err)
	}
	if err != nil {
		return "", err
	}
	return text, codec.CheckSchema(record, id, text)
}

// schemaHold turns an error of the registry into a hold.
func schemaHold(record *offsets.Table, err error) error {
	if !errors.Is(err, schema.ErrNotFound) {
		return holdf("%w", err)
	}
	return holdf("%w. If it is, restore it from a backup; or else delete the topic and run %s", err, command("snapshot", record.Name))
}

// verifyStoredSchemas verifies the ids of a table that is being bound, and
// gains the evidence for those that are older than its record's.
func (s *session) verifyStoredSchemas(ctx context.Context, registry Registry, b *binding, f *feed) error {
	record := &b.record
	if err := checkSchemaIDs(ctx, registry, record); err != nil {
		return err
	}
	// Spans are known only for a topic that is pinned anew, which may be ahead of the record.
	repinned := anyRecords(b.spans)
	hasRecords := repinned || record.KeySchemaID != 0 || record.ValueSchemaID != 0 || record.Seam != nil
	inherits := hasRecords && record.Schemas.Fingerprints == nil
	if inherits {
		if err := inheritSchemas(ctx, registry, record, f); err != nil {
			return err
		}
	}
	lister, lists := s.unwatchedRegistry().(subjectLister)
	if !lists || b.rehearsal || !inherits && !repinned {
		return nil
	}
	// A subject that is gone, or closed to this login, leaves those ids to Schemas.Inherited.
	versions, err := lister.Versions(ctx, f.topic+"-value")
	if errors.Is(err, schema.ErrUnavailable) {
		return err
	}
	for id, text := range versions {
		if record.Schemas.Fingerprints[id] == "" && (inherits || id > record.ValueSchemaID) {
			addFingerprint(&record.Schemas, id, text)
		}
	}
	return nil
}

// subjectLister is a Registry that can list a subject's schemas by id.
type subjectLister interface {
	Versions(ctx context.Context, subject string) (map[int]string, error)
}

// inheritSchemas takes the registry's word for a record's ids, where all else in the record agrees.
func inheritSchemas(ctx context.Context, registry Registry, record *offsets.Table, f *feed) error {
	record.Schemas.Inherited = codec.Namespace(f.encoder.ValueSchema())
	if id := record.ValueSchemaID; id != 0 {
		text, err := storedSchema(ctx, registry, record, id)
		if err != nil {
			return err
		}
		addFingerprint(&record.Schemas, id, text)
	}
	id := record.KeySchemaID
	if id == 0 {
		return nil
	}
	text, err := registry.Schema(ctx, id)
	switch {
	case err != nil:
	case codec.SelfDescribing(f.described.Format):
		err = codec.CheckSchema(record, id, text)
	case keyForm(text) != keyForm(f.encoder.KeySchema()):
		// The id may be a connector's, whose schema has other names and defaults.
		err = codec.OtherSchema(record.Topic, id, text)
	}
	addFingerprint(&record.Schemas, id, text)
	return err
}

// addFingerprint copies the map, which other copies of the record share.
func addFingerprint(schemas *offsets.Schemas, id int, text string) {
	fingerprints := map[int]string{id: codec.Fingerprint(text)}
	maps.Copy(fingerprints, schemas.Fingerprints)
	schemas.Fingerprints = fingerprints
}

// register returns the id of a schema, and records what it means. A registry may
// answer with the id of a schema that it takes for the same, so a new one is read back.
func register(ctx context.Context, registry Registry, schemas *offsets.Schemas, subject, text string) (int, error) {
	id, err := registry.Register(ctx, subject, text)
	if _, rehearsal := registry.(*dryRegistry); err != nil || rehearsal {
		return id, err
	}
	fingerprint, known := schemas.Fingerprints[id]
	if !known {
		stored, err := registry.Schema(ctx, id)
		if err != nil {
			return 0, err
		}
		fingerprint = codec.Fingerprint(stored)
	}
	if fingerprint != codec.Fingerprint(text) {
		return 0, fmt.Errorf("the registry gave a new schema of subject %s the id %d, which stands for another; "+
			"use a registry that keeps logical types and properties, and tells schemas apart by them", subject, id)
	}
	addFingerprint(schemas, id, text)
	return id, nil
}
