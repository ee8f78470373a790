package producer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
)

// session is the life of one fenced Kafka client. Its fields belong to the
// planning goroutine, unless they say otherwise.
type session struct {
	*pipeline
	client    *kgo.Client
	limits    *topicLimits
	committer *committer
	requests  inbox
	// wake ends an idle wait when a job has a result.
	wake chan struct{}
	// background counts the goroutines that read for the session.
	background sync.WaitGroup

	// state and tables are as they will be once every planned batch is committed.
	state  offsets.Pipeline
	tables []*table
	// pending are the tables that have a handover ahead.
	pending []*table
	// touched are the tables whose records may differ from what is stored.
	touched map[*table]bool
	// news is logged after the next commit, when it has become true.
	news []func()
	// clashes are the selected tables that could not be given a topic.
	clashes []clash
	// bound says that every table has had a feed or has left the watermark.
	bound bool
	// diverged is set while the database lacks the history that the state describes.
	diverged error
	// reporting says that the session has left a report in Kafka.
	reporting bool

	main, catchUp lane
	apart         sequenceLane
	loads         loadSchedule
	settling      settlement
	purges        purgeSchedule
	finish        finishLine
	refreshAt     time.Time
	writer        eventWriter
	side          sideTopics
}

func (p *pipeline) runSession(ctx context.Context) error {
	return p.withSession(ctx, func(ctx context.Context, s *session) error {
		if err := s.resume(ctx); err != nil {
			return err
		}
		return s.planAndReport(ctx)
	})
}

// withSession fences the pipeline's predecessor, and lets work plan batches.
func (p *pipeline) withSession(ctx context.Context, work func(context.Context, *session) error) error {
	s := &session{pipeline: p, limits: &topicLimits{}, touched: map[*table]bool{}}
	s.main.follows, s.wake = true, make(chan struct{}, 1)
	s.writer = newEventWriter(p)
	if err := s.fence(ctx); err != nil {
		return fromKafka(err)
	}
	closeClient := sync.OnceFunc(s.client.Close)
	defer closeClient()

	planning, stop := context.WithCancelCause(ctx)
	defer s.background.Wait()
	defer stop(nil)
	s.committer = startCommitter(ctx, s.client, closeClient, &p.cfg, stop)
	err := work(planning, s)
	if planning.Err() != nil {
		err = context.Cause(planning)
	}
	// The batch in hand is whole, so it is committed whatever ended the planning.
	if failed := s.committer.finish(); failed != nil {
		return failed
	}
	s.signOff(ctx, err)
	return err
}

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
	if err := s.openInbox(ctx, requestsID, firstRun); err != nil {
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
	if s.state.PerTable = s.sequences != nil; !s.state.PerTable {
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
	for _, record := range stored.Tables {
		asStored, err := statelog.TableRecord(s.cfg.Name, record)
		if err != nil {
			return err
		}
		s.tables = append(s.tables, &table{Table: record, stored: asStored})
		if record.Hold != nil && !record.Deselected {
			s.warnOnce(record.Name, "table is held: "+record.Hold.Reason)
		}
		for _, note := range record.Notes {
			s.warnOnce(record.Name, note)
		}
	}
	return nil
}
