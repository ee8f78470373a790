package producer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
)

func (s *session) fence(ctx context.Context) (err error) {
	s.client, err = kafka.Connect(ctx, s.cfg.Kafka,
		kgo.TransactionalID(s.transactionalID()),
		kgo.TransactionTimeout(s.cfg.TransactionTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(s.limits.of),
	)
	if err != nil {
		return err
	}
	const timeout = time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		s.client.Close()
		if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
			return fmt.Errorf("cannot start transactions: %w; the Kafka login needs the ACL Write on transactional id %s", err, s.transactionalID())
		}
		return fmt.Errorf("cannot start transactions as %s: %w; "+
			"--transaction-timeout must be within the brokers' transaction.max.timeout.ms, and a cluster of fewer than three brokers "+
			"needs a lower transaction.state.log.replication.factor and transaction.state.log.min.isr", s.transactionalID(), err)
	}
	return nil
}

// resume loads the state, which nobody else can now change, and claims it.
func (s *session) resume(ctx context.Context) error {
	requestsID, err := statelog.CreateTopics(ctx, s.client, s.cfg.Name, s.cfg.ReplicationFactor)
	if err != nil {
		return s.explainState(err)
	}
	// An offsets topic that loses records under a running pipeline would keep a
	// later pipeline record beside earlier records of tables.
	spans, err := kafka.Spans(ctx, s.client, offsets.Topic(s.cfg.Name))
	if err != nil {
		return fromKafka(err)
	}
	s.committer.watch.expect(offsets.Topic(s.cfg.Name), nil, spans)
	stored, err := s.readState(ctx)
	firstRun := errors.Is(err, statelog.ErrNoState) && !s.claimed
	switch {
	case firstRun:
		err = s.startFresh(ctx)
	case err != nil:
		err = s.explainState(err)
	default:
		err = s.restore(stored)
	}
	if err != nil {
		return err
	}
	s.fenced = true
	if err := s.openInbox(ctx, requestsID, stored); err != nil {
		return fromKafka(err)
	}
	s.state.Owner, s.state.Source = s.owner, s.identity()
	if s.db.Lineage == "" && stored != nil {
		s.state.Source.Lineage = stored.Pipeline.Source.Lineage
	}
	if err := s.commitState(ctx); err != nil {
		return err
	}
	if !s.claimed {
		s.claimed = true
		s.cfg.Started()
		s.log.Info("pipeline started", "name", s.cfg.Name, "database", s.db.Name, s.watermarkAttr(), "first_run", firstRun)
		if s.cfg.Purge {
			s.log.Warn("--purge removes published changes for every reader of the change tables", "margin", s.cfg.PurgeMargin)
		}
	}
	return nil
}

func (s *session) readState(ctx context.Context) (*offsets.State, error) {
	// Brokers look for expired transactions every ten seconds.
	patience := s.cfg.TransactionTimeout + 15*time.Second
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := statelog.ReadFenced(bounded, s.cfg.Kafka, s.cfg.Name)
	if err != nil && bounded.Err() != nil {
		return nil, fmt.Errorf("could not read topic %s to its end in %v; another producer may hold a transaction open on it, "+
			"behind which the newest position may lie: stop that producer", offsets.Topic(s.cfg.Name), patience)
	}
	return stored, err
}

// startFresh begins at the present.
func (s *session) startFresh(ctx context.Context) (err error) {
	s.state.PerTable, s.state.Ends = s.sequences != nil, map[string]offsets.Ends{}
	if !s.state.PerTable {
		s.state.Watermark, s.state.Mark, err = s.oneLog.Newest(ctx)
	}
	return err
}

func (s *session) restore(stored *offsets.State) error {
	if err := s.checkNotReplaced(stored.Pipeline.Owner); err != nil {
		return err
	}
	if err := s.checkState(stored); err != nil {
		return err
	}
	s.state = stored.Pipeline
	s.state.Ends = map[string]offsets.Ends{}
	for _, record := range stored.Tables {
		asStored, err := statelog.TableRecord(s.cfg.Name, record)
		if err != nil {
			return err
		}
		t := &table{Table: record, stored: asStored}
		s.tables = append(s.tables, t)
		s.setEnds(t, stored.EndsOf(&record))
		if record.Hold != nil && !record.Deselected {
			s.warnOnce(record.Name, "table is held: "+record.Hold.Reason)
		}
		for _, note := range record.Notes {
			s.warnOnce(record.Name, note)
		}
	}
	return nil
}
