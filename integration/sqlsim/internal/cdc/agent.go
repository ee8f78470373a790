package cdc

import (
	"context"
	"errors"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

const (
	defaultPollingInterval = 5
	lockTimeoutError       = 1222
)

// agent is what the server, and not the database, knows about a database's capture.
type agent struct {
	// jobs holds the stored settings of the jobs that exist.
	jobs map[string]settings
	// running holds the settings that the capture job started with, or nil while it is stopped.
	running *settings
	// pause counts the capture intervals that the job has yet to sleep.
	pause   int64
	history history
}

// withAgent runs use with the database's agent locked.
func (s *Service) withAgent(db *store.Database, use func(*agent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.agents[db.Name]
	if a == nil {
		a = &agent{jobs: map[string]settings{}}
		s.agents[db.Name] = a
	}
	if a.history.database != db && !db.Closed() {
		a.history = history{database: db, mappedAt: time.Now()}
	}
	use(a)
}

func (s *Service) forgetAgent(db *store.Database) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.agents, db.Name)
}

// Run does the work of the capture jobs of all databases until ctx ends.
func (s *Service) Run(ctx context.Context, databases func() []*store.Database) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.config.CaptureInterval):
		}
		for _, db := range databases() {
			if catalog := db.State().Catalog; catalog.CDCEnabled && !catalog.ReadOnly {
				s.runJob(ctx, db)
			}
		}
	}
}

// runJob does one round of scans if the database's capture job is due.
func (s *Service) runJob(ctx context.Context, db *store.Database) {
	var job *settings
	s.withAgent(db, func(a *agent) {
		if a.pause--; a.running != nil && a.pause <= 0 {
			job, a.pause = a.running, (*a.running)[pollingInterval]/defaultPollingInterval
		}
	})
	if job == nil {
		return
	}
	// A failed scan is in the history, and is tried again in the next round. So is one that meets a
	// lock, because waiting for it would hold up the other databases.
	_ = s.scanRound(db, *job, func(scan func(*store.Tx) error) error {
		return db.UpdateWithin(ctx, 0, func(tx *store.Tx) error {
			if s.runningJob(db) != job {
				return errStopped
			}
			return scan(tx)
		})
	})
	s.withAgent(db, func(a *agent) {
		if a.running == job && (*job)[continuous] == 0 {
			a.running = nil
		}
	})
}

var errStopped = errors.New("the capture job was stopped")

func (s *Service) runningJob(db *store.Database) (job *settings) {
	s.withAgent(db, func(a *agent) { job = a.running })
	return job
}

// scanRound scans until the log is drained or the job's limit of scans is reached.
func (s *Service) scanRound(db *store.Database, job settings, update func(func(*store.Tx) error) error) error {
	limit := int(job[maxTrans])
	for range job[maxScans] {
		var done session
		err := update(func(tx *store.Tx) (err error) {
			done.start = tx.Now()
			done.work, err = s.scan(tx, limit)
			done.end = tx.Now()
			return err
		})
		if errors.As(err, &done.err) && done.err.Number != lockTimeoutError || err == nil {
			s.withAgent(db, func(a *agent) { a.history.record(db, done) })
		}
		if err != nil || done.transactions < limit {
			return err
		}
	}
	return nil
}

func (s *Service) scan(tx *store.Tx, limit int) (work, error) {
	if len(tx.Log()) > 0 {
		return captureLog(tx, limit, s.config.Quirks)
	}
	mapping, err := metadata(tx.State, timeMapping)
	if err != nil || !s.dummyIsDue(tx, newestMapping(mapping)) {
		return work{}, err
	}
	return work{dummy: true}, tx.Insert(mapping.ID, []store.Row{dummyMapping(tx.Database().Advance(), tx.Now())})
}

// dummyIsDue goes by whichever has run further, real time or the server's clock, which a test may
// have stopped or put forward.
func (s *Service) dummyIsDue(tx *store.Tx, newest store.Row) bool {
	var idle time.Duration
	s.withAgent(tx.Database(), func(a *agent) { idle = time.Since(a.history.mappedAt) })
	if newest != nil {
		idle = max(idle, between(newest[mappingEndTime], datetime(tx.Now())))
	}
	return idle >= s.config.DummyInterval
}

func between(from, to sqltype.Value) time.Duration {
	return datetimeType().Time(to).Sub(datetimeType().Time(from))
}
