package producer

import (
	"context"
	"errors"
	"slices"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// sideRecords describes the side topics in use as a table's record does its topic.
func (s *session) sideRecords() (records []offsets.Table) {
	for _, name := range []string{s.cfg.heartbeatTopic(), s.cfg.transactionTopic()} {
		if schemas, written := s.state.SideSchemas[name]; written {
			records = append(records, offsets.Table{Topic: name, Schemas: schemas})
		}
	}
	return records
}

// verifySideSchemas verifies the ids of side topics that are about to be bound.
// These topics speak for every table, so a fault holds them all.
func (s *session) verifySideSchemas(ctx context.Context) error {
	s.side.fault = nil
	if s.side.heartbeats != nil || s.side.transactions != nil {
		return nil
	}
	for _, record := range s.sideRecords() {
		fault := checkSchemaIDs(ctx, s.cfg.Registry, &record)
		if fault == nil {
			continue
		}
		if !errors.Is(fault, schema.ErrNotFound) {
			s.side.fault = holdf("%w", fault)
			return nil
		}
		used, err := s.hasRecords(ctx, record.Topic)
		if err != nil {
			return fromKafka(err)
		}
		if used {
			s.side.fault = holdf("%w. If it is, restore it from a backup; or else delete topic %s, which ctcast then creates again", fault, record.Topic)
			return nil
		}
		delete(s.state.SideSchemas, record.Topic)
	}
	return nil
}

func (s *session) hasRecords(ctx context.Context, name string) (bool, error) {
	topics, err := kafka.Describe(ctx, s.client, name)
	if err != nil || !topics[name].Exists {
		return false, errors.Join(err, topics[name].Err)
	}
	spans, err := kafka.Spans(ctx, s.client, name)
	return anyRecords(spans), err
}

func anyRecords(spans []kafka.Span) bool {
	return slices.ContainsFunc(spans, func(span kafka.Span) bool { return !span.Empty() })
}
