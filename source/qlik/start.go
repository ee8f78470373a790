package qlik

import (
	"context"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// firstMemo returns the memo of a table which starts or was moved. It skips the changes
// that would undo what a load finds: all up to the last one after which the change table
// no longer leads to the table's rows.
func (s *Source) firstMemo(ctx context.Context, t *changeTable, cursor source.Cursor, newest sequence) (m memo, doubt string, err error) {
	at := replicate.SequenceAt(cursor.After)
	passed, err := s.lastTruncation(ctx, t, at)
	if err != nil {
		return m, "", err
	}
	blind, err := s.lastBlindMove(ctx, t, cursor.Capture, at)
	if err != nil {
		return m, "", err
	}
	lone, err := s.lastLoneImage(ctx, t, at, newest)
	if err != nil {
		return m, "", err
	}
	// A load always starts before the oldest change.
	mayLoad := at == "" && t.loaded != nil
	if !mayLoad {
		m = newMemo(t, passed, max(at, passed))
		m.Excused = max(blind, lone)
		return m, "", nil
	}
	reloaded, err := s.lastBeforeReload(ctx, t)
	if err != nil {
		return m, "", err
	}
	passed = max(passed, blind, lone, reloaded)
	var shared sequence
	_, err = briefly(ctx, func(ctx context.Context) (err error) {
		shared, err = s.lastSharedDelete(ctx, t, cursor.Capture, passed, newest)
		return err
	})
	// A login that may not read the table cannot load it either.
	if err != nil && !concernsTable(err) {
		return m, "", err
	}
	s.withWatch(t, func(w *watch) {
		// The table may only have lagged. One comparison is enough to tell.
		if shared > w.doubtedDelete {
			w.doubtedDelete, doubt = shared, "the table has a key that its last change removes"
		}
		w.censusDue = time.Time{}
	})
	passed = max(passed, shared)
	m = newMemo(t, passed, passed)
	m.Load = loadCheck{Began: time.Now().Unix(), Head: newest, Rows: uncounted}
	return m, doubt, nil
}

func (s *Source) lastTruncation(ctx context.Context, t *changeTable, after sequence) (sequence, error) {
	q := s.queryOn(t)
	return s.findSequence(ctx, q, fmt.Sprintf("SELECT %s WHERE %s AND %s", newestRow(q), q.is(">", after), q.does("", replicate.Truncate)))
}

// lastBlindMove finds the last update that changed a key and has no before image.
func (s *Source) lastBlindMove(ctx context.Context, t *changeTable, capture *source.Capture, after sequence) (found sequence, err error) {
	q, layout := s.queryOn(t), s.layoutOf(t, capture)
	if t.mask == nil || len(layout.Key) == 0 {
		return "", nil
	}
	statement := fmt.Sprintf("SELECT %[1]s, %[2]s FROM %[3]s U WHERE %[4]s AND %[5]s "+
		"AND NOT EXISTS (SELECT 1 FROM %[3]s B WHERE B.%[1]s = U.%[1]s AND %[6]s) ORDER BY %[1]s DESC",
		q.sequence, s.db.Quote(t.mask.Name), q.from, q.is(">", after), q.does("U.", replicate.Update), q.does("B.", replicate.BeforeImage))
	// One that is not found in time holds the table when it is read.
	_, err = briefly(ctx, func(ctx context.Context) error {
		return s.db.Query(ctx, statement, q.params, func(r sqlreader.Record) (err error) {
			if !layout.FlagsKey(t.maskOf(r[1])) {
				return nil
			}
			found, err = replicate.ParseSequence(r[0].Text())
			if err != nil {
				return err
			}
			return sqlreader.ErrEnough
		})
	})
	return found, sqlreader.ForTable(err, q.from)
}

// lastLoneImage finds the last before image that has lost its update. The newest may still get one.
func (s *Source) lastLoneImage(ctx context.Context, t *changeTable, after, newest sequence) (found sequence, err error) {
	q := s.queryOn(t)
	statement := fmt.Sprintf("SELECT MAX(%[1]s) FROM (SELECT %[1]s FROM %[2]s WHERE %[3]s AND %[4]s GROUP BY %[1]s "+
		"HAVING SUM(CASE WHEN %[5]s THEN 1 ELSE -1 END) > 0) L",
		q.sequence, q.from, q.is(">", after), q.is("<", newest), q.does("", replicate.BeforeImage))
	// One that is not found in time holds the table when it is read.
	_, err = briefly(ctx, func(ctx context.Context) (err error) {
		found, err = s.findSequence(ctx, q, statement)
		return err
	})
	return found, err
}

// lastBeforeReload finds the last change that Replicate kept when it made the table anew.
func (s *Source) lastBeforeReload(ctx context.Context, t *changeTable) (sequence, error) {
	if !t.loaded.isNewerThan(t.definition) {
		return "", nil
	}
	q := s.queryOn(t)
	return s.findSequence(ctx, q, fmt.Sprintf("SELECT %s WHERE %s", newestRow(q), s.host.predates(q.sequence, q.params.Add(s.qualify(t.loaded.tableName)))))
}
