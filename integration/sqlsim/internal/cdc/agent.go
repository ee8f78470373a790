package cdc

import (
	"context"
	"errors"
	"sort"
	"sync"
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
	// reader is held during a scan, as a log has only one reader.
	reader sync.Mutex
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
			if catalog := db.State().Catalog; catalog.CDCEnabled && !catalog.ReadOnly && !catalog.Offline {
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
	_ = s.scanRound(ctx, db, *job, 0, func() bool { return s.runningJob(db) != job })
	s.withAgent(db, func(a *agent) {
		if a.running == job && (*job)[continuous] == 0 {
			a.running = nil
		}
	})
}

func (s *Service) runningJob(db *store.Database) (job *settings) {
	s.withAgent(db, func(a *agent) { job = a.running })
	return job
}

// scanRound scans until the log is drained, the job's limit of scans is reached, or it is stopped.
func (s *Service) scanRound(ctx context.Context, db *store.Database, job settings, lockTimeout time.Duration, stopped func() bool) (err error) {
	limit := int(job[maxTrans])
	for range job[maxScans] {
		var done work
		s.alone(db, func() {
			if !stopped() {
				done, err = s.scanOnce(ctx, db, limit, lockTimeout)
			}
		})
		if err != nil || done.transactions < limit {
			return err
		}
	}
	return nil
}

// scanOnce is one transaction, whose new rows stay locked until it commits.
func (s *Service) scanOnce(ctx context.Context, db *store.Database, limit int, lockTimeout time.Duration) (work, error) {
	tx := db.Begin()
	done := session{start: tx.Now()}
	s.withAgent(db, func(a *agent) { a.history.runningSince = done.start })
	err := tx.Run(ctx, lockTimeout, func(tx *store.Tx) (err error) {
		done.work, err = s.scan(tx, limit)
		return err
	})
	if err == nil && (done.transactions > 0 || done.dummy) {
		err = s.keepLocks(ctx)
	}
	if err == nil {
		err = tx.Commit()
	} else {
		tx.Rollback()
	}
	done.end = tx.Now()
	ended := err == nil || errors.As(err, &done.err) && done.err.Number != lockTimeoutError
	s.withAgent(db, func(a *agent) {
		a.history.runningSince = time.Time{}
		if ended {
			a.history.record(db, done)
		}
	})
	return done.work, err
}

// scan goes no further than the log that the secondary has received.
func (s *Service) scan(tx *store.Tx, limit int) (work, error) {
	db, commits := tx.Database(), len(tx.Log())
	lag := db.Lag()
	heldBack := lag != nil && lag.Suspended
	if heldBack {
		commits = sort.Search(commits, func(i int) bool { return tx.Log()[i].End > lag.Redone })
	}
	if commits > 0 {
		return captureLog(tx, min(limit, commits), s.config.Quirks)
	}
	mapping, err := metadata(tx.State, timeMapping)
	if err != nil || !s.dummyIsDue(tx, newestMapping(mapping)) {
		return work{}, err
	}
	// A dummy row has the LSN that capture has reached, but the present time.
	reached := db.Advance()
	if heldBack {
		reached = lag.Redone
	}
	if mappingOf(mapping, lsnValue(reached)) != nil {
		return work{}, nil
	}
	return work{dummy: true}, tx.Insert(mapping.ID, []store.Row{dummyMapping(reached, tx.Now())})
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
