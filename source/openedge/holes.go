package openedge

import (
	"context"
	"errors"
	"sync"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// openTransactions fails with ErrUnreadable if _Trans cannot be read.
func (s *Source) openTransactions(ctx context.Context) (transactions, error) {
	open := transactions{}
	// A slot has no number until its transaction has begun.
	err := s.db.Query(ctx, `SELECT "_Trans-Num" FROM `+transactionTable+` WHERE "_Trans-Num" <> 0`, nil, func(r sqlreader.Record) error {
		open[r[0].Int()] = true
		return nil
	})
	if err != nil && !sqlreader.Temporary(err) {
		return nil, source.Errorf(source.ErrUnreadable, "without _Trans, a change that is uncommitted cannot be told from one that was rolled back (%s); "+
			"run GRANT SELECT ON %s TO the login, or set --openedge-hole-delay to more than any transaction takes", err.Error(), transactionTable)
	}
	return open, err
}

// followRun settles the consecutive numbers after the settled ones. It starts with a
// short read and lengthens it, so that a table which waits at a hole costs little.
func (s *Source) followRun(ctx context.Context, table int64, f *frontier) error {
	const statement = `SELECT K."_Change-Sequence" FROM ` + trackingTable + ` K` + stretchSQL
	for _, length := range []int64{1 << 6, 1 << 9, 1 << 12, 1 << 15} {
		_, from := f.reach()
		err := s.db.Query(ctx, statement, s.db.Params(table, from, from+length), func(r sqlreader.Record) error {
			f.see(r[0].Int())
			return nil
		})
		if _, settled := f.reach(); err != nil || settled < from+length {
			return systemFault(err)
		}
	}
	return nil
}

// watch looks at a locked table in the background. OpenEdge makes a reader wait
// seconds for an uncommitted row, which must not hold up the other tables.
func (s *Source) watch(table int64, f *frontier, fromSettled bool) {
	if !f.beginWatch() {
		return
	}
	s.watchers.start(func(ctx context.Context) {
		if read := f.blocker(); read != nil && !errors.Is(read(ctx), source.ErrBusy) {
			f.block(nil)
		}
		var err error
		if fromSettled {
			err = s.followRun(ctx, table, f)
		}
		if _, settled := f.reach(); err == nil {
			_, err = s.readSpans(ctx, []place{{table, settled}})
		}
		// The next poll meets and reports any other error.
		f.endWatch(errors.Is(err, source.ErrBusy))
	})
}

// watchers run in the background, a few at a time.
type watchers struct {
	start func(func(context.Context))
	stop  func()
}

func newWatchers(atOnce int) *watchers {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	return &watchers{
		start: func(work func(context.Context)) {
			running.Go(func() {
				turns <- struct{}{}
				defer func() { <-turns }()
				work(ctx)
			})
		},
		stop: func() {
			cancel()
			running.Wait()
		},
	}
}
